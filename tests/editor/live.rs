//! Diagnostics, quick fixes, hints and hover on text that is not saved.

use serde_json::{Value, json};

use super::client::{Editor, everything};
use super::common::{Project, assert_contains};
use super::{MARKED, SCALE, editing, project};

fn errors(editor: &mut Editor, name: &str) -> Vec<Value> {
    editor.diagnostics(name).into_iter().filter(|diagnostic| diagnostic["severity"] == 1).collect()
}

#[test]
fn a_dependence_shows_both_ends_and_goes_with_its_cause() {
    let project = project();
    let mut editor = editing(&project, "scale.c");
    let text =
        SCALE.replace("void scale", MARKED).replace("v[i] = FACTOR * v[i]", "/* 😀é */ v[i] = v[i - 1] * v[i - 1]");
    editor.set_text("scale.c", &text.replace('\n', "\r\n"));
    let [error] = &errors(&mut editor, "scale.c")[..] else { panic!("one error is expected") };
    assert_eq!(error["code"], "K0303");
    let ends = error["relatedInformation"].as_array().unwrap().iter();
    let ends = Vec::from_iter(ends.map(|end| editor.text_in("scale.c", &end["location"]["range"])));
    assert_eq!(ends, ["v[i]", "v[i - 1]"]);
    assert_eq!(editor.ask_at("textDocument/inlayHint", "scale.c", "")[0]["label"], "refused");

    editor.replace("scale.c", "v[i - 1] * v[i - 1]", "v[i]");
    assert!(errors(&mut editor, "scale.c").is_empty());
}

#[test]
fn hints_and_hover_give_the_plan() {
    let project = project();
    let mut editor = editing(&project, "scale.c");
    editor.choose("scale.c", "scale(int", "Mark only").unwrap();
    let hints = editor.ask_at("textDocument/inlayHint", "scale.c", "");
    assert_eq!(
        (&hints[0]["label"], &hints[0]["position"]),
        (&json!("parallel"), &editor.position("scale.c", "\n        v[i]"))
    );
    for cursor in ["kernlift kernel", "scale(int", "for ("] {
        let hover = editor.ask_at("textDocument/hover", "scale.c", cursor);
        assert_contains(hover["contents"]["value"].as_str().unwrap(), "`v`, there and back");
    }
    assert_eq!(editor.ask_at("textDocument/hover", "scale.c", "FACTOR"), Value::Null);
}

#[test]
fn quick_fixes_add_the_clause_that_is_asked_for() {
    let text = "#pragma kernlift kernel /* why */
void square(int n, const int *to, float *x)
{
    for (int i = 0; i < n; i++)
        x[to[i]] = x[to[i]] * x[to[i]] + i;
}

/* kernlift kernel */
void look_up(int n, int m, int *keys, const int *table, int *out)
{
    for (int i = 0; i < n; i++) {
        for (int k = 1; k < 4; k++)
            keys[4 * i + k] += keys[4 * i + k - 1];
        out[i] = table[keys[4 * i + 3]];
    }
}
";
    let project = Project::new(&[("a.c", text)]);
    let mut editor = editing(&project, "a.c");
    for (left, cursor, title) in [(2, "x[to[i]] =", "Add `independent`"), (1, "table[k", "Add `extent(table[0:m])`")] {
        assert_eq!(errors(&mut editor, "a.c").len(), left);
        editor.choose("a.c", cursor, title).unwrap();
    }
    assert!(editor.text("a.c").starts_with("#pragma kernlift kernel independent /* why */\n"));
    assert_contains(&editor.text("a.c"), "/* kernlift kernel extent(table[0:m]) */\n");
    assert!(errors(&mut editor, "a.c").is_empty());
}

#[test]
fn helpers_and_headers_are_read_from_their_buffers() {
    let project = project();
    project.write("lib/step.c", "#include <stdio.h>\nint step(int i) { return i + 1; }\n");
    project.write(
        "scale.c",
        SCALE.replace("void scale", &format!("int step(int);\n{MARKED}")).replace("+ i", "+ step(i)"),
    );
    let mut editor = editing(&project, "scale.c");
    assert!(errors(&mut editor, "scale.c").is_empty());

    editor.open("lib/step.c");
    editor.replace("lib/step.c", "i + 1", "getchar() + i");
    let shown = editor.diagnostics_where("scale.c", |all| all.iter().any(|it| it["code"] == "K0204"));
    assert_contains(&editor.text_in("scale.c", &shown[0]["range"]), "step(i)");
    assert_eq!(shown[0]["relatedInformation"][0]["location"]["uri"], editor.uri("lib/step.c"));

    editor.replace("lib/step.c", "getchar() + i", "i");
    editor.open("scale.h");
    editor.replace("scale.h", "FACTOR 2", "FACTOR v[i - 1]");
    editor.diagnostics_where("scale.c", |all| all.iter().any(|it| it["code"] == "K0303"));
}

#[test]
fn settings_give_flags_and_name_kernels() {
    let project = project();
    project.write("kernlift.toml", "flags = [\"-DFACTOR=v[i - 1]\"]\nkernels = [\"scale\", \"elsewhere\"]\n");
    assert_eq!(errors(&mut editing(&project, "scale.c"), "scale.c")[0]["code"], "K0303");
}

#[test]
fn the_server_stays_up_while_a_function_is_typed() {
    let project = project();
    let (mut editor, text) = (editing(&project, "scale.c"), SCALE.replace("void scale", MARKED));
    for end in (0..text.len()).step_by(7) {
        editor.set_text("scale.c", &text[..end]);
        editor.actions("scale.c", &text[end.saturating_sub(3)..end]);
        editor.ask_at("textDocument/inlayHint", "scale.c", "");
        let shown = editor.diagnostics("scale.c");
        assert!(shown.iter().all(|it| !it["message"].as_str().unwrap().contains("has failed")), "{shown:?}");
    }
    editor.set_text("scale.c", &text);
    assert_eq!(editor.ask_at("textDocument/inlayHint", "scale.c", "")[0]["label"], "parallel");
}

#[test]
fn a_projects_own_compiler_runs_only_when_it_is_trusted() {
    for is_trusted in [false, true] {
        let project = project();
        project.write("tools/gcc", format!("#!/bin/sh\ntouch '{}'\nexec cc \"$@\"\n", project.path("ran").display()));
        project.ok("chmod +x tools/gcc");
        let entry = json!({"directory": project.path(""), "file": "scale.c", "command": "tools/gcc -c scale.c"});
        project.write("compile_commands.json", json!([entry]).to_string());
        project.replace("scale.c", "void scale", MARKED);
        let options = json!({"trustProject": is_trusted});
        let mut editor = Editor::connect(&project.path("")).initialize(everything(), options);
        editor.open("scale.c");
        assert_eq!(editor.ask_at("textDocument/inlayHint", "scale.c", "")[0]["label"], "parallel");
        assert_eq!(project.path("ran").exists(), is_trusted);
    }
}
