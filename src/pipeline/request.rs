//! What the pipeline is asked, and what it asks of its surroundings.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use crate::base::{DispatchAt, Family, FloatMode, Options, Target};

/// One file that is compiled, and how.
#[derive(Clone, Debug, PartialEq, Eq, Deserialize, Serialize)]
pub struct Source {
    /// Absolute and without symbolic links, as all paths in the pipeline are.
    pub path: PathBuf,
    /// The file's name on the compiler's command line.
    pub name: PathBuf,
    /// Where the compiler runs.
    pub directory: PathBuf,
    /// The program and any arguments that belong to it.
    pub compiler: Vec<String>,
    /// Without those that name outputs or only serve the linker.
    pub flags: Vec<String>,
}

impl Source {
    /// The values of flags such as `-I`, joined to them or not.
    pub fn values_of<'a>(&'a self, names: &'a [&str]) -> impl Iterator<Item = &'a str> {
        let value = |(at, flag): (usize, &'a String)| match names.iter().find_map(|name| flag.strip_prefix(name))? {
            "" => self.flags.get(at + 1).map(String::as_str),
            joined => Some(joined),
        };
        self.flags.iter().enumerate().filter_map(value)
    }

    /// Whether the last of these flags is one that turns the setting on.
    fn is_set(&self, on: &[&str], off: &[&str]) -> bool {
        let mut flags = self.compiler.iter().chain(&self.flags).map(String::as_str);
        flags.rfind(|flag| on.contains(flag) || off.contains(flag)).is_some_and(|flag| on.contains(&flag))
    }

    fn has_fast_math(&self) -> bool {
        let level = self.flags.iter().rfind(|flag| flag.starts_with("-O"));
        let on: &[&str] =
            if level.is_some_and(|level| level == "-Ofast") { &["-ffast-math", "-Ofast"] } else { &["-ffast-math"] };
        self.is_set(on, &["-fno-fast-math"])
    }
}

#[derive(Clone, Debug, Default)]
pub struct Request {
    pub sources: Vec<Source>,
    /// Functions that are marked by name.
    pub kernels: Vec<String>,
    /// The pragmas that count as marks.
    pub from: Vec<Family>,
    /// `None` follows each file's flags.
    pub float_mode: Option<FloatMode>,
    pub target: Target,
    pub dispatch_at: DispatchAt,
    /// Arrays may stay on the device between calls.
    pub has_regions: bool,
    /// The program has more files than these, so a mark may name a function that they do not define.
    pub is_partial: bool,
    /// The result goes straight to a compiler, and every line is to keep its number.
    pub keeps_lines: bool,
    /// The generated code stays among the sources, so the program looks out for later edits to them.
    pub watches_sources: bool,
    /// The program is to run host and device on each call, and compare them.
    pub for_verification: bool,
}

impl Request {
    pub(super) fn options_for(&self, unit: usize) -> Options {
        let source = &self.sources[unit];
        let by_flags = if source.has_fast_math() { FloatMode::Fast } else { FloatMode::Default };
        Options {
            float_mode: self.float_mode.unwrap_or(by_flags),
            target: self.target,
            dispatch_at: self.dispatch_at,
            signed_wraps: source.is_set(&["-fwrapv", "-fno-strict-overflow"], &["-fno-wrapv"]),
        }
    }
}

/// Why there is no outcome at all.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Stop {
    /// Wrong usage, or a missing file or tool.
    Usage(String),
    /// The compiler's own messages.
    InvalidC(String),
    Refused(String),
}

impl Stop {
    pub fn text(&self) -> &str {
        let (Stop::Usage(text) | Stop::InvalidC(text) | Stop::Refused(text)) = self;
        text
    }
}

/// The line of a compiler's messages that says most.
pub fn first_error(messages: &str) -> &str {
    messages.lines().find(|line| line.contains("error")).unwrap_or(messages).trim()
}

/// Contents that stand in for those on disk.
pub type Texts = BTreeMap<PathBuf, Vec<u8>>;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Step {
    Preprocess,
    CheckSyntax,
}

pub struct CompilerRun {
    pub succeeded: bool,
    pub output: Vec<u8>,
    pub messages: String,
}

pub trait Workspace: Sync {
    /// `None` if there is no such file.
    fn read(&self, path: &Path) -> Result<Option<Vec<u8>>, Stop>;
    /// The absolute path without symbolic links, if the file exists.
    fn resolve(&self, path: &Path) -> Option<PathBuf>;
    /// The same, except that the file itself may be a link.
    fn locate(&self, path: &Path) -> Option<PathBuf> {
        self.resolve(path)
    }
    /// The files in and below a folder whose names end like this.
    fn find(&self, folder: &Path, suffix: &str) -> Vec<PathBuf>;
    /// One run for each source, in order.
    fn run_compiler(&self, step: Step, sources: &[&Source], texts: &Texts) -> Result<Vec<CompilerRun>, Stop>;
}
