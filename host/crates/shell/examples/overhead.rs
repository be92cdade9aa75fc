//! What the node shell costs on this machine, beside one `sh` that runs the same workload as a script.

use std::process::Command;
use std::sync::Arc;
use std::time::{Duration, Instant};

use garboard_effect::Attributes;
use garboard_shell::{Config, Edit, Invocation, LocalLink, Look, NodeShell, Note};

const STEPS: u32 = 200;

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<(), Box<dyn std::error::Error>> {
    let dir = tempfile::tempdir()?;
    let home = dir.path().display().to_string();
    let link = LocalLink::new(&home).env("HOME", &home).env("GARBOARD_NOTES", &home);
    let node = NodeShell::new(Arc::new(link), Config::default());
    node.recover(true, &|_| {}).await?;

    let look = Look { follow: true, content_up_to: Some(1 << 20), ..Look::default() };
    let touch =
        Invocation { timeout: Some(Duration::from_secs(60)), ..Invocation::new(["touch", "touched"]) };
    for (workload, bare) in [
        ("command", "touch touched"),
        ("new file", "echo text >$i.new; chmod 644 $i.new; mv $i.new $i"),
        ("unchanged file", "echo text | cmp -s - $i"),
    ] {
        let start = Instant::now();
        for step in 0..STEPS {
            let (note, path) =
                (Note { id: format!("{workload} {step}"), ..Note::default() }, format!("file-{step}"));
            if workload == "command" {
                node.change(&note, &touch, false).await?;
            } else if node.look(&path, false, look).await?.is_none() {
                let write = Edit::Write { content: b"text\n".into(), existing: None };
                node.edit(&note, &path, false, &Attributes::default(), write).await?;
            }
        }
        let ours = start.elapsed() / STEPS;
        let start = Instant::now();
        let script = format!("for i in $(seq {STEPS}); do {bare}; done");
        Command::new("/bin/sh").args(["-c", &script]).current_dir(&home).status()?;
        let floor = start.elapsed() / STEPS;
        println!(
            "{workload:15} {ours:.2?} each, a script {floor:.2?}: {:.1} times",
            ours.div_duration_f64(floor)
        );
    }
    node.close().await;
    Ok(())
}
