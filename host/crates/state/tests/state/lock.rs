//! The lease: holding, taking over and fencing.

use std::{
    fs::{self, File},
    time::{Duration, SystemTime},
};

use futures::future::join_all;
use garboard_effect::Code;
use garboard_state::{Liveness, Timing};

use crate::fixture::*;

on_both!(
    a_second_run_waits_and_learns_the_holder,
    one_of_many_racers_wins_a_free_or_a_dead_lock,
    unlock_fences_the_run_out,
    no_write_lands_after_an_unlock_that_it_races,
    unlock_touches_only_the_named_run,
    a_reused_pid_is_not_the_holder,
    expiry_goes_by_the_folders_clock,
    the_heartbeat_renews_and_notices_an_unlock,
    a_dropped_run_frees_the_lock,
    an_unreadable_lease_is_respected_until_unlocked,
    debris_in_the_lock_does_not_block_it,
);

async fn a_second_run_waits_and_learns_the_holder(fixture: Fixture) {
    let first = begin(&fixture.storage).await;
    let error = refusal(&fixture.colleague()).await;
    assert_eq!(error.code, Code::Waiting);
    assert!(error.message.contains(&format!("`garboard unlock {}`", first.id())), "{error}");
    let holder = fixture.colleague().holder().await.unwrap().unwrap();
    assert_eq!((holder.pid, holder.liveness), (std::process::id(), Liveness::Running));
    assert!(error.message.contains(&format!("{}@{}", holder.user, holder.machine)), "{error}");

    end(&first).await;
    assert_eq!(intend(&first, "late").await.unwrap_err().code, Code::Stopped);
    assert_eq!(fixture.storage.holder().await.unwrap(), None);
    assert_eq!(fixture.storage.runs().await.unwrap(), [first.id()]);
    end(&begin(&fixture.colleague()).await).await;
}

async fn one_of_many_racers_wins_a_free_or_a_dead_lock(fixture: Fixture) {
    let racers: Vec<_> = (0..5).map(|_| fixture.colleague()).collect();
    let mut winners = Vec::new();
    for round in 1..=3 {
        for outcome in join_all(racers.iter().map(try_begin)).await {
            match outcome {
                Ok(run) => winners.push(run),
                Err(error) => assert_eq!(error.code, Code::Waiting, "{error}"),
            }
        }
        assert_eq!(winners.len(), round);
        let winner = winners.last().unwrap();
        intend(winner, "mine").await.unwrap();
        fixture.edit_lease(winner.id(), |lease| lease["birth"] = "another".into());
    }
}

async fn unlock_fences_the_run_out(fixture: Fixture) {
    for first_write in ["intent", "save"] {
        let old = begin(&fixture.storage).await;
        old.save(&values(&[("a", "old")])).await.unwrap();
        let id = intend(&old, "under way").await.unwrap();
        fixture.colleague().unlock(old.id()).await.unwrap();
        let new = begin(&fixture.colleague()).await;
        assert_eq!(unfinished(&new), ["under way"]);
        resolve(&new, &id);

        if first_write == "intent" {
            assert_eq!(intend(&old, "late").await.unwrap_err().code, Code::Stopped);
        }
        assert_eq!(old.save(&values(&[("a", "late")])).await.unwrap_err().code, Code::Stopped);
        assert!(old.is_lost());
        end(&old).await;
        assert_eq!(fixture.storage.values().await.unwrap(), values(&[("a", "old")]));
        intend(&new, "still mine").await.map(|id| resolve(&new, &id)).unwrap();
        end(&new).await;
    }
}

async fn no_write_lands_after_an_unlock_that_it_races(fixture: Fixture) {
    let colleague = fixture.colleague();
    for round in 0..4 {
        let run = begin(&fixture.storage).await;
        let save = async {
            let mut count = 0;
            while run.save(&values(&[("count", &format!("{round}.{count}"))])).await.is_ok() {
                count += 1;
            }
        };
        let start_changes = async {
            let mut started = Vec::new();
            while let Ok(id) = intend(&run, "racing").await {
                started.push(id);
            }
            started
        };
        let unlock = async {
            tokio::time::sleep(Duration::from_millis(round * 23)).await;
            colleague.unlock(run.id()).await.unwrap();
            (colleague.values().await.unwrap(), colleague.status().await.unwrap().unfinished)
        };
        let ((), started, (saved, seen)) = soon(async { tokio::join!(save, start_changes, unlock) }).await;
        assert_eq!(colleague.values().await.unwrap(), saved);
        assert!(started.iter().all(|id| seen.iter().any(|intent| intent.id == *id)));
        end(&run).await;
    }
}

