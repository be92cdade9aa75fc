//! `new`, `build` and `use: ./DIR` in each language, the example modules, and the tutorial.

use std::fs;

use garboard_bed::tools;

use crate::harness::{Project, ROOT, Running, built};

const APPLY: [&str; 4] = ["apply", "-f", "My Greeter/garboard.yaml", "--json"];

fn started(language: &str) -> Project {
    let project = Project::new("");
    project
        .run(&["new", "My Greeter", "--lang", language])
        .exits(0)
        .says("apply -f 'My Greeter/garboard.yaml'");
    project
}

/// Python's is the tutorial.
fn works_from_nothing(language: &str) -> Project {
    let project = started(language);
    let first = project.run_building(&APPLY).exits(0).says("building ");
    assert_eq!(first.tasks("changed"), ["my-greeter/greet here"]);
    assert!(project.read("My Greeter/out/greeting.txt").starts_with("hello from "));
    project.run_building(&APPLY).exits(0).counts([0, 1, 0]).never_says("building ");
    project.run(&["test", "My Greeter"]).exits(0).says("1 passed");
    project
}

#[test]
fn a_new_rust_module_works() {
    works_from_nothing("rust");
}

#[test]
fn a_new_typescript_module_works() {
    works_from_nothing("TypeScript");
}

#[test]
fn a_new_go_module_works() {
    works_from_nothing("go");
}

#[test]
fn a_new_c_module_works_and_is_built_again_when_its_source_changes() {
    let project = works_from_nothing("c");
    let (file, recording) = ("My Greeter/module.c", ["plan", "-f", APPLY[2], "--against", "recording"]);
    let source = project.read(file);
    project.run(&["record", "-f", APPLY[2], "-o", "recording"]).exits(0);
    project.run(&recording).exits(0);

    project.write(file, format!("{source}\nnonsense\n"));
    project.run(&recording).exits(2).says("runs no compiler");
    project.run_building(&APPLY).exits(2).says("it did not build").says("module.c:");
    project.run_building(&["build", "My Greeter"]).exits(2).says("module.c:");
    project.run(&["inspect", "My Greeter/module.wasm"]).exits(0);

    project.write(file, source.replace(" from ", " to "));
    project.run_building(&APPLY).exits(0).counts([1, 0, 0]);
    assert!(project.read("My Greeter/out/greeting.txt").starts_with("hello to "));
    for changed in ["My Greeter/src/target/names.h", "My Greeter/module.wasm"] {
        project.write(changed, "");
        project.run_building(&APPLY).exits(0).says("building ");
    }
}

#[test]
fn a_missing_compiler_is_named_with_what_to_install() {
    for (language, advice) in
        [("rust", "rustup"), ("python", "python3"), ("typescript", "Node.js"), ("go", "Go"), ("c", "clang")]
    {
        let project = started(language);
        fs::create_dir(project.path("bin")).unwrap();
        for program in ["sh", "cat", "cmp", "mkdir", "rm", "sed", "cp", "uname"] {
            std::os::unix::fs::symlink(tools::find(program).unwrap(), project.path("bin").join(program))
                .unwrap();
        }
        let mut command = project.command(&["build", "My Greeter"]);
        command.env("PATH", project.path("bin")).env("GARBOARD_CACHE", project.path("cache"));
        Running::start(command).finish().exits(2).says(advice).says("install").never_says("not found");
    }
}

#[test]
fn new_and_build_refuse_a_wrong_folder() {
    let project = Project::new("");
    project.write("mine/notes", "kept");
    project.run(&["new", "mine", "--lang", "c"]).exits(2).says("exists already");
    project.run(&["new", "42", "--lang", "c"]).exits(2).says("starts with a letter");
    project.run(&["new", "a", "--lang", "cobol"]).exits(2).says("rust, python, typescript, go, c");
    project.run(&["build", "mine"]).exits(2).says("none of Cargo.toml, app.py");
    project.write("mine/go.mod", "");
    project.write("mine/app.py", "");
    project.run(&["build", "mine"]).exits(2).says("only one of app.py, go.mod");
    assert_eq!(fs::read_dir(project.path("mine")).unwrap().count(), 3);
}

/// tests/e2e/scenarios.rs has those in Rust.
#[test]
fn each_other_language_has_an_example_that_passes_its_scenarios() {
    let folders: Vec<_> =
        fs::read_dir(format!("{ROOT}/examples/modules")).unwrap().map(|it| it.unwrap().path()).collect();
    for marker in ["app.py", "package.json", "go.mod", "module.c"] {
        let folder = folders.iter().find(|folder| folder.join(marker).exists()).expect(marker);
        let module = built(&format!("examples/modules/{}", folder.file_name().unwrap().display()));
        Project::new("")
            .run(&["test", module.parent().unwrap().to_str().unwrap()])
            .exits(0)
            .says(" 0 failed");
    }
}

#[test]
fn the_c_sdk_passes_its_own_scenarios() {
    let module = built("guest-sdk/c/tests");
    Project::new("").run(&["test", module.parent().unwrap().to_str().unwrap()]).exits(0).says(" 0 failed");
}

/// Each `sh` block is run. A `text` block after it holds lines that it must print, and the others are files.
#[test]
fn the_tutorial_works_as_it_is_written() {
    let (project, mut printed) = (Project::new(""), String::new());
    let tutorial = fs::read_to_string(format!("{ROOT}/docs/tutorial.md")).unwrap();
    let blocks: Vec<_> =
        tutorial.split("```").skip(1).step_by(2).filter_map(|block| block.split_once('\n')).collect();
    assert!(blocks.iter().filter(|(kind, _)| *kind == "text").count() >= 4);
    let mut folder = "";
    for (kind, text) in blocks {
        match kind {
            "sh" => {
                let script = format!("garboard() {{ \"$0\" \"$@\"; }}\nexec 2>&1\n{text}");
                let mut shell = project.with_toolchains(project.shell(&script));
                let output = shell.current_dir(project.path(folder)).output();
                printed = String::from_utf8(output.unwrap().stdout).unwrap();
                folder = "greeter";
            }
            "text" => text
                .lines()
                .for_each(|line| assert!(printed.contains(line.trim()), "{line:?} is not in\n{printed}")),
            "python" => project.write("greeter/app.py", text),
            "yaml" => project.write("greeter/greeting.scenario.yaml", text),
            other => panic!("the tutorial has a block of {other}"),
        }
    }
}
