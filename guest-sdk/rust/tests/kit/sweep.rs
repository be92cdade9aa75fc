//! The sweep passes sound workflows, and catches each kind of unsound one.

use garboard_sdk::{prelude::*, testing::Reply};

use crate::each;

#[test]
fn a_follow_up_that_is_owed_passes() {
    let mut bed = bed!(each("a", |node| {
        node.file("conf").owes("restart").write("new")?;
        node.if_owed("restart", || node.change(["do", "restart"]).run())
    }));
    assert_eq!(bed.sweep("apply").changed(), ["wk-1: write conf", "wk-1: do restart"]);
}

#[test]
#[should_panic(expected = "lost: `wk-1: do restart`")]
fn a_restart_that_hangs_on_a_return_value_is_lost() {
    bed!(each("a", |node| {
        if node.file("conf").write("new")? {
            node.change(["do", "restart"]).run()?;
        }
        Ok(())
    }))
    .sweep("apply");
}

fn behind_a_flag(node: &Node) -> Result<()> {
    if state::durable().get("done")?.is_none() {
        node.change(["do", "init"]).run()?;
        state::durable().set("done", "yes")?;
    }
    Ok(())
}

#[test]
#[should_panic(expected = "made twice: `wk-1: do init`")]
fn a_done_flag_doubles_a_change() {
    bed!(each("a", behind_a_flag)).sweep("apply");
}

#[test]
fn a_repeatable_change_may_be_doubled() {
    let mut bed = bed!(each("a", behind_a_flag));
    bed.repeatable("do init");
    assert_eq!(bed.sweep("apply").changes.len(), 1);
}

#[test]
#[should_panic(expected = "a further run changed `wk-1: write token`")]
fn a_token_that_is_made_anew_never_settles() {
    bed!(each("a", |node| node.file("token").write(secrets::random_hex(16)?))).sweep("apply");
}

#[test]
#[should_panic(expected = "another end state: b on wk-1")]
fn two_copies_of_a_token_must_stay_the_same() {
    bed!(each("a", |node| {
        let token = secrets::random_hex(16)?;
        for file in [node.file("a"), node.file("b")] {
            if !file.exists()? {
                file.write(&token)?;
            }
        }
        Ok(())
    }))
    .sweep("apply");
}

#[test]
#[should_panic(expected = "the next run failed")]
fn a_change_that_fails_the_second_time_is_caught() {
    let mut bed = bed!(each("a", behind_a_flag));
    bed.on(["do"], |call| Reply::ok_if(call.node().facts.insert("made".into(), true.into()).is_none()));
    bed.sweep("apply");
}

#[test]
#[should_panic(expected = "proves nothing")]
fn a_sweep_with_no_effect_is_no_pass() {
    bed!(each("a", |node| node.observe(["do"]).run())).sweep("apply");
}
