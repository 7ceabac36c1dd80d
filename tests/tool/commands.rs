//! Exit statuses, messages and JSON.

use crate::common::{Project, assert_contains};
use crate::{CHAIN, TWICE, simple, single};

#[test]
fn wrong_usage_and_missing_tools_exit_2() {
    let project = simple();
    project.write("notes.txt", "");
    project.write("compile_commands.json", "{");
    for (command, message) in [
        ("rewrite", "no C files"),
        ("rewrite b.c", "b.c: No such file"),
        ("rewrite notes.txt", "not a C file"),
        ("rewrite -p .", "not a compilation database"),
        ("rewrite a.c --cc no-such-compiler", "cannot run the compiler `no-such-compiler`"),
        ("rewrite a.c --kernel absent", "no such function"),
        ("rewrite a.c --write -o out", "cannot be used with"),
        ("rewrite a.c -o .", "would overwrite"),
        ("verify a.c --timeout 0", "above 0"),
        ("verify a.c --build make", "--run"),
    ] {
        project.sh(&format!("kernlift {command}")).exits(2).says(message);
    }
    project.sh("CC=no-such-compiler kernlift rewrite a.c").exits(2).says("no-such-compiler");
}

#[test]
fn invalid_c_gets_the_compilers_message_on_the_saved_line() {
    let project = simple();
    project.ok("kernlift rewrite a.c --write");
    project.replace("a.c", "return 0;", "return unknown;");
    let line = project.read("a.c").lines().position(|line| line.contains("unknown;")).unwrap() + 1;
    project.sh("kernlift rewrite a.c").exits(1).says(&format!("a.c:{line}:12: error")).says("undeclared");
}

#[test]
fn a_file_without_marks_says_so() {
    let done = single("", "").ok("kernlift rewrite a.c").says("nothing is marked in a.c");
    assert_eq!(done.stdout, "");
    Project::new(&[("empty.c", "")]).sh("kernlift verify empty.c").exits(1).says("nothing to verify");
}

#[test]
fn a_refusal_writes_nothing_without_keep_going() {
    let project = single(&format!("{CHAIN}{TWICE}"), "chain(100, v); twice(100, v);");
    let before = project.files();
    for output in ["", "--write", "-o out"] {
        let done = project.sh(&format!("kernlift rewrite a.c {output}")).exits(1).says("error[K03").says("--> a.c:");
        assert_eq!(done.stdout, "");
        assert!(!done.stderr.contains('\x1b'), "colour is for terminals");
    }
    assert!(project.files() == before);
    project.sh("kernlift rewrite a.c --write --keep-going").exits(1);
    assert_contains(&project.read("a.c"), "chain(100, v); twice_kernlift(100, v);");
}

#[test]
fn json_reports_stand_alone() {
    let project = single(&format!("{TWICE}{CHAIN}"), "twice(100, v);");
    let report = project.sh("kernlift rewrite a.c --keep-going --format json").exits(1).json();
    assert_eq!((&report["version"], &report["ok"]), (&1.into(), &false.into()));
    assert_eq!(report["kernels"][0]["place"], serde_json::json!({"file": "a.c", "line": 3, "column": 13}));
    assert_eq!(report["diagnostics"][0]["severity"], "error");
    assert_contains(report["patch"].as_str().unwrap(), "+twice_kernlift(100, v);");
    assert_contains(project.sh("kernlift explain b.c --format json").exits(2).json()["error"].as_str().unwrap(), "b.c");
}

#[test]
fn explain_annotates_loops_and_transfers() {
    let project = simple();
    project.ok("kernlift explain a.c").says("for (int i = 0; i < n; i++)").says("parallel").says("there and back");
    let kernel = &project.ok("kernlift explain a.c --format json").json()["kernels"][0];
    assert_eq!(kernel["loops"][0]["parallel"], true);
    assert_eq!(kernel["nests"][0]["arrays"][0]["name"], "v");
}

#[test]
fn check_sees_an_edit_to_the_kernel() {
    let project = simple();
    project.sh("kernlift check a.c").exits(1);
    project.ok("kernlift rewrite a.c --write && kernlift check a.c").says("current");
    project.replace("a.c", "2 * v[i]", "3 * v[i]");
    project.sh("kernlift check a.c").exits(1).says("+++ b/a.kernlift.cl");
}

#[test]
fn devices_names_the_one_that_programs_choose() {
    let project = simple();
    let listed = project.ok("kernlift devices --format json").json();
    let chosen: Vec<_> =
        listed["devices"].as_array().unwrap().iter().filter(|device| device["chosen"] == true).collect();
    assert_eq!(chosen.len(), 1);
    assert_eq!(chosen[0]["name"], project.ok("kernlift verify a.c --format json").json()["device"]);
    project.ok("kernlift devices").says(chosen[0]["name"].as_str().unwrap());
    project.sh("mkdir none && OCL_ICD_VENDORS=$PWD/none kernlift devices").exits(2).says("no OpenCL device");
}

#[test]
fn an_edited_kernel_file_is_lost_only_by_force() {
    let project = simple();
    let original = project.files();
    project.ok("kernlift rewrite a.c --write");
    let generated = project.read("a.kernlift.cl");
    let edited = generated.replace("2 * ", "3 * ");
    project.write("a.kernlift.cl", &edited);
    let before = project.files();
    project.sh("kernlift rewrite a.c --write").exits(1).says("edits to a.kernlift.cl").says("--force");
    project.ok("kernlift rewrite a.c").says("discards your edits");
    assert!(project.files() == before);
    project.ok("kernlift rewrite a.c --write --force");
    assert_eq!(project.read("a.kernlift.cl"), generated);

    project.write("a.kernlift.cl", &edited);
    project.ok("kernlift revert a.c").says("kept a.kernlift.cl");
    let mut files = project.files();
    assert_eq!(files.remove("a.kernlift.cl"), Some(edited.into_bytes()));
    assert!(files == original);
    project.ok("kernlift revert a.c --force");
    assert!(project.files() == original);
}

#[test]
fn other_line_endings_are_no_edit() {
    let project = simple();
    project.ok("kernlift rewrite a.c --write");
    project.write("a.kernlift.cl", project.read("a.kernlift.cl").replace('\n', "\r\n"));
    project.replace("a.c", "2 * v[i]", "5 * v[i]");
    project.ok("kernlift rewrite a.c --write && kernlift revert a.c && test ! -e a.kernlift.cl");
}
