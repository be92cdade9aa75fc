//! Turns events into the lines that stay on the screen or in a log.

use garboard_effect::{Change, Error, Event, Outcome, Task};

use super::{
    ending::{Ending, Hints},
    page::{Page, Tone},
    stage::{Activity, OpenStage, label},
    text::{clean, cluster, count, duration, node_list, stage_on},
};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Manner {
    /// A pipe: a line for each thing as it happens, since the log may end at any moment.
    Plain,
    /// A terminal: what is passing is left to the live view, and a stage is told once it has ended.
    Live,
    /// `exec`: the nodes' output, and little else.
    Output,
}

pub struct Story {
    pub page: Page,
    pub plan: bool,
    pub stages: Vec<String>,
    pub open: Vec<OpenStage>,
    manner: Manner,
    ending: Ending,
    /// The stage that the last indented line belongs to.
    heading: String,
    name_width: usize,
}

impl Story {
    pub fn new(page: Page, manner: Manner, hints: Hints) -> Self {
        let (stages, open, heading) = Default::default();
        Self { page, plan: false, stages, open, manner, ending: Ending::new(hints), heading, name_width: 0 }
    }

    pub fn tell(&mut self, event: Event) {
        match event {
            Event::RunStarted { run, environment, action, plan, stages } => {
                let size = count(stages.len(), "stage");
                (self.plan, self.stages) = (plan, stages);
                if plan {
                    let text = format!("{action} on {environment}: {size}");
                    self.page.led(0, (Tone::Strong, "Planning "), Tone::Strong, &clean(&text));
                } else if self.manner != Manner::Output {
                    let text = format!("{action} on {environment}: {size}, run {run}");
                    self.page.led(0, (Tone::Strong, "Running "), Tone::Strong, &clean(&text));
                }
            }
            Event::Cluster { server, context, via } => {
                let text = cluster(&server, context.as_deref(), via.as_deref());
                self.lasting(&Task::default(), (Tone::Info, "cluster: "), &text);
            }
            Event::StageStarted { stage, nodes } => self.start_stage(stage, nodes),
            Event::TaskStarted { task } => {
                let stage = self.stage(&task.stage);
                let started = stage.started.elapsed().as_secs();
                stage
                    .running
                    .insert(task.node.unwrap_or_default(), Activity { started, ..Activity::default() });
            }
            Event::Step { task, text } => self.passing(&task, text),
            Event::Progress { task, done, total } => {
                if let Some(activity) = self.activity(&task) {
                    activity.progress = Some((done, total));
                }
            }
            Event::Waiting { task, what, last_seen, seconds_left } => {
                let seen = if last_seen.is_empty() { String::new() } else { format!(": {last_seen}") };
                self.passing(&task, format!("waiting for {what} ({seconds_left}s left){seen}"));
            }
            Event::Output { task, text } => {
                let text = text.strip_suffix('\r').unwrap_or(&text);
                if self.manner == Manner::Output {
                    let lead = format!("{:1$} | ", task.node.unwrap_or_default(), self.name_width);
                    self.page.led(0, (Tone::Faint, &lead), Tone::Plain, text);
                } else {
                    self.lasting(&task, (Tone::Faint, "| "), text);
                }
            }
            Event::Note { task, text } => self.lasting(&task, (Tone::Info, "note: "), &text),
            Event::Warning { task, text } => self.lasting(&task, (Tone::Notice, "warning: "), &text),
            Event::Table { task, title, header, rows } => {
                self.lasting(&task, (Tone::Info, "table: "), &title);
                self.page.table(6, &header, &rows);
            }
            Event::Change { task, change } => self.change(task, change),
            Event::Retry { task, attempt, error } => {
                self.lasting(&task, (Tone::Notice, &format!("retry (attempt {attempt}): ")), &error.message);
            }
            Event::TaskEnded { task, outcome, milliseconds, error } => {
                self.end_task(task, outcome, milliseconds, error);
            }
            Event::Summary(summary) => {
                self.close_stages(|_| true);
                self.ending.write(&mut self.page, &summary, self.manner == Manner::Output);
            }
        }
    }

    /// Ends the story of a run that has no summary.
    pub fn break_off(&mut self) {
        self.ending.write_problems(&mut self.page);
        self.page.blank();
    }

