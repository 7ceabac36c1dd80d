//! Decides which code is marked: by a mark, by name, or by another tool's pragma.

use std::collections::HashSet;
use std::ops::Range;

use super::anchors::{Probe, sight};
use super::project::Project;
use super::{Message, Place, Request, Stop};
use crate::base::{Code, Severity, Span};
use crate::front::Unit;
use crate::front::declarations::NameKind;
use crate::ir::Trust;
use crate::source::marks::{self, ClauseText};
use crate::source::{foreign, statements};

#[derive(Clone, Debug)]
pub struct Selection {
    /// A function's definition, or statements.
    pub span: Span,
    pub is_function: bool,
    /// With their macros expanded.
    pub clauses: ClauseText,
    /// The clauses of the marks inside this one, each with the token whose scope it is written in.
    pub inner_clauses: Vec<(u32, ClauseText)>,
    pub vouched_loops: Vec<(Span, Trust)>,
    /// The user asked for this one, so a refusal is a failure.
    pub is_required: bool,
}

impl Selection {
    pub fn required(span: Span, is_function: bool, clauses: ClauseText) -> Selection {
        let vouched_loops =
            Vec::from_iter((clauses.is_independent && !is_function).then_some((span, Trust::Independent)));
        Selection { span, is_function, clauses, inner_clauses: Vec::new(), vouched_loops, is_required: true }
    }
}

/// `kernlift data`.
pub struct DataMark {
    pub statement: Span,
    /// The functions of its `untouched_by` clause.
    pub harmless: Vec<String>,
}

/// A mark that a unit compiles.
struct ActiveMark {
    /// Its file and bytes, unless it comes from `_Pragma`.
    written: Option<(usize, Range<usize>)>,
    unit: usize,
    next_token: u32,
    place: Place,
    request: Result<marks::Request, String>,
}

/// The outermost marked code of all units, in order.
pub fn marked_code(
    project: &Project,
    request: &Request,
    messages: &mut Vec<Message>,
) -> Result<(Vec<Selection>, Vec<DataMark>), Stop> {
    let (mut found, mut data, is_partial) = (Vec::new(), Vec::new(), request.is_partial);
    for ActiveMark { unit, next_token, place, request, .. } in active_marks(project)? {
        let mut report = |severity, text: &str, help| {
            messages.push(Message::new(severity, Code::BadMark, place.clone(), text, help));
        };
        match request {
            Err(error) => report(Severity::Error, &error, CLAUSE_HELP),
            Ok(marks::Request::Data(harmless)) => match statement_at(&project.units[unit], next_token) {
                Some(statement) => data.push(DataMark { statement, harmless }),
                None => {
                    report(Severity::Error, "the mark stands before no statement", "move it above a loop or a block")
                }
            },
            Ok(marks::Request::Kernel(mut clauses)) => match code_at(project, unit, next_token) {
                Ok((span, is_function)) => {
                    clauses.own.folder = project.sources[unit].directory.join(&place.path).with_file_name("");
                    found.push(Selection::required(span, is_function, clauses));
                }
                Err((_, DEFINITION_HELP)) if is_partial => {}
                Err((text, help)) => report(Severity::Error, &text, help),
            },
        }
    }
    for name in &request.kernels {
        let definitions = project.units.iter().filter_map(|unit| Some(unit.declarations[unit.definition(name)?].span));
        let count = found.len();
        found.extend(definitions.map(|span| Selection::required(span, true, ClauseText::default())));
        if found.len() == count && !is_partial {
            return Err(Stop::Usage(format!("--kernel {name}: the given files define no such function")));
        }
    }
    for unit in project.units.iter().filter(|_| !request.from.is_empty()) {
        found.extend(foreign::regions(unit, &request.from).into_iter().filter_map(|region| {
            let span = unit.span(region.tokens);
            let holder = unit.holder(span.start)?;
            let vouched = region.vouched.into_iter().map(|tokens| unit.span(tokens));
            let vouched_loops =
                vouched.filter(|&span| !takes_turns(project, span)).map(|span| (span, Trust::Pragma)).collect();
            (holder.body? < span.start && span.end < holder.span.end).then(|| Selection {
                vouched_loops,
                is_required: false,
                ..Selection::required(span, false, ClauseText::default())
            })
        }));
    }
    Ok((outermost(found), data))
}

fn statement_at(unit: &Unit, token: u32) -> Option<Span> {
    let is_inside = unit.holder(token)?.body? < token && unit.text(token) != b"}";
    let start = statements::after_labels(unit, token);
    is_inside.then(|| unit.span(start..statements::end(unit, start)))
}

const DEFINITION_HELP: &str = "also name the file that defines it";
const CLAUSE_HELP: &str = "write `kernlift kernel`, and after it any of `extent(p[first:length])`, `independent`, \
                           `group(x, y, z)`, `tile(...)` and `source(\"file.cl\", kernel) range(...)`";

