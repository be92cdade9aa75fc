//! What local state costs, against a bare write and sync in the same folder.

use std::{fs::File, io::Write, time::Instant};

use futures::future::try_join_all;
use garboard_effect::{Change, ChangeKind, Summary, Task};
use garboard_state::{ChangeOutcome, KEPT_RUNS, Record, Storage, new_run_id};

type Result<T> = std::result::Result<T, Box<dyn std::error::Error>>;

#[tokio::main]
async fn main() -> Result<()> {
    let folder = tempfile::tempdir()?;
    let storage = Storage::local(folder.path().join(".garboard/cost"));
    for _ in 0..KEPT_RUNS {
        run(&storage, 1).await?;
    }
    let floor = median(async || {
        let mut file = File::create(folder.path().join(new_run_id()))?;
        file.write_all(b"one line\n")?;
        Ok(file.sync_data()?)
    })
    .await?;
    println!("one write and sync: {floor:.2} ms");
    for intents in [1, 2000] {
        let cost = median(async || run(&storage, intents).await).await?;
        println!("a run with {intents} concurrent intents: {cost:.2} ms, {:.1} times that", cost / floor);
    }
    Ok(())
}

async fn run(storage: &Storage, intents: usize) -> Result<()> {
    let run = storage.begin(&new_run_id(), "apply", Vec::new()).await?;
    let (task, change) = (
        Task::default(),
        Change { kind: ChangeKind::Command, on: None, summary: "run true".into(), diff: None },
    );
    for id in try_join_all((0..intents).map(|_| run.intend(&task, &change))).await? {
        run.record(Record::Result { id, outcome: ChangeOutcome::Done, message: None });
    }
    Ok(run.end(&Summary::default()).await?)
}

async fn median(job: impl AsyncFn() -> Result<()>) -> Result<f64> {
    let mut times = [0.0; 11];
    for time in &mut times {
        let start = Instant::now();
        job().await?;
        *time = start.elapsed().as_secs_f64() * 1e3;
    }
    times.sort_by(f64::total_cmp);
    Ok(times[times.len() / 2])
}
