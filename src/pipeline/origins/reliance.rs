//! The parts of the user's files that some generated code rests on.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::ops::Range;
use std::path::PathBuf;
use std::sync::Arc;

use crate::base::{Edit, Span};
use crate::front::declarations::Declaration;
use crate::front::lexer::TokenKind;
use crate::front::{Translator, Unit};
use crate::ir::{ExprKind, Function, StmtKind, Type, Var, each_stmt};
use crate::pipeline::anchors::Anchors;
use crate::pipeline::project::{FileId, Project};
use crate::pipeline::target::Target;
use crate::pipeline::{freeze, wrap};
use crate::source::fingerprint::Interests;

/// Bytes of a file without kernlift's edits. An end of `usize::MAX` stands for all of the file.
#[derive(Clone, Debug)]
pub struct Part {
    pub file: FileId,
    pub bytes: Range<usize>,
    /// What is inserted at its ends belongs to it.
    pub is_wrapped: bool,
}

impl Part {
    fn new(file: FileId, bytes: Range<usize>) -> Part {
        Part { file, bytes, is_wrapped: false }
    }

    /// Its bytes after these insertions.
    pub fn after(&self, edits: &[Edit]) -> Range<usize> {
        let moved = |at: usize, passes_own: bool| {
            let before = edits.iter().filter(|edit| edit.range.start < at + usize::from(passes_own));
            at + before.map(|edit| edit.text.len()).sum::<usize>()
        };
        moved(self.bytes.start, !self.is_wrapped)..moved(self.bytes.end, self.is_wrapped)
    }
}

#[derive(Default)]
pub struct Reliance {
    pub parts: Vec<Part>,
    pub interests: Interests,
    /// The function to which the interests in statements are confined.
    pub function: Option<Part>,
    /// Those in which an interest may be met.
    pub files: BTreeSet<FileId>,
    /// Kernel files that the user wrote, and what they include, unless C includes it too.
    pub kernel_files: BTreeSet<PathBuf>,
    /// Names, each with a constant expression about it.
    pub facts: BTreeSet<(String, String)>,
}

impl Reliance {
    pub fn take_in(&mut self, other: &Reliance) {
        self.parts.extend(other.parts.iter().cloned());
        self.interests.macros.extend(other.interests.macros.iter().cloned());
        self.files.extend(&other.files);
    }
}

pub struct Finder<'a, 'units> {
    pub project: &'a Project<'a>,
    translator: &'a Translator<'units>,
    anchors: &'a Anchors,
}

impl<'a, 'units> Finder<'a, 'units> {
    pub fn new(project: &'a Project<'a>, translator: &'a Translator<'units>, anchors: &'a Anchors) -> Self {
        Finder { project, translator, anchors }
    }

