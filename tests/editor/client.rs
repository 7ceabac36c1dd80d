//! An editor that talks to the real server, and applies its edits as the protocol says.

// The benchmark uses only part of this.
#![allow(dead_code)]

use std::collections::{BTreeMap, VecDeque};
use std::fs;
use std::io::{BufReader, Write};
use std::path::{Path, PathBuf};
use std::process::{Child, ChildStdin, Command, Stdio};
use std::sync::mpsc::{self, Receiver};
use std::time::Duration;

use lsp_server::{Message, Notification, Request, Response, ResponseError};
use percent_encoding::percent_decode_str;
use serde_json::{Value, json};

/// Only a server that hangs takes this long.
const PATIENCE: Duration = Duration::from_secs(120);

/// What a current editor declares.
pub fn everything() -> Value {
    json!({
        "workspace": {
            "applyEdit": true,
            "workspaceEdit": {"documentChanges": true, "resourceOperations": ["create", "rename", "delete"]},
        },
        "textDocument": {
            "codeAction": {
                "codeActionLiteralSupport": {"codeActionKind": {"valueSet": []}},
                "dataSupport": true,
                "resolveSupport": {"properties": ["edit"]},
            },
            "publishDiagnostics": {"relatedInformation": true, "versionSupport": true},
            "hover": {"contentFormat": ["markdown"]},
        },
        "window": {"workDoneProgress": true, "showDocument": {"support": true}},
    })
}

pub struct Editor {
    root: PathBuf,
    server: Child,
    input: ChildStdin,
    output: Receiver<Message>,
    /// The requests and notifications that have come and are not yet looked at.
    inbox: VecDeque<(String, Value)>,
    /// Each open file's version and text.
    buffers: BTreeMap<String, (i32, String)>,
    last_id: i32,
    encoding: String,
}

impl Editor {
    pub fn connect(root: &Path) -> Editor {
        let mut command = Command::new(env!("CARGO_BIN_EXE_kernlift"));
        command.arg("lsp").env_remove("CC").env("KERNLIFT_CACHE", root.join("../cache"));
        let mut server = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        let (input, mut stream) = (server.stdin.take().unwrap(), BufReader::new(server.stdout.take().unwrap()));
        let (sender, output) = mpsc::channel();
        std::thread::spawn(move || {
            // The answer to an unreadable message has no id, and is skipped.
            while let Some(message) = Message::read(&mut stream).transpose() {
                _ = message.map(|message| sender.send(message));
            }
        });
        let (inbox, buffers, encoding) = Default::default();
        Editor { root: root.into(), server, input, output, inbox, buffers, last_id: 0, encoding }
    }

    pub fn start(root: &Path, capabilities: Value) -> Editor {
        Editor::connect(root).initialize(capabilities, Value::Null)
    }

    pub fn initialize(mut self, capabilities: Value, options: Value) -> Editor {
        let params = json!({"processId": null, "rootUri": self.uri(""), "capabilities": capabilities, "initializationOptions": options});
        let answer = self.ask("initialize", params).unwrap();
        self.encoding = answer["capabilities"]["positionEncoding"].as_str().unwrap().into();
        self.notify("initialized", json!({}));
        self
    }

    pub fn uri(&self, name: &str) -> String {
        format!("file://{}", self.root.join(name).display()).replace(' ', "%20")
    }

    pub fn name(&self, uri: &Value) -> String {
        let path = percent_decode_str(&uri.as_str().unwrap()["file://".len()..]).decode_utf8().unwrap();
        Path::new(&*path).strip_prefix(&self.root).unwrap_or(Path::new(&*path)).display().to_string()
    }

    pub fn send_bytes(&mut self, bytes: &[u8]) {
        self.input.write_all(bytes).unwrap();
    }

    pub fn notify(&mut self, method: &str, params: Value) {
        Message::from(Notification::new(method.into(), params)).write(&mut self.input).unwrap();
    }

    pub fn send(&mut self, method: &str, params: Value) -> i32 {
        self.last_id += 1;
        Message::from(Request::new(self.last_id.into(), method.into(), params)).write(&mut self.input).unwrap();
        self.last_id
    }

    /// The answer to the last request.
    pub fn answer(&mut self) -> Result<Value, ResponseError> {
        let response = std::iter::repeat_with(|| self.receive()).flatten().next().unwrap();
        assert_eq!(response.id, self.last_id.into());
        response.response_result
    }

