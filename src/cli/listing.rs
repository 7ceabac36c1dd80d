//! Marked code line by line, with what becomes of it.

use std::collections::BTreeMap;
use std::path::Path;

use crate::ir::{ArrayReport, LoopReport, NestReport};
use crate::pipeline::{Kernel, Place};

pub struct Excerpt<'a> {
    pub path: &'a Path,
    pub lines: BTreeMap<u32, Line<'a>>,
}

#[derive(Default)]
pub struct Line<'a> {
    pub text: &'a str,
    /// Those that start in it.
    pub loops: Vec<(&'a Place, &'a LoopReport)>,
    pub nests: Vec<(&'a Place, &'a NestReport)>,
}

/// All lines of the marked code, and then those of helpers that something is said about.
pub fn excerpts(kernel: &Kernel) -> Vec<Excerpt<'_>> {
    let mut excerpts = Vec::new();
    let lines = kernel.place.file_text.get(line_start(&kernel.place)..).unwrap_or_default().lines();
    let own = (kernel.place.line..=kernel.last_line)
        .zip(lines)
        .map(|(number, text)| (number, Line { text, ..Line::default() }));
    excerpts.push(Excerpt { path: &kernel.place.path, lines: own.collect() });
    for (place, report) in &kernel.loops {
        line_of(&mut excerpts, place).loops.push((place, report));
    }
    for (place, report) in &kernel.nests {
        line_of(&mut excerpts, place).nests.push((place, report));
    }
    excerpts
}

fn line_start(place: &Place) -> usize {
    place.file_text.get(..place.range.start).and_then(|before| before.rfind('\n')).map_or(0, |at| at + 1)
}

fn line_of<'a, 'b>(excerpts: &'b mut Vec<Excerpt<'a>>, place: &'a Place) -> &'b mut Line<'a> {
    let position = excerpts.iter().position(|each| each.path == place.path).unwrap_or_else(|| {
        excerpts.push(Excerpt { path: &place.path, lines: BTreeMap::new() });
        excerpts.len() - 1
    });
    let text = place.file_text[line_start(place)..].lines().next().unwrap_or_default();
    excerpts[position].lines.entry(place.line).or_insert(Line { text, ..Line::default() })
}

/// What is said of a nest, under headings.
pub fn sections(nest: &NestReport, array: impl Fn(&ArrayReport) -> String) -> Vec<(&'static str, Vec<String>)> {
    let all = [
        ("runs as", vec![nest.kernels.join(", ")]),
        ("arrays", nest.arrays.iter().map(array).collect()),
        ("checks", nest.checks.clone()),
        ("relies on", nest.trusted.clone()),
        ("reorders", nest.reordered.clone()),
    ];
    all.into_iter().filter(|(_, lines)| !lines.is_empty()).collect()
}
