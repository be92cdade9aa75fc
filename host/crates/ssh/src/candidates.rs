//! The routes and users by which a node may be reached, and the order in which they are tried.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use garboard_effect::{Code, Error, Node, Result};
use garboard_environment::{Ssh, Transport};
use tokio::time::Instant;

use crate::builtin::Client;
use crate::failure::{Failure, Kind};
use crate::lock;
use crate::shared::{Attempt, Shared};
use crate::system::{Invocation, Master};
use crate::target::Target;
use crate::way::Way;

const FIRST_PAUSE: Duration = Duration::from_millis(250);
const LONGEST_PAUSE: Duration = Duration::from_secs(4);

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
    invocations: Mutex<HashMap<Candidate, Invocation>>,
}

/// Each attempt that failed, and why.
pub type Failures = Vec<(String, Failure)>;

impl Candidates {
    pub fn new(shared: Arc<Shared>, builtin: Arc<Client>, node: &Node, ssh: &Ssh) -> Self {
        let or_unset = |list: &[String]| match list {
            [] => vec![None],
            _ => list.iter().cloned().map(Some).collect(),
        };
        let with_users = |route: Option<String>| {
            or_unset(&ssh.user).into_iter().map(move |user| Candidate { route: route.clone(), user })
        };
        Self {
            shared,
            builtin,
            name: node.name.clone(),
            address: if node.address.is_empty() { &node.name } else { &node.address }.clone(),
            ssh: ssh.clone(),
            order: Mutex::new(or_unset(&ssh.jump).into_iter().flat_map(with_users).collect()),
            invocations: Mutex::default(),
        }
    }

    pub fn order(&self) -> Vec<Candidate> {
        lock(&self.order).clone()
    }

    fn resolve(&self, Candidate { route, user }: &Candidate) -> Result<Target, Failure> {
        let config = self.shared.config(&self.ssh.config)?;
        Target::resolve(&config, &self.ssh, &self.address, user.as_deref(), route.as_deref())
    }

    pub async fn attempt(self: &Arc<Self>, candidate: &Candidate, ask: bool) -> Result<Attempt> {
        let target = if self.shared.config(&self.ssh.config).is_ok_and(|config| config.has_exec) {
            let (this, candidate) = (self.clone(), candidate.clone());
            let resolved = tokio::task::spawn_blocking(move || this.resolve(&candidate)).await;
            resolved.unwrap_or_else(|cause| Err(Kind::Invalid.because(cause)))
        } else {
            self.resolve(candidate)
        };
        let target = target.map_err(|failure| self.fatal(&failure))?.into();
        let cure = format!("If that is the node's own key, run `garboard trust {}`", self.name);
        Ok(Attempt { shared: self.shared.clone(), target, cure, ask })
    }

    pub fn invocation(&self, candidate: &Candidate, target: &Target) -> Result<Invocation, Failure> {
        let mut invocations = lock(&self.invocations);
        if let Some(invocation) = invocations.get(candidate) {
            return Ok(invocation.clone());
        }
        let invocation = Invocation::new(&self.ssh, target, candidate.route.as_deref());
        let invocation =
            invocation.map_err(|cause| Kind::Route.because(format!("write options for ssh: {cause}")))?;
        Ok(invocations.entry(candidate.clone()).or_insert(invocation).clone())
    }

    pub fn openssh_args(&self) -> Result<Vec<String>> {
        let first = self.order().into_iter().next().unwrap_or_default();
        let invocation = self.resolve(&first).and_then(|target| self.invocation(&first, &target));
        invocation.map(|invocation| invocation.args).map_err(|failure| self.fatal(&failure))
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
            Master::start(&Attempt { ask, ..attempt.clone() }, invocation).await.map(Way::System)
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

    async fn try_all(self: &Arc<Self>, ask: bool) -> Result<Result<Way, Failures>> {
        let (mut failures, mut dead_routes) = (Failures::new(), Vec::new());
        for candidate in self.order() {
            if dead_routes.contains(&candidate.route) {
                continue;
            }
            let attempt = self.attempt(&candidate, ask).await?;
            match self.try_one(&candidate, &attempt).await {
                Ok(way) => {
                    tracing::debug!("{}: connected as {}", self.name, attempt.target);
                    lock(&self.order).sort_by_key(|other| *other != candidate);
                    return Ok(Ok(way));
                }
                Err(failure) => {
                    match failure.kind {
                        Kind::HostKey | Kind::Invalid => return Err(self.fatal(&failure)),
                        Kind::Route | Kind::Dropped => dead_routes.push(candidate.route),
                        Kind::Login | Kind::WouldAsk | Kind::Unsupported => {}
                    }
                    failures.push((attempt.target.to_string(), failure));
                }
            }
        }
        Ok(Err(failures))
    }

    pub async fn connect(self: &Arc<Self>) -> Result<Way> {
        let (start, wait) = (Instant::now(), self.ssh.wait.unwrap_or_default());
        let mut pause = FIRST_PAUSE;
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
            if left.is_zero() {
                return Err(self.unreachable(&failures, wait));
            }
            if let Some((_, failure)) = failures.first().filter(|_| pause == FIRST_PAUSE) {
                (self.shared.notify)(format!("waiting up to {wait:?} for {}: {failure}", self.name));
            }
            tokio::time::sleep(pause.min(left)).await;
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
