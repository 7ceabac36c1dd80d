//! What a mark would do before each function and loop of a project.

mod subjects;

pub use subjects::{Subject, subjects};

use std::collections::{HashMap, HashSet};
use std::ops::RangeInclusive;
use std::path::PathBuf;
use std::sync::{Arc, Mutex};

use rayon::prelude::*;

use super::anchors::{Anchors, Kind};
use super::lenient::Lenient;
use super::project::Project;
use super::select::{self, Selection};
use super::target::{self, Lifted};
use super::{File, Message, Place, Request, Stop, Workspace, wrap};
use crate::base::{Code, Diagnostic, Edit, Severity, Span, lock};
use crate::forecast::Growth;
use crate::front::{Translator, Unit};
use crate::ir::{Callee, Function, StmtKind, each_stmt};
use crate::source::marks::{self, ClauseText};
use crate::source::{edits, statements};
use crate::{lower, normalise, offload};

pub struct Survey {
    pub candidates: Vec<Candidate>,
    /// The project's files as they are on disk.
    pub files: Vec<File>,
    /// Sources that the compiler could not preprocess, with its messages.
    pub skipped: Vec<(PathBuf, String)>,
}

pub struct Candidate {
    /// The function that it is, or lies in.
    pub function: String,
    pub span: Span,
    pub is_function: bool,
    pub place: Place,
    pub lines: RangeInclusive<u32>,
    /// Loops within loops.
    pub depth: usize,
    pub is_marked: bool,
    pub finding: Result<Fit, Box<Message>>,
}

/// Code that can be offloaded.
pub struct Fit {
    /// What its mark has to state.
    pub clause: Option<String>,
    pub growth: Growth,
    /// The definitions of the functions that it calls, to any depth.
    pub helpers: Vec<Span>,
    /// Adds the plain mark to the file on disk.
    pub mark: Option<Edit>,
}

pub fn survey(workspace: &dyn Workspace, request: &Request) -> Result<Survey, Stop> {
    let lenient = Lenient::new(workspace);
    let project = Project::load(&lenient, &request.sources, false)?;
    let skipped = lenient.failures();
    if skipped.len() == request.sources.len() {
        return Err(Stop::InvalidC(skipped.into_iter().map(|(_, messages)| messages).collect()));
    }
    let translator = target::translator(&project);
    let surveyor = Surveyor::new(&project, &translator, request)?;
    let mut tried: Vec<Tried> =
        functions_with_loops(&project).into_par_iter().flat_map_iter(|span| surveyor.function(span)).collect();

    let fits = tried.iter_mut().filter_map(|each| each.result.as_mut().ok());
    let lifted: Vec<Lifted> = fits.filter_map(|works| works.lifted.take()).collect();
    let anchors = Anchors::find(&project, &lifted)?;
    let mut lifted = lifted.into_iter();
    let paired: Vec<_> =
        tried.into_iter().map(|each| (each.result.is_ok().then(|| lifted.next()).flatten(), each)).collect();
    let candidates = paired.into_par_iter().map(|(lifted, each)| surveyor.candidate(&anchors, each, lifted)).collect();
    let files = project.files.iter().enumerate().map(|(id, file)| project.file_as(id, file.saved.clone())).collect();
    Ok(Survey { candidates, files, skipped })
}

/// A header's function counts once, in the first unit that reads it.
fn functions_with_loops(project: &Project) -> Vec<Span> {
    let mut seen = HashSet::new();
    let definitions = project.units.iter().flat_map(|unit| unit.declarations.iter().map(move |each| (unit, each)));
    let wanted = definitions.filter_map(|(unit, declaration)| {
        let name = declaration.function()?;
        let key = (project.file_of(unit.index as usize, name.token)?, &name.text);
        (!loops_in(unit, declaration.span).is_empty() && seen.insert(key)).then_some(declaration.span)
    });
    wanted.collect()
}

/// The outermost loops inside some code. `do ... while (0)` is none.
fn loops_in(unit: &Unit, code: Span) -> Vec<Span> {
    let (mut found, mut at) = (Vec::new(), code.start + 1);
    while at < code.end {
        // The `while` that ends a `do` has no body.
        if statements::is_loop(unit, at) && (unit.text(at) == b"for" || unit.text(unit.after(at + 1)) != b";") {
            let end = statements::end(unit, at).max(at + 1);
            if !is_once(unit, unit.span(at..end)) {
                found.push(unit.span(at..end));
                at = end - 1;
            }
        }
        at += 1;
    }
    found
}

fn is_once(unit: &Unit, code: Span) -> bool {
    let ending = [b"(", b"0", b")"].into_iter().zip(code.end.saturating_sub(4)..);
    unit.text(code.start) == b"do" && ending.into_iter().all(|(text, token)| unit.text(token) == text)
}