    fn unit(&self, span: Span) -> &'a Unit {
        &self.project.units[span.unit as usize]
    }

    fn holder(&self, span: Span) -> Option<&'a Declaration> {
        self.unit(span).holder(span.start)
    }

    pub fn function(&self, span: Span) -> Option<Arc<Function>> {
        self.translator.function(span.unit, self.holder(span)?.function_name()?).ok()
    }

    pub fn of_mark(&self, target: &Target) -> Reliance {
        let (function, slice) = (&target.mark.function, &target.copies[0].1);
        let code = target.mark.statements.unwrap_or(function.span);
        let mut reliance = Reliance::default();
        let spans = self.add_code(&mut reliance, &[code], slice, true);
        reliance.facts = super::facts::of(self.unit(code), self.translator, function, &spans);
        for path in target.mark.clauses.own.iter().flat_map(|own| &own.program().paths) {
            match self.project.files.iter().position(|file| file.path == *path) {
                Some(file) => {
                    reliance.files.insert(file);
                    reliance.parts.push(Part::new(file, 0..usize::MAX));
                }
                None => _ = reliance.kernel_files.insert(path.clone()),
            }
        }
        let has_string = |span: &Span| {
            (span.start..span.end).any(|token| self.unit(*span).tokens[token as usize].kind == TokenKind::String)
        };
        reliance.interests.reads_strings = spans.iter().any(has_string);
        if target.mark.statements.is_some() {
            let (used, changed) = outer_variables(function, code);
            reliance.interests.assigned = used.iter().map(|var| var.name.clone()).collect();
            // Whether a value that the loop leaves is ever read depends on the flow of control too.
            let flow = ["goto", "for", "while", "do"].into_iter().filter(|_| !changed.is_empty());
            reliance.interests.named = changed.iter().map(|var| &*var.name).chain(flow).map(String::from).collect();
            reliance.function =
                self.lines(function.span).into_iter().next().filter(|part| part.bytes.end != usize::MAX);
        }
        reliance
    }

    /// `code` holds regions, and all functions that run in them.
    pub fn of_host_code(&self, code: &BTreeSet<Span>) -> Reliance {
        let functions = code.iter().filter_map(|&span| self.function(span));
        let slice: BTreeSet<Span> = functions.flat_map(|function| self.translator.slice(&function)).collect();
        let mut reliance = Reliance::default();
        self.add_code(&mut reliance, &Vec::from_iter(code.iter().copied()), &Vec::from_iter(slice), false);
        reliance
    }

    /// Adds functions or statements with those of the `slice` that they lead to, and gives all their spans.
    pub fn add_code(&self, reliance: &mut Reliance, code: &[Span], slice: &[Span], follows_calls: bool) -> Vec<Span> {
        let mut spans = code.to_vec();
        for &span in code {
            if self.holder(span).is_some_and(|holder| holder.span != span) {
                reliance.parts.extend(self.wrapped(span));
                spans.extend(self.local_declarations(span));
            }
        }
        let mut candidates: Vec<&Declaration> = slice.iter().filter_map(|&span| self.holder(span)).collect();
        candidates.retain(|each| !each.is_prototype() && (follows_calls || each.body.is_none()));
        let (mut words, mut done) = (HashSet::new(), 0);
        while done < spans.len() {
            for span in &spans[done..] {
                words.extend((span.start..span.end).map(|token| self.unit(*span).text(token)));
            }
            done = spans.len();
            let is_named = |each: &mut &Declaration| each.names.iter().any(|name| words.contains(name.text.as_bytes()));
            spans.extend(candidates.extract_if(.., is_named).map(|each| each.span));
        }
        let mut by_unit: BTreeMap<usize, Vec<Part>> = BTreeMap::new();
        for &span in &spans {
            by_unit.entry(span.unit as usize).or_default().extend(self.lines(span));
        }
        for (unit, parts) in by_unit {
            self.add_macros(reliance, unit, &parts);
            reliance.parts.extend(parts);
            self.add_includes(reliance, unit);
        }
        spans.retain(|span| self.project.file_of(span.unit as usize, span.start).is_some());
        spans
    }

    /// The lines of a span. A file that is included inside it, or that renumbers its lines, counts as a whole.
    pub fn lines(&self, span: Span) -> Vec<Part> {
        let part = |(position, (file, bytes)): (usize, (FileId, Range<usize>))| {
            let is_whole = position > 0 || self.project.files[file].written.is_renumbered();
            Part::new(file, if is_whole { 0..usize::MAX } else { bytes })
        };
        let main = self.project.main_file(span.unit as usize);
        let mut parts: Vec<Part> = self.project.lines_of(span).into_iter().enumerate().map(part).collect();
        if parts.is_empty() && !self.unit(span).file_of(span.start).is_system {
            parts.extend(main.map(|file| Part::new(file, 0..usize::MAX)));
        }
        parts
    }

    /// Statements, with the lines that are inserted around them.
    fn wrapped(&self, span: Span) -> Option<Part> {
        let file = self.project.file_of(span.unit as usize, span.start)?;
        let (bounds, written) =
            (wrap::bounds(self.project, self.anchors, file, span)?, &self.project.files[file].written);
        let start = written.bare_line_start(bounds.open).unwrap_or(bounds.open);
        Some(Part { file, bytes: start..written.bare_line_end(bounds.close).unwrap_or(bounds.close), is_wrapped: true })
    }

    /// The declarations in a function that give meaning to some of its statements.
    fn local_declarations(&self, code: Span) -> Vec<Span> {
        let (unit, Some(function)) = (self.unit(code), self.function(code)) else { return Vec::new() };
        let before = function.span.start..code.start;
        let opens_type = |at: u32| {
            matches!(unit.text(at), b"struct" | b"union" | b"enum") && (1..3).any(|next| unit.text(at + next) == b"{")
        };
        if before.clone().any(|at| unit.text(at) == b"typedef" || opens_type(at)) {
            return vec![function.span];
        }
        let is_end = |at: u32| matches!(unit.text(at), b";" | b"{" | b"}" | b"");
        let statement = |at: u32| {
            let start = (function.span.start..at).rfind(|&at| is_end(at)).map_or(function.span.start, |end| end + 1);
            let mut end = at;
            while !is_end(end) || unit.text(end) == b"{" && unit.text(end - 1) == b"=" {
                end = unit.after(end);
            }
            unit.span(start..end.min(function.span.end - 1) + 1)
        };
        // A constant is folded, so the IR no longer names it.
        let named: HashSet<&[u8]> = (code.start..code.end).map(|at| unit.text(at)).collect();
        let mut constants: Vec<Span> = before.clone().filter(|&at| unit.text(at) == b"const").map(statement).collect();
        let is_named =
            |span: &Span| (span.start..span.end).any(|at| unit.text(at + 1) == b"=" && named.contains(unit.text(at)));
        constants.truncate(constants.iter().rposition(is_named).map_or(0, |last| last + 1));
        let (used, _) = outer_variables(&function, code);
        let own = used.iter().filter(|var| var.span.unit == code.unit && before.contains(&var.span.start));
        // The value of a scalar is passed at run time, so where it has one only the names in its statement count.
        let is_initialised_scalar = |var: &&Var| var.ty.is_scalar() && !var.is_const && unit.text(var.span.end) == b"=";
        own.filter(|var| !is_initialised_scalar(var)).map(|var| statement(var.span.start)).chain(constants).collect()
    }

    pub fn add_macros(&self, reliance: &mut Reliance, unit: usize, parts: &[Part]) {
        let ranges: Vec<_> = parts.iter().map(|part| (part.file, part.bytes.clone())).collect();
        reliance.interests.macros.extend(freeze::words_behind(self.project, unit, &ranges));
        reliance.files.extend(self.project.files_of(unit));
    }

    /// Adds each `#include` of a file that holds a part or defines a macro, so that no other file can take its place.
    fn add_includes(&self, reliance: &mut Reliance, unit: usize) {
        let (project, files) = (self.project, self.project.files_of(unit));
        let is_relied_on = |&id: &FileId| {
            let written = &project.files[id].written;
            let defines = |words: Vec<String>| matches!(&words[..], [verb, name, ..] if verb == "define" && reliance.interests.macros.contains(name));
            reliance.parts.iter().any(|part| part.file == id)
                || written.directives().map(|each| written.words(each)).any(defines)
        };
        let mut needed: Vec<FileId> = files.iter().copied().filter(is_relied_on).collect();
        let mut done = 0;
        while let Some(&included) = needed.get(done) {
            for &id in &files {
                for include in project.files[id].written.includes_of(&project.files[included].name()) {
                    reliance.parts.push(Part::new(id, include.range()));
                    needed.extend((!needed.contains(&id)).then_some(id));
                }
            }
            done += 1;
        }
    }
}

/// The variables from outside that some statements of a function use, and those of them that they may change.
fn outer_variables(function: &Function, code: Span) -> (BTreeSet<Var>, BTreeSet<Var>) {
    let (mut used, mut changed) = (BTreeSet::new(), BTreeSet::new());
    each_stmt(&function.body, &mut |stmt| {
        for expr in stmt.exprs().into_iter().filter(|expr| code.contains(stmt.span) || code.contains(expr.span)) {
            expr.each(&mut |part| match &part.kind {
                ExprKind::Var(var) => _ = used.insert(var.clone()),
                ExprKind::AddressOf(place) => changed.extend(place.root_var().cloned()),
                _ => {}
            });
            if let StmtKind::Assign(place, _) = &stmt.kind {
                changed.extend(place.root_var().cloned());
            }
        }
    });
    used.retain(|var| !var.span.is_none() && !code.contains(var.span));
    changed.retain(|var| used.contains(var) && !var.is_static() && !matches!(var.ty, Type::Array(..)));
    (used, changed)
}