    pub fn ask(&mut self, method: &str, params: Value) -> Result<Value, ResponseError> {
        self.send(method, params);
        self.answer()
    }

    fn receive(&mut self) -> Option<Response> {
        match self.output.recv_timeout(PATIENCE).expect("the server answers") {
            Message::Response(response) => return Some(response),
            Message::Notification(note) => self.inbox.push_back((note.method, note.params)),
            Message::Request(Request { id, method, params }) => {
                let result = match method.as_str() {
                    "workspace/applyEdit" => {
                        self.apply(&params["edit"]);
                        json!({"applied": true})
                    }
                    "window/showDocument" => json!({"success": true}),
                    _ => Value::Null,
                };
                Message::from(Response::new_ok(id, result)).write(&mut self.input).unwrap();
                self.inbox.push_back((method, params));
            }
        }
        None
    }

    /// The parameters of the first message of this method that pass a test.
    pub fn expect(&mut self, method: &str, test: impl Fn(&Value) -> bool) -> Value {
        loop {
            if let Some(at) = self.inbox.iter().position(|(name, params)| name == method && test(params)) {
                return self.inbox.remove(at).unwrap().1;
            }
            assert!(self.receive().is_none(), "an answer came before {method}");
        }
    }

    /// The first diagnostics for the current version that pass a test.
    pub fn diagnostics_where(&mut self, name: &str, test: impl Fn(&[Value]) -> bool) -> Vec<Value> {
        let (uri, version) = (self.uri(name), self.buffers[name].0);
        let list = |params: &Value| params["diagnostics"].as_array().unwrap().clone();
        let is_wanted = |params: &Value| params["uri"] == uri && params["version"] == version && test(&list(params));
        list(&self.expect("textDocument/publishDiagnostics", is_wanted))
    }

    pub fn diagnostics(&mut self, name: &str) -> Vec<Value> {
        self.diagnostics_where(name, |_| true)
    }

    /// The buffer, or else the file as an editor would load it.
    pub fn text(&self, name: &str) -> String {
        let load = || {
            let bytes = fs::read(self.root.join(name)).unwrap();
            let text = String::from_utf8(bytes.clone()).unwrap_or_else(|_| bytes.into_iter().map(char::from).collect());
            text.trim_start_matches('\u{feff}').into()
        };
        self.buffers.get(name).map_or_else(load, |(_, text)| text.clone())
    }

    pub fn open(&mut self, name: &str) {
        let (uri, text) = (self.uri(name), self.text(name));
        self.notify(
            "textDocument/didOpen",
            json!({"textDocument": {"uri": uri, "languageId": "c", "version": 1, "text": text}}),
        );
        self.buffers.insert(name.into(), (1, text));
    }

    pub fn set_text(&mut self, name: &str, text: &str) {
        let version = self.buffers[name].0 + 1;
        let document = json!({"uri": self.uri(name), "version": version});
        self.notify("textDocument/didChange", json!({"textDocument": document, "contentChanges": [{"text": text}]}));
        self.buffers.insert(name.into(), (version, text.into()));
    }

    #[track_caller]
    pub fn replace(&mut self, name: &str, old: &str, new: &str) {
        assert!(self.text(name).contains(old), "{name} lacks {old}");
        self.set_text(name, &self.text(name).replacen(old, new, 1));
    }

    fn write(&self, name: &str, text: &str) {
        let saved = fs::read(self.root.join(name)).unwrap();
        let bom = if saved.starts_with("\u{feff}".as_bytes()) { "\u{feff}" } else { "" };
        let latin = || text.chars().map(|letter| letter as u8).collect();
        let bytes: Vec<u8> = if str::from_utf8(&saved).is_ok() { [bom, text].concat().into() } else { latin() };
        fs::write(self.root.join(name), bytes).unwrap();
    }

    pub fn save_all(&mut self) {
        for (name, (_, text)) in self.buffers.clone() {
            self.write(&name, &text);
            self.notify("textDocument/didSave", json!({"textDocument": {"uri": self.uri(&name)}}));
        }
    }

    fn width(&self, text: &str) -> usize {
        match self.encoding.as_str() {
            "utf-8" => text.len(),
            "utf-16" => text.encode_utf16().count(),
            _ => text.chars().count(),
        }
    }

    /// Where some text first stands in a file.
    #[track_caller]
    pub fn position(&self, name: &str, wanted: &str) -> Value {
        let text = self.text(name);
        let before = &text[..text.find(wanted).expect("the text is there")];
        json!({"line": before.matches('\n').count(), "character": self.width(before.rsplit('\n').next().unwrap())})
    }

