//! Hands the project to [`crate::residency`], and turns its plan into edits and reports.

mod lines;
mod mpi;
mod program;
mod text;

use std::collections::BTreeSet;

use super::anchors::Anchors;
use super::calls::Call;
use super::project::{FileId, Project};
use super::select::DataMark;
use super::wrap::{Placed, Use};
use super::{Message, Place, Request};
use crate::base::{Code, Diagnostic, Edit, Span};
use crate::front::Translator;
use crate::residency::{self, Obstacle};

/// A loop or a run of statements, and what becomes of its arrays.
pub struct Region {
    pub place: Place,
    pub last_line: u32,
    /// Arrays stay on the device across it.
    pub is_kept: bool,
    /// What forces a copy or a wait, or else why there is no region.
    pub notes: Vec<(Place, String)>,
}

#[derive(Default)]
pub struct Resident {
    pub regions: Vec<Region>,
    pub edits: Vec<(FileId, Edit)>,
    /// The places that call the runtime.
    pub uses: Vec<Use>,
    /// Those of them that also include the header for MPI.
    pub mpi_uses: Vec<Use>,
    /// The code that the edits are made from.
    pub relies_on: BTreeSet<Span>,
}

pub struct Inputs<'a, 'units> {
    pub project: &'a Project<'a>,
    pub translator: &'a Translator<'units>,
    pub anchors: &'a Anchors,
    pub placed: &'a [Placed<'a>],
    pub calls: &'a [Call],
    pub marks: &'a [DataMark],
}

pub fn regions(inputs: &Inputs, request: &Request, messages: &mut Vec<Message>) -> Resident {
    let project = inputs.project;
    let text = text::Text { inputs };
    let is_wanted = request.has_regions && !inputs.placed.is_empty();
    let (mut plan, mut mpi_uses) = (residency::Plan::default(), Vec::new());
    if is_wanted {
        let mut program = program::gather(inputs);
        let watchers = mpi::watchers(&text, &program);
        program.watched = watchers.iter().map(|watcher| watcher.reach).collect();
        plan = residency::plan(&program, &text);
        if mpi::calls_mpi(&program, &plan.relies_on) {
            plan.relies_on.extend(watchers.iter().map(|watcher| watcher.first));
            mpi_uses.extend(watchers.into_iter().map(|watcher| watcher.site));
        }
    }

    for mark in inputs.marks.iter().filter(|_| is_wanted) {
        if plan.regions.iter().any(|region| region.statements.contains(mark.statement)) {
            continue;
        }
        let refusal = plan.refusals.iter().rfind(|(refused, _)| refused.contains(mark.statement));
        let diagnostic = match refusal {
            Some((_, Obstacle { span, reason })) => Diagnostic::error(
                Code::NoRegion,
                mark.statement,
                "arrays cannot stay on the device across this statement",
            )
            .label(*span, reason)
            .help("mark a smaller statement, or name harmless functions with `untouched_by(f, ...)`"),
            None => Diagnostic::note(
                Code::NoRegion,
                mark.statement,
                "this statement runs no kernel, so its mark has no effect",
            ),
        };
        messages.push(project.message(diagnostic, mark.statement));
    }

    let region = |span: Span, is_kept, notes: &[(Span, String)]| Region {
        place: project.place(span),
        last_line: project.place(Span { start: span.end - 1, ..span }).line,
        is_kept,
        notes: notes.iter().map(|(at, note)| (project.place(at.or(span)), note.clone())).collect(),
    };
    let kept = plan.regions.iter().map(|each| region(each.statements, true, &each.copies));
    let refused = plan.refusals.iter().map(|(span, why)| region(*span, false, &[(why.span, why.reason.clone())]));
    let mut regions: Vec<Region> = kept.chain(refused).collect();
    regions.sort_by_key(|region| (region.place.path.clone(), region.place.line));
    let (edits, uses) = lines::edits(&text, &plan.insertions);
    let mut uses = [uses, mpi_uses.clone()].concat();
    uses.sort_by_key(|site| (site.file, site.at));
    Resident { regions, edits, uses, mpi_uses, relies_on: plan.relies_on }
}
