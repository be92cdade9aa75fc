//! The routes and users by which a node may be reached, and the order in which they are tried.

use std::sync::Arc;
use std::time::Duration;

use garboard_effect::{Code, Error, Node, Result};
use garboard_environment::{Ssh, Transport};
use parking_lot::Mutex;
use tokio::time::Instant;

use crate::builtin::Client;
use crate::failure::{Failure, Kind};
use crate::last_user::LastUser;
use crate::probe;
use crate::registry::Registry;
use crate::shared::{Attempt, Shared};
use crate::system::{Invocation, Master};
use crate::target::Target;
use crate::way::Way;

const FIRST_PAUSE: Duration = Duration::from_millis(250);
const LONGEST_PAUSE: Duration = Duration::from_secs(4);
/// What a refused login costs under a stock sshd's PerSourcePenalties. The debt runs down with the
/// clock, and once it passes three of these, sshd drops every connection until it is paid.
const PENALTY: Duration = Duration::from_secs(5);
const FREE_REFUSALS: u32 = 2;
const PROBE_TRIES: u32 = 3;

/// `None` leaves that choice to ssh_config.
#[derive(Clone, Default, PartialEq, Eq, Hash)]
pub struct Candidate {
    route: Option<String>,
    user: Option<String>,
}

pub struct Candidates {
    pub shared: Arc<Shared>,
    pub builtin: Arc<Client>,
    pub name: String,
    address: String,
    ssh: Ssh,
    /// Never empty. The one that last worked is first.
    order: Mutex<Vec<Candidate>>,
    /// The one that has been seen to give a shell.
    proven: Mutex<Option<Candidate>>,
    /// `None` unless there are several users.
    last_user: Option<LastUser>,
    invocations: Registry<Candidate, Invocation>,
}

/// Each attempt that failed, and why.
pub type Failures = Vec<(String, Failure)>;

fn refusals(failures: &Failures) -> u32 {
    failures.iter().filter(|(_, failure)| failure.kind.is_refused_login()).count() as u32
}

impl Candidates {
    pub fn new(shared: Arc<Shared>, builtin: Arc<Client>, node: &Node, ssh: &Ssh) -> Self {
        let or_unset = |list: &[String]| match list {
            [] => vec![None],
            _ => list.iter().cloned().map(Some).collect(),
        };
        let address = if node.address.is_empty() { &node.name } else { &node.address };
        let cache = shared.cache.lock().clone().filter(|_| ssh.user.len() > 1);
        let last_user = cache.map(|cache| LastUser::of(&cache, address, ssh));
        let (mut users, last) = (or_unset(&ssh.user), last_user.as_ref().and_then(LastUser::get));
        users.sort_by_key(|user| *user != last);
        let with_users = |route: Option<String>| {
            users.iter().map(move |user| Candidate { route: route.clone(), user: user.clone() })
        };
        Self {
            shared,
            builtin,
            name: node.name.clone(),
            address: address.clone(),
            ssh: ssh.clone(),
            order: Mutex::new(or_unset(&ssh.jump).into_iter().flat_map(with_users).collect()),
            proven: Mutex::default(),
            last_user,
            invocations: Registry::default(),
        }
    }

    pub fn order(&self) -> Vec<Candidate> {
        self.order.lock().clone()
    }

    fn resolve(&self, Candidate { route, user }: &Candidate) -> Result<Target, Failure> {
        let config = self.shared.config(&self.ssh.config)?;
        Target::resolve(&config, &self.ssh, &self.address, user.as_deref(), route.as_deref())
    }

