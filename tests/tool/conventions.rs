//! Settings, SARIF, colour, standard input, completions and help.

use serde_json::json;

use crate::common::{Project, assert_contains};
use crate::{CHAIN, TWICE, program, simple};

#[test]
fn settings_stand_in_for_options_from_any_folder() {
    let project = Project::from_fixture("projects/orbit");
    let before = project.files();
    let settings =
        "\u{feff}version = 1\r\nfiles = [\"src\"]\r\nflags = [\"-I\", \"include\"]\r\nkernels = [\"radius\"]\r\n";
    project.write("kernlift.toml", settings);
    project.ok("cd include && kernlift rewrite --write && kernlift check");
    project.ok("make");
    assert_eq!(project.run_on_device("./orbit").1["radius"], 1);
    project.ok("kernlift explain src/gravity.c").says("nothing is marked");
    project.sh("kernlift check --fp strict").exits(1);
    project.sh("kernlift explain src/gravity.c --kernel radius").exits(2).says("no such function");
    for (text, message) in [("flag = []", "unknown field `flag`"), ("version = 2", "version"), ("fp = \"x\"", "line 1")]
    {
        project.write("kernlift.toml", text);
        project.sh("kernlift check").exits(2).says("kernlift.toml").says(message);
    }
    project.ok("rm kernlift.toml && kernlift revert && make clean");
    assert!(project.files() == before);
}

#[test]
fn a_cmake_project_goes_through_rewrite_check_and_revert() {
    let project = Project::from_fixture("projects/photo");
    let before = project.files();
    let wanted = project.ok("cmake -B ../build >&2 && cmake --build ../build >&2 && ../build/photo").stdout;
    project.ok("kernlift explain -p ../build && kernlift rewrite -p ../build --write && cmake --build ../build");
    let (output, calls) = project.run_on_device("../build/photo");
    assert_eq!((output, calls["blur"], calls["main_loop1"]), (wanted, 3, 3));
    project.ok("kernlift check -p ../build && cmake -B ../build -DBLUR_RADIUS=3");
    project.sh("cmake --build ../build").exits(2).says("BLUR_RADIUS").says("rerun kernlift");
    project.sh("kernlift check -p ../build").exits(1).says("error[K0501]");
    project.ok("kernlift revert -p ../build");
    assert!(project.files() == before);
}

#[test]
fn a_plain_check_passes_over_files_for_other_platforms() {
    let project = simple();
    project.write("win.c", "#include <windows.h>\n");
    project.ok("kernlift rewrite a.c --write && kernlift check").says("current");
}

#[test]
fn sarif_names_places_rules_and_failures() {
    let project = Project::new(&[("größe 1.c", &program(CHAIN, "")), ("a.c", &program(TWICE, "twice(100, v);"))]);
    let log = project.sh("kernlift rewrite größe*.c --format sarif").exits(1).json();
    let (run, result) = (&log["runs"][0], &log["runs"][0]["results"][0]);
    assert_eq!((&log["version"], &result["level"]), (&json!("2.1.0"), &json!("error")));
    assert_eq!(result["ruleId"], run["tool"]["driver"]["rules"][0]["id"]);
    let place = &result["locations"][0]["physicalLocation"];
    assert_eq!(place["artifactLocation"]["uri"], "gr%C3%B6%C3%9Fe%201.c");
    assert_eq!(place["region"]["startLine"], 6);

    let blocked = project.ok("kernlift scan größe*.c --format sarif").json();
    assert_eq!(blocked["runs"][0]["results"][0]["level"], "note");
    let stale = project.sh("kernlift check a.c --format sarif").exits(1).json();
    assert_eq!(stale["runs"][0]["results"][0]["ruleId"], "K0501");
    let failed = project.sh("kernlift check b.c --format sarif").exits(2).json();
    assert_eq!(failed["runs"][0]["invocations"][0]["executionSuccessful"], false);
}

#[test]
fn colour_is_for_terminals_without_no_color() {
    let project = simple();
    let on_terminal = |setting: &str| {
        project
            .ok(&format!(
                "env -u NO_COLOR -u CLICOLOR TERM=xterm {setting} script -qec 'kernlift rewrite a.c' /dev/null"
            ))
            .stdout
    };
    assert_contains(&on_terminal(""), "\x1b[32m+twice_kernlift(100, v);");
    let plain = on_terminal("NO_COLOR=1");
    assert!(plain.contains("\n+twice_kernlift(100, v);") && !plain.contains("\x1b[32m") && !plain.contains("\x1b[1m"));
    assert!(!project.ok("kernlift rewrite a.c").stdout.contains('\x1b'));
}

