//! Actions give the bytes that the command line gives.

use serde_json::{Value, json};

use super::client::{Editor, everything};
use super::common::{Project, assert_contains};
use super::{MAIN, MARKED, SCALE, editing, project};

#[track_caller]
fn assert_same_files(found: &Project, wanted: &Project) {
    assert_eq!(Vec::from_iter(found.files().keys()), Vec::from_iter(wanted.files().keys()));
    for (name, bytes) in wanted.files() {
        assert!(found.files()[&name] == bytes, "{name} is\n{}\nand not\n{}", found.read(&name), wanted.read(&name));
    }
}

fn rewritten_by_command() -> Project {
    let wanted = project();
    wanted.replace("scale.c", "void scale", MARKED);
    wanted.ok("kernlift rewrite main.c scale.c --write");
    wanted
}

fn without(paths: &[&str]) -> Value {
    let mut capabilities = everything();
    for (holder, name) in paths.iter().filter_map(|path| path.rsplit_once('/')) {
        capabilities.pointer_mut(holder).unwrap().as_object_mut().unwrap().remove(name);
    }
    capabilities
}

#[test]
fn every_kind_of_client_offloads_and_takes_it_out_again() {
    let wanted = rewritten_by_command();
    let (lazy, files) = ("/textDocument/codeAction/resolveSupport", "/workspace/workspaceEdit/resourceOperations");
    let lacks: [&[&str]; 5] = [
        &[],
        &[lazy],
        &[files],
        &["/textDocument/codeAction", "/workspace/workspaceEdit"],
        &[lazy, files, "/workspace/applyEdit"],
    ];
    for lacking in lacks {
        let found = project();
        let mut editor = Editor::start(&found.path(""), without(lacking));
        editor.open("scale.c");
        let action = editor.action("scale.c", "scale(int", "Offload to GPU: function scale");
        assert_same_files(&found, &project());
        editor.perform(action).unwrap();
        editor.save_all();
        assert_same_files(&found, &wanted);

        editor.choose("scale.c", "scale(int", "Remove this mark").unwrap();
        editor.save_all();
        assert_same_files(&found, &project());
    }
}

#[test]
fn files_as_users_save_them_keep_their_bytes_in_every_position_encoding() {
    let main = format!("\u{feff}{}", MAIN.replace("größe", "größe 😀").replace('\n', "\r\n"));
    let scale = SCALE.replace("{\n    for", "{\n/* größe */ for").replace('\n', "\r\n");
    let latin = |text: &str| Vec::from_iter(text.trim_end().chars().map(|letter| letter as u8));
    let with = |scale: &str| {
        let project = project();
        project.write("main.c", &main);
        project.write("scale.c", latin(scale));
        project
    };
    for (encoding, cursor, marked) in [
        ("utf-8", "for (", scale.replace("/* g", "/* kernlift kernel */\r\n/* g")),
        ("utf-16", "scale(int", scale.replace("void scale", &MARKED.replace('\n', "\r\n"))),
        ("utf-32", "scale(int", scale.replace("void scale", &MARKED.replace('\n', "\r\n"))),
    ] {
        let (found, wanted) = (with(&scale), with(&marked));
        wanted.ok("kernlift rewrite main.c scale.c --write");
        let mut capabilities = everything();
        capabilities["general"] = json!({"positionEncodings": [encoding]});
        let mut editor = Editor::start(&found.path(""), capabilities);
        editor.open("scale.c");
        editor.choose("scale.c", cursor, "Offload to GPU").unwrap();
        editor.save_all();
        assert_same_files(&found, &wanted);
    }
}