    fn start_stage(&mut self, name: String, nodes: Vec<String>) {
        self.close_stages(|stage| stage.name == name || stage.running.is_empty());
        self.name_width = nodes.iter().map(String::len).max().unwrap_or(0).min(32);
        if self.manner == Manner::Plain && !self.plan {
            self.page.led(0, (Tone::Faint, "started     "), Tone::Plain, &stage_on(&name, &nodes, 4));
            self.heading.clone_from(&name);
        }
        self.open.push(OpenStage::new(name, Some(nodes)));
    }

    fn stage(&mut self, name: &str) -> &mut OpenStage {
        let index = self.open.iter().position(|stage| stage.name == name).unwrap_or_else(|| {
            self.close_stages(|stage| stage.running.is_empty());
            self.open.push(OpenStage::new(name.to_owned(), None));
            self.open.len() - 1
        });
        &mut self.open[index]
    }

    fn activity(&mut self, task: &Task) -> Option<&mut Activity> {
        let stage = self.open.iter_mut().find(|stage| stage.name == task.stage)?;
        stage.running.get_mut(task.node.as_deref().unwrap_or_default())
    }

    /// What a task is doing now.
    fn passing(&mut self, task: &Task, text: String) {
        if self.manner == Manner::Plain && !self.plan {
            self.lasting(task, (Tone::Faint, "> "), &text);
        }
        if let Some(activity) = self.activity(task) {
            (activity.doing, activity.progress) = (text, None);
        }
    }

    fn lasting(&mut self, task: &Task, (tone, mark): (Tone, &str), text: &str) {
        let node = task.node.as_ref().map(|node| format!("{node:0$} ", self.name_width)).unwrap_or_default();
        if task.stage.is_empty() {
            self.heading.clear();
            let node = task.node.as_ref().map(|node| format!("{node}: ")).unwrap_or_default();
            return self.page.led(0, (tone, mark), Tone::Plain, &format!("{node}{text}"));
        }
        if self.heading != task.stage && self.manner != Manner::Output {
            self.page.led(0, (Tone::Faint, "running     "), Tone::Plain, &clean(&task.stage));
            self.heading.clone_from(&task.stage);
        }
        self.page.led(4, (tone, &format!("{node}{mark}")), Tone::Plain, text);
    }

    fn change(&mut self, task: Task, change: Change) {
        if let Some(activity) = self.activity(&task) {
            (activity.doing, activity.progress) = (change.summary.clone(), None);
        }
        match self.manner {
            _ if self.plan => self.ending.planned(&task.stage).add(task.node.as_deref(), change),
            Manner::Live => {
                self.stage(&task.stage).changes.add(task.node.as_deref(), Change { diff: None, ..change })
            }
            Manner::Plain => {
                let elsewhere = change.on.filter(|on| Some(on) != task.node.as_ref());
                let elsewhere = elsewhere.map(|node| format!(" (on {node})")).unwrap_or_default();
                self.lasting(&task, (Tone::Notice, "~ "), &(change.summary + &elsewhere));
            }
            Manner::Output => {}
        }
    }

    fn end_task(&mut self, task: Task, outcome: Outcome, milliseconds: u64, error: Option<Error>) {
        let stage = self.stage(&task.stage);
        stage.running.remove(task.node.as_deref().unwrap_or_default());
        stage.tally.add(outcome);
        stage.longest = stage.longest.max(milliseconds);
        self.ending.task_ended(task, outcome, milliseconds, error);
        self.close_stages(|stage| stage.tasks() == Some(stage.tally.total()));
    }

    fn close_stages(&mut self, is_over: impl Fn(&OpenStage) -> bool) {
        for stage in self.open.extract_if(.., |stage| is_over(stage)) {
            // A stage whose tasks were left running has no outcome to tell.
            let Some(outcome) = stage.tally.worst().filter(|_| stage.running.is_empty()) else { continue };
            // The summary counts the stages that never started.
            if self.manner == Manner::Output || (outcome == Outcome::Skipped && stage.nodes.is_none()) {
                continue;
            }
            let facts = match stage.nodes.as_deref().unwrap_or_default() {
                _ if stage.tally.is_mixed() => stage.tally.describe(self.plan) + "; ",
                [] => String::new(),
                nodes if nodes.len() > 3 => count(nodes.len(), "node") + "; ",
                nodes => node_list(nodes, 3) + "; ",
            };
            let text = clean(&format!("{} ({facts}{})", stage.name, duration(stage.longest)));
            let (tone, word) = label(outcome, self.plan);
            self.page.led(0, (tone, &format!("{word:12}")), Tone::Plain, &text);
            stage.changes.write(&mut self.page);
            self.heading.clear();
        }
    }
}
