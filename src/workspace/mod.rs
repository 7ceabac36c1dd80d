//! The real files and the user's compiler.

pub mod devices;
pub mod flags;
pub mod mirror;
pub mod patch;
pub mod piped;
pub mod settings;
pub mod sources;
mod staging;
pub mod write;

use std::ffi::OsStr;
use std::io::{self, ErrorKind, Read};
use std::path::{Path, PathBuf};
use std::process::{Command, Output, Stdio};

use indicatif::{MultiProgress, ProgressBar, ProgressDrawTarget, ProgressFinish, ProgressStyle};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_encode};
use rayon::prelude::*;
use walkdir::WalkDir;

use crate::pipeline::{CompilerRun, Source, Step, Stop, Texts, Workspace};
use mirror::Mirror;

const LARGEST_FILE_MB: u64 = 64;
/// Of a source with all that it includes, preprocessed.
const LARGEST_UNIT_MB: u64 = 128;

#[derive(Default)]
pub struct Disk {
    progress: MultiProgress,
}

impl Disk {
    /// For a step of a build, beside which others write to the terminal.
    pub fn without_progress() -> Disk {
        Disk { progress: MultiProgress::with_draw_target(ProgressDrawTarget::hidden()) }
    }

    fn run_in(&self, mirror: &Mirror, step: Step, sources: &[&Source]) -> Result<Vec<CompilerRun>, Stop> {
        let (label, flags): (_, &[&str]) = match step {
            Step::Preprocess => ("preprocessing", &["-w", "-E", "-dD"]),
            Step::CheckSyntax => ("checking", &["-w", "-fsyntax-only"]),
        };
        let style = ProgressStyle::with_template("{msg:13} {wide_bar} {pos}/{len}").expect("the template is valid");
        let bar = ProgressBar::new(sources.len() as u64).with_style(style).with_message(label);
        let bar = self.progress.add(bar.with_finish(ProgressFinish::AndClear));
        let run = |source: &&Source| {
            let mut command = mirror.compiler(source);
            let done = bounded_output(command.args(flags).arg(mirror.name_of(source)))
                .map_err(|error| Stop::Usage(format!("cannot run the compiler `{}`: {error}", source.compiler[0])))?;
            if done.stdout.len() as u64 > LARGEST_UNIT_MB << 20 {
                let name = source.name.display();
                return Err(Stop::Refused(format!(
                    "{name} expands to more than {LARGEST_UNIT_MB} MB, the most that kernlift reads"
                )));
            }
            bar.inc(1);
            let messages = String::from_utf8_lossy(&mirror.with_real_paths(&done.stderr)).into();
            Ok(CompilerRun { succeeded: done.status.success(), output: mirror.with_real_paths(&done.stdout), messages })
        };
        sources.par_iter().map(run).collect()
    }
}

/// A program with its first arguments, such as a compiler behind a cache.
pub fn command(words: &[impl AsRef<OsStr>]) -> Command {
    let mut command = Command::new(&words[0]);
    command.args(&words[1..]);
    command
}

/// A path as part of a URI.
pub fn uri_path(path: &Path) -> String {
    const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'/').remove(b'.').remove(b'-').remove(b'_').remove(b'~');
    percent_encode(path.as_os_str().as_encoded_bytes(), ESCAPED).to_string()
}

/// Names the file or program that an error is about.
pub fn failed(what: &Path) -> impl FnOnce(io::Error) -> Stop {
    move |error| Stop::Usage(format!("{}: {error}", what.display()))
}

/// The absolute path of a file that may be a link, or may not exist.
fn located(path: &Path) -> io::Result<PathBuf> {
    Ok(Path::new(".").join(path).with_file_name("").canonicalize()?.join(path.file_name().unwrap_or_default()))
}

/// Whether a search for sources skips this folder: it is hidden, or a CMake build tree.
fn is_no_source_folder(entry: &walkdir::DirEntry) -> bool {
    entry.depth() > 0
        && entry.file_type().is_dir()
        && (entry.file_name().as_encoded_bytes().starts_with(b".") || entry.path().join("CMakeCache.txt").exists())
}

/// Stops reading just past the largest unit, which ends the compiler.
fn bounded_output(command: &mut Command) -> io::Result<Output> {
    let mut child = command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn()?;
    let (mut pipe, mut stdout) = (child.stdout.take().ok_or(ErrorKind::BrokenPipe)?, Vec::new());
    std::thread::scope(|scope| {
        let rest = scope.spawn(|| child.wait_with_output());
        let read = (&mut pipe).take((LARGEST_UNIT_MB << 20) + 1).read_to_end(&mut stdout);
        drop(pipe);
        read?;
        Ok(Output { stdout, ..rest.join().map_err(|_| ErrorKind::Other)?? })
    })
}

fn find_files(folder: &Path, suffix: &str) -> Vec<PathBuf> {
    let entries =
        WalkDir::new(folder).sort_by_file_name().into_iter().filter_entry(|entry| !is_no_source_folder(entry));
    let named = entries.flatten().filter(|entry| entry.file_name().as_encoded_bytes().ends_with(suffix.as_bytes()));
    named.map(walkdir::DirEntry::into_path).filter(|path| path.is_file()).collect()
}

impl Workspace for Disk {
    fn read(&self, path: &Path) -> Result<Option<Vec<u8>>, Stop> {
        if let Some(text) = piped::text_of(path) {
            return Ok(Some(text.into()));
        }
        if path.metadata().is_ok_and(|file| file.len() > LARGEST_FILE_MB << 20) {
            return Err(Stop::Refused(format!(
                "{} is larger than {LARGEST_FILE_MB} MB, the most that kernlift reads",
                path.display()
            )));
        }
        match std::fs::read(path) {
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
            other => other.map(Some).map_err(failed(path)),
        }
    }

    fn resolve(&self, path: &Path) -> Option<PathBuf> {
        let is_file = |path: &PathBuf| path.is_file() || piped::text_of(path).is_some();
        path.canonicalize().or_else(|_| located(path)).ok().filter(is_file)
    }

    fn locate(&self, path: &Path) -> Option<PathBuf> {
        // A link beside its file is only a second name for it.
        let (link, file) = (located(path).ok()?, self.resolve(path)?);
        Some(if link.parent() == file.parent() { file } else { link })
    }

    fn find(&self, folder: &Path, suffix: &str) -> Vec<PathBuf> {
        find_files(folder, suffix)
    }

    fn run_compiler(&self, step: Step, sources: &[&Source], texts: &Texts) -> Result<Vec<CompilerRun>, Stop> {
        if sources.is_empty() {
            return Ok(Vec::new());
        }
        let mirror = Mirror::sparse(sources, texts)?;
        let runs = self.run_in(&mirror, step, sources);
        if mirror.is_sparse && !runs.as_ref().is_ok_and(|runs| runs.iter().all(|run| run.succeeded)) {
            return self.run_in(&Mirror::new(sources, texts)?, step, sources);
        }
        runs
    }
}