#[test]
fn a_database_gives_the_files_and_flags_and_unsaved_text_counts() {
    let with_database = || {
        let project = project();
        let entry = |file| json!({"directory": "..", "file": file, "arguments": ["cc", "-DFACTOR=5", "-c", file]});
        project.write("build/compile_commands.json", json!([entry("main.c"), entry("scale.c")]).to_string());
        project
    };
    let (found, wanted) = (with_database(), with_database());
    let mut editor = editing(&found, "scale.c");
    editor.open("main.c");
    editor.replace("main.c", "scale(100, v);", "scale(100, v); scale(50, v);");
    editor.choose("scale.c", "scale(int", "Offload to GPU").unwrap();
    editor.save_all();

    wanted.replace("main.c", "scale(100, v);", "scale(100, v); scale(50, v);");
    wanted.replace("scale.c", "void scale", MARKED);
    wanted.ok("kernlift rewrite -p build --write");
    assert_same_files(&found, &wanted);
    assert_contains(&found.read("scale.kernlift.cl"), "5 * ");
}

#[test]
fn the_preview_is_a_patch_and_changes_nothing() {
    let found = project();
    let mut editor = editing(&found, "scale.c");
    editor.choose("scale.c", "scale(int", "Preview as a diff").unwrap();
    assert_same_files(&found, &project());
    let shown = editor.expect("window/showDocument", |_| true);
    found.ok(&format!("patch -p1 < '{}'", editor.name(&shown["uri"])));
    assert_same_files(&found, &rewritten_by_command());
}

#[test]
fn stale_code_is_pointed_out_regenerated_and_reverted() {
    let found = rewritten_by_command();
    let mut editor = editing(&found, "scale.c");
    editor.replace("scale.c", "+ i", "- i");
    let is_stale = |all: &[Value]| all.iter().any(|it| it["message"].as_str().unwrap().contains("out of date"));
    editor.diagnostics_where("scale.c", is_stale);
    editor.choose("scale.c", "/* kernlift kernel", "Regenerate the stale").unwrap();
    editor.save_all();
    found.ok("kernlift check main.c scale.c");

    found.write("scale.kernlift.cl", found.read("scale.kernlift.cl") + "/* mine */\n");
    assert_contains(&editor.choose("scale.c", "- i", "Regenerate").unwrap_err().message, "would be lost");
    editor.choose("scale.c", "- i", "Revert").unwrap();
    assert_eq!(editor.text("scale.c"), SCALE.replace("void scale", MARKED).replace("+ i", "- i"));
    assert_eq!((found.read("main.c"), found.path("scale.kernlift.h").exists()), (MAIN.into(), false));
    assert_contains(&found.read("scale.kernlift.cl"), "mine");
}

#[test]
fn a_refusal_gives_the_place_and_the_reason_and_edits_nothing() {
    let found = project();
    let mut editor = editing(&found, "scale.c");
    editor.replace("scale.c", "FACTOR * v[i]", "v[i + 1] * v[i - 1]");
    let error = editor.choose("scale.c", "scale(int", "Offload to GPU").unwrap_err();
    assert_contains(&error.message, "scale.c:6: ");
    assert_contains(&error.message, "[K0303]");
    editor.expect("window/showMessage", |shown| shown["message"].as_str().unwrap().contains("K0303"));
    assert_same_files(&found, &project());
}

#[test]
fn lenses_open_the_kernel_and_verify_on_the_device() {
    let found = rewritten_by_command();
    let mut editor = editing(&found, "scale.c");
    let lenses = editor.ask_at("textDocument/codeLens", "scale.c", "");
    assert_eq!(
        (&lenses[0]["command"]["title"], &lenses[1]["command"]["title"]),
        (&json!("Open kernel"), &json!("Verify"))
    );
    editor.perform(lenses[0].clone()).unwrap();
    let shown = editor.expect("window/showDocument", |_| true);
    assert_eq!(shown["uri"], editor.uri("scale.kernlift.cl"));
    assert_eq!(shown["selection"]["start"], editor.position("scale.kernlift.cl", "scale_kernel("));

    let result = editor.perform(lenses[1].clone()).unwrap();
    assert_contains(result["report"].as_str().unwrap(), "PASSED");
    editor.expect("$/progress", |progress| progress["value"] == json!({"kind": "end", "message": "passed"}));

    editor.replace("scale.c", "+ i", "- i");
    assert_contains(&editor.perform(lenses[1].clone()).unwrap_err().message, "save ");
}
