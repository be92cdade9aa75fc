//! What takes a process of its own: being killed, racing, and running out of room.

use std::{env, fs, path::Path, process::Stdio};

use garboard_effect::Code;
use garboard_state::{Liveness, Run};
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use tokio::{
    io::{AsyncBufReadExt, BufReader},
    process::{Child, Command},
};

use crate::fixture::*;

on_both!(one_process_wins_and_is_taken_over_once_killed, a_full_disk_loses_nothing_needs_root);

/// Runs [`child`] in `role`, as the last words of `wrapper`.
fn spawn(fixture: &Fixture, role: &str, wrapper: &[&str]) -> Child {
    Command::new("env")
        .args(wrapper)
        .arg(env::current_exe().unwrap())
        .args(["--exact", "processes::child", "--ignored", "--nocapture"])
        .env("ROLE", role)
        .env("KIND", format!("{:?}", fixture.kind))
        .env("ROOT", &fixture.root)
        .env("STATE", fixture.path(""))
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .kill_on_drop(true)
        .spawn()
        .unwrap()
}

async fn verdict(child: &mut Child) -> String {
    let mut lines = BufReader::new(child.stdout.as_mut().unwrap()).lines();
    loop {
        let line = soon(lines.next_line()).await.unwrap().expect("the child failed");
        if let Some((_, verdict)) = line.split_once("verdict: ") {
            return verdict.into();
        }
    }
}

#[tokio::test]
#[ignore = "the other tests run it as a child process"]
async fn child() {
    let kind = if env::var("KIND").unwrap() == "Local" { Kind::Local } else { Kind::Node };
    let fixture = Fixture::at(kind, Path::new(&env::var("ROOT").unwrap()), "child");
    match env::var("ROLE").unwrap().as_str() {
        "racer" => match try_begin(&fixture.storage).await {
            Ok(run) => {
                intend(&run, "cut off").await.unwrap();
                println!("verdict: won");
                tokio::task::spawn_blocking(|| std::io::read_to_string(std::io::stdin()))
                    .await
                    .unwrap()
                    .unwrap();
            }
            Err(error) => println!("verdict: {}", error.code),
        },
        "full-disk" => {
            let filler = fixture.path("filler");
            let fill = || assert!(fs::write(&filler, vec![1; 2 << 20]).is_err());
            outlive_a_full_disk(&fixture, fill, || fs::remove_file(&filler).unwrap()).await;
        }
        _ => {
            let old = getrlimit(Resource::Fsize);
            let limit = || setrlimit(Resource::Fsize, Rlimit { current: Some(2000), ..old }).unwrap();
            outlive_a_full_disk(&fixture, limit, || setrlimit(Resource::Fsize, old).unwrap()).await;
        }
    }
}

async fn outlive_a_full_disk(fixture: &Fixture, fill: impl Fn(), free: impl Fn()) {
    let run: Run = begin(&fixture.storage).await;
    run.save(&values(&[("a", "kept")])).await.unwrap();
    intend(&run, "before").await.unwrap();
    fill();
    let large = "x".repeat(70_000);
    for error in
        [intend(&run, &large).await.unwrap_err(), run.save(&values(&[("a", &large)])).await.unwrap_err()]
    {
        assert_eq!(error.code, Code::Failed);
        assert!(error.message.contains("/prod/") && error.message.contains("free some space"), "{error}");
    }
    assert_eq!(fixture.storage.values().await.unwrap(), values(&[("a", "kept")]));
    assert_eq!(fixture.storage.status().await.unwrap().unfinished[0].change.summary, "before");

    free();
    intend(&run, "after").await.unwrap();
    end(&run).await;
    let next = begin(&fixture.colleague()).await;
    assert_eq!((unfinished(&next), next.warnings()), (vec!["before", "after"], &[][..]));
    println!("verdict: lost nothing");
}

async fn one_process_wins_and_is_taken_over_once_killed(fixture: Fixture) {
    let mut children: Vec<_> = (0..3).map(|_| spawn(&fixture, "racer", &[])).collect();
    let mut verdicts = Vec::new();
    for child in &mut children {
        verdicts.push(verdict(child).await);
    }
    let winner = &mut children[verdicts.iter().position(|verdict| verdict == "won").unwrap()];
    verdicts.sort();
    assert_eq!(verdicts, ["waiting", "waiting", "won"]);
    let holder = fixture.storage.holder().await.unwrap().unwrap();
    assert_eq!((Some(holder.pid), holder.liveness), (winner.id(), Liveness::Running));

    // It counts as dead as a zombie, and once it has been reaped.
    winner.start_kill().unwrap();
    until(async || fixture.storage.holder().await.unwrap().unwrap().liveness == Liveness::Dead).await;
    winner.wait().await.unwrap();
    assert_eq!(unfinished(&begin(&fixture.storage).await), ["cut off"]);
}

async fn a_full_disk_loses_nothing_needs_root(fixture: Fixture) {
    fs::create_dir_all(fixture.path("")).unwrap();
    let mount = r#"mount -t tmpfs -o size=1m tmpfs "$STATE" && exec "$@""#;
    let mut child = spawn(
        &fixture,
        "full-disk",
        &["unshare", "--mount", "--propagation=private", "sh", "-c", mount, "sh"],
    );
    assert_eq!(verdict(&mut child).await, "lost nothing");
}

#[tokio::test]
async fn a_file_size_limit_loses_nothing() {
    let fixture = Fixture::new(Kind::Local);
    let mut child = spawn(&fixture, "size-limit", &["sh", "-c", r#"trap '' XFSZ; exec "$@""#, "sh"]);
    assert_eq!(verdict(&mut child).await, "lost nothing");
}
