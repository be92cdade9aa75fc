//! Ending changes that are still running.

use garboard_effect::{Code, Result};

use crate::quote::Script;
use crate::recover::parse;
use crate::{Earlier, EarlierResult, NodeShell};

impl NodeShell {
    /// Ends the running changes of one run, or of all, with all that they started, and says which
    /// they were. It needs no claim, and leaves their notes for a run to collect.
    pub async fn cancel(&self, run: Option<&str>) -> Result<Vec<Earlier>> {
        let (surveys, mut ended) = (self.survey(None).await?, Vec::new());
        for (sudo, survey) in &surveys {
            for (name, result, change) in survey.all("change").filter_map(|line| parse(&line)) {
                if result == "running" && run.is_none_or(|run| run == change.run) {
                    self.ask(*sudo, Script::default().code(format!("cancel {name}")), 0).await?;
                    ended.push(change);
                }
            }
        }
        for name in self.former_names(&surveys) {
            ended.extend(Box::pin(self.under_name(&name).cancel(run)).await?);
        }
        for (flag, folder) in self.other_logins(&surveys).iter().filter(|_| run.is_none()) {
            let left = self.recover_login(flag, folder, false, &|_| {}).await?.changes;
            if let Some(change) = left.iter().find(|change| change.result == EarlierResult::Running) {
                let advice = format!("cancel it as the login that owns {folder}");
                return Err(
                    Code::Denied.with(format!("another login is running `{}`; {advice}", change.summary))
                );
            }
        }
        Ok(ended)
    }
}
