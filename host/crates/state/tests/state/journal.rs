//! Intents, results, damage and pruning.

use std::{collections::BTreeSet, fs};

use futures::future::join_all;
use garboard_effect::{Change, Code, Event};
use garboard_state::{KEPT_RUNS, Record, Run, new_run_id};
use proptest::{prelude::*, strategy::ValueTree, test_runner::TestRunner};

use crate::fixture::*;

on_both!(
    records_keep_their_order_and_no_diffs,
    concurrent_intents_are_all_stored_when_they_return,
    an_intent_stays_unfinished_until_some_run_resolves_it,
    a_torn_last_line_is_reported_and_left_alone,
    damage_or_a_newer_format_stops_a_run_and_changes_nothing,
    an_edited_journal_reads_the_same,
    pruning_keeps_the_newest_and_the_unresolved,
    an_id_is_used_once,
);

async fn ended_with_unfinished(fixture: &Fixture, summary: &str) -> Run {
    let run = begin(&fixture.storage).await;
    intend(&run, summary).await.unwrap();
    end(&run).await;
    run
}

async fn records_keep_their_order_and_no_diffs(fixture: Fixture) {
    let run = begin(&fixture.storage).await;
    let (task, plain) = (task("steps/one", "wk-1"), change("write \"ü\"\n\0$(x)"));
    let with_diff = Change { diff: Some("+hunk".into()), ..plain.clone() };
    run.record(Record::Event(Event::Change { task: task.clone(), change: with_diff.clone() }));
    let id = run.intend(&task, &with_diff).await.unwrap();
    resolve(&run, &id);
    end(&run).await;

    let journal = fixture.colleague().journal(run.id()).await.unwrap();
    let records: Vec<_> = journal.entries.into_iter().map(|entry| entry.record).collect();
    assert!(matches!(records[..], [Record::Began { .. }, _, _, Record::Result { .. }, Record::Ended(_)]));
    assert_eq!(records[1], Record::Event(Event::Change { task: task.clone(), change: plain.clone() }));
    assert_eq!(records[2], Record::Intent { id, task, change: plain });
    assert_eq!(fixture.storage.journal("other").await.unwrap_err().code, Code::NotFound);
}

async fn concurrent_intents_are_all_stored_when_they_return(fixture: Fixture) {
    let run = begin(&fixture.storage).await;
    let ids = join_all((0..2000).map(|_| intend(&run, "one of many"))).await;
    let ids: BTreeSet<_> = ids.into_iter().map(Result::unwrap).collect();
    assert_eq!(ids.len(), 2000);
    let stored = fixture.colleague().status().await.unwrap().unfinished;
    assert_eq!(stored.into_iter().map(|intent| intent.id).collect::<BTreeSet<_>>(), ids);
}

async fn an_intent_stays_unfinished_until_some_run_resolves_it(fixture: Fixture) {
    let first = begin(&fixture.storage).await;
    let (a, b) = (intend(&first, "a").await.unwrap(), intend(&first, "b").await.unwrap());
    end(&first).await;

    // This operator's clock is behind, so the result sorts before its intent.
    let second = fixture.colleague().begin("010101-000000-00000", "apply", Vec::new()).await.unwrap();
    assert_eq!(unfinished(&second), ["a", "b"]);
    resolve(&second, &a);
    let c = intend(&second, "c").await.unwrap();
    end(&second).await;

    for (left, id) in [(&["c", "b"][..], &c), (&["b"], &b)] {
        let run = begin(&fixture.storage).await;
        assert_eq!(unfinished(&run), left);
        resolve(&run, id);
        end(&run).await;
    }
    // Closed journals are not read again.
    fs::write(fixture.journal_path(first.id()), "nonsense\n").unwrap();
    assert!(begin(&fixture.colleague()).await.unfinished().is_empty());
}

async fn a_torn_last_line_is_reported_and_left_alone(fixture: Fixture) {
    let old = ended_with_unfinished(&fixture, "whole").await;
    let mut bytes = fs::read(fixture.journal_path(old.id())).unwrap();
    bytes.truncate(bytes.len() - 9);
    fs::write(fixture.journal_path(old.id()), &bytes).unwrap();

    let new = begin(&fixture.colleague()).await;
    assert_eq!(unfinished(&new), ["whole"]);
    assert!(new.warnings()[0].contains("cut short"));
    end(&new).await;
    assert_eq!(fs::read(fixture.journal_path(old.id())).unwrap(), bytes);
}