/// Deeper loops get no trial of their own, and do not add to the depth.
const DEEPEST: usize = 8;

fn depth(unit: &Unit, code: Span, room: usize) -> usize {
    let inner = if room > 0 { loops_in(unit, code) } else { Vec::new() };
    inner.into_iter().map(|inner| 1 + depth(unit, inner, room - 1)).max().unwrap_or(0)
}

/// In per cent of a mark's. A project has many loops to try, and what is ready within this is so within the whole.
const TRIAL_EFFORT: u64 = 3;

struct Surveyor<'a> {
    project: &'a Project<'a>,
    translator: &'a Translator<'a>,
    request: &'a Request,
    marked: Vec<Selection>,
    loop_counts: Mutex<HashMap<Span, usize>>,
}

struct Tried {
    span: Span,
    is_function: bool,
    result: Result<Works, Box<Message>>,
}

struct Works {
    lifted: Option<Lifted>,
    growth: Growth,
    clause: Option<String>,
    /// The launcher stands in for all of the marked code, which does more than call helpers that could be marked.
    is_whole: bool,
}

impl<'a> Surveyor<'a> {
    fn new(project: &'a Project, translator: &'a Translator<'a>, request: &'a Request) -> Result<Self, Stop> {
        let (marked, _) = select::marked_code(project, request, &mut Vec::new())?;
        Ok(Surveyor { project, translator, request, marked, loop_counts: Mutex::default() })
    }

    fn unit(&self, span: Span) -> &Unit {
        &self.project.units[span.unit as usize]
    }

    fn function(&self, span: Span) -> Vec<Tried> {
        let loops = loops_in(self.unit(span), span);
        let function = self.translated(span);
        let drivers = function.as_deref().map(|function| self.drivers(function)).unwrap_or_default();
        // One trial finds what blocks a function of many loops.
        let may_be_whole = function.is_none_or(|function| loops.len() > 8 || normalise::can_inline(&function));
        if drivers.is_empty() && may_be_whole || self.mark_on(span).is_some() {
            let whole = self.code(span, true);
            let is_settled = whole
                .result
                .as_ref()
                .map_or(true, |works| works.is_whole && (works.clause.is_none() || loops.len() == 1));
            if is_settled || self.mark_on(span).is_some() {
                return vec![whole];
            }
        }
        loops.into_iter().flat_map(|each| self.nest(each, &drivers, DEEPEST)).collect()
    }

    fn translated(&self, function: Span) -> Option<Arc<Function>> {
        let unit = self.unit(function);
        self.translator.function(unit.index, unit.holder(function.start)?.function_name()?).ok()
    }

    /// The calls in a function of helpers that a device can run and that hold many loops. Those loops are listed where
    /// they stand; to try them again for each caller, and each of its loops, would take most of a scan's time.
    fn drivers(&self, function: &Function) -> Vec<Span> {
        const MOST_LOOPS: usize = 6;
        let mut calls = Vec::new();
        each_stmt(&function.body, &mut |stmt| {
            if let StmtKind::Call { callee: Callee::Defined(helper), .. } = &stmt.kind
                && let loops @ 1.. = self.inlined_loops(helper)
            {
                calls.push((stmt.span, loops));
            }
        });
        let is_driver = calls.iter().map(|(_, loops)| loops).sum::<usize>() > MOST_LOOPS;
        calls.into_iter().filter(|_| is_driver).map(|(span, _)| span).collect()
    }

    fn inlined_loops(&self, helper: &Function) -> usize {
        let known = || lock(&self.loop_counts);
        if let Some(&count) = known().get(&helper.span) {
            return count;
        }
        let mut count = 0;
        if normalise::can_inline(helper) {
            each_stmt(&helper.body, &mut |stmt| match &stmt.kind {
                StmtKind::Call { callee: Callee::Defined(inner), .. } => {
                    count = (count + self.inlined_loops(inner)).min(1000)
                }
                _ => count += usize::from(stmt.is_loop() && !is_once(self.unit(stmt.span), stmt.span)),
            });
        }
        known().insert(helper.span, count);
        count
    }

    /// A loop of which only parts can be offloaded gives way to the loops inside it, and to those of its helpers.
    fn nest(&self, span: Span, drivers: &[Span], room: usize) -> Vec<Tried> {
        let is_last = room == 0 || self.mark_on(span).is_some();
        if is_last || !drivers.iter().any(|call| span.contains(*call)) {
            let whole = self.code(span, false);
            if is_last || whole.result.as_ref().map_or(true, |works| works.is_whole) {
                return vec![whole];
            }
        }
        loops_in(self.unit(span), span).into_iter().flat_map(|each| self.nest(each, drivers, room - 1)).collect()
    }

