//! Decides which MPI calls go through the header that makes them give notice themselves.

use super::text::Text;
use crate::base::Span;
use crate::front::Unit;
use crate::pipeline::wrap::{self, Use};
use crate::residency::{Mention, Program};
use crate::runtime::mpi;

/// A source that can include the header.
pub struct Watcher {
    pub site: Use,
    /// The declaration that the header comes before.
    pub first: Span,
    /// The code after it.
    pub reach: Span,
}

pub fn watchers(text: &Text, program: &Program) -> Vec<Watcher> {
    // Where ranks share memory, any message may hand it over.
    let shares = |each: &Mention| ["MPI_Win", "shm", "mmap"].iter().any(|start| each.name.starts_with(start));
    if program.mentions.iter().any(shares) || program.definitions.iter().any(|each| each.name.starts_with("MPI_")) {
        return Vec::new();
    }
    // A region belongs to one thread, and a call on another would give its notice to nobody.
    let outlines = program.definitions.iter().filter_map(|each| each.outline.as_ref().ok());
    let threaded = outlines.flat_map(|outline| outline.body.all()).filter(|node| node.is_threaded);
    if calls_mpi(program, &text.inputs.project.with_callees(threaded.map(|node| node.span).collect())) {
        return Vec::new();
    }
    text.inputs.project.units.iter().filter_map(|unit| watcher(text, program, unit)).collect()
}

fn watcher(text: &Text, program: &Program, unit: &Unit) -> Option<Watcher> {
    let (project, index) = (text.inputs.project, unit.index as usize);
    let file = project.main_file(index).filter(|&file| project.units_with(file).count() == 1)?;
    let is_call = |each: &&Mention| each.span.unit == unit.index && mpi::wraps(&each.name);
    let mut calls = program.mentions.iter().filter(is_call).map(|each| each.span.start);
    let token = calls.find(|&token| project.file_of(index, token) == Some(file))?;
    let version: u32 = str::from_utf8(unit.macro_at("MPI_VERSION", token)?).ok()?.parse().ok()?;
    let mut macros = unit.directives.iter().map(|each| String::from_utf8_lossy(&unit.bytes[each.name.clone()]));
    if version < 3 || !program.system_functions.contains("MPI_Ialltoallv") || macros.any(|name| mpi::wraps(&name)) {
        return None;
    }
    let above = wrap::above(project, text.inputs.anchors, index, file, token)?;
    let above = project.files[file].written.bare_line_start(above)?;
    let first = unit.declarations[unit.declaration_at(token)?].span;
    let site = Use { file, at: above, above, launcher: String::new() };
    Some(Watcher { site, first, reach: unit.span(first.start..unit.tokens.len() as u32) })
}

/// Whether this code holds a call that the header wraps.
pub fn calls_mpi<'a>(program: &Program, code: impl IntoIterator<Item = &'a Span>) -> bool {
    let calls: Vec<&Mention> = program.mentions.iter().filter(|each| mpi::wraps(&each.name)).collect();
    code.into_iter().any(|code| calls.iter().any(|call| code.contains(call.span)))
}
