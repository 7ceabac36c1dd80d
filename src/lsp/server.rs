//! Hands each message to the code that answers it.

use std::collections::{BTreeMap, HashMap};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};
use std::thread::{self, Scope};

use gen_lsp_types::{self as lsp, TextDocumentContentChangeEvent as Change, Uri};
use lsp_server::{ErrorCode, Message, Notification, Request, RequestId};
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use super::analysis::Analysis;
use super::buffers::{Buffers, Document};
use super::client::{self, Client};
use super::commands::{self, Scratch};
use super::project::Projects;
use super::schedule::{Schedule, State};
use super::text::Text;
use super::{Answer, actions, diagnostics, failure, lock, outdated, parse, plans, progress, uri};
use crate::pipeline::{STACK_SIZE, Stop};

const WATCHED: [&str; 4] = ["**/*.{c,h}", "**/*.kernlift.*", "**/compile_commands.json", "**/kernlift.toml"];

pub struct Server {
    pub client: Client,
    pub schedule: Schedule,
    pub projects: Projects,
    pub scratch: Scratch,
    /// Whether each running request is cancelled.
    running: Mutex<HashMap<RequestId, Arc<AtomicBool>>>,
    has_warned: AtomicBool,
}

/// One request that is being answered.
pub struct Job<'a> {
    pub server: &'a Server,
    pub id: RequestId,
    /// As they were when the request arrived.
    pub buffers: Buffers,
    is_cancelled: Arc<AtomicBool>,
}

impl Server {
    pub fn new(client: Client) -> Server {
        let (folders, encoding) = (client.folders.clone(), client.encoding);
        Server {
            schedule: Schedule::new(Buffers { documents: BTreeMap::new(), folders, encoding, revision: 0 }),
            projects: Projects::new(client.options.trust_project),
            client,
            scratch: Scratch::default(),
            running: Mutex::default(),
            has_warned: AtomicBool::new(false),
        }
    }

    /// The answer to `initialize`.
    pub fn introduction(&self) -> Value {
        let actions = json!({"codeActionKinds": actions::KINDS, "resolveProvider": true});
        json!({
            "serverInfo": {"name": "kernlift", "version": env!("CARGO_PKG_VERSION")},
            "capabilities": {
                "positionEncoding": self.client.encoding.kind(),
                "textDocumentSync": {"openClose": true, "change": lsp::TextDocumentSyncKind::Full, "save": true},
                "codeActionProvider": if self.client.can.action_literals { actions } else { true.into() },
                "executeCommandProvider": {"commands": commands::NAMES, "workDoneProgress": true},
                "codeLensProvider": {},
                "inlayHintProvider": true,
                "hoverProvider": true,
                "workspace": {"workspaceFolders": {"supported": true, "changeNotifications": true}},
            },
        })
    }

    pub fn is_first_warning(&self) -> bool {
        !self.has_warned.swap(true, Ordering::Relaxed)
    }

    /// Returns whether `shutdown` was among the messages.
    pub fn run(&self, messages: impl Iterator<Item = Message>) -> bool {
        thread::scope(|scope| {
            spawn(scope, || with_own_threads(|| self.review_edits()));
            spawn(scope, || with_own_threads(|| self.sweep_after_pauses()));
            let mut is_shut_down = false;
            for message in messages {
                match message {
                    Message::Response(response) => self.client.receive(response),
                    Message::Request(request) if is_shut_down || request.method == "initialize" => {
                        let text = format!("`{}` comes too late", request.method);
                        client::respond(request.id, Err(failure(ErrorCode::InvalidRequest, text)));
                    }
                    Message::Request(request) if request.method == "shutdown" => {
                        is_shut_down = true;
                        self.stop();
                        client::respond(request.id, Ok(Value::Null));
                    }
                    Message::Request(request) => self.start(request, scope),
                    // A malformed notification cannot be answered.
                    Message::Notification(notification) if !is_shut_down => _ = self.notice(notification),
                    Message::Notification(_) => {}
                }
            }
            self.stop();
            is_shut_down
        })
    }

    fn stop(&self) {
        lock(&self.running).values().for_each(|is_cancelled| is_cancelled.store(true, Ordering::Relaxed));
        self.client.stop_waiting();
        self.schedule.close();
    }