    fn calls_loops(&self, span: Span) -> bool {
        self.helpers(span).into_iter().any(|helper| !loops_in(self.unit(helper), helper).is_empty())
    }

    fn helpers(&self, span: Span) -> Vec<Span> {
        self.project.with_callees(vec![span]).split_off(1)
    }

    fn mark_on(&self, span: Span) -> Option<&Selection> {
        self.marked.iter().find(|selection| selection.span == span)
    }

    fn code(&self, span: Span, is_function: bool) -> Tried {
        let plain =
            self.mark_on(span).cloned().unwrap_or(Selection::required(span, is_function, ClauseText::default()));
        let result = self.attempt(&plain).or_else(|mut problems| {
            let cured = problems.iter().find_map(|problem| self.with_clause(&plain, problem));
            let is_cut_short =
                problems.iter().any(|problem| problem.severity == Severity::Note && problem.code == Code::TooLarge);
            cured.ok_or_else(|| {
                let mut first = problems.swap_remove(0);
                first.text += if is_cut_short { " (after a short analysis; a mark gets a longer one)" } else { "" };
                first.into()
            })
        });
        Tried { span, is_function, result }
    }

    fn with_clause(&self, plain: &Selection, problem: &Message) -> Option<Works> {
        let clause = problem.clause()?;
        let words = marks::tokens(format!("kernel {}", clause.replace("LENGTH", "1024")).as_bytes());
        let Ok(marks::Request::Kernel(clauses)) = marks::parse(&words) else { return None };
        let stated = Selection::required(plain.span, plain.is_function, clauses);
        Some(Works { clause: Some(clause.into()), ..self.attempt(&stated).ok()? })
    }

    /// The errors are never empty.
    fn attempt(&self, selection: &Selection) -> Result<Works, Vec<Message>> {
        let mut problems = Vec::new();
        let target = target::translate(self.project, self.translator, std::slice::from_ref(selection), &mut problems);
        let message = |diagnostic| self.project.message(diagnostic, selection.span);
        let Some(target) = target.into_iter().next() else {
            problems.push(message(Diagnostic::error(Code::Unreadable, Span::NONE, Code::Unreadable.title())));
            return Err(problems);
        };
        let effort = if self.mark_on(selection.span).is_some() { 100 } else { TRIAL_EFFORT };
        let options = self.request.options_for(target.unit());
        let plan = offload::plan_with_effort(&target.mark, &options, effort);
        let plan = plan.map_err(|all| Vec::from_iter(all.into_iter().map(message)))?;
        let has_own_work = plan.loops.iter().any(|each| each.is_parallel && selection.span.contains(each.span))
            || plan.nests.iter().all(|nest| selection.span.contains(nest.span) && !self.calls_loops(nest.span));
        let is_whole =
            has_own_work && (plan.is_whole_function || plan.regions.iter().any(|region| region.span == selection.span));
        let (offload, report) = lower::lower(&target.mark, &plan, &options);
        let lifted = Some(Lifted { target, offload, report });
        Ok(Works { lifted, growth: Growth::of(&plan), clause: None, is_whole })
    }

    fn candidate(&self, anchors: &Anchors, tried: Tried, lifted: Option<Lifted>) -> Candidate {
        let (project, Tried { span, is_function, result }) = (self.project, tried);
        let unit = self.unit(span);
        let name = unit.holder(span.start).and_then(|holder| holder.function());
        let head = name.filter(|_| is_function).map_or(span.start, |name| name.token);
        let [place, last] = [head, span.end - 1].map(|token| project.place(unit.span(token..token + 1)));
        let finding = result.and_then(|Works { growth, clause, .. }| {
            let mut refusals = Vec::new();
            wrap::place(project, anchors, self.request, &mut Vec::from_iter(lifted), &mut refusals);
            refusals.pop().map(Box::new).map_or_else(
                || Ok(Fit { clause, growth, helpers: self.helpers(span), mark: self.new_mark(anchors, span) }),
                Err,
            )
        });
        Candidate {
            function: name.map(|name| name.text.clone()).unwrap_or_default(),
            span,
            is_function,
            lines: place.line..=last.line,
            place,
            depth: depth(unit, span, DEEPEST) + usize::from(!is_function),
            is_marked: self
                .marked
                .iter()
                .any(|selection| selection.span.contains(span) || span.contains(selection.span)),
            finding,
        }
    }

    fn new_mark(&self, anchors: &Anchors, span: Span) -> Option<Edit> {
        let id = self.project.file_of(span.unit as usize, span.start)?;
        let (file, first) = (&self.project.files[id], anchors.at(span.unit as usize, Kind::Start, id, span.start)?.at);
        let Edit { range, text } = edits::mark(&file.written, first, &[]);
        Some(Edit::insert(file.on_disk(range.start), text))
    }
}
