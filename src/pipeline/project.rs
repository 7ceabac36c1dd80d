//! The user's own text of every file, and the units made from it.

use std::collections::{BTreeSet, HashMap};
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

use rayon::prelude::*;

use super::{Source, Step, Stop, Texts, Workspace, is_generated};
use crate::base::{Edit, Span};
use crate::front::Unit;
use crate::source::{Written, undo};

const MPI_HEADERS: &[&str] = &["mpi.h", "mpio.h", "mpi_proto.h", "mpi_portable_platform.h", "mpi-ext.h"];

/// A position in [`Project::files`].
pub type FileId = usize;

/// A source or a header outside the system's folders.
pub struct ProjectFile {
    pub path: PathBuf,
    /// Where the compiler opens it, and so looks for what it includes. This may be a symbolic link to `path`.
    pub opened_as: PathBuf,
    /// As it is on disk.
    pub saved: Vec<u8>,
    /// What an earlier rewrite added to `saved`.
    pub undone: Vec<Edit>,
    /// Without that.
    pub written: Written,
    /// `saved` as messages show it.
    shown: OnceLock<Shown>,
}

pub struct Shown {
    /// Without a byte-order mark, and with bytes that are not UTF-8 replaced.
    pub text: Arc<str>,
    /// Where each line starts in the saved bytes, and in `text`.
    pub line_starts: Vec<(usize, usize)>,
}

impl ProjectFile {
    fn new(path: PathBuf, opened_as: PathBuf, saved: Vec<u8>) -> ProjectFile {
        let mut written = Written::new(saved.clone());
        let undone = undo::deletions(&written);
        if !undone.is_empty() {
            written = Written::new(Edit::apply(&undone, &saved));
        }
        ProjectFile { path, opened_as, saved, undone, written, shown: OnceLock::new() }
    }

    /// The position in `saved` of one in `written`.
    pub fn on_disk(&self, at: usize) -> usize {
        self.undone.iter().fold(at, |at, edit| if edit.range.start <= at { at + edit.range.len() } else { at })
    }

    pub fn shown(&self) -> &Shown {
        self.shown.get_or_init(|| {
            let mut at = self.written.line(1).start;
            let (mut text, mut line_starts) = (String::new(), vec![(at, 0)]);
            for line in self.saved[at..].split_inclusive(|&byte| byte == b'\n') {
                at += line.len();
                text += &String::from_utf8_lossy(line);
                line_starts.extend(line.ends_with(b"\n").then_some((at, text.len())));
            }
            Shown { text: text.into(), line_starts }
        })
    }

    pub fn name(&self) -> String {
        self.opened_as.file_name().unwrap_or_default().to_string_lossy().into()
    }

    /// The user's own text on the lines that it has on disk, for the compiler's messages.
    fn with_saved_lines(&self) -> Vec<u8> {
        let blank = |edit: &Edit| Edit { text: line_breaks(&self.saved[edit.range.clone()]), ..edit.clone() };
        Edit::apply(&self.undone.iter().map(blank).collect::<Vec<_>>(), &self.saved)
    }
}

pub fn line_breaks(text: &[u8]) -> Vec<u8> {
    text.iter().copied().filter(|byte| b"\r\n".contains(byte)).collect()
}

pub struct Project<'a> {
    pub workspace: &'a dyn Workspace,
    pub sources: &'a [Source],
    pub files: Vec<ProjectFile>,
    /// One for each source.
    pub units: Vec<Unit>,
    /// For each unit, which of its files are the project's.
    file_ids: Vec<Vec<Option<FileId>>>,
    ids_by_path: HashMap<PathBuf, Option<FileId>>,
}

impl<'a> Project<'a> {
    pub fn load(workspace: &'a dyn Workspace, sources: &'a [Source], must_compile: bool) -> Result<Self, Stop> {
        let (files, units, file_ids, ids_by_path) = Default::default();
        let mut project = Project { workspace, sources, files, units, file_ids, ids_by_path };
        for source in sources {
            project.add_file(source.path.clone(), &source.directory.join(&source.name))?;
        }
        let all: Vec<&Source> = sources.iter().collect();
        // Headers are known only after preprocessing, so a rewritten one takes another round.
        loop {
            let known = project.files.len();
            let own = project.texts(|_, file| file.written.text.clone());
            let numbered = project.texts(|_, file| file.with_saved_lines());
            let (runs, checks) = rayon::join(
                || workspace.run_compiler(Step::Preprocess, &all, &own),
                || workspace.run_compiler(Step::CheckSyntax, if must_compile { &all } else { &[] }, &numbered),
            );
            let (runs, checks) = (runs?, checks?);
            let failures = |runs: &[super::CompilerRun]| {
                runs.iter().filter(|run| !run.succeeded).map(|run| run.messages.clone()).reduce(|a, b| a + &b)
            };
            let failure = failures(&checks).or_else(|| failures(&runs));
            project.units =
                runs.into_par_iter().enumerate().map(|(at, run)| Unit::new(at as u32, run.output)).collect();
            project.add_headers()?;
            if project.files[known..].iter().all(|file| file.undone.is_empty()) {
                failure.map_or(Ok(()), |messages| Err(Stop::InvalidC(messages)))?;
                super::own::define_prototypes(&mut project)?;
                return Ok(project);
            }
        }
    }

