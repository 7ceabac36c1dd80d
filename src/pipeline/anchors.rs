//! Ties places in the files to tokens of the units.

use std::collections::{BTreeSet, HashSet};
use std::ops::Range;

use rayon::prelude::*;

use super::project::{FileId, Project, line_breaks};
use super::{Step, Stop};
use crate::base::Edit;
use crate::front::Unit;
use crate::ir::Mark;
use crate::source::markers::{self, Mismatch, Sighting};
use crate::source::places;

/// A place that gets a marker in the second copy.
pub struct Probe {
    pub file: FileId,
    /// The bytes that make way for the marker.
    pub range: Range<usize>,
    pub carried: Option<String>,
    /// A macro's use of it can break the copy, and the rewrite can do without it.
    pub is_optional: bool,
}

/// For each unit, where the probes came out, or `None` if they change what the unit means.
pub fn sight(project: &Project, probes: &[Probe]) -> Result<Vec<Option<Vec<Sighting>>>, Stop> {
    let probed: BTreeSet<FileId> = probes.iter().map(|probe| probe.file).collect();
    let mut found = vec![Some(Vec::new()); project.units.len()];
    let mut waiting: Vec<usize> =
        (0..found.len()).filter(|&unit| !project.files_of(unit).is_disjoint(&probed)).collect();
    waiting.retain(|&unit| {
        let plain = plain_sightings(project, unit, probes);
        plain.map(|sightings| found[unit] = Some(sightings)).is_none()
    });
    let mut dropped = HashSet::new();
    while !waiting.is_empty() {
        let texts = project.texts(|id, file| {
            let mut edits = Vec::new();
            for (number, probe) in
                probes.iter().enumerate().filter(|(at, probe)| probe.file == id && !dropped.contains(at))
            {
                edits.push(markers::marker(number, probe.range.start, probe.carried.as_deref()));
                edits.push(Edit {
                    range: probe.range.clone(),
                    text: line_breaks(&file.written.text[probe.range.clone()]),
                });
            }
            Edit::apply(&edits, &file.written.text)
        });
        let sources: Vec<_> = waiting.iter().map(|&unit| &project.sources[unit]).collect();
        let runs = project.workspace.run_compiler(Step::Preprocess, &sources, &texts)?;
        let results: Vec<_> = (runs.into_par_iter().zip(&waiting))
            .map(|(run, &unit)| markers::sightings(&project.units[unit], &Unit::new(0, run.output)))
            .collect();
        let earlier = dropped.clone();
        for (result, unit) in results.into_iter().zip(std::mem::take(&mut waiting)) {
            let is_live = |number: &usize| *number < probes.len() && !earlier.contains(number);
            match result {
                Ok(sightings) => {
                    found[unit] = Some(sightings.into_iter().filter(|seen| is_live(&seen.marker)).collect())
                }
                Err(Mismatch(mut spoiled)) => {
                    spoiled.retain(is_live);
                    if spoiled.is_empty() {
                        let files = project.files_of(unit);
                        let is_suspect =
                            |&number: &usize| probes[number].is_optional && files.contains(&probes[number].file);
                        spoiled.extend((0..probes.len()).filter(is_live).filter(is_suspect));
                    }
                    found[unit] = None;
                    waiting.extend((!spoiled.is_empty()).then_some(unit));
                    dropped.extend(spoiled);
                }
            }
        }
    }
    Ok(found)
}

/// The sightings without a second copy, if each probe of the unit stands plainly before a line, as most marks do.
fn plain_sightings(project: &Project, index: usize, probes: &[Probe]) -> Option<Vec<Sighting>> {
    let (unit, files) = (&project.units[index], project.files_of(index));
    let own = Vec::from_iter(probes.iter().enumerate().filter(|(_, probe)| files.contains(&probe.file)));
    // Each probe takes a pass over the unit.
    if own.len() > MOST_PLAIN_PROBES || files.iter().any(|&file| project.files[file].written.is_renumbered()) {
        return None;
    }
    let sighting = |&(marker, probe): &(usize, &Probe)| {
        let written = &project.files[probe.file].written;
        let next =
            markers::line_after(written, probe.range.end).filter(|_| probe.carried.is_none() && !probe.is_optional)?;
        let is_on_line = |&token: &u32| {
            unit.tokens[token as usize].line == next.line && project.file_of(index, token) == Some(probe.file)
        };
        let on_line = Vec::from_iter((0..unit.tokens.len() as u32).filter(is_on_line));
        let (&token, &last) = on_line.first().zip(on_line.last())?;
        let is_word = |&token: &u32| unit.text(token) == &*written.spelling(next);
        let spelled = written
            .within(written.line(next.line))
            .iter()
            .filter(|&&it| written.spelling(it) == written.spelling(next));
        // A file that is included twice has the line twice.
        let is_once = (last - token) as usize + 1 == on_line.len()
            && on_line.iter().filter(|token| is_word(token)).count() == spelled.count();
        (is_once && is_word(&token) && !unit.ever_defines(&written.string(next))).then_some(Sighting {
            marker,
            token,
            carried: Vec::new(),
        })
    };
    let mut sightings: Vec<Sighting> = own.iter().map(sighting).collect::<Option<_>>()?;
    sightings.sort_by_key(|seen| seen.token);
    Some(sightings)
}

