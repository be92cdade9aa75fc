//! Follow-ups: what a node is still owed, such as a restart after its config has changed.

use garboard_effect::Result;

use crate::quote::{self, Script, unhex};
use crate::{Cause, NodeShell};

const TORN: &str = "torn-note-";

/// What a follow-up is called once its note is torn, and only the hash in the file's name is left.
pub fn torn_name(follow_up: &str) -> String {
    format!("{TORN}{}", hash(follow_up))
}

fn hash(follow_up: &str) -> String {
    let is_hash = |text: &&str| text.len() == 24 && text.bytes().all(|byte| byte.is_ascii_hexdigit());
    follow_up.strip_prefix(TORN).filter(is_hash).map_or_else(|| quote::hashed(follow_up), str::to_owned)
}

/// `token` is new each time, so that no earlier receipt settles this debt.
pub fn owe_call(follow_up: &str, cause: &Cause, token: &str) -> String {
    let [text, action, stage] = [follow_up, &cause.action, &cause.stage].map(hex::encode);
    format!("owe {} '{text}' {token}:{action}:{stage}", hash(follow_up))
}

pub fn settle_call(follow_up: &str) -> String {
    format!("settle {}", hash(follow_up))
}

/// Reads `HASH TOKEN:ACTION:STAGE NAME`, of which a power cut may have left only the hash.
pub fn parse(line: &str) -> (String, Option<Cause>) {
    let mut words = line.split(' ');
    let [hash, token, name] = [(); 3].map(|()| words.next().unwrap_or_default());
    let name = unhex(name);
    if quote::hashed(&name) != hash {
        return (format!("{TORN}{hash}"), None);
    }
    let mut cause = token.split(':').skip(1).map(unhex).filter(|text| !text.is_empty());
    (name, cause.next().zip(cause.next()).map(|(action, stage)| Cause { action, stage }))
}

impl NodeShell {
    /// Notes a follow-up without a change. A run that no longer holds the node gets `stopped`.
    pub async fn owe(&self, follow_up: &str, cause: &Cause) -> Result<()> {
        self.as_holder(&owe_call(follow_up, cause, &quote::random()?)).await
    }

    /// Clears a follow-up. A run that no longer holds the node gets `stopped`.
    pub async fn settle(&self, follow_up: &str) -> Result<()> {
        self.as_holder(&settle_call(follow_up)).await
    }

    async fn as_holder(&self, call: &str) -> Result<()> {
        self.claim().await?;
        let body = format!("prepare; holds || fail stopped ''; {call} || no_room; reply");
        self.ask(false, Script::default().code(body), 0).await.map(drop)
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::{Config, RngSeed};

    use super::*;

    proptest! {
        #![proptest_config(Config { rng_seed: RngSeed::Fixed(7), failure_persistence: None, ..Config::default() })]

        #[test]
        fn a_note_cut_anywhere_still_names_its_follow_up(name in ".{1,20}", stage in ".{1,9}", cut in 0..200usize) {
            let cause = Cause { action: "apply".into(), stage };
            let call = owe_call(&name, &cause, "t").replace('\'', "");
            let [_, hash, text, token] = call.split(' ').collect::<Vec<_>>()[..] else { unreachable!() };
            let note = format!("{token} {text}");
            let expected = if cut >= note.len() { (name, Some(cause)) } else { (torn_name(&name), None) };
            prop_assert_eq!(settle_call(&expected.0), format!("settle {hash}"));
            prop_assert_eq!(parse(&format!("{hash} {}", &note[..cut.min(note.len())])), expected);
        }
    }
}
