//! Decides where each frozen macro is checked.
//!
//! The generated header checks a macro where it is included. That says nothing about another file's flags, or about a
//! macro that an `#undef` has reset by then; those are checked at the top of the source file instead.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

use super::anchors::{Anchors, Kind};
use super::project::{FileId, Project};
use super::wrap::Placed;
use crate::base::Span;
use crate::source::frozen::{Checks, Macros};

/// The checks for the header that is included at `at`. Those for the tops of source files go to `early`.
/// Of the `used` names, each that the project defines as a number is checked as well, so that an edit stops the build.
pub fn checks(
    project: &Project,
    anchors: &Anchors,
    placed: &[&Placed],
    (file, at): (FileId, usize),
    used: &BTreeSet<String>,
    early: &mut BTreeMap<FileId, Checks>,
) -> Checks {
    let mut slices: BTreeMap<(usize, bool), Vec<Span>> = BTreeMap::new();
    for (definition, slice) in placed.iter().flat_map(|each| &each.lifted.target.copies) {
        for &span in slice.iter().chain([definition]) {
            slices.entry((span.unit as usize, span.unit == definition.unit)).or_default().push(span);
        }
    }
    let names: Vec<String> = project.files.iter().map(|file| file.name()).collect();
    // For each macro, what each unit that includes the header has made of it there.
    let mut late: BTreeMap<String, Vec<Option<String>>> = BTreeMap::new();
    let mut check_early = |unit: usize, name: &str, macros: &Macros| {
        if let Some(main) = project.main_file(unit) {
            early.entry(main).or_default().0.insert(name.into(), macros.initial_definition(name));
        }
    };
    let macros_of = |unit: usize| macros_of(project, &names, unit);
    let includers: Vec<(usize, Macros, usize)> = project
        .units_with(file)
        .map(|unit| (unit, macros_of(unit), directives_before(project, anchors, unit, file, at)))
        .collect();

    for ((unit, is_includer), spans) in slices {
        let macros = macros_of(unit);
        for name in changeable(project, &macros, unit, &spans) {
            if !is_includer {
                check_early(unit, &name, &macros);
                continue;
            }
            let states = includers.iter().map(|(_, macros, count)| macros.definition(&name, *count));
            late.insert(name.clone(), states.collect());
        }
    }

    let mut checks = Checks::default();
    for name in used.iter().filter(|name| !late.contains_key(*name)) {
        let mut values: Vec<_> = includers.iter().map(|(_, macros, count)| macros.own_number(name, *count)).collect();
        values.dedup();
        if let [Some(value)] = &values[..] {
            checks.0.insert(name.clone(), Some(value.clone()));
        }
    }
    for (name, mut states) in late {
        states.dedup();
        match states.pop() {
            Some(state)
                if states.is_empty() && !includers.iter().any(|(_, macros, count)| macros.is_reset(&name, *count)) =>
            {
                checks.0.insert(name, state);
            }
            _ => includers.iter().for_each(|(unit, macros, _)| check_early(*unit, &name, macros)),
        }
    }
    checks
}

/// The calls in a region fit its host code as these flags make it, so that code's macros are checked too.
pub fn host_code(project: &Project, code: &BTreeSet<Span>, early: &mut BTreeMap<FileId, Checks>) {
    let names: Vec<String> = project.files.iter().map(|file| file.name()).collect();
    for spans in Vec::from_iter(code.iter().copied()).chunk_by(|a, b| a.unit == b.unit) {
        let unit = spans[0].unit as usize;
        let macros = macros_of(project, &names, unit);
        for (name, main) in
            changeable(project, &macros, unit, spans).into_iter().zip(project.main_file(unit).into_iter().cycle())
        {
            early.entry(main).or_default().0.insert(name.clone(), macros.initial_definition(&name));
        }
    }
}

fn macros_of<'a>(project: &'a Project, names: &'a [String], unit: usize) -> Macros<'a> {
    let files = project.files_of(unit).into_iter().map(|id| (names[id].as_str(), &project.files[id].written));
    Macros::new(&project.units[unit], files.collect())
}

fn changeable(project: &Project, macros: &Macros, unit: usize, spans: &[Span]) -> BTreeSet<String> {
    let renumbered = project.files_of(unit).into_iter().filter(|&id| project.files[id].written.is_renumbered());
    let lines = spans.iter().flat_map(|&span| project.lines_of(span)).chain(renumbered.map(|id| (id, 0..usize::MAX)));
    macros.changeable(&in_unit(project, unit, lines))
}

/// The names that a `#define` must have to change these bytes, as the unit reads them.
pub fn words_behind(project: &Project, unit: usize, bytes: &[(FileId, Range<usize>)]) -> BTreeSet<String> {
    let names: Vec<String> = project.files.iter().map(|file| file.name()).collect();
    macros_of(project, &names, unit).words(&in_unit(project, unit, bytes.iter().cloned()))
}

/// Numbers the files as [`macros_of`] does.
fn in_unit(
    project: &Project,
    unit: usize,
    bytes: impl Iterator<Item = (FileId, Range<usize>)>,
) -> Vec<(usize, Range<usize>)> {
    let files = Vec::from_iter(project.files_of(unit));
    bytes.filter_map(|(id, range)| Some((files.binary_search(&id).ok()?, range))).collect()
}

/// How many of the unit's directives come before a place between declarations.
fn directives_before(project: &Project, anchors: &Anchors, unit: usize, file: FileId, at: usize) -> usize {
    let last = anchors.all(unit, Kind::End).filter(|anchor| anchor.file == file && anchor.at <= at).last();
    let (token, line) = (last.map_or(0, |anchor| anchor.token), project.files[file].written.line_of(at));
    let directives = &project.units[unit].directives;
    let is_above = |directive: &crate::front::unit::Directive| {
        directive.next_token < token || project.file_id(unit, directive.file) == Some(file) && directive.line < line
    };
    directives.iter().rposition(is_above).map_or(0, |last| last + 1)
}
