//! The lease: holding, taking over and fencing.

use std::{
    fs::{self, File},
    time::{Duration, SystemTime},
};

use futures::future::join_all;
use garboard_effect::Code;
use garboard_state::{Liveness, Timing};

use crate::bed::*;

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

async fn a_second_run_waits_and_learns_the_holder(bed: Bed) {
    let first = begin(&bed.storage).await;
    let error = refusal(&bed.colleague()).await;
    assert_eq!(error.code, Code::Waiting);
    assert!(error.message.contains(&format!("`garboard unlock {}`", first.id())), "{error}");
    let holder = bed.colleague().holder().await.unwrap().unwrap();
    assert_eq!((holder.pid, holder.liveness), (std::process::id(), Liveness::Running));
    assert!(error.message.contains(&format!("{}@{}", holder.user, holder.machine)), "{error}");

    end(&first).await;
    assert_eq!(intend(&first, "late").await.unwrap_err().code, Code::Stopped);
    assert_eq!(bed.storage.holder().await.unwrap(), None);
    assert_eq!(bed.storage.runs().await.unwrap(), [first.id()]);
    end(&begin(&bed.colleague()).await).await;
}

async fn one_of_many_racers_wins_a_free_or_a_dead_lock(bed: Bed) {
    let racers: Vec<_> = (0..5).map(|_| bed.colleague()).collect();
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
        bed.edit_lease(winner.id(), |lease| lease["birth"] = "another".into());
    }
}

async fn unlock_fences_the_run_out(bed: Bed) {
    for first_write in ["intent", "save"] {
        let old = begin(&bed.storage).await;
        old.save(&values(&[("a", "old")])).await.unwrap();
        let id = intend(&old, "under way").await.unwrap();
        bed.colleague().unlock(old.id()).await.unwrap();
        let new = begin(&bed.colleague()).await;
        assert_eq!(unfinished(&new), ["under way"]);
        resolve(&new, &id);

        if first_write == "intent" {
            assert_eq!(intend(&old, "late").await.unwrap_err().code, Code::Stopped);
        }
        assert_eq!(old.save(&values(&[("a", "late")])).await.unwrap_err().code, Code::Stopped);
        assert!(old.is_lost());
        end(&old).await;
        assert_eq!(bed.storage.values().await.unwrap(), values(&[("a", "old")]));
        intend(&new, "still mine").await.map(|id| resolve(&new, &id)).unwrap();
        end(&new).await;
    }
}

async fn no_write_lands_after_an_unlock_that_it_races(bed: Bed) {
    let colleague = bed.colleague();
    for round in 0..4 {
        let run = begin(&bed.storage).await;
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

async fn unlock_touches_only_the_named_run(bed: Bed) {
    assert_eq!(bed.storage.unlock("other").await.unwrap_err().code, Code::NotFound);
    let run = begin(&bed.storage).await;
    assert_eq!(bed.storage.unlock("other").await.unwrap_err().code, Code::Conflict);
    for bad in ["", "..", "../journal", "*", "-rf"] {
        assert_eq!(bed.storage.unlock(bad).await.unwrap_err().code, Code::Invalid);
        assert_eq!(bed.storage.journal(bad).await.unwrap_err().code, Code::Invalid);
    }
    intend(&run, "still mine").await.unwrap();
}

async fn a_reused_pid_is_not_the_holder(bed: Bed) {
    let old = begin(&bed.storage).await;
    bed.edit_lease(old.id(), |lease| lease["birth"] = "1".into());
    assert_eq!(bed.storage.holder().await.unwrap().unwrap().liveness, Liveness::Dead);
    let new = begin(&bed.colleague()).await;
    assert!(new.warnings()[0].contains(old.id()));
}

async fn expiry_goes_by_the_folders_clock(bed: Bed) {
    let old = begin(&bed.storage).await;
    // Its pid means nothing here, and its clock is years behind.
    bed.edit_lease(old.id(), |lease| {
        lease["pid_space"] = "another".into();
        lease["birth"] = "1".into();
        lease["started"] = "2001-01-01T00:00:00Z".into();
    });
    assert_eq!(bed.storage.holder().await.unwrap().unwrap().liveness, Liveness::Elsewhere);
    assert_eq!(refusal(&bed.colleague()).await.code, Code::Waiting);

    let folder = File::open(bed.path("lock").join(old.id())).unwrap();
    folder.set_modified(SystemTime::now() - Duration::from_secs(62)).unwrap();
    assert_eq!(bed.storage.holder().await.unwrap().unwrap().liveness, Liveness::Expired);
    let new = begin(&bed.colleague()).await;
    assert!(new.warnings()[0].contains("expired"));
    assert_eq!(intend(&old, "late").await.unwrap_err().code, Code::Stopped);
}

async fn the_heartbeat_renews_and_notices_an_unlock(bed: Bed) {
    let run = begin(
        &bed.storage.clone().with_timing(Timing { lease: Duration::from_secs(15), ..Timing::default() }),
    )
    .await;
    let renewed = || fs::metadata(bed.path("lock").join(run.id())).unwrap().modified().unwrap();
    let first = renewed();
    until(async || renewed() > first).await;
    assert!(!run.is_lost());
    bed.colleague().unlock(run.id()).await.unwrap();
    assert!(soon(run.lost()).await.message.contains("unlocked"));
    assert_eq!(bed.storage.holder().await.unwrap(), None);
}

async fn a_dropped_run_frees_the_lock(bed: Bed) {
    intend(&begin(&bed.storage).await, "left").await.unwrap();
    until(async || bed.storage.holder().await.unwrap().is_none()).await;
    assert_eq!(unfinished(&begin(&bed.storage).await), ["left"]);
}

async fn an_unreadable_lease_is_respected_until_unlocked(bed: Bed) {
    let old = begin(&bed.storage).await;
    bed.edit_lease(old.id(), |lease| *lease = serde_json::json!({ "format": 2 }));
    assert!(refusal(&bed.colleague()).await.message.contains("newer Garboard"));
    bed.edit_lease(old.id(), |lease| *lease = "nonsense".into());
    assert_eq!(refusal(&bed.colleague()).await.code, Code::Waiting);
    bed.storage.unlock(old.id()).await.unwrap();
    end(&begin(&bed.colleague()).await).await;
}

async fn debris_in_the_lock_does_not_block_it(bed: Bed) {
    fs::create_dir_all(bed.path("lock/half-removed")).unwrap();
    fs::write(bed.path("lock/.DS_Store"), "x").unwrap();
    assert_eq!(bed.storage.holder().await.unwrap(), None);
    let run = begin(&bed.storage).await;
    assert_eq!(bed.storage.holder().await.unwrap().unwrap().run, run.id());
}
