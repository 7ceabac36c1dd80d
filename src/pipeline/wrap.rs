//! Finds the file that holds each mark, and wraps the statements that choose the device where they stand.

use super::anchors::{Anchor, Anchors, Kind};
use super::project::{FileId, Project};
use super::target::Lifted;
use super::{Message, Request};
use crate::base::{Code, Diagnostic, Edit, Span};
use crate::emit::print_host_args;
use crate::ir::{Dispatch, Guarded};
use crate::source::edits;

pub struct Placed<'a> {
    pub lifted: &'a Lifted,
    /// Where the function that holds the mark ends. That file gets the launchers.
    pub end: Anchor,
    /// What opens and what closes each run of statements that a launcher stands in for.
    pub wrapping: Vec<[Edit; 2]>,
    pub uses: Vec<Use>,
}

/// A place that names a launcher.
#[derive(Clone, Debug)]
pub struct Use {
    pub file: FileId,
    pub at: usize,
    /// Where a declaration can stand before the function that holds this place.
    pub above: usize,
    pub launcher: String,
}

/// Takes out of `lifted` what cannot be edited.
pub fn place<'a>(
    project: &Project,
    anchors: &Anchors,
    request: &Request,
    lifted: &'a mut Vec<Lifted>,
    messages: &mut Vec<Message>,
) -> Vec<Placed<'a>> {
    let mut places = Vec::new();
    lifted.retain_mut(|each| {
        let placed = super::teams::guard(project, each, messages)
            .and_then(|()| place_one(project, anchors, request, each))
            .map(|placed| (placed.end, placed.wrapping, placed.uses));
        placed.map(|parts| places.push(parts)).map_err(|why| each.target.refuse(project, why, messages)).is_ok()
    });
    lifted.iter().zip(places).map(|(lifted, (end, wrapping, uses))| Placed { lifted, end, wrapping, uses }).collect()
}

fn place_one<'a>(
    project: &Project,
    anchors: &Anchors,
    request: &Request,
    lifted: &'a Lifted,
) -> Result<Placed<'a>, Diagnostic> {
    let (unit, function) = (lifted.target.unit(), &lifted.target.mark.function);
    if project.units[unit].is_c90() {
        let text = "this file is compiled as C89, and the lines that kernlift adds are C99";
        return Err(
            Diagnostic::error(Code::CannotEdit, lifted.target.head, text).help("build it with -std=c99 or later")
        );
    }
    let is_read_once = |end: &Anchor| anchors.count(unit, Kind::End, end.file, end.at..end.at + 1) == 1;
    let is_own = |_: &Anchor| !project.units[unit].file_of(function.span.end - 1).is_system;
    let end = anchors.from(unit, Kind::End, function.span.end).next().filter(is_own).filter(is_read_once).ok_or_else(
        || {
            let text =
                format!("`{}` is defined in a file that is included twice or is not the project's", function.name);
            Diagnostic::error(Code::CannotEdit, lifted.target.head, text).help("move the function into a source file")
        },
    )?;
    let mut placed = Placed { lifted, end, wrapping: Vec::new(), uses: Vec::new() };
    if let Dispatch::Inside(all) = &lifted.offload.dispatch {
        for guarded in all {
            wrap(project, anchors, request, guarded, &mut placed).ok_or_else(|| {
                let text = "these statements start or end inside a macro or an `#if` group";
                let help = "write the loop out, and put any `#if` around all of it or inside its braces";
                Diagnostic::error(Code::CannotEdit, guarded.statements, text).help(help)
            })?;
        }
    }
    Ok(placed)
}

/// The code that the device stands in for.
pub fn offloaded_code(lifted: &Lifted) -> Vec<Span> {
    match &lifted.offload.dispatch {
        Dispatch::Calls { .. } => vec![lifted.target.mark.function.span],
        Dispatch::Inside(all) => all.iter().map(|guarded| guarded.statements).collect(),
    }
}

/// Where lines can stand around statements, outside their pragmas.
#[derive(Clone, Copy)]
pub struct Bounds {
    /// The first token.
    pub first: usize,
    pub open: usize,
    pub close: usize,
}

pub fn bounds(project: &Project, anchors: &Anchors, file: FileId, span: Span) -> Option<Bounds> {
    let bounds = inside_pragmas(project, anchors, file, span)?;
    Some(Bounds { open: edits::lead_in(&project.files[file].written, bounds.open)?, ..bounds })
}

fn inside_pragmas(project: &Project, anchors: &Anchors, file: FileId, span: Span) -> Option<Bounds> {
    let (unit, written) = (span.unit as usize, &project.files[file].written);
    let first = anchors.at(unit, Kind::Start, file, span.start)?.at;
    let last = anchors.at(unit, Kind::End, file, span.end)?.at;

    // Both braces must be compiled under the same conditions.
    let (mut open, mut close) = (first, last);
    for group in written.groups.iter().filter(|group| !group.joins(first, last)) {
        open = if group.encloses(first) { open.min(group.range.start) } else { open };
        close = if group.encloses(last) { close.max(group.range.end) } else { close };
    }
    if anchors.has_code(unit, file, open..first) || anchors.has_code(unit, file, last..close) {
        return None;
    }
    Some(Bounds { first, open, close })
}

fn wrap(project: &Project, anchors: &Anchors, request: &Request, guarded: &Guarded, placed: &mut Placed) -> Option<()> {
    let (span, file) = (guarded.statements, placed.end.file);
    let (unit, written) = (span.unit as usize, &project.files[file].written);
    let Bounds { first, open, close } = inside_pragmas(project, anchors, file, span)?;
    let (open, reopening) = match edits::lead_in(written, open) {
        Some(open) => (open, None),
        None => edits::cut_before_pragmas(written, open).map(|(open, directive)| (open, Some(directive)))?,
    };

    let mut opening = vec![format!("if (!{}({})) {{", guarded.launcher, print_host_args(&guarded.args))];
    let mut closing = vec![if request.for_verification { "kernlift_compare(); }" } else { "}" }.to_string()];
    // As the body of another statement, the `if` could capture an `else`.
    if !matches!(project.units[unit].text(span.start - 1), b";" | b"{" | b"}") {
        opening.insert(0, "{".into());
        closing.push("}".into());
    }
    if let Some(directive) = reopening {
        opening = [vec!["#endif".into()], opening, vec![directive]].concat();
    }
    let indent = edits::indent(written, first);
    placed
        .wrapping
        .push([edits::before(written, open, indent, &opening), edits::after(written, close, indent, &closing)]);
    let above = above(project, anchors, unit, file, span.start)?;
    placed.uses.push(Use { file, at: open, above, launcher: guarded.launcher.clone() });
    Some(())
}

/// A place at file scope before the declaration that holds a token, and under no more conditions than that token.
pub fn above(project: &Project, anchors: &Anchors, index: usize, file: FileId, token: u32) -> Option<usize> {
    let (unit, written) = (&project.units[index], &project.files[file].written);
    let declaration = unit.holder(token)?;
    let start = anchors.at(index, Kind::Start, file, declaration.span.start)?.at;
    let end = anchors.from(index, Kind::End, token + 1).find(|anchor| anchor.file == file)?.at;
    let around = written.groups.iter().filter(|group| group.encloses(start) && !group.joins(start, end));
    let outside = around.map(|group| group.range.start).fold(start, usize::min);
    let start = if anchors.has_code(index, file, outside..start) { start } else { outside };
    Some(edits::above_comments(written, edits::lead_in(written, start).unwrap_or(start)))
}
