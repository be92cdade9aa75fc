//! A request's process is killed, as when the node runs out of memory, and the link stays up.

use garboard_effect::Code;

use crate::machine::*;

on_each_shell!(a_killed_request_ends_its_call, a_kill_within_a_reply_holds_up_no_other);

async fn a_killed_request_ends_its_call(machine: Machine) {
    let (node, fatal) = (machine.node("run"), sh("echo once >>log; kill -9 $PPID"));
    let error = node.observe(&fatal).await.unwrap_err();
    assert!(error.code == Code::Failed && error.message.contains("killed"), "{error}");
    for (id, ends_connection) in [("plain", false), ("last", true)] {
        let error = node.change(&note(id), &fatal, ends_connection).await.unwrap_err();
        assert_eq!(error.code, Code::Unknown, "{error}");
    }
    assert_eq!(machine.read("log"), "once\n".repeat(3));
    assert_eq!(node.change(&note("next"), &sh("exit 3"), false).await.unwrap().status, 3);
}

async fn a_kill_within_a_reply_holds_up_no_other(machine: Machine) {
    // A request holds the token while `tail` fetches its output.
    machine.replace_tool("tail", "printf half; kill -9 $PPID");
    let node = machine.node("run");
    let (bystander, id) =
        (sh("echo $PPID >>started; until [ -e go ]; do sleep 0.05; done; exit 3"), note("1"));
    let victim = async {
        until("the bystander starts", || !machine.read("started").is_empty()).await;
        assert_eq!(node.observe(&sh("echo output")).await.unwrap_err().code, Code::Failed);
        machine.write("go", "");
    };
    assert_eq!(tokio::join!(node.change(&id, &bystander, false), victim).0.unwrap().status, 3);
    assert_eq!(machine.read("started").lines().count(), 1);
    until("the bystander's request ends", || !is_running(&machine.read("started"))).await;
}