    fn start<'scope>(&'scope self, request: Request, scope: &'scope Scope<'scope, '_>) {
        let Request { id, method, params } = request;
        let is_cancelled = Arc::new(AtomicBool::new(false));
        lock(&self.running).insert(id.clone(), is_cancelled.clone());
        let job = Job { server: self, id, buffers: self.schedule.state().buffers.clone(), is_cancelled };
        spawn(scope, move || {
            let answer = catch_unwind(AssertUnwindSafe(|| job.answer(&method, params)));
            let mut answer = answer.unwrap_or_else(|_| Err(failure(ErrorCode::InternalError, INTERNAL)));
            match &answer {
                Err(_) if job.is_cancelled() => answer = Err(failure(ErrorCode::RequestCanceled, "cancelled")),
                // Some editors drop a failed action without a word.
                Err(error) if error.code == ErrorCode::RequestFailed as i32 => {
                    self.client.show(lsp::MessageType::Error, &error.message);
                }
                _ => {}
            }
            lock(&self.running).remove(&job.id);
            client::respond(job.id, answer);
        });
    }

    fn cancel(&self, id: &RequestId) {
        if let Some(is_cancelled) = lock(&self.running).get(id) {
            is_cancelled.store(true, Ordering::Relaxed);
        }
        self.schedule.update(|_| {});
    }

    fn notice(&self, Notification { method, mut params }: Notification) -> Answer<()> {
        match method.as_str() {
            "initialized" if self.client.can.watches_files => {
                let watchers = WATCHED.map(|pattern| json!({"globPattern": pattern}));
                let method = "workspace/didChangeWatchedFiles".to_string();
                let watch = lsp::Registration::new("files".into(), method, Some(json!({"watchers": watchers})));
                self.client.tell::<lsp::RegistrationRequest>(lsp::RegistrationParams::new(vec![watch]));
            }
            "$/cancelRequest" => self.cancel(&parse(params.get_mut("id").map(Value::take).unwrap_or_default())?),
            "window/workDoneProgress/cancel" => {
                let token: lsp::WorkDoneProgressCancelParams = parse(params)?;
                let requests = Vec::from_iter(lock(&self.running).keys().cloned());
                requests.iter().filter(|id| progress::token_for(id) == token.token).for_each(|id| self.cancel(id));
            }
            "textDocument/didOpen" => self.open(parse(params)?),
            "textDocument/didChange" => self.change(parse(params)?),
            "textDocument/didClose" => self.close(parse(params)?),
            "textDocument/didSave" | "workspace/didChangeWatchedFiles" => self.reread(|_| {}),
            "workspace/didChangeWorkspaceFolders" => {
                let lsp::DidChangeWorkspaceFoldersParams { event } = parse(params)?;
                let [added, removed] = [event.added, event.removed]
                    .map(|folders| Vec::from_iter(folders.iter().filter_map(|folder| uri::to_path(&folder.uri))));
                self.reread(|state| {
                    state.buffers.folders.retain(|folder| !removed.contains(folder));
                    state.buffers.folders.extend(added);
                });
            }
            _ => {}
        }
        Ok(())
    }

    /// Makes a change after which files or settings on disk may be different.
    fn reread(&self, change: impl FnOnce(&mut State)) {
        self.projects.forget();
        self.schedule.update(|state| {
            change(state);
            state.note_save();
        });
    }

    fn open(&self, params: lsp::DidOpenTextDocumentParams) {
        let lsp::TextDocumentItem { uri, version, text, .. } = params.text_document;
        let Some(document) = Document::new(uri, version, Text::new(text, self.client.encoding)) else { return };
        self.reread(|state| {
            state.buffers.revision += u64::from(!document.is_saved());
            state.note_edit(document.path.clone());
            state.buffers.documents.insert(document.path.clone(), Arc::new(document));
        });
    }

    fn change(&self, params: lsp::DidChangeTextDocumentParams) {
        let lsp::VersionedTextDocumentIdentifier { version, text_document_identifier } = params.text_document;
        let Some(old) = self.schedule.state().buffers.get(&text_document_identifier.uri).cloned() else { return };
        let mut text = None;
        for change in params.content_changes {
            let string = match change {
                Change::TextDocumentContentChangeWholeDocument(whole) => whole.text,
                Change::TextDocumentContentChangePartial(part) => {
                    let before: &Text = text.as_ref().unwrap_or(&old.text);
                    let replaced = before.bytes(part.range);
                    [&before.string[..replaced.start], &part.text, &before.string[replaced.end..]].concat()
                }
            };
            text = Some(Text::new(string, self.client.encoding));
        }
        let text = text.unwrap_or_else(|| Text::new(old.text.string.clone(), self.client.encoding));
        let Some(document) = Document::new(old.uri.clone(), version, text) else { return };
        self.schedule.update(|state| {
            state.buffers.documents.remove(&old.path);
            state.buffers.revision += 1;
            state.note_edit(document.path.clone());
            state.buffers.documents.insert(document.path.clone(), Arc::new(document));
        });
    }

    fn close(&self, params: lsp::DidCloseTextDocumentParams) {
        self.reread(|state| {
            let Some(document) = state.buffers.get(&params.text_document.uri).cloned() else { return };
            state.buffers.documents.remove(&document.path);
            state.buffers.revision += u64::from(!document.is_saved());
            state.analyses.remove(&document.path);
            diagnostics::publish(&document, Vec::new(), &self.client);
        });
    }
}

