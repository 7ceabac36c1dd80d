//! The one result that the command line, a patch and an editor all show.

use std::collections::BTreeMap;
use std::path::PathBuf;

use super::generated::is_generated;
use super::project::{FileId, Project};
use super::target::Lifted;
use super::{Place, Texts};
use crate::base::{Code, Diagnostic, Severity, Span, Target};
use crate::emit::is_edited;
use crate::ir::{LoopReport, NestReport};
use crate::source::marks;

#[derive(Default)]
pub struct Outcome {
    /// The project's files, changed or not, and the generated ones, by path.
    pub files: Vec<File>,
    /// The symbolic links through which the compiler opens some of them, each with that file's path.
    pub links: Vec<(PathBuf, PathBuf)>,
    pub kernels: Vec<Kernel>,
    pub regions: Vec<super::Region>,
    pub messages: Vec<Message>,
    /// No code is marked, and no mark is malformed.
    pub is_unmarked: bool,
    /// The sources make a program.
    pub has_main: bool,
}

/// `None` stands for a file that does not exist.
#[derive(Clone, Debug)]
pub struct File {
    pub path: PathBuf,
    pub before: Option<Vec<u8>>,
    pub after: Option<Vec<u8>>,
    /// The positions of the sources that read it.
    pub units: Vec<usize>,
}

impl File {
    pub fn is_changed(&self) -> bool {
        self.before != self.after
    }

    pub fn holds_kernels(&self) -> bool {
        Target::ALL.iter().any(|target| self.path.to_string_lossy().ends_with(target.kernel_suffix()))
    }

    /// Whether the change would discard the user's own edits to a generated file.
    pub fn loses_edits(&self) -> bool {
        self.is_changed() && self.before.as_deref().is_some_and(|text| is_generated(text) && is_edited(text))
    }
}

/// One offloaded mark.
pub struct Kernel {
    pub name: String,
    pub place: Place,
    /// Of the marked code.
    pub last_line: u32,
    /// The place as the program's statistics give it.
    pub reported_place: String,
    pub is_exact: bool,
    pub loops: Vec<(Place, LoopReport)>,
    pub nests: Vec<(Place, NestReport)>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Message {
    pub severity: Severity,
    pub code: Code,
    pub text: String,
    pub place: Place,
    pub labels: Vec<(Place, String)>,
    pub help: Option<String>,
    /// The heads of the marked code that leads to it. They lie elsewhere if it is about a helper.
    pub origins: Vec<Place>,
}

impl Outcome {
    pub(super) fn new(
        project: &Project,
        rewritten: Vec<File>,
        kernels: Vec<Kernel>,
        mut messages: Vec<Message>,
        marks: usize,
    ) -> Outcome {
        let own = project.files.iter().enumerate().map(|(id, file)| project.file_as(id, file.written.text.clone()));
        let files: BTreeMap<_, _> = own.chain(rewritten).map(|file| (file.path.clone(), file)).collect();
        messages.sort_by_cached_key(|Message { place, text, .. }| {
            (place.path.clone(), place.line, place.range.start, text.clone())
        });
        messages.dedup_by(|later, first| {
            let is_same = Message { origins: first.origins.clone(), ..later.clone() } == *first;
            first.origins.extend(later.origins.iter().filter(|_| is_same).cloned());
            is_same
        });
        let is_unmarked = marks == 0 && messages.iter().all(|message| message.severity == Severity::Note);
        let has_main = project.units.iter().any(|unit| unit.definition("main").is_some());
        let links = project.files.iter().filter(|file| file.opened_as != file.path);
        let links = links.map(|file| (file.opened_as.clone(), file.path.clone())).collect();
        Outcome {
            files: files.into_values().collect(),
            links,
            kernels,
            regions: Vec::new(),
            messages,
            is_unmarked,
            has_main,
        }
    }

    pub fn is_refused(&self) -> bool {
        self.messages.iter().any(|message| message.severity == Severity::Error)
    }

    pub fn changes(&self) -> impl Iterator<Item = &File> {
        self.files.iter().filter(|file| file.is_changed())
    }

    /// Every file as it is to be.
    pub fn texts(&self) -> Texts {
        let mut texts: Texts =
            self.files.iter().filter_map(|file| Some((file.path.clone(), file.after.clone()?))).collect();
        let linked = self.links.iter().filter_map(|(link, path)| Some((link.clone(), texts.get(path)?.clone())));
        texts.extend(Vec::from_iter(linked));
        texts
    }
}

impl Kernel {
    pub fn summary(&self) -> String {
        let results = if self.is_exact { "bit-identical to the host's" } else { "equal to the host's up to rounding" };
        format!("`{}`, with results {results}", self.name)
    }

    pub(super) fn new(project: &Project, lifted: &Lifted) -> Kernel {
        let (offload, report) = (&lifted.offload, &lifted.report);
        let place = |span: Span| project.place(span.or(offload.span));
        Kernel {
            name: offload.name.clone(),
            place: project.place(lifted.target.head),
            last_line: place(Span { start: offload.span.end.saturating_sub(1), ..offload.span }).line,
            reported_place: project.short_place(offload.span),
            is_exact: offload.is_exact,
            loops: report.loops.iter().map(|each| (place(each.span), each.clone())).collect(),
            nests: report.nests.iter().map(|each| (place(each.span), each.clone())).collect(),
        }
    }
}

impl Message {
    pub(super) fn new(severity: Severity, code: Code, place: Place, text: impl Into<String>, help: &str) -> Message {
        Message {
            severity,
            code,
            text: text.into(),
            place,
            labels: Vec::new(),
            help: Some(help.into()),
            origins: Vec::new(),
        }
    }

    /// The clause that the help asks to add to the mark. `LENGTH` in it is for the user to fill in.
    pub fn clause(&self) -> Option<&str> {
        let is_clause = |text: &&str| marks::parse(&marks::tokens(format!("kernel {text}").as_bytes())).is_ok();
        self.help.as_deref().filter(|_| self.code != Code::BadMark)?.split('`').skip(1).step_by(2).find(is_clause)
    }
}

impl Project<'_> {
    pub(super) fn file_as(&self, id: FileId, after: Vec<u8>) -> File {
        let file = &self.files[id];
        let units = self.units_with(id).collect();
        File { path: file.path.clone(), before: Some(file.saved.clone()), after: Some(after), units }
    }

    /// `fallback` places a diagnostic about generated code.
    pub(super) fn message(&self, diagnostic: Diagnostic, fallback: Span) -> Message {
        let Diagnostic { severity, code, message, span, labels, help } = diagnostic;
        let labels = labels.into_iter().map(|(span, text)| (self.place(span.or(fallback)), text)).collect();
        let (place, origins) = (self.place(span.or(fallback)), vec![self.place(fallback)]);
        Message { severity, code, text: message, place, labels, help, origins }
    }
}