const MOST_PLAIN_PROBES: usize = 64;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Kind {
    /// The start of a token that may start a statement or a declaration.
    Start,
    /// The end of one that may end them.
    End,
    /// The start of a marked function's name.
    Name,
}

#[derive(Clone, Copy, Debug)]
pub struct Anchor {
    pub kind: Kind,
    pub file: FileId,
    pub at: usize,
    /// The unit's next token.
    pub token: u32,
}

/// For each unit, in the order of its tokens. Places in inactive `#if` groups have none.
pub struct Anchors {
    by_token: Vec<Vec<Anchor>>,
    /// The same, sorted by their bytes.
    by_place: Vec<Vec<(Kind, FileId, usize)>>,
}

impl AsRef<Mark> for super::target::Lifted {
    fn as_ref(&self) -> &Mark {
        &self.target.mark
    }
}

impl Anchors {
    /// Covers the sources, where regions may lie, and the headers that hold marked code or name a marked function.
    pub fn find(project: &Project, marks: &[impl AsRef<Mark>]) -> Result<Anchors, Stop> {
        let marks = Vec::from_iter(marks.iter().map(AsRef::as_ref));
        let names = |wanted: fn(&&Mark) -> bool| -> HashSet<&[u8]> {
            marks.iter().copied().filter(wanted).map(|mark| mark.function.name.as_bytes()).collect()
        };
        let (holders, called) = (names(|_| true), names(|mark| mark.statements.is_none()));
        let ends = marks.iter().map(|mark| mark.function.span);
        let homes: Vec<FileId> = ends.filter_map(|span| project.file_of(span.unit as usize, span.end - 1)).collect();

        let mut places = Vec::new();
        for (id, file) in project.files.iter().enumerate() {
            let named = |names: &HashSet<&[u8]>| -> Vec<usize> {
                let words = file.written.code().filter(|word| names.contains(&*file.written.spelling(*word)));
                words.map(|word| word.start).collect()
            };
            let is_source = !marks.is_empty() && project.sources.iter().any(|source| source.path == file.path);
            if is_source || homes.contains(&id) || !named(&holders).is_empty() {
                for gap in places::boundaries(&file.written) {
                    places.extend(gap.before.map(|before| (Kind::End, id, before.end)));
                    places.extend(gap.after.map(|after| (Kind::Start, id, after.start)));
                }
                places.extend(named(&called).into_iter().map(|at| (Kind::Name, id, at)));
            }
        }
        let probe =
            |&(kind, file, at): &_| Probe { file, range: at..at, carried: None, is_optional: kind == Kind::Name };
        let anchor = |seen: Sighting| {
            let (kind, file, at) = places[seen.marker];
            Anchor { kind, file, at, token: seen.token }
        };
        let sightings = sight(project, &places.iter().map(probe).collect::<Vec<_>>())?;
        let by_token: Vec<Vec<Anchor>> =
            sightings.into_iter().map(|unit| unit.into_iter().flatten().map(anchor).collect()).collect();
        let sorted = |anchors: &Vec<Anchor>| {
            let mut places = Vec::from_iter(anchors.iter().map(|anchor| (anchor.kind, anchor.file, anchor.at)));
            places.sort();
            places
        };
        Ok(Anchors { by_place: by_token.iter().map(sorted).collect(), by_token })
    }

    pub fn all(&self, unit: usize, kind: Kind) -> impl Iterator<Item = Anchor> {
        self.from(unit, kind, 0)
    }

    /// Those at this token or after it.
    pub fn from(&self, unit: usize, kind: Kind, token: u32) -> impl Iterator<Item = Anchor> {
        let anchors = &self.by_token[unit];
        let rest = &anchors[anchors.partition_point(|anchor| anchor.token < token)..];
        rest.iter().copied().filter(move |anchor| anchor.kind == kind)
    }

    pub fn at(&self, unit: usize, kind: Kind, file: FileId, token: u32) -> Option<Anchor> {
        self.from(unit, kind, token).take_while(|anchor| anchor.token == token).find(|anchor| anchor.file == file)
    }

    pub fn count(&self, unit: usize, kind: Kind, file: FileId, range: Range<usize>) -> usize {
        let before = |at: usize| self.by_place[unit].partition_point(|place| *place < (kind, file, at));
        before(range.end).saturating_sub(before(range.start))
    }

    /// Whether the unit reads the statement that starts here exactly once.
    pub fn is_read_once(&self, unit: usize, file: FileId, at: usize) -> bool {
        self.count(unit, Kind::Start, file, at..at + 1) == 1
    }

    /// Whether the unit compiles code that starts in these bytes.
    pub fn has_code(&self, unit: usize, file: FileId, range: Range<usize>) -> bool {
        self.count(unit, Kind::Start, file, range) > 0
    }
}
