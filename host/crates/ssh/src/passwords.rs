//! What servers have made of the passwords in secrets. A wrong one that is sent again can lock an account.

use std::collections::HashMap;

use crate::target::Target;
use parking_lot::Mutex;

/// What became of a password that was sent.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Fate {
    Accepted,
    Refused,
    /// The connection ended, which some servers' refusal does too.
    Unanswered,
}

/// For each login and secret.
#[derive(Default)]
pub struct Passwords(Mutex<HashMap<(String, Option<String>), Fate>>);

fn key(target: &Target) -> (String, Option<String>) {
    (format!("{} {target}", target.alias), target.login.password.clone())
}

impl Passwords {
    pub fn is_wrong(&self, target: &Target) -> bool {
        self.0.lock().get(&key(target)) == Some(&Fate::Refused)
    }

    pub fn record(&self, target: &Target, fate: Fate) {
        let mut fates = self.0.lock();
        let fate = match (fates.get(&key(target)), fate) {
            // One that has worked stays right, since a node that reboots refuses everyone for a while.
            (Some(settled @ (Fate::Accepted | Fate::Refused)), _) => *settled,
            (Some(Fate::Unanswered), Fate::Unanswered) => Fate::Refused,
            _ => fate,
        };
        fates.insert(key(target), fate);
    }
}
