//! The editor: what it can do, and the messages that go to it.

use std::collections::HashMap;
use std::io::Write;
use std::path::PathBuf;
use std::sync::atomic::{AtomicI32, Ordering};
use std::sync::{Mutex, mpsc};

use gen_lsp_types::{self as lsp, InitializeParams, MessageType, WorkspaceFolders};
use lsp_server::{ErrorCode, Message, Notification, Request, RequestId, Response};
use serde::Deserialize;
use serde_json::{Value, json};

use super::text::Encoding;
use super::{Answer, lock, parse, refusal, uri};

/// `initializationOptions`.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Options {
    pub trust_project: bool,
    pub verify_arguments: Vec<String>,
}

pub struct Abilities {
    pub action_literals: bool,
    pub resolves_edits: bool,
    pub applies_edits: bool,
    pub versioned_edits: bool,
    pub creates_files: bool,
    pub deletes_files: bool,
    pub related_places: bool,
    pub versioned_diagnostics: bool,
    pub markdown_hover: bool,
    pub shows_documents: bool,
    pub shows_progress: bool,
    pub refreshes_hints: bool,
    pub refreshes_lenses: bool,
    pub watches_files: bool,
}

impl Abilities {
    fn new(declared: &Value) -> Abilities {
        let has = |path: &str| declared.pointer(path).is_some_and(|value| value == true || value.is_object());
        let lists = |path, item: &str| {
            declared.pointer(path).and_then(Value::as_array).is_some_and(|items| items.contains(&item.into()))
        };
        let operations = "/workspace/workspaceEdit/resourceOperations";
        let versioned_edits = has("/workspace/workspaceEdit/documentChanges");
        Abilities {
            action_literals: has("/textDocument/codeAction/codeActionLiteralSupport"),
            resolves_edits: has("/textDocument/codeAction/dataSupport")
                && lists("/textDocument/codeAction/resolveSupport/properties", "edit"),
            applies_edits: has("/workspace/applyEdit"),
            // File operations exist only among versioned edits, so they imply them.
            versioned_edits: versioned_edits || lists(operations, "create"),
            creates_files: lists(operations, "create"),
            deletes_files: lists(operations, "create") && lists(operations, "delete"),
            related_places: has("/textDocument/publishDiagnostics/relatedInformation"),
            versioned_diagnostics: has("/textDocument/publishDiagnostics/versionSupport"),
            markdown_hover: lists("/textDocument/hover/contentFormat", "markdown"),
            shows_documents: has("/window/showDocument/support"),
            shows_progress: has("/window/workDoneProgress"),
            refreshes_hints: has("/workspace/inlayHint/refreshSupport"),
            refreshes_lenses: has("/workspace/codeLens/refreshSupport"),
            watches_files: has("/workspace/didChangeWatchedFiles/dynamicRegistration"),
        }
    }
}

pub struct Client {
    pub can: Abilities,
    pub options: Options,
    pub encoding: Encoding,
    /// The workspace's folders at the start, as the editor spells them.
    pub folders: Vec<PathBuf>,
    next_id: AtomicI32,
    /// `None` once the editor has left.
    awaited: Mutex<Option<HashMap<RequestId, mpsc::Sender<Answer<Value>>>>>,
}

impl Client {
    pub fn new(params: InitializeParams) -> Answer<Client> {
        #[expect(deprecated, reason = "clients without workspace folders send only this")]
        let root = params.root_uri;
        let folders = match params.workspace_folders_initialize_params.workspace_folders {
            Some(WorkspaceFolders::WorkspaceFolderList(list)) => list.into_iter().map(|folder| folder.uri).collect(),
            _ => Vec::new(),
        };
        let offered = params.capabilities.general.as_ref().and_then(|general| general.position_encodings.as_deref());
        let options = params.initialization_options.filter(Value::is_object);
        Ok(Client {
            can: Abilities::new(&json!(params.capabilities)),
            options: options.map(parse).transpose()?.unwrap_or_default(),
            encoding: Encoding::choose(offered.unwrap_or_default()),
            folders: folders.iter().chain(&root).filter_map(uri::to_path).collect(),
            next_id: AtomicI32::new(1),
            awaited: Mutex::new(Some(HashMap::new())),
        })
    }

    pub fn fresh_number(&self) -> i32 {
        self.next_id.fetch_add(1, Ordering::Relaxed)
    }

    pub fn notify<N: lsp::Notification>(&self, params: N::Params) {
        send(Notification::new(N::METHOD.to_string(), params).into());
    }

    pub fn show(&self, kind: MessageType, text: &str) {
        self.notify::<lsp::ShowMessageNotification>(lsp::ShowMessageParams {
            kind,
            message: format!("kernlift: {text}"),
        });
    }

    /// Sends a request whose answer does not matter.
    pub fn tell<R: lsp::Request>(&self, params: R::Params) {
        send(Request::new(self.fresh_number().into(), R::METHOD.to_string(), params).into());
    }

    /// Sends a request, and waits for the answer.
    pub fn ask<R: lsp::Request>(&self, params: R::Params) -> Answer<R::Result> {
        let (id, (sender, receiver)) = (RequestId::from(self.fresh_number()), mpsc::channel());
        let gone = || refusal("the editor has left");
        lock(&self.awaited).as_mut().ok_or_else(gone)?.insert(id.clone(), sender);
        send(Request::new(id, R::METHOD.to_string(), params).into());
        parse(receiver.recv().map_err(|_| gone())??)
    }

    pub fn receive(&self, response: Response) {
        if let Some(waiting) = lock(&self.awaited).as_mut().and_then(|awaited| awaited.remove(&response.id)) {
            _ = waiting.send(response.response_result);
        }
    }

    pub fn stop_waiting(&self) {
        *lock(&self.awaited) = None;
    }
}

pub fn respond(id: RequestId, response_result: Answer<Value>) {
    send(Response { id, response_result }.into());
}

/// An editor that has closed its end is noticed by the reader.
fn send(message: Message) {
    _ = message.write(&mut std::io::stdout().lock());
}

/// This answer has a null id, which [`Response`] cannot hold.
pub fn reject_unreadable_message() {
    let error = json!({"code": ErrorCode::ParseError as i32, "message": "the message cannot be read"});
    let text = json!({"jsonrpc": "2.0", "id": null, "error": error}).to_string();
    let mut out = std::io::stdout().lock();
    _ = write!(out, "Content-Length: {}\r\n\r\n{text}", text.len()).and_then(|()| out.flush());
}