    pub async fn attempt(self: &Arc<Self>, candidate: &Candidate, ask: bool) -> Result<Attempt> {
        let has_exec = self.shared.config(&self.ssh.config).is_ok_and(|config| config.has_exec);
        let target = if has_exec || self.ssh.options.contains_key("knownhostscommand") {
            let (this, candidate) = (self.clone(), candidate.clone());
            let resolved = tokio::task::spawn_blocking(move || this.resolve(&candidate)).await;
            resolved.unwrap_or_else(|cause| Err(Kind::Invalid.because(cause)))
        } else {
            self.resolve(candidate)
        };
        let target = target.map_err(|failure| self.fatal(&failure))?.into();
        let hint = format!("If that is the node's own key, run `garboard trust {}`", self.name);
        Ok(Attempt { shared: self.shared.clone(), target, hint, ask })
    }

    pub fn invocation(&self, candidate: &Candidate, target: &Target) -> Result<Arc<Invocation>, Failure> {
        let make =
            || Invocation::new(&self.ssh, target, candidate.route.as_deref(), &self.shared.known_hosts);
        self.invocations.try_get(candidate.clone(), make)
    }

    pub fn openssh_args(&self) -> Result<Vec<String>> {
        let first = self.order().into_iter().next().unwrap_or_default();
        let invocation = self.resolve(&first).and_then(|target| self.invocation(&first, &target));
        invocation.map(|invocation| invocation.args.clone()).map_err(|failure| self.fatal(&failure))
    }

    /// Whether to go straight to the system's `ssh`.
    pub fn wants_system(&self, target: &Target) -> Result<bool, Failure> {
        match (self.ssh.transport, &target.needs_system) {
            (Some(Transport::Builtin), Some(why)) => {
                Err(Kind::Invalid.because(format!("{why}; remove `transport: builtin`")))
            }
            (transport, need) => Ok(transport == Some(Transport::System) || need.is_some()),
        }
    }

    pub fn may_hand_over(&self, failure: &Failure) -> bool {
        failure.kind == Kind::Unsupported && self.ssh.transport.is_none()
    }

    async fn try_one(&self, candidate: &Candidate, attempt: &Attempt) -> Result<Way, Failure> {
        let system = |ask| async move {
            let invocation = self.invocation(candidate, &attempt.target)?;
            Master::start(&Attempt { ask, ..attempt.clone() }, &invocation).await.map(Way::System)
        };
        // `ssh` has the terminal to itself, so nodes that need no answer shouldn't queue for it.
        let system = || async {
            match system(false).await {
                Err(failure) if failure.kind == Kind::WouldAsk && attempt.ask => system(true).await,
                result => result,
            }
        };
        if self.wants_system(&attempt.target)? {
            return system().await;
        }
        match self.builtin.clone().connect(attempt.clone()).await {
            Err(first) if self.may_hand_over(&first) => {
                tracing::debug!("{}: handing over to ssh: {first}", self.name);
                system().await.map_err(|second| second.kind.because(format!("{first}; then {second}")))
            }
            result => result.map(Way::Builtin),
        }
    }

    /// Where there are other users to fall back on, a login counts only if it gives a shell.
    async fn try_for_shell(&self, candidate: &Candidate, attempt: &Attempt) -> Result<Way, Failure> {
        let mut tries = 1;
        loop {
            let way = self.try_one(candidate, attempt).await?;
            if self.ssh.user.len() < 2 || self.proven.lock().as_ref() == Some(candidate) {
                return Ok(way);
            }
            let Err(failure) = probe::check_shell(&way).await else {
                *self.proven.lock() = Some(candidate.clone());
                return Ok(way);
            };
            way.close().await;
            if failure.kind != Kind::Dropped || tries == PROBE_TRIES {
                return Err(failure);
            }
            tries += 1;
        }
    }

    /// Waits out the penalty that this many wrong users may have brought on the next one.
    async fn try_after(
        &self,
        refusals: u32,
        candidate: &Candidate,
        attempt: &Attempt,
    ) -> Result<Way, Failure> {
        let debt = if refusals > FREE_REFUSALS { PENALTY * refusals } else { Duration::ZERO };
        let (start, mut is_told) = (Instant::now(), false);
        loop {
            let is_paid = start.elapsed() >= debt;
            match self.try_for_shell(candidate, attempt).await {
                Err(failure) if failure.kind == Kind::Dropped && !is_paid => {}
                outcome => return outcome,
            }
            if !std::mem::replace(&mut is_told, true) {
                let name = &self.name;
                (self.shared.notify)(format!(
                    "waiting up to {debt:?} for {name} to take logins again, after {refusals} that failed"
                ));
            }
        }
    }