async fn unlock_touches_only_the_named_run(fixture: Fixture) {
    assert_eq!(fixture.storage.unlock("other").await.unwrap_err().code, Code::NotFound);
    let run = begin(&fixture.storage).await;
    assert_eq!(fixture.storage.unlock("other").await.unwrap_err().code, Code::Conflict);
    for bad in ["", "..", "../journal", "*", "-rf"] {
        assert_eq!(fixture.storage.unlock(bad).await.unwrap_err().code, Code::Invalid);
        assert_eq!(fixture.storage.journal(bad).await.unwrap_err().code, Code::Invalid);
    }
    intend(&run, "still mine").await.unwrap();
}

async fn a_reused_pid_is_not_the_holder(fixture: Fixture) {
    let old = begin(&fixture.storage).await;
    fixture.edit_lease(old.id(), |lease| lease["birth"] = "1".into());
    assert_eq!(fixture.storage.holder().await.unwrap().unwrap().liveness, Liveness::Dead);
    let new = begin(&fixture.colleague()).await;
    assert!(new.warnings()[0].contains(old.id()));
}

async fn expiry_goes_by_the_folders_clock(fixture: Fixture) {
    let old = begin(&fixture.storage).await;
    // Its pid means nothing here, and its clock is years behind.
    fixture.edit_lease(old.id(), |lease| {
        lease["pid_space"] = "another".into();
        lease["birth"] = "1".into();
        lease["started"] = "2001-01-01T00:00:00Z".into();
    });
    assert_eq!(fixture.storage.holder().await.unwrap().unwrap().liveness, Liveness::Elsewhere);
    assert_eq!(refusal(&fixture.colleague()).await.code, Code::Waiting);

    let folder = File::open(fixture.path("lock").join(old.id())).unwrap();
    folder.set_modified(SystemTime::now() - Duration::from_secs(62)).unwrap();
    assert_eq!(fixture.storage.holder().await.unwrap().unwrap().liveness, Liveness::Expired);
    let new = begin(&fixture.colleague()).await;
    assert!(new.warnings()[0].contains("expired"));
    assert_eq!(intend(&old, "late").await.unwrap_err().code, Code::Stopped);
}

async fn the_heartbeat_renews_and_notices_an_unlock(fixture: Fixture) {
    let run = begin(
        &fixture.storage.clone().with_timing(Timing { lease: Duration::from_secs(15), ..Timing::default() }),
    )
    .await;
    let renewed = || fs::metadata(fixture.path("lock").join(run.id())).unwrap().modified().unwrap();
    let first = renewed();
    until(async || renewed() > first).await;
    assert!(!run.is_lost());
    fixture.colleague().unlock(run.id()).await.unwrap();
    assert!(soon(run.lost()).await.message.contains("unlocked"));
    assert_eq!(fixture.storage.holder().await.unwrap(), None);
}

async fn a_dropped_run_frees_the_lock(fixture: Fixture) {
    intend(&begin(&fixture.storage).await, "left").await.unwrap();
    until(async || fixture.storage.holder().await.unwrap().is_none()).await;
    assert_eq!(unfinished(&begin(&fixture.storage).await), ["left"]);
}

async fn an_unreadable_lease_is_respected_until_unlocked(fixture: Fixture) {
    let old = begin(&fixture.storage).await;
    fixture.edit_lease(old.id(), |lease| *lease = serde_json::json!({ "format": 2 }));
    assert!(refusal(&fixture.colleague()).await.message.contains("newer Garboard"));
    fixture.edit_lease(old.id(), |lease| *lease = "nonsense".into());
    assert_eq!(refusal(&fixture.colleague()).await.code, Code::Waiting);
    fixture.storage.unlock(old.id()).await.unwrap();
    end(&begin(&fixture.colleague()).await).await;
}

async fn debris_in_the_lock_does_not_block_it(fixture: Fixture) {
    fs::create_dir_all(fixture.path("lock/half-removed")).unwrap();
    fs::write(fixture.path("lock/.DS_Store"), "x").unwrap();
    assert_eq!(fixture.storage.holder().await.unwrap(), None);
    let run = begin(&fixture.storage).await;
    assert_eq!(fixture.storage.holder().await.unwrap().unwrap().run, run.id());
}
