//! Notes that concern a node and are not in its folders: under its earlier name, or another login's.

use std::collections::BTreeSet;
use std::time::Duration;

use garboard_effect::{Code, Result};

use crate::node::note_files;
use crate::quote::{self, Script};
use crate::recover::{Surveys, earlier_result, parse};
use crate::{Earlier, NodeShell, Recovered, follow_up};

const PAUSE: Duration = Duration::from_millis(500);

impl NodeShell {
    /// Adds what is noted elsewhere. With `wait`, its changes are waited for, and their notes deleted.
    pub(crate) async fn recover_elsewhere(
        &self,
        surveys: &Surveys,
        wait: bool,
        on_wait: &(dyn Fn(&str) + Send + Sync),
        recovered: &mut Recovered,
    ) -> Result<()> {
        let mut add = |place: &str, found: Recovered| {
            recovered.changes.extend(found.changes);
            recovered.stranded.extend(found.owed.into_iter().map(|follow_up| (place.to_owned(), follow_up)));
        };
        for name in self.former_names(surveys) {
            let former = self.under_name(&name);
            let found = Box::pin(former.recover(wait, on_wait)).await?;
            if wait {
                former
                    .forget(&found.changes.iter().map(|change| change.id.clone()).collect::<Vec<_>>())
                    .await?;
            }
            add(&name, found);
        }
        for (flag, folder) in &self.other_logins(surveys) {
            let found = self.recover_login(flag, folder, wait, on_wait).await.map_err(|error| match error.code {
                Code::Denied => Code::Waiting.with(format!(
                    "another login has left work unfinished in {folder}, as {flag} says, and reading that takes \
                     root ({error}); run again as that login"
                )),
                _ => error,
            })?;
            add(folder, found);
        }
        Ok(())
    }

    /// Clears one of [`Recovered::stranded`].
    pub async fn settle_stranded(&self, place: &str, follow_up: &str) -> Result<()> {
        if !place.starts_with('/') {
            return self.under_name(place).settle(follow_up).await;
        }
        let settle = format!("{} || no_room; reply", follow_up::settle_call(follow_up));
        self.ask(true, in_folder(place).code(settle), 0).await.map(drop)
    }

    /// A hashed name can't be told from a node's, and is passed over.
    pub(crate) fn former_names(&self, surveys: &Surveys) -> BTreeSet<String> {
        let Some(is_node) = &self.config.is_node else { return BTreeSet::new() };
        let names = surveys.iter().flat_map(|survey| survey.1.all("name"));
        names.filter(|name| quote::name(name) == *name && !is_node(name)).collect()
    }

    /// Each one's flag, and its folder of notes for this node.
    pub(crate) fn other_logins(&self, surveys: &Surveys) -> Vec<(String, String)> {
        let parse = |login: String| {
            let (flag, folder) = login.split_once('\n')?;
            (folder.starts_with('/') && folder.ends_with(&format!("/{}", self.key())))
                .then(|| (flag.into(), folder.into()))
        };
        surveys.iter().take(1).flat_map(|survey| survey.1.all("login")).filter_map(parse).collect()
    }

    /// Root can't trust a user's folder, so it only reads notes and deletes them: it writes none, and
    /// ends no process that one names.
    pub(crate) async fn recover_login(
        &self,
        flag: &str,
        folder: &str,
        wait: bool,
        on_wait: &(dyn Fn(&str) + Send + Sync),
    ) -> Result<Recovered> {
        let mut announced = BTreeSet::new();
        let (survey, notes) = loop {
            let survey = self.ask(true, in_folder(folder).code("survey"), 0).await?;
            let notes: Vec<_> = survey.all("change").filter_map(|line| parse(&line)).collect();
            match notes.iter().find(|(_, result, _)| wait && result == "running") {
                Some((name, _, change)) if announced.insert(name.clone()) => on_wait(&change.summary),
                Some(_) => tokio::time::sleep(PAUSE).await,
                None => break (survey, notes),
            }
        };
        let owed: BTreeSet<_> = survey.all("owed").map(|line| follow_up::parse(&line).0).collect();
        let started: Vec<_> = notes.into_iter().filter(|(_, result, _)| result != "void").collect();
        if wait {
            let names: Vec<_> = started.iter().map(|(name, ..)| name.clone()).collect();
            let mut body = in_folder(folder);
            body.code(format!("rm -f --{}", note_files(&names))).words(owed.is_empty().then_some(flag));
            self.ask(true, body.code("; reply"), 0).await?;
        }
        let change = |(_, result, change): (_, String, _)| Earlier {
            result: earlier_result(&result, Vec::new()),
            ..change
        };
        Ok(Recovered { changes: started.into_iter().map(change).collect(), owed, ..Recovered::default() })
    }
}

/// Makes the rest of a request take this folder for the only one with notes.
fn in_folder(folder: &str) -> Script {
    let mut script = Script::default();
    script.code("_notes=").word(folder).code(" _user_notes=$_notes _root_notes=/dev/null; ");
    script
}