    async fn try_all(self: &Arc<Self>, ask: bool) -> Result<Result<Way, Failures>> {
        let (mut failures, mut dead_routes) = (Failures::new(), Vec::new());
        for candidate in self.order() {
            if dead_routes.contains(&candidate.route) {
                continue;
            }
            let attempt = self.attempt(&candidate, ask).await?;
            let refusals = refusals(&failures);
            match self.try_after(refusals, &candidate, &attempt).await {
                Ok(way) => {
                    if let (Some(last), Some(user), 1..) = (&self.last_user, &candidate.user, refusals) {
                        last.set(user);
                    }
                    tracing::debug!("{}: connected as {}", self.name, attempt.target);
                    self.order.lock().sort_by_key(|other| *other != candidate);
                    return Ok(Ok(way));
                }
                Err(failure) => {
                    match failure.kind {
                        Kind::HostKey | Kind::Invalid => return Err(self.fatal(&failure)),
                        Kind::Route => dead_routes.push(candidate.route),
                        // Even a drop may concern one user: sshd hangs up on an account that PAM denies.
                        _ => {}
                    }
                    failures.push((attempt.target.to_string(), failure));
                }
            }
        }
        Ok(Err(failures))
    }

    pub async fn connect(self: &Arc<Self>) -> Result<Way> {
        let (start, wait) = (Instant::now(), self.ssh.wait.unwrap_or_default());
        let (mut pause, mut refused) = (FIRST_PAUSE, 0);
        loop {
            // Nobody is asked for one user's password while another user's key would do.
            let mut outcome = self.try_all(self.order().len() == 1).await?;
            if outcome
                .as_ref()
                .is_err_and(|all| all.iter().any(|(_, failure)| failure.kind == Kind::WouldAsk))
            {
                outcome = self.try_all(true).await?;
            }
            let failures = match outcome {
                Ok(way) => return Ok(way),
                Err(failures) => failures,
            };
            let left = wait.saturating_sub(start.elapsed());
            if failures.iter().all(|(_, failure)| failure.kind == Kind::WrongPassword) {
                return Err(self.unreachable(&failures, Duration::ZERO));
            }
            if left.is_zero() {
                return Err(self.unreachable(&failures, wait));
            }
            if let Some((_, failure)) = failures.first().filter(|_| pause == FIRST_PAUSE) {
                (self.shared.notify)(format!("waiting up to {wait:?} for {}: {failure}", self.name));
            }
            refused += refusals(&failures);
            let debt = if refused >= FREE_REFUSALS { PENALTY * refusals(&failures) } else { Duration::ZERO };
            tokio::time::sleep(pause.max(debt).min(left)).await;
            pause = LONGEST_PAUSE.min(pause * 2);
        }
    }

    pub fn fatal(&self, failure: &Failure) -> Error {
        let code = match failure.kind {
            Kind::HostKey => Code::Denied,
            Kind::Invalid => Code::Invalid,
            _ => Code::Unreachable,
        };
        code.with(format!("{}: {failure}", self.name))
    }

    pub fn unreachable(&self, failures: &Failures, waited: Duration) -> Error {
        let after = if waited.is_zero() { String::new() } else { format!(" after waiting {waited:?}") };
        let gap = if failures.len() == 1 { " " } else { "\n  " };
        let attempts: String =
            failures.iter().map(|(attempt, why)| format!("{gap}{attempt}: {why}")).collect();
        Code::Unreachable.with(format!("{} is unreachable{after}:{attempts}", self.name))
    }
}
