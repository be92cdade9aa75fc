//! Taking a node over from earlier runs.

use garboard_effect::{Code, Result};

use crate::command::tail;
use crate::frame::Reply;
use crate::node::note_files;
use crate::quote::{self, Script, unhex};
use crate::{Earlier, EarlierResult, NodeShell, Recovered, follow_up};

/// The user's survey and, where it was needed, root's: each with whether it took sudo.
pub(crate) type Surveys = Vec<(bool, Reply)>;

impl NodeShell {
    /// What earlier runs left. With `wait`, claims the node for this run, then waits for their changes,
    /// giving `on_wait` the summary of each. Without, writes nothing on the node, and gives no output.
    pub async fn recover(&self, wait: bool, on_wait: &(dyn Fn(&str) + Send + Sync)) -> Result<Recovered> {
        let claimed = if wait { self.claim().await? } else { None };
        let mut surveys = match claimed {
            Some(surveys) => surveys,
            None => self.survey(None).await?,
        };
        let (mut recovered, mut waited) = (Recovered::default(), false);
        for (sudo, survey) in &surveys {
            let mut void = Vec::new();
            for line in survey.all("change") {
                let Some((name, mut result, mut earlier)) = parse(&line) else { continue };
                if earlier.run == self.config.run {
                    continue;
                }
                let mut output = Vec::new();
                if wait && result != "void" {
                    if result == "running" {
                        on_wait(&earlier.summary);
                    }
                    // It may have owed or settled a follow-up after the survey read those.
                    waited = true;
                    let mut reply =
                        self.ask(*sudo, Script::default().code(format!("_limit=; await {name}")), 0).await?;
                    // A run that is still alive may have deleted a finished note since the survey.
                    if ["running", "unknown"].contains(&result.as_str()) {
                        result = reply.text("result").unwrap_or_default();
                    }
                    output = ["stdout", "stderr"].map(|part| reply.take(part).unwrap_or_default()).concat();
                }
                if result == "void" {
                    void.push(name);
                    continue;
                }
                earlier.result = earlier_result(&result, output);
                self.recovered.lock().insert(earlier.id.clone(), (*sudo, name));
                recovered.changes.push(earlier);
            }
            // After a fresh claim, a tombstone's run is fenced out. Later, it may be this run's own.
            if wait && survey.text("claimed").is_some() {
                self.shell(*sudo).collected.lock().append(&mut void);
            }
        }
        if waited {
            surveys = self.survey(None).await?;
        }
        for (_, survey) in &surveys {
            for (name, cause) in survey.all("owed").map(|line| follow_up::parse(&line)) {
                recovered.causes.extend(cause.map(|cause| (name.clone(), cause)));
                recovered.owed.insert(name);
            }
        }
        self.recover_elsewhere(&surveys, wait, on_wait, &mut recovered).await?;
        recovered.changes.sort_by(|a, b| (&a.run, a.id.len(), &a.id).cmp(&(&b.run, b.id.len(), &b.id)));
        Ok(recovered)
    }

    /// Deletes the notes of recovered changes, once they are journalled.
    pub async fn forget(&self, ids: &[String]) -> Result<()> {
        let notes: Vec<_> = ids.iter().filter_map(|id| self.recovered.lock().remove(id)).collect();
        for sudo in [false, true] {
            let names: Vec<_> =
                notes.iter().filter(|note| note.0 == sudo).map(|note| note.1.clone()).collect();
            for names in names.chunks(500) {
                let body = format!("rm -f{} || no_room; reply", note_files(names));
                self.ask(sudo, Script::default().code(body), 0).await?;
            }
        }
        Ok(())
    }

    /// Makes the node refuse the changes of the run that holds it now.
    pub async fn fence(&self) -> Result<()> {
        self.survey(Some(&format!("_fenced-{}", quote::random()?))).await.map(drop)
    }

    /// Claims the node unless this run has already, and then gives what it found.
    pub(crate) async fn claim(&self) -> Result<Option<Surveys>> {
        let mut found = None;
        let claim = async {
            let mut surveys = self.survey(Some(&quote::name(&self.config.run))).await?;
            surveys.iter_mut().for_each(|survey| survey.1.0.push(("claimed".into(), b"now".into())));
            found = Some(surveys);
            Ok::<_, garboard_effect::Error>(())
        };
        self.claimed.get_or_try_init(|| Box::pin(claim)).await?;
        Ok(found)
    }

    pub(crate) async fn survey(&self, claim_for: Option<&str>) -> Result<Surveys> {
        let mut body = Script::default();
        body.code(claim_for.map(|run| format!("claim {run}; ")).unwrap_or_default()).code("survey");
        let user = self.ask(false, &body, 0).await?;
        // Only root's `holder` can fence out another login's run.
        let held = user.all("login").map(|_| "held".to_owned());
        let reasons: Vec<_> =
            user.all("root").chain(held).filter(|reason| reason != "held" || claim_for.is_some()).collect();
        let mut surveys = vec![(false, user)];
        if !reasons.is_empty() {
            match self.ask(true, &body, 0).await {
                Ok(root) => surveys.push((true, root)),
                // A user without sudo can still work where root has nothing unfinished.
                Err(error) if error.code == Code::Denied && !reasons.contains(&"notes".into()) => {}
                Err(error) => return Err(error.context("reading the notes that an earlier run left as root")),
            }
        }
        Ok(surveys)
    }
}

pub(crate) fn earlier_result(result: &str, output: Vec<u8>) -> EarlierResult {
    match result {
        "running" => EarlierResult::Running,
        "timeout" => EarlierResult::Exited(124, tail(output).0),
        status => status
            .parse()
            .map_or(EarlierResult::Unknown, |status| EarlierResult::Exited(status, tail(output).0)),
    }
}

/// `NAME RESULT ID:RUN:SUMMARY`. The name goes back into shell text, so it is checked.
pub(crate) fn parse(line: &str) -> Option<(String, String, Earlier)> {
    let mut words = line.split(' ');
    let name =
        words.next().filter(|name| name.bytes().all(|byte| byte.is_ascii_hexdigit() || byte == b'-'))?;
    let result = words.next()?;
    let mut label = words.next().unwrap_or_default().split(':').map(unhex);
    let earlier = Earlier {
        id: label.next().filter(|id| !id.is_empty()).unwrap_or_else(|| name.into()),
        run: label.next().unwrap_or_default(),
        summary: label.next().unwrap_or_default(),
        result: EarlierResult::Unknown,
    };
    Some((name.into(), result.into(), earlier))
}