async fn damage_or_a_newer_format_stops_a_run_and_changes_nothing(fixture: Fixture) {
    let old = ended_with_unfinished(&fixture, "left").await;
    let path = fixture.journal_path(old.id());
    let good = fs::read_to_string(&path).unwrap();
    for (from, to, line, cause) in
        [("\"intent\"", "\"int", 2, "is damaged"), ("\"format\":1", "\"format\":2", 1, "newer Garboard")]
    {
        let bad = good.replace(from, to);
        fs::write(&path, &bad).unwrap();
        let message = refusal(&fixture.storage).await.message;
        for part in [&format!("line {line} of"), path.to_str().unwrap(), cause] {
            assert!(message.contains(part), "{message}");
        }
        assert_eq!(fs::read_to_string(&path).unwrap(), bad);
        let status = fixture.storage.status().await.unwrap();
        assert_eq!((status.holder, status.warnings), (None, vec![message]));
        assert_eq!(fixture.storage.runs().await.unwrap(), [old.id()]);
    }
    fs::write(&path, good).unwrap();
    assert_eq!(unfinished(&begin(&fixture.storage).await), ["left"]);
}

async fn an_edited_journal_reads_the_same(fixture: Fixture) {
    let run = ended_with_unfinished(&fixture, "left").await;
    let (path, clean) = (fixture.journal_path(run.id()), fixture.storage.journal(run.id()).await.unwrap());
    let later_event = r#"{"format":1,"at":"2030-01-01T00:00:00Z","record":{"event":{"event":"novel"}}}"#;
    let text = fs::read_to_string(&path).unwrap().trim_end().replace('\n', "\r\n\r\n");
    fs::write(&path, format!("\u{feff}{later_event}\n{text}")).unwrap();
    assert_eq!(fixture.storage.journal(run.id()).await.unwrap(), clean);
}

async fn pruning_keeps_the_newest_and_the_unresolved(fixture: Fixture) {
    let oldest = ended_with_unfinished(&fixture, "left").await;
    let mut ids: Vec<_> = (0..KEPT_RUNS + 20).map(|_| new_run_id()).collect();
    ids.iter().for_each(|id| fs::write(fixture.journal_path(id), "").unwrap());
    fs::write(fixture.path("journal/000 notes.txt"), "mine").unwrap();

    let run = begin(&fixture.storage).await;
    assert_eq!(unfinished(&run), ["left"]);
    ids.push(run.id().into());
    let expected = [&[oldest.id().to_owned()], &ids[ids.len() - KEPT_RUNS..]].concat();
    assert_eq!(fixture.storage.runs().await.unwrap(), expected);
    assert!(fixture.path("journal/000 notes.txt").exists());
}

async fn an_id_is_used_once(fixture: Fixture) {
    let run = begin(&fixture.storage).await;
    end(&run).await;
    let before = fs::read(fixture.journal_path(run.id())).unwrap();
    assert_eq!(
        fixture.storage.begin(run.id(), "reset", Vec::new()).await.err().unwrap().code,
        Code::Conflict
    );
    assert_eq!(fs::read(fixture.journal_path(run.id())).unwrap(), before);
}

#[tokio::test]
async fn a_journal_cut_at_any_byte_keeps_its_whole_lines() {
    let mut runner = TestRunner::deterministic();
    let fixture = Fixture::new(Kind::Local);
    for _ in 0..3 {
        let run = begin(&fixture.storage).await;
        let summaries = prop::collection::vec(any::<char>(), 0..30).prop_map(String::from_iter);
        for summary in prop::collection::vec(summaries, 1..4).new_tree(&mut runner).unwrap().current() {
            resolve(&run, &intend(&run, &summary).await.unwrap());
        }
        end(&run).await;
        let whole = fixture.storage.journal(run.id()).await.unwrap().entries;
        let bytes = fs::read(fixture.journal_path(run.id())).unwrap();
        let file = fs::File::options().write(true).open(fixture.journal_path(run.id())).unwrap();
        for cut in (0..bytes.len()).rev() {
            file.set_len(cut as u64).unwrap();
            let journal = fixture.storage.journal(run.id()).await.unwrap();
            let lines = bytes[..=cut].iter().filter(|&&byte| byte == b'\n').count();
            assert_eq!(journal.entries, whole[..lines], "cut at {cut}");
            assert_eq!(journal.truncated, cut > 0 && !bytes[cut - 1..=cut].contains(&b'\n'), "cut at {cut}");
        }
    }
}

#[test]
fn run_ids_sort_in_the_order_they_were_made() {
    let ids: Vec<_> = (0..50).map(|_| new_run_id()).collect();
    assert!(ids.is_sorted_by(|a, b| a < b), "{ids:?}");
}