    fn offset(&self, text: &str, position: &Value) -> usize {
        let [line, column] = ["line", "character"].map(|name| position[name].as_u64().unwrap() as usize);
        let start: usize = text.split_inclusive('\n').take(line).map(str::len).sum();
        let is_there = |&at: &usize| text.is_char_boundary(at) && self.width(&text[start..at]) == column;
        (start..=text.len()).find(is_there).expect("the position lies between characters")
    }

    pub fn text_in(&self, name: &str, range: &Value) -> String {
        let text = self.text(name);
        text[self.offset(&text, &range["start"])..self.offset(&text, &range["end"])].into()
    }

    /// Asks about the whole of a file, with the cursor at some text in it.
    pub fn ask_at(&mut self, method: &str, name: &str, cursor: &str) -> Value {
        let range = json!({"start": {"line": 0, "character": 0}, "end": {"line": 99999, "character": 0}});
        let params =
            json!({"textDocument": {"uri": self.uri(name)}, "position": self.position(name, cursor), "range": range});
        self.ask(method, params).unwrap()
    }

    pub fn actions(&mut self, name: &str, cursor: &str) -> Vec<Value> {
        let (uri, at) = (self.uri(name), self.position(name, cursor));
        let params =
            json!({"textDocument": {"uri": uri}, "range": {"start": at, "end": at}, "context": {"diagnostics": []}});
        self.ask("textDocument/codeAction", params).unwrap().as_array().unwrap().clone()
    }

    #[track_caller]
    pub fn action(&mut self, name: &str, cursor: &str, title: &str) -> Value {
        let actions = self.actions(name, cursor);
        let found = actions.iter().find(|action| action["title"].as_str().unwrap().starts_with(title));
        found.unwrap_or_else(|| panic!("{title} is not among {actions:#?}")).clone()
    }

    /// Carries out a code action, a lens or a command.
    pub fn perform(&mut self, mut action: Value) -> Result<Value, ResponseError> {
        if action.get("data").is_some() {
            action = self.ask("codeAction/resolve", action)?;
        }
        if let Some(edit) = action.get("edit") {
            self.apply(edit);
        }
        match action.get("command") {
            Some(Value::String(_)) => self.ask("workspace/executeCommand", action),
            Some(command) => self.ask("workspace/executeCommand", command.clone()),
            None => Ok(Value::Null),
        }
    }

    #[track_caller]
    pub fn choose(&mut self, name: &str, cursor: &str, title: &str) -> Result<Value, ResponseError> {
        let action = self.action(name, cursor, title);
        self.perform(action)
    }

    fn apply(&mut self, edit: &Value) {
        for (uri, edits) in edit["changes"].as_object().into_iter().flatten() {
            self.edit(&self.name(&json!(uri)), edits);
        }
        for step in edit["documentChanges"].as_array().into_iter().flatten() {
            match step["kind"].as_str() {
                Some("create") => _ = fs::File::create_new(self.root.join(self.name(&step["uri"]))).unwrap(),
                Some("delete") => fs::remove_file(self.root.join(self.name(&step["uri"]))).unwrap(),
                _ => {
                    let name = self.name(&step["textDocument"]["uri"]);
                    assert_eq!(
                        step["textDocument"]["version"],
                        json!(self.buffers.get(&name).map(|(version, _)| version))
                    );
                    self.edit(&name, &step["edits"]);
                }
            }
        }
    }

    /// A file that is not open is saved at once.
    fn edit(&mut self, name: &str, edits: &Value) {
        let mut text = self.text(name);
        for edit in edits.as_array().unwrap().iter().rev() {
            let range = self.offset(&text, &edit["range"]["start"])..self.offset(&text, &edit["range"]["end"]);
            text.replace_range(range, edit["newText"].as_str().unwrap());
        }
        if self.buffers.contains_key(name) { self.set_text(name, &text) } else { self.write(name, &text) }
    }

    /// Gives the server's exit status.
    pub fn exit(&mut self) -> Option<i32> {
        self.notify("exit", Value::Null);
        self.server.wait().unwrap().code()
    }
}

impl Drop for Editor {
    fn drop(&mut self) {
        if Message::from(Notification::new("exit".into(), ())).write(&mut self.input).is_ok() {
            _ = self.server.wait();
        }
    }
}