fn active_marks(project: &Project) -> Result<Vec<ActiveMark>, Stop> {
    let (mut probes, mut written) = (Vec::new(), Vec::new());
    for (id, file) in project.files.iter().enumerate() {
        for mut mark in marks::find(&file.written) {
            let probe = |range: Range<usize>, carried| Probe { file: id, range, carried, is_optional: false };
            let (first, start) = (probes.len(), mark.range.start);
            probes.push(probe(start..if mark.is_pragma { mark.range.end } else { start }, None));
            if let Ok(marks::Request::Kernel(clauses)) = &mut mark.request {
                probes.extend(clauses.expressions().map(|text| probe(start..start, Some(text.clone()))));
            }
            written.push((first, id, mark));
        }
    }
    let mut active = Vec::new();
    for (unit, sightings) in sight(project, &probes)?.into_iter().enumerate() {
        let name = project.sources[unit].name.display();
        let sightings = sightings.ok_or_else(|| {
            Stop::Refused(format!("{name}: a mark stands inside a macro's call, or a clause misuses a macro"))
        })?;
        for (position, seen) in sightings.iter().enumerate() {
            let Some((_, file, mark)) = written.iter().find(|(first, ..)| *first == seen.marker) else { continue };
            let mut request = mark.request.clone();
            if let Ok(marks::Request::Kernel(clauses)) = &mut request {
                for (text, expanded) in clauses.expressions().zip(&sightings[position + 1..]) {
                    *text = String::from_utf8_lossy(&expanded.carried).into();
                }
            }
            let place = project.written_place(*file, mark.range.clone());
            active.push(ActiveMark {
                written: Some((*file, mark.range.clone())),
                unit,
                next_token: seen.token,
                place,
                request,
            });
        }
        // What is left comes from `_Pragma`.
        let seen: HashSet<u32> = sightings.iter().map(|seen| seen.token).collect();
        for pragma in statements::pragmas(&project.units[unit]) {
            if pragma.words[0] == "kernlift" && !seen.contains(&pragma.next_token) {
                let place = project.place(project.units[unit].span(pragma.next_token..pragma.next_token + 1));
                active.push(ActiveMark {
                    written: None,
                    unit,
                    next_token: pragma.next_token,
                    place,
                    request: marks::parse(&pragma.words[1..]),
                });
            }
        }
    }
    Ok(active)
}

/// The unit and the next token of each mark that names a kernel of the user's.
pub fn before_kernels(project: &Project) -> Result<Vec<(usize, u32)>, Stop> {
    let names_kernel =
        |mark: &ActiveMark| matches!(&mark.request, Ok(marks::Request::Kernel(text)) if text.own.kernel.is_some());
    Ok(active_marks(project)?.into_iter().filter(names_kernel).map(|mark| (mark.unit, mark.next_token)).collect())
}

/// The file and the bytes of a mark of this code.
pub fn written_mark(project: &Project, code: Span) -> Result<Option<(usize, Range<usize>)>, Stop> {
    let is_it = |mark: &ActiveMark| {
        matches!(mark.request, Ok(marks::Request::Kernel(_)))
            && code_at(project, mark.unit, mark.next_token).is_ok_and(|(span, _)| span == code)
    };
    Ok(active_marks(project)?.into_iter().filter(is_it).find_map(|mark| mark.written))
}

/// The code that a mark before this token means, and whether it is a function.
fn code_at(project: &Project, index: usize, token: u32) -> Result<(Span, bool), (String, &'static str)> {
    let misplaced = || {
        let text = "the mark stands before neither a function nor a loop".to_string();
        (text, "move it to the line above a function's definition or a `for`, `while` or `do` statement")
    };
    let unit = &project.units[index];
    let declaration = unit.holder(token).ok_or_else(misplaced)?;
    match declaration.body {
        Some(body) if token <= body => Ok((declaration.span, true)),
        Some(_) => {
            let start = statements::after_labels(unit, token);
            let span = unit.span(start..statements::end(unit, start));
            statements::is_loop(unit, start).then_some((span, false)).ok_or_else(misplaced)
        }
        None => {
            let name =
                &declaration.names.iter().find(|name| name.kind == NameKind::Function).ok_or_else(misplaced)?.text;
            let missing = (format!("the given files do not define `{name}`"), DEFINITION_HELP);
            Ok((project.definition(index, name).ok_or(missing)?, true))
        }
    }
}

/// Whether the threads of a parallel loop synchronise or keep state of their own, so that the plain C does conflict.
fn takes_turns(project: &Project, span: Span) -> bool {
    project.with_callees(vec![span]).into_iter().any(|code| {
        statements::pragmas(&project.units[code.unit as usize]).iter().any(|pragma| {
            foreign::synchronises(&pragma.words) && (code.start..code.end).contains(&pragma.next_token)
                || pragma.words.get(1).is_some_and(|word| word == "threadprivate")
        })
    })
}

fn outermost(mut found: Vec<Selection>) -> Vec<Selection> {
    // The user's own mark wins over a pragma around it.
    let required: Vec<Span> = found.iter().filter(|each| each.is_required).map(|each| each.span).collect();
    found.retain(|each| {
        each.is_required || !required.iter().any(|&inner| inner != each.span && each.span.contains(inner))
    });
    found.sort_by_key(|each| (each.span.unit, each.span.start, u32::MAX - each.span.end, !each.is_required));
    let mut outer: Vec<Selection> = Vec::new();
    for mut each in found {
        match outer.last_mut() {
            Some(last) if last.span.contains(each.span) => {
                last.vouched_loops.append(&mut each.vouched_loops);
                last.clauses.is_independent |= each.is_function && each.clauses.is_independent;
                if last.span == each.span && last.clauses.own.file.is_empty() {
                    last.clauses.own = std::mem::take(&mut each.clauses.own);
                }
                last.inner_clauses.push((each.span.start, each.clauses));
            }
            _ => outer.push(each),
        }
    }
    outer
}
