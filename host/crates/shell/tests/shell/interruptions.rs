//! The stream is cut at seeded offsets, in each direction. No change may be lost or doubled.

use std::sync::atomic::Ordering;

use garboard_effect::{Attributes, Code};
use garboard_shell::Edit;

use crate::machine::*;

on_each_shell!(
    a_cut_link_loses_and_doubles_nothing,
    a_cut_upload_leaves_the_old_file_whole,
    a_cut_download_starts_again
);

async fn five_changes(machine: &Machine, run: &str) {
    let node = machine.node(run);
    for step in 0..5 {
        let (note, command) =
            (note(&format!("{run}/{step}")), sh(&format!("echo {step} >>{run}; echo {step}; exit {step}")));
        let exit = node.change(&note, &command, false).await.unwrap_or_else(|error| panic!("{run}: {error}"));
        assert_eq!((exit.status, exit.stdout), (step, format!("{step}\n").into_bytes()), "{run}");
    }
    node.close().await;
    assert_eq!(machine.read(run), "0\n1\n2\n3\n4\n", "{run}");
}

async fn a_cut_link_loses_and_doubles_nothing(machine: Machine) {
    five_changes(&machine, "whole").await;
    let traffic = |index: usize| machine.traffic[index].load(Ordering::SeqCst);
    until("the traffic is counted", || traffic(1) > 0).await;
    // Most of what is sent is the server; the requests are at its end.
    for (round, (up, down)) in
        samples((traffic(0) - 3000..traffic(0), 0..traffic(1)), 24).into_iter().enumerate()
    {
        let cut = if round % 2 == 0 { Cut::Requests(up) } else { Cut::Replies(down) };
        *machine.cuts.lock().unwrap() = [cut].into();
        five_changes(&machine, &format!("{round}-{cut:?}").replace(['(', ')'], "")).await;
    }
}

async fn a_cut_upload_leaves_the_old_file_whole(machine: Machine) {
    let node = machine.node("run");
    node.recover(true, &|_| {}).await.unwrap();
    machine.write("file", "old");
    let content = b"touch ran\n".repeat(50_000);
    let write = async |id| {
        let edit = Edit::Write { content: content.clone(), existing: None };
        node.edit(&note(id), "file", false, &Attributes::default(), edit).await
    };
    *machine.cuts.lock().unwrap() = [100_000, 200_000, 500_000].map(Cut::Requests).into();
    assert_eq!(write("1").await.unwrap_err().code, Code::Unreachable);
    until("the drafts are gone", || names(&machine.at("")) == [".garboard", "file"]).await;
    assert_eq!(machine.read("file"), "old");

    *machine.cuts.lock().unwrap() = [Cut::Requests(300_000)].into();
    write("2").await.unwrap();
    assert!(machine.read("file").as_bytes() == content);
}

async fn a_cut_download_starts_again(machine: Machine) {
    let (node, content) = (machine.node("run"), every_byte(2_000));
    node.recover(false, &|_| {}).await.unwrap();
    machine.write("file", &content);
    *machine.cuts.lock().unwrap() = [10, 300_000].map(Cut::Replies).into();
    node.download("file", false, std::fs::File::create(machine.at("copy")).unwrap()).await.unwrap();
    assert!(std::fs::read(machine.at("copy")).unwrap() == content);
}
