//! Why one attempt to connect or to open a channel failed, and what may be tried next.

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    /// No SSH server answered this way, so other users are not tried on it.
    Route,
    /// The connection ended before the login did, as it does past MaxStartups. It is tried again.
    Dropped,
    /// The server refused this user.
    Login,
    /// Like `Login`, but all that we have is a wrong password, so waiting can't help.
    WrongPassword,
    /// Like `Login`, but a person at the terminal could help.
    WouldAsk,
    /// The system's `ssh` may get further.
    Unsupported,
    /// Ends all attempts.
    HostKey,
    /// Bad settings. Ends all attempts.
    Invalid,
}

#[derive(Debug, Clone, thiserror::Error)]
#[error("{reason}")]
pub struct Failure {
    pub kind: Kind,
    pub reason: String,
}

impl Kind {
    pub fn is_refused_login(self) -> bool {
        matches!(self, Self::Login | Self::WrongPassword | Self::WouldAsk)
    }

    pub fn because(self, reason: impl ToString) -> Failure {
        Failure { kind: self, reason: reason.to_string() }
    }
}

/// Why a channel didn't open. Nothing has been started.
#[derive(Debug, thiserror::Error)]
pub enum Refusal {
    #[error("the connection was lost")]
    Lost,
    /// Another connection may have room.
    #[error("sshd refuses more sessions; see MaxSessions in its sshd_config")]
    Full,
    #[error("sshd allows no sessions; see MaxSessions in its sshd_config")]
    NoSessions,
    #[error(
        "sshd gives no terminal; see PermitTTY in its sshd_config, and no-pty or restrict in authorized_keys"
    )]
    NoTerminal,
    #[error(
        "sshd doesn't allow TCP forwarding to there; see AllowTcpForwarding, DisableForwarding and \
         PermitOpen in its sshd_config, and no-port-forwarding or restrict in authorized_keys"
    )]
    NoForwarding,
    #[error("nothing accepts the connection there")]
    NoListener,
    #[error("{0}")]
    Other(String),
}

/// Whether what `ssh` said, as the client or as a ProxyCommand, tells of a dropped connection and no other cause.
pub fn tells_of_a_drop(said: &str) -> bool {
    let has = |words: &[&str]| words.iter().any(|word| said.contains(word));
    has(&["Connection closed", "Connection reset", "closed by remote host", "Broken pipe"])
        && !has(&[
            "open failed",
            "Permission denied",
            "connect to host",
            "Could not resolve",
            "verification failed",
        ])
}

/// Another program's or machine's text as one short line, safe to print on a terminal.
pub fn printable(text: &str) -> String {
    printable_up_to(600, text)
}

pub fn printable_up_to(length: usize, text: &str) -> String {
    let words = text.split(|c: char| c.is_control() || c.is_whitespace()).filter(|word| !word.is_empty());
    words.collect::<Vec<_>>().join(" ").chars().take(length).collect()
}