#[test]
fn standard_input_stands_for_a_file() {
    let project = simple();
    let patch = project.ok("kernlift rewrite a.c").stdout;
    project.ok("mv a.c ../a.c");
    assert_eq!(project.ok("kernlift rewrite - --stdin-name a.c < ../a.c").stdout, patch);
    project.ok("kernlift explain - < ../a.c").says("--> stdin.c:");
    project.ok("kernlift verify - < ../a.c").says("PASSED");
    project.sh("kernlift rewrite - --write < ../a.c").exits(2).says("--filter");
    assert!(project.files().is_empty());

    project.ok(
        "kernlift rewrite - --filter --stdin-name a.c < ../a.c > ../b.c && mv ../b.c a.c && kernlift check && cc a.c",
    );
    assert_eq!(project.run_on_device("./a.out").1["twice"], 1);
    project.write("../refused.c", CHAIN);
    assert_eq!(project.sh("kernlift rewrite - --filter < ../refused.c").exits(1).stdout, CHAIN);
}

#[test]
fn each_command_has_examples_a_page_and_completions() {
    let project = Project::new(&[]);
    let help = project.ok("kernlift --help").says("Examples:").stdout;
    let listed = help.lines().skip_while(|line| *line != "Commands:").skip(1).take_while(|line| !line.is_empty());
    let commands: Vec<&str> =
        listed.filter_map(|line| line.split_whitespace().next()).filter(|name| *name != "help").collect();
    assert!(commands.contains(&"cc"));
    project.ok("kernlift man -o pages && kernlift man | cmp - pages/kernlift.1");
    for command in &commands {
        project.ok(&format!("kernlift {command} --help")).says("Examples:");
        assert_contains(&project.read(&format!("pages/kernlift-{command}.1")), ".SH EXAMPLES");
    }
    let complete = "COMP_WORDS=(kernlift rewrite --wr) COMP_CWORD=2; _kernlift kernlift --wr rewrite; echo $COMPREPLY";
    assert_eq!(
        project.ok(&format!("kernlift completions bash > script && bash -c '. ./script; {complete}'")).stdout,
        "--write\n"
    );
    project
        .ok("kernlift completions zsh && kernlift completions fish")
        .says("#compdef kernlift")
        .says("complete -c kernlift");
}

#[test]
fn each_generated_file_keeps_an_edit_unless_forced() {
    for name in ["a.kernlift.h", "kernlift_runtime.h"] {
        let project = simple();
        project.ok(&format!(
            "kernlift rewrite a.c -o out && kernlift rewrite a.c --write && echo 'int mine;' | tee -a {name} out/{name}"
        ));
        project.sh("kernlift rewrite a.c --write").exits(1).says("--force");
        project.sh("kernlift rewrite a.c -o out").exits(1).says("--force");
        project.ok("kernlift revert a.c").says(&format!("kept {name}"));
        project.ok(&format!("grep 'int mine' {name} && grep 'int mine' out/{name}"));
        project.ok(&format!("kernlift rewrite a.c -o out --force && ! grep 'int mine' out/{name} && rm -r out"));
        project.ok("kernlift revert --force");
        assert_eq!(project.files().len(), 1);
    }
}

#[test]
fn revert_removes_the_kernels_of_a_source_that_has_gone() {
    for target in ["opencl", "cuda"] {
        let marked = "// kernlift kernel\nvoid clear(int n, int *x) { for (int i = 0; i < n; i++) x[i] = 0; }\n";
        let project = Project::new(&[("gone.c", marked), ("main.c", "int main(void) { return 0; }\n")]);
        project.ok(&format!("kernlift rewrite . --target {target} --write && rm gone.c && kernlift revert"));
        assert_eq!(project.ok("ls").stdout, "main.c\n");
    }
}

#[test]
fn revert_needs_no_flags_and_keeps_later_edits() {
    let project = Project::from_fixture("projects/heat");
    let wanted = Project::from_fixture("projects/heat");
    project.ok("kernlift rewrite src --write -- -Iinclude");
    for each in [&project, &wanted] {
        each.replace("src/main.c", "step < steps", "step <= steps");
        each.ok("rm src/report.c");
    }
    project.ok("kernlift revert src").says("does not find all headers");
    project.ok("kernlift revert");
    assert!(project.files() == wanted.files());
}
