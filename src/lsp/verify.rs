//! Runs `kernlift verify` for a lens. It is a process of its own, so that it can be stopped at any point.

use std::io::{self, Read, Seek};
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, ExitStatus, Stdio};
use std::time::{Duration, Instant};

use gen_lsp_types::{MessageType, ProgressToken};
use serde_json::{Value, json};

use super::buffers::Document;
use super::commands::show_report;
use super::progress::Progress;
use super::server::Job;
use super::{Answer, describe, refusal};

const STEPS: &str = "building and running both programs";
const POLL: Duration = Duration::from_millis(20);

pub fn run(job: &Job, document: &Document, token: Option<ProgressToken>) -> Answer<Value> {
    let client = &job.server.client;
    job.server.projects.forget();
    let project = job.server.projects.of(document, &job.buffers).map_err(|stop| refusal(describe(&stop)))?;
    let mut open = job.buffers.documents.values().filter(|open| open.path.starts_with(&project.root));
    if let Some(unsaved) = open.find(|open| !open.is_saved()) {
        return Err(refusal(format!("verify builds what is on disk; save {} first", unsaved.path.display())));
    }
    let program = std::env::current_exe().map_err(|error| refusal(format!("cannot find kernlift: {error}")))?;
    let mut command = Command::new(program);
    command.arg("verify").args(project.program(document, &job.buffers)).current_dir(&project.root);
    command.args(project.settings.database.iter().flat_map(|database| ["-p".as_ref(), database.as_os_str()]));
    command.args(&client.options.verify_arguments);

    let progress = Progress::begin(job, token, "kernlift verify", STEPS);
    let result = watch(command, job, &progress).map_err(|error| refusal(format!("cannot run verify: {error}")));
    let has_passed = matches!(&result, Ok((status, _)) if status.success());
    let word = if has_passed {
        "passed"
    } else if job.is_cancelled() {
        "cancelled"
    } else {
        "failed"
    };
    progress.end(word);
    let (_, report) = result?;
    if job.is_cancelled() {
        return Err(refusal(word));
    }
    client.show(if has_passed { MessageType::Info } else { MessageType::Error }, &format!("verify {word}"));
    show_report(job, "verify.txt", &report)?;
    Ok(json!({"ok": has_passed, "report": String::from_utf8_lossy(&report)}))
}

fn watch(mut command: Command, job: &Job, progress: &Progress) -> io::Result<(ExitStatus, Vec<u8>)> {
    let mut output = tempfile::tempfile()?;
    command.stdin(Stdio::null()).stdout(output.try_clone()?).stderr(output.try_clone()?).process_group(0);
    let (mut child, start, mut reported) = (command.spawn()?, Instant::now(), 0);
    let status = loop {
        if let Some(status) = child.try_wait()? {
            break status;
        }
        if job.is_cancelled() {
            interrupt(&child);
        }
        if start.elapsed().as_secs() > reported {
            reported = start.elapsed().as_secs();
            progress.report(&format!("{STEPS}, {reported} s"));
        }
        std::thread::sleep(POLL);
    };
    let mut report = Vec::new();
    output.rewind()?;
    output.read_to_end(&mut report)?;
    Ok((status, report))
}

/// `verify` passes this signal on to the programs that it runs.
fn interrupt(child: &Child) {
    // SAFETY: `killpg` takes no pointers, and the child is not reaped yet, so its id is still its own.
    unsafe { libc::killpg(child.id() as i32, libc::SIGTERM) };
}
