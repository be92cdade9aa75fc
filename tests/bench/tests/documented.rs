//! The manual names all that the driver can measure.

use std::process::Command;

#[test]
fn each_option_measure_and_contender_is_in_the_manual() {
    let manual = include_str!("../../../docs/benchmarks.md");
    let help = Command::new(env!("CARGO_BIN_EXE_garboard-bench")).arg("--help").output().unwrap();
    let help = String::from_utf8(help.stdout).unwrap();
    let values = help.lines().filter_map(|line| line.trim().strip_prefix("- ")?.split(':').next());
    let options =
        help.lines().filter_map(|line| line.split_whitespace().next().filter(|word| word.starts_with("--")));
    let names: Vec<_> = values.chain(options).filter(|name| *name != "garboard").collect();
    assert!(names.contains(&"folder"), "{help}");
    for name in names {
        assert!(manual.contains(&format!("`{name}`")), "docs/benchmarks.md lacks `{name}`");
    }
}
