use std::os::unix::fs::MetadataExt;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use garboard_effect::{Code, TAIL_BYTES};
use garboard_shell::{Invocation, Stream};
use proptest::collection::vec;
use proptest::prelude::any;

use crate::machine::*;

on_each_shell!(
    any_spelling_arrives,
    statuses_are_just_statuses,
    output_is_whole_or_its_tail,
    no_command_disturbs_the_next,
    a_timeout_ends_the_whole_tree,
    secrets_stay_out_of_arguments,
    output_is_shown_as_it_comes,
    spools_are_bounded,
    requests_overlap_and_leave_nothing,
);

async fn any_spelling_arrives(machine: Machine) {
    let node = machine.node("run");
    let word = r#"(['"\\$`%!*? \n\t\r\x01\x7f{}#;&=-]|\PC|[a-c]){0,12}"#;
    for (words, value, stdin) in
        samples((vec(word, 0..5), vec(1..=255u8, 0..40), vec(any::<u8>(), 0..200)), 40)
    {
        let mut command = sh(r#"printf '%s\0' "$VALUE" "$@"; cat"#);
        command.argv.push("name".into());
        command.argv.extend(words.clone());
        command.env = vec![("VALUE".into(), value.clone())];
        command.stdin = Some([b"-", stdin.as_slice()].concat());
        let words = words.into_iter().map(String::into_bytes);
        let expected: Vec<_> = [value].into_iter().chain(words).chain(command.stdin.clone()).collect();
        assert_eq!(node.observe(&command).await.unwrap().stdout, expected.join(&0));
    }
    // These are also the names of the node shell's own variables.
    let mut command = sh(r#"cat "$0" "$_spool" "$_job"; echo "$_setsid""#);
    command.argv.push("{{_job}}".into());
    command.env = vec![("_setsid".into(), b"false".into())];
    command.scratch_files = vec![("_spool".into(), b"a".into()), ("_job".into(), b"b".into())];
    assert_eq!(node.observe(&command).await.unwrap().stdout, b"babfalse\n");
    for bad in [
        Invocation::new(["a\0"]),
        Invocation::new([""]),
        Invocation { env: vec![("A;B".into(), vec![])], ..sh("") },
    ] {
        assert_eq!(node.observe(&bad).await.unwrap_err().code, Code::Invalid);
    }
}

async fn statuses_are_just_statuses(machine: Machine) {
    let node = machine.node("run");
    for (script, status) in [("exit 0", 0), ("exit 255", 255), ("kill -9 $$", 137), ("kill $$; sleep 9", 143)]
    {
        let exit = node.observe(&sh(script)).await.unwrap();
        assert_eq!((exit.status, exit.stderr), (status, vec![]), "{script}");
    }
    for program in ["no-such-program", "-x", "reply", "exit"] {
        assert_eq!(node.observe(&Invocation::new([program])).await.unwrap().status, 127, "{program}");
    }
    std::fs::create_dir(machine.at("-")).unwrap();
    let exit = node.observe(&Invocation { cwd: Some("-".into()), ..sh("pwd") }).await.unwrap();
    assert_eq!(exit.stdout, format!("{}\n", machine.at("-").display()).into_bytes());
    assert_eq!(
        node.observe(&Invocation { cwd: Some("nowhere".into()), ..sh("") }).await.unwrap().status,
        126
    );
    let inherited = sh(r#"umask; echo "${LC_ALL-unset}""#);
    let here = std::process::Command::new("sh").args(&inherited.argv[1..]).output().unwrap();
    assert_eq!(node.observe(&inherited).await.unwrap().stdout, here.stdout);
}

async fn output_is_whole_or_its_tail(machine: Machine) {
    let (node, bytes) = (machine.node("run"), every_byte(1000));
    let cat = Invocation { stdin: Some(bytes.clone()), ..sh("tee copy; cat copy >&2") };
    let exit = node.observe(&Invocation { stdout_limit: Some(bytes.len()), ..cat.clone() }).await.unwrap();
    assert!(exit.stdout == bytes && !exit.stdout_cut);
    assert!(exit.stderr == bytes[bytes.len() - TAIL_BYTES..] && exit.stderr_cut);
    let exit = node.observe(&sh("cat copy")).await.unwrap();
    assert!(exit.stdout.len() == TAIL_BYTES && exit.stdout_cut);
    let over = Invocation { stdout_limit: Some(bytes.len() - 1), ..sh("cat copy") };
    assert_eq!(node.observe(&over).await.unwrap_err().code, Code::Limit);
}

async fn no_command_disturbs_the_next(machine: Machine) {
    let node = machine.node("run");
    let daemon = "exec 3<&0; (until [ -e stop ] || [ ! -d \"$HOME\" ]; do echo noise; sleep 0.1; done) <&3 &";
    let unread = Invocation { stdin: Some(vec![b'x'; 100_000]), ..sh(daemon) };
    let (bystander, bystanders) = (sh("until [ -e stop ]; do sleep 0.05; done"), note("bystander"));
    let rude = async {
        for command in [
            sh("cat"),
            sh("exec <&- >&- 2>&-"),
            sh("kill 0"),
            sh("kill $PPID"),
            sh("echo >&9; echo >&8"),
            unread,
        ] {
            node.observe(&command).await.unwrap();
            assert_eq!(node.observe(&sh("echo next")).await.unwrap().stdout, b"next\n");
        }
        machine.write("stop", "");
    };
    assert_eq!(tokio::join!(node.change(&bystanders, &bystander, false), rude).0.unwrap().status, 0);
}

async fn a_timeout_ends_the_whole_tree(machine: Machine) {
    let script = "trap '' TERM; (setsid sleep 100 & echo $! >>pids); (env -i sleep 100 & echo $! >>pids); \
                  setsid env -i sleep 100 & echo $! >>pids; echo $$ >>pids; wait";
    let command = Invocation { timeout: Some(Duration::from_secs(3)), ..sh(script) };
    let node = machine.node("run");
    assert_eq!(node.change(&note("slow"), &command, false).await.unwrap_err().code, Code::Timeout);
    assert_eq!(machine.read("pids").lines().map(is_running).collect::<Vec<_>>(), [false; 4]);
    let brief = Invocation { timeout: Some(Duration::from_millis(50)), ..sh("sleep 100") };
    assert_eq!(node.observe(&brief).await.unwrap_err().code, Code::Timeout);
}

async fn secrets_stay_out_of_arguments(machine: Machine) {
    let secret = format!("secret-{}", machine.dir().display()).into_bytes();
    let mut command = sh(r#"cat /proc/[0-9]*/cmdline >seen; stat -c %a "$1"; cat "$FILE"; echo "$1" >name"#);
    command.argv.extend(["name".into(), "{{FILE}}".into()]);
    command.env = vec![("TOKEN".into(), secret.clone())];
    command.stdin = Some(secret.repeat(3000));
    command.scratch_files = vec![("FILE".into(), secret.clone())];
    let exit = machine.node("run").change(&note("one"), &command, false).await.unwrap();
    assert_eq!(exit.stdout, [b"600\n", secret.as_slice()].concat());
    let seen = std::fs::read(machine.at("seen")).unwrap();
    assert!(!seen.is_empty() && !seen.windows(secret.len()).any(|window| window == secret));
    assert!(!std::path::Path::new(machine.read("name").trim()).exists());
}

async fn output_is_shown_as_it_comes(machine: Machine) {
    let (shown, seen) = (Arc::new(Mutex::new([Vec::new(), Vec::new()])), machine.at("seen"));
    machine.write("big", every_byte(9000));
    let mut command = sh("echo first; until [ -e seen ]; do sleep 0.05; done; cat big; echo last >&2");
    let sink = shown.clone();
    command.on_output = Some(Arc::new(move |stream, bytes| {
        sink.lock().unwrap()[usize::from(stream == Stream::Stderr)].extend_from_slice(bytes);
        std::fs::write(&seen, "").unwrap();
    }));
    machine.node("run").change(&note("one"), &command, false).await.unwrap();
    assert!(*shown.lock().unwrap() == [[b"first\n".to_vec(), every_byte(9000)].concat(), b"last\n".to_vec()]);
}

async fn spools_are_bounded(machine: Machine) {
    let node = machine.node("run");
    let command =
        sh("head -c 20000000 /dev/zero; echo $$ >pid; until [ -e stop ]; do sleep 0.05; done; echo end");
    let watch = async {
        until("it has printed", || !machine.read("pid").is_empty()).await;
        let spool = || std::fs::metadata(format!("/proc/{}/fd/1", machine.read("pid").trim())).unwrap();
        until("the spool is trimmed", || spool().blocks() * 512 < 5 << 20).await;
        assert_eq!(spool().mode() & 0o777, 0o600);
        machine.write("stop", "");
    };
    let exit = tokio::join!(node.observe(&command), watch).0.unwrap();
    assert!(exit.stdout.ends_with(b"\0end\n") && exit.stdout_cut);
}

async fn requests_overlap_and_leave_nothing(machine: Machine) {
    let node = Arc::new(machine.node("run"));
    let mut tasks = tokio::task::JoinSet::new();
    for number in 0..70 {
        let node = node.clone();
        tasks.spawn(async move {
            let exit = node.observe(&Invocation::new(["seq", &number.to_string(), "2000"])).await.unwrap();
            assert!(exit.stdout == (number..=2000).map(|n| format!("{n}\n")).collect::<String>().as_bytes());
        });
    }
    tasks.join_all().await;
    node.recover(false, &|_| {}).await.unwrap();
    node.close().await;
    // With no notes to delete, closing doesn't wait for the shell to end.
    until("the temporary folder is gone", || names(&machine.dir().join("tmp")).is_empty()).await;
    assert_eq!(names(&machine.at("")), [""; 0]);
}

#[tokio::test]
async fn a_shell_that_would_put_secrets_in_arguments_is_refused() {
    let machine = Machine::new("bash");
    machine.replace_tool("sh", r#"exec bash -c 'exec bash -s < <(echo enable -n printf; exec cat)'"#);
    let error = machine.node("run").observe(&sh("touch ran")).await.unwrap_err();
    assert!(error.message.contains("no printf of its own") && !machine.at("ran").exists(), "{error}");
}
