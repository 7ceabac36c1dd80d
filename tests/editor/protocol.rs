//! The life cycle, versions and cancelling.

use lsp_server::ErrorCode;
use serde_json::{Value, json};

use super::client::{Editor, everything};
use super::{MARKED, editing, project};

#[track_caller]
fn assert_fails(answer: Result<Value, lsp_server::ResponseError>, code: ErrorCode) {
    assert_eq!(answer.unwrap_err().code, code as i32);
}

#[test]
fn requests_out_of_place_get_their_errors() {
    let project = project();
    let mut editor = Editor::connect(&project.path(""));
    assert_fails(editor.ask("textDocument/hover", json!({})), ErrorCode::ServerNotInitialized);
    let mut editor = editor.initialize(json!({}), Value::Null);
    editor.send_bytes(b"Content-Length: 3\r\n\r\n{{{");
    editor.notify("$/unknown", json!({}));
    editor.notify("textDocument/didChange", json!(7));
    assert_fails(editor.ask("initialize", json!({})), ErrorCode::InvalidRequest);
    assert_fails(editor.ask("$/unknown", json!({})), ErrorCode::MethodNotFound);
    assert_fails(editor.ask("textDocument/hover", json!({})), ErrorCode::InvalidParams);
    assert_eq!(editor.ask_at("textDocument/hover", "scale.c", "for"), Value::Null);
    assert_eq!(editor.ask("shutdown", Value::Null).unwrap(), Value::Null);
    assert_fails(editor.ask("textDocument/hover", json!({})), ErrorCode::InvalidRequest);
    assert_eq!(editor.exit(), Some(0));
    assert_eq!(Editor::start(&project.path(""), everything()).exit(), Some(1));
}

#[test]
fn an_action_for_an_older_version_is_not_resolved() {
    let project = project();
    let mut editor = editing(&project, "scale.c");
    let action = editor.action("scale.c", "scale(int", "Offload to GPU");
    editor.replace("scale.c", "void", "\n\nvoid");
    assert_fails(editor.perform(action), ErrorCode::ContentModified);
}

#[test]
fn closing_a_file_clears_its_diagnostics() {
    let project = project();
    let mut editor = editing(&project, "scale.c");
    editor.replace("scale.c", "void scale", "// kernlift kernel fast\nvoid scale");
    assert_eq!(editor.diagnostics("scale.c")[0]["code"], "K0101");
    editor.notify("textDocument/didClose", json!({"textDocument": {"uri": editor.uri("scale.c")}}));
    editor.diagnostics_where("scale.c", <[Value]>::is_empty);
}

#[test]
fn verify_stops_when_its_request_or_its_progress_is_cancelled() {
    let project = project();
    project.replace("scale.c", "void scale", MARKED);
    project.replace("main.c", "return 0;", "for (;;) fflush(stdout);");
    let mut editor = editing(&project, "scale.c");
    let command = json!({"command": "kernlift.verify", "arguments": [{"uri": editor.uri("scale.c")}]});
    for (method, kind) in [("$/cancelRequest", "begin"), ("window/workDoneProgress/cancel", "report")] {
        let id = editor.send("workspace/executeCommand", command.clone());
        let token = editor.expect("window/workDoneProgress/create", |_| true)["token"].clone();
        editor.expect("$/progress", |it| it["token"] == token && it["value"]["kind"] == kind);
        editor.notify(method, json!({"id": id, "token": token}));
        assert_fails(editor.answer(), ErrorCode::RequestCanceled);
        editor.expect("$/progress", |it| it["token"] == token && it["value"]["kind"] == "end");
    }
}
