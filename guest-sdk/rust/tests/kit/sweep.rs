//! The sweep passes sound workflows, and catches each kind of unsound one.

use garboard_sdk::{
    prelude::*,
    testing::{Bed, Reply},
};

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

/// Reboots each node once in a round. `keeps_track` is whether a run that was cut off knows who had their turn.
fn round(node: &Node, keeps_track: bool) -> Result<()> {
    let boots = node.observe(["boots"]).text()?;
    let before = state::durable().get_or_make(&node.name, || Ok(&boots))?.into_text()?;
    if before == boots || !keeps_track {
        node.change(["reboot"]).label("reboot the node").run()?;
    }
    Ok(())
}

fn end_round() -> Stage {
    Stage::once("end", |_: &NoSettings| {
        state::durable().keys("")?.iter().try_for_each(|it| state::durable().delete(it))
    })
}

fn sweep_reboots(mut bed: Bed) -> usize {
    bed.add_node("wk-2", []);
    bed.on(["boots"], |call| Reply::out(call.node().fact("boot").to_string()));
    bed.on(["reboot"], |call| {
        let boot = call.world.random(8);
        call.node().set("boot", boot);
        Reply::ok()
    });
    bed.recurring();
    bed.sweep("apply").changes.len()
}

#[test]
fn a_recurring_action_may_do_all_again_once_it_has_finished() {
    assert_eq!(sweep_reboots(bed!(each("a", |node| round(node, true)), end_round())), 2);
}

#[test]
#[should_panic(expected = "made twice: `wk-1: reboot the node`")]
fn a_recurring_action_may_not_reboot_a_node_twice_in_one_round() {
    sweep_reboots(bed!(each("a", |node| round(node, false)), end_round()));
}

#[test]
#[should_panic(expected = "lost: `wk-1: start`")]
fn an_exemption_covers_only_the_label_that_it_names() {
    let mut bed = bed!(each("a", |node| {
        if node.file("restored").write("")? {
            node.change(["do", "1"]).label("swap").run()?;
            node.change(["do", "2"]).label("start").run()?;
        }
        Ok(())
    }));
    bed.optional("swap");
    bed.sweep("apply");
}

#[test]
#[should_panic(expected = "would exempt every change")]
fn an_empty_exemption_is_refused() {
    bed!(each("a", behind_a_flag)).every_run("");
}

#[test]
#[should_panic(expected = "another end state: the stored value own/the workflow/b")]
fn a_run_is_cut_off_between_two_writes_to_the_state() {
    bed!(each("a", |_| {
        if state::durable().get("a")?.is_none() {
            state::durable().set("a", "1")?;
            state::durable().set("b", "2")?;
        }
        Ok(())
    }))
    .sweep("apply");
}
