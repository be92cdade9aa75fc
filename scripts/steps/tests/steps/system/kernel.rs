use std::collections::BTreeMap;

use garboard_operations::system::sysctl::edited;
use proptest::{prelude::*, test_runner::RngSeed};

use super::*;

const FILE: &str = "/etc/sysctl.d/99-z-garboard.conf";

fn bed() -> Bed {
    let mut bed = bare(json!([]));
    for (path, value) in
        [("vm/swappiness", "60"), ("net/ipv4/tcp_rmem", "1\t2\t3"), ("net/ipv4/ip_forward", "0")]
    {
        node(&mut bed).set(&format!("sysctl {path}"), value);
    }
    on_look(&mut bed, "look at the sysctls", |node, _| listed(node, "sysctl "));
    bed.on(["sysctl", "-w"], |call| {
        for pair in operands(call) {
            let (key, value) = pair.split_once('=').unwrap();
            call.node().set(&format!("sysctl {}", key.replace('.', "/")), value.replace("0x10", "16"));
        }
        Reply::ok()
    });
    bed
}

#[test]
fn sysctls_are_set_and_kept_beside_the_files_other_lines() {
    let mut bed = bed();
    node(&mut bed).write(FILE, "# ours\r\nvm/swappiness = 1\r\nkernel.panic = 5\r\n-vm.swappiness=2");
    let values = json!({ "vm.swappiness": 10, "net.ipv4.tcp_rmem": "1 2 3", "net.ipv4.ip_forward": true });
    let changes = sweep(&mut bed, json!({ "sysctl": { "values": values } }));
    assert_eq!(changes[0], "sysctl -w net.ipv4.ip_forward=1 vm.swappiness=10");
    assert_eq!(
        node(&mut bed).text(FILE).unwrap(),
        "# ours\r\nvm.swappiness=10\r\nkernel.panic = 5\r\nnet.ipv4.ip_forward=1\r\nnet.ipv4.tcp_rmem=1 2 3\r\n"
    );
    assert_eq!(sweep(&mut bed, json!({ "sysctl": { "values": values, "absent": true } })).len(), 1);
    assert_eq!(node(&mut bed).text(FILE).unwrap(), "# ours\r\nkernel.panic = 5\r\n");
}

#[test]
fn a_sysctl_that_would_never_converge_is_not_persisted() {
    let mut bed = bed();
    assert_refused(
        &mut bed,
        json!({ "sysctl": { "values": { "vm.swapiness": 1 } } }),
        "no sysctl vm.swapiness",
    );
    assert_eq!(bed.plan("apply").ok().changes.len(), 2);
    bed.settings = settings(json!({ "sysctl": { "values": { "vm.swappiness": "0x10" } } }));
    assert!(bed.apply().failure().message.contains("reads `16`"));
    assert!(!node(&mut bed).exists(FILE));
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

    #[test]
    fn editing_sysctls_twice_is_editing_them_once(
        old in r"(( ?[-#;]?vm[./][abc] ?= ?[12]|[a-z =é]{0,6})\r?\n){0,6}(vm\.a=1|x)?",
        absent: bool,
    ) {
        let wanted = BTreeMap::from([("vm.a".to_owned(), "1".to_owned()), ("vm.b".to_owned(), "2".to_owned())]);
        let new = edited(&old, &wanted, absent);
        prop_assert_eq!(&edited(&new, &wanted, absent), &new);
        let others = |text: &str| text.lines().filter(|line| line.contains(['#', ';', 'c'])).count();
        prop_assert_eq!(others(&new), others(&old));
    }
}

#[test]
fn what_a_change_of_forwarding_resets_is_set_after_it() {
    let mut bed = bed();
    node(&mut bed).set("sysctl net/ipv4/ip_forward", "1");
    node(&mut bed).set("sysctl net/ipv4/conf/all/accept_redirects", "0");
    let values = json!({ "net.ipv4.conf.all.accept_redirects": 0, "net.ipv4.ip_forward": 0 });
    let changes = sweep(&mut bed, json!({ "sysctl": { "values": values } }));
    assert_eq!(changes[0], "sysctl -w net.ipv4.ip_forward=0 net.ipv4.conf.all.accept_redirects=0");
    assert_eq!(
        node(&mut bed).text(FILE).unwrap(),
        "net.ipv4.ip_forward=0\nnet.ipv4.conf.all.accept_redirects=0\n"
    );
}