    fn add_file(&mut self, path: PathBuf, name: &Path) -> Result<Option<FileId>, Stop> {
        if let Some(&known) = self.ids_by_path.get(&path) {
            return Ok(known);
        }
        let saved = self.workspace.read(&path)?.filter(|text| !is_generated(text));
        let id = saved.is_some().then_some(self.files.len());
        let opened_as = self.workspace.locate(name).unwrap_or_else(|| path.clone());
        self.files.extend(saved.map(|saved| ProjectFile::new(path.clone(), opened_as, saved)));
        self.ids_by_path.insert(path, id);
        Ok(id)
    }

    fn add_headers(&mut self) -> Result<(), Stop> {
        self.file_ids.clear();
        for unit in 0..self.units.len() {
            let mut ids = Vec::new();
            // `mpicc` names its headers' folder with -I, but they are no more the user's than the C library's.
            for file in &mut self.units[unit].files {
                file.is_system |= file.path.is_absolute() && MPI_HEADERS.iter().any(|name| file.path.ends_with(name));
            }
            for file in self.units[unit].files.clone() {
                let name = self.sources[unit].directory.join(&file.path);
                let path = if file.is_system { None } else { self.workspace.resolve(&name) };
                ids.push(path.map(|path| self.add_file(path, &name)).transpose()?.flatten());
            }
            self.file_ids.push(ids);
        }
        Ok(())
    }

    pub fn texts(&self, text: impl Fn(FileId, &ProjectFile) -> Vec<u8>) -> Texts {
        let mut texts = Texts::new();
        for (id, file) in self.files.iter().enumerate() {
            texts.extend((file.opened_as != file.path).then(|| (file.opened_as.clone(), text(id, file))));
            texts.insert(file.path.clone(), text(id, file));
        }
        texts
    }

    pub fn files_of(&self, unit: usize) -> BTreeSet<FileId> {
        self.file_ids[unit].iter().flatten().copied().collect()
    }

    pub fn main_file(&self, unit: usize) -> Option<FileId> {
        self.ids_by_path[&self.sources[unit].path]
    }

    pub fn units_with(&self, file: FileId) -> impl Iterator<Item = usize> {
        (0..self.units.len()).filter(move |&unit| self.file_ids[unit].contains(&Some(file)))
    }

    /// The project's file for a position in [`Unit::files`].
    pub fn file_id(&self, unit: usize, file: u32) -> Option<FileId> {
        *self.file_ids[unit].get(file as usize)?
    }

    pub fn file_of(&self, unit: usize, token: u32) -> Option<FileId> {
        self.file_id(unit, self.units[unit].tokens.get(token as usize)?.file)
    }

    /// The lines of the project's files that a span's tokens come from.
    pub fn lines_of(&self, span: Span) -> Vec<(FileId, Range<usize>)> {
        let tokens = &self.units[span.unit as usize].tokens[span.start as usize..span.end as usize];
        let mut found: Vec<(FileId, Range<usize>)> = Vec::new();
        for token in tokens {
            let Some(file) = self.file_id(span.unit as usize, token.file) else { continue };
            let line = self.files[file].written.line(token.line);
            match found.iter_mut().find(|(known, _)| *known == file) {
                Some((_, range)) => *range = range.start.min(line.start)..range.end.max(line.end),
                None => found.push((file, line)),
            }
        }
        found
    }

    /// The definition that a function's name means in a unit: the unit's own, or another's with external linkage.
    pub fn definition(&self, unit: usize, name: &str) -> Option<Span> {
        let find = |unit: &'_ Unit| {
            unit.definition(name).map(|at| (unit.declarations[at].span, unit.declarations[at].is_static))
        };
        let external = || self.units.iter().filter_map(find).find(|(_, is_static)| !is_static);
        find(&self.units[unit]).or_else(external).map(|(span, _)| span)
    }

    /// The words in a function's body, or in part of it, that stand before a parenthesis.
    pub fn calls_in(&self, span: Span) -> impl Iterator<Item = u32> {
        let unit = &self.units[span.unit as usize];
        let body = unit.holder(span.start).and_then(|holder| holder.body).unwrap_or(0);
        (span.start.max(body)..span.end).filter(|&token| unit.is_word(token) && unit.text(token + 1) == b"(")
    }

    /// These spans, and the definitions of the functions that they name, to any depth.
    pub fn with_callees(&self, mut spans: Vec<Span>) -> Vec<Span> {
        let (mut seen, mut done) = (BTreeSet::new(), 0);
        while let Some(&span) = spans.get(done) {
            let unit = &self.units[span.unit as usize];
            for token in self.calls_in(span) {
                if seen.insert((span.unit, unit.text(token))) {
                    spans.extend(self.definition(span.unit as usize, &unit.string(token)));
                }
            }
            done += 1;
        }
        spans
    }
}
