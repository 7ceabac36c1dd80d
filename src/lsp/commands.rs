//! The commands behind actions and lenses. Only these write files or run the user's program.

use std::collections::VecDeque;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, OnceLock};

use gen_lsp_types::{self as lsp, ExecuteCommandParams, MessageType, Uri};
use lsp_server::ErrorCode;
use serde::Deserialize;
use serde_json::{Value, json};
use tempfile::TempDir;

use super::buffers::Document;
use super::change::Change;
use super::server::Job;
use super::{Answer, describe, edits, failure, lock, outdated, parse, refusal, verify};
use crate::base::common_folder;
use crate::pipeline::{File, Stop};
use crate::workspace::mirror::scratch_folder;
use crate::workspace::{failed, patch, write};

pub const APPLY: &str = "kernlift.apply";
pub const PREVIEW: &str = "kernlift.preview";
pub const WRITE: &str = "kernlift.writeGenerated";
pub const OPEN_KERNEL: &str = "kernlift.openKernel";
pub const VERIFY: &str = "kernlift.verify";
pub const NAMES: [&str; 5] = [APPLY, PREVIEW, WRITE, OPEN_KERNEL, VERIFY];

/// How many listed actions can still have their files written.
const KEPT: usize = 16;

/// What the server holds on to between requests.
#[derive(Default)]
pub struct Scratch {
    folder: OnceLock<Result<TempDir, Stop>>,
    /// The generated files that go with a listed edit, by number.
    unwritten: Mutex<VecDeque<(u64, Vec<File>)>>,
}

impl Scratch {
    pub fn keep(&self, files: Vec<File>) -> u64 {
        let mut unwritten = lock(&self.unwritten);
        let number = unwritten.front().map_or(0, |(last, _)| last + 1);
        unwritten.push_front((number, files));
        unwritten.truncate(KEPT);
        number
    }

    /// Each report gets a folder of its own, since an editor does not always reload a file that it shows.
    fn write(&self, number: i32, name: &str, text: &[u8]) -> Result<PathBuf, Stop> {
        let folder =
            self.folder.get_or_init(scratch_folder).as_ref().map_err(Clone::clone)?.path().join(number.to_string());
        let path = folder.join(name);
        std::fs::create_dir(&folder).and_then(|()| std::fs::write(&path, text)).map_err(failed(&path))?;
        Ok(path)
    }
}

#[derive(Deserialize)]
struct Target {
    uri: Uri,
    kernel: Option<String>,
}

impl Target {
    fn document<'a>(&self, job: &'a Job) -> Answer<&'a Arc<Document>> {
        job.document(&self.uri).ok_or_else(|| refusal("this is no open C file"))
    }
}

pub fn execute(job: &Job, params: ExecuteCommandParams) -> Answer<Value> {
    let argument = params.arguments.unwrap_or_default().into_iter().next().unwrap_or_default();
    match params.command.as_str() {
        APPLY => apply(job, &parse(argument)?),
        PREVIEW => preview(job, &parse(argument)?),
        WRITE => {
            let number: u64 = parse(argument)?;
            let files = lock(&job.server.scratch.unwritten).iter().find(|(kept, _)| *kept == number).cloned();
            write_generated(&files.ok_or_else(outdated)?.1)
        }
        OPEN_KERNEL => open_kernel(job, &parse(argument)?),
        VERIFY => {
            let token = params.work_done_progress_params.work_done_token;
            verify::run(job, parse::<Target>(argument)?.document(job)?, token)
        }
        other => Err(failure(ErrorCode::InvalidParams, format!("there is no command `{other}`"))),
    }
}

fn apply(job: &Job, change: &Change) -> Answer<Value> {
    let (client, files) = (&job.server.client, change.files(job)?);
    if files.is_empty() {
        client.show(MessageType::Info, "nothing changes");
        return Ok(Value::Null);
    }
    let (edit, rest) = edits::split(files, &job.buffers, &client.can);
    let params = lsp::ApplyWorkspaceEditParams { label: Some("kernlift".into()), edit, metadata: None };
    match client.ask::<lsp::ApplyWorkspaceEditRequest>(params)? {
        result if result.applied => write_generated(&rest),
        result => Err(refusal(result.failure_reason.unwrap_or("the editor has not made the edit".into()))),
    }
}

fn write_generated(files: &[File]) -> Answer<Value> {
    write::files(files).map_err(|stop| refusal(describe(&stop)))?;
    Ok(Value::Null)
}

fn preview(job: &Job, change: &Change) -> Answer<Value> {
    let files = change.files(job)?;
    if files.is_empty() {
        job.server.client.show(MessageType::Info, "nothing changes");
        return Ok(json!({"patch": ""}));
    }
    let project = job.document(&change.uri).and_then(|document| job.server.projects.of(document, &job.buffers).ok());
    let folders = files.iter().filter_map(|file| file.path.parent()).chain(project.iter().map(|it| &*it.root));
    let patch = patch::unified(files.iter(), &common_folder(folders));
    show_report(job, "kernlift.diff", &patch)?;
    Ok(json!({"patch": String::from_utf8_lossy(&patch)}))
}

fn open_kernel(job: &Job, target: &Target) -> Answer<Value> {
    let path = target.document(job)?.kernel_file().ok_or_else(|| refusal("there is no kernel file yet"))?;
    let selection = job.buffers.with_text(&path, |text| {
        let at = text.string.find(&format!(" {}(", target.kernel.as_ref()?))? + 1;
        Some(text.range(at..at))
    });
    show(job, &path, selection);
    Ok(json!({"uri": job.buffers.uri(&path)}))
}

pub fn show_report(job: &Job, name: &str, text: &[u8]) -> Answer<()> {
    let path = job.server.scratch.write(job.server.client.fresh_number(), name, text);
    path.map(|path| show(job, &path, None)).map_err(|stop| refusal(describe(&stop)))
}

fn show(job: &Job, path: &Path, selection: Option<lsp::Range>) {
    let client = &job.server.client;
    if client.can.shows_documents {
        let (uri, take_focus) = (job.buffers.uri(path), Some(true));
        client.tell::<lsp::ShowDocumentRequest>(lsp::ShowDocumentParams { uri, external: None, take_focus, selection });
    } else {
        client.show(MessageType::Info, &format!("see {}", path.display()));
    }
}
