//! Runs a command with a time limit and repeatable standard input.

use std::fs::File;
use std::io::{self, IsTerminal, Read, Seek, Write};
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::path::Path;
use std::process::{ChildStdin, Command, ExitStatus, Stdio};
use std::sync::atomic::{AtomicI32, Ordering};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use wait_timeout::ChildExt;

use crate::pipeline::Stop;
use crate::workspace::failed;

pub const TOO_SLOW: &str = "did not end in";

pub struct Run {
    pub succeeded: bool,
    /// "exit status 0" or "signal 11".
    pub status: String,
    pub stdout: Vec<String>,
    pub stderr: Vec<String>,
    pub time: Duration,
}

impl Run {
    /// The end of what it printed, for a message.
    pub fn last_lines(&self) -> String {
        const SHOWN: usize = 40;
        let lines = [&self.stdout[..], &self.stderr].concat();
        lines[lines.len().saturating_sub(SHOWN)..].join("\n")
    }
}

/// Gives every run the same bytes. They are read as the runs ask, so a pipe that stays open delays none.
#[derive(Clone)]
pub struct Input {
    source: Arc<Mutex<Box<dyn Read + Send>>>,
    seen: Arc<Mutex<Vec<u8>>>,
}

impl Input {
    pub fn open(file: Option<&Path>) -> Result<Input, Stop> {
        Ok(match file {
            Some(path) => Input::from(File::open(path).map_err(failed(path))?),
            None if io::stdin().is_terminal() => Input::empty(),
            None => Input::from(io::stdin()),
        })
    }

    pub fn empty() -> Input {
        Input::from(io::empty())
    }

    pub fn from(source: impl Read + Send + 'static) -> Input {
        Input { source: Arc::new(Mutex::new(Box::new(source))), seen: Arc::default() }
    }

    /// Ends with the input, or when the program stops reading.
    fn feed(&self, mut pipe: ChildStdin) -> Option<()> {
        let (mut sent, mut chunk) = (0, vec![0; 1 << 16]);
        loop {
            let next: Vec<u8> = self.seen.lock().ok()?[sent..].iter().take(chunk.len()).copied().collect();
            pipe.write_all(&next).ok()?;
            sent += next.len();
            if next.is_empty() {
                let mut source = self.source.lock().ok()?;
                if self.seen.lock().ok()?.len() == sent {
                    let count = source.read(&mut chunk).ok().filter(|&count| count > 0)?;
                    self.seen.lock().ok()?.extend(&chunk[..count]);
                }
            }
        }
    }
}

/// `what` names the command in messages.
pub fn run(what: &str, mut command: Command, input: &Input, limit: Duration) -> Result<Run, Stop> {
    let start = Instant::now();
    let mut attempt = || -> io::Result<_> {
        let (stdout, stderr) = (tempfile::tempfile()?, tempfile::tempfile()?);
        command.stdin(Stdio::piped()).stdout(stdout.try_clone()?).stderr(stderr.try_clone()?);
        let mut child = command.process_group(0).spawn()?;
        let group = ProcessGroup::watch(child.id() as i32);
        if let Some(pipe) = child.stdin.take() {
            let input = input.clone();
            std::thread::spawn(move || input.feed(pipe));
        }
        let status = child.wait_timeout(limit)?;
        let was_interrupted = group.end();
        child.wait()?;
        Ok((status, was_interrupted, stdout, stderr))
    };
    let cannot_run = |error| Stop::Usage(format!("cannot run {what}: {error}"));
    match attempt().map_err(cannot_run)? {
        (_, true, ..) => Err(Stop::Refused("interrupted".into())),
        (None, ..) => Err(Stop::Refused(format!("{what} {TOO_SLOW} {limit:?}; --timeout sets the limit"))),
        (Some(status), _, stdout, stderr) => {
            let time = start.elapsed();
            let (stdout, stderr) = (lines(stdout).map_err(cannot_run)?, lines(stderr).map_err(cannot_run)?);
            Ok(Run { succeeded: status.success(), status: describe(status), stdout, stderr, time })
        }
    }
}

fn describe(status: ExitStatus) -> String {
    status
        .code()
        .map_or_else(|| format!("signal {}", status.signal().unwrap_or(0)), |code| format!("exit status {code}"))
}

/// Bytes that are not text are escaped, so that different ones stay different.
fn lines(mut file: File) -> io::Result<Vec<String>> {
    let mut bytes = Vec::new();
    file.rewind()?;
    file.read_to_end(&mut bytes)?;
    let line = |line: &[u8]| {
        let line = line.strip_suffix(b"\n").unwrap_or(line);
        str::from_utf8(line).map_or_else(|_| line.escape_ascii().to_string(), String::from)
    };
    Ok(bytes.split_inclusive(|&byte| byte == b'\n').map(line).collect())
}

/// A command and all that it starts. It is outside the terminal's reach, so an interrupt is passed on.
struct ProcessGroup {
    id: i32,
    earlier_handlers: [libc::sighandler_t; 3],
}

const INTERRUPTS: [libc::c_int; 3] = [libc::SIGINT, libc::SIGTERM, libc::SIGHUP];
/// The group that an interrupt ends, or 0 once it has.
static RUNNING: AtomicI32 = AtomicI32::new(0);

extern "C" fn end_running_group(_signal: libc::c_int) {
    let group = RUNNING.swap(0, Ordering::SeqCst);
    if group > 0 {
        // SAFETY: `killpg` takes no pointers, and may be called in a signal handler.
        unsafe { libc::killpg(group, libc::SIGKILL) };
    }
}

impl ProcessGroup {
    fn watch(id: i32) -> ProcessGroup {
        RUNNING.store(id, Ordering::SeqCst);
        let handler = end_running_group as extern "C" fn(libc::c_int) as libc::sighandler_t;
        // SAFETY: the handler touches one atomic and calls only `killpg`.
        ProcessGroup { id, earlier_handlers: INTERRUPTS.map(|signal| unsafe { libc::signal(signal, handler) }) }
    }

    /// Ends what is left of the group, and returns whether an interrupt did so first.
    fn end(self) -> bool {
        let was_interrupted = RUNNING.load(Ordering::SeqCst) != self.id;
        end_running_group(0);
        for (signal, handler) in INTERRUPTS.into_iter().zip(self.earlier_handlers) {
            // SAFETY: the handler was installed for this signal before.
            unsafe { libc::signal(signal, handler) };
        }
        was_interrupted
    }
}
