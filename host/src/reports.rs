//! The reports that a run leaves for CI.

use std::{path::PathBuf, sync::Arc};

use garboard_effect::{Code, Error, Event, Result, Summary};
use parking_lot::Mutex;

use crate::view::{self, Report, junit, markdown};

/// The default is no report.
#[derive(Clone, Default)]
pub struct Reports {
    junit: Option<PathBuf>,
    pub markdown: bool,
    /// A person reads the plan, and no report is made.
    pub shows_private: bool,
    report: Arc<Mutex<Report>>,
}

impl Reports {
    /// Writes a failure in place of any earlier JUnit file: a run that is killed must not seem to have
    /// passed, and a path that can't be written is refused before anything is touched.
    pub fn begin(junit: Option<PathBuf>, markdown: bool, report: Report) -> Result<Self> {
        let reports = Self { junit, markdown, shows_private: false, report: Arc::new(Mutex::new(report)) };
        reports.save_junit(&ended_by(Code::Stopped.with("it did not end")))?;
        Ok(reports)
    }

    pub fn take(&self, event: &Event) {
        if self.junit.is_some() || self.markdown {
            self.report.lock().take(event);
        }
    }

    pub fn end(&self, summary: &Summary) -> Result<()> {
        if self.markdown {
            view::print(&markdown::document(&self.report.lock(), summary));
        }
        self.save_junit(summary).map_err(|error| Error { code: Code::Failed, ..error })
    }

    /// Reports why a run could not start.
    pub fn refuse(&self, error: &Error) {
        if let Err(error) = self.end(&ended_by(error.clone())) {
            view::print_error(&error);
        }
    }

    fn save_junit(&self, summary: &Summary) -> Result<()> {
        self.junit.iter().try_for_each(|path| junit::save(path, &self.report.lock().suites(summary)))
    }
}

fn ended_by(error: Error) -> Summary {
    Summary { plan: true, error: Some(error), ..Summary::default() }
}