impl Job<'_> {
    fn answer(&self, method: &str, params: Value) -> Answer<Value> {
        match method {
            "textDocument/codeAction" => self.with(params, actions::list),
            "textDocument/codeLens" => self.with(params, actions::lenses),
            "textDocument/inlayHint" => self.with(params, plans::hints),
            "textDocument/hover" => self.with(params, plans::hover),
            "codeAction/resolve" => self.with(params, actions::resolve),
            "workspace/executeCommand" => self.with(params, commands::execute),
            _ => Err(failure(ErrorCode::MethodNotFound, format!("there is no method `{method}`"))),
        }
    }

    fn with<P: DeserializeOwned, R: Serialize>(
        &self,
        params: Value,
        answer: fn(&Self, P) -> Answer<R>,
    ) -> Answer<Value> {
        Ok(json!(answer(self, parse(params)?)?))
    }

    pub fn is_cancelled(&self) -> bool {
        self.is_cancelled.load(Ordering::Relaxed)
    }

    pub fn is_outdated(&self) -> bool {
        self.server.schedule.state().buffers.revision != self.buffers.revision
    }

    /// The user's C file of this name, if it is open.
    pub fn document(&self, uri: &Uri) -> Option<&Arc<Document>> {
        self.buffers.get(uri).filter(|document| document.is_source())
    }

    /// Waits for the analysis of this version.
    pub fn analysis(&self, document: &Arc<Document>) -> Answer<Arc<Analysis>> {
        let poll = |state: &mut State| {
            let ready = state.analyses.get(&document.path).filter(|it| Arc::ptr_eq(&it.document, document));
            let is_futile = self.is_cancelled() || !state.holds(document);
            ready.cloned().map(Ok).or(is_futile.then(|| Err(outdated())))
        };
        self.server.schedule.wait(poll).unwrap_or_else(|| Err(outdated()))
    }
}

const INTERNAL: &str = "kernlift has failed on this input; its log says where";

/// Keeps the server up if the core fails.
pub fn guarded<T>(work: impl FnOnce() -> Result<T, Stop>) -> Result<T, Stop> {
    catch_unwind(AssertUnwindSafe(work)).unwrap_or_else(|_| Err(Stop::Refused(INTERNAL.into())))
}

/// Runs the pipeline's parallel parts on threads that no other work can hold up.
pub fn with_own_threads<T: Send>(work: impl FnOnce() -> T + Send) -> T {
    rayon::ThreadPoolBuilder::new()
        .stack_size(STACK_SIZE)
        .build()
        .expect("the system has threads to spare")
        .install(work)
}

fn spawn<'scope>(scope: &'scope Scope<'scope, '_>, work: impl FnOnce() + Send + 'scope) {
    thread::Builder::new().stack_size(STACK_SIZE).spawn_scoped(scope, work).expect("the system has threads to spare");
}
