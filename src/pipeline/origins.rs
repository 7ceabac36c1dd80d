//! Decides which of the user's code each mark, and the regions, were made from, and takes its fingerprint.
//!
//! A mark rests on its own code, the helpers, types and variables that this names, the macros in all of those, and the
//! `#include` lines that lead to them. A marked loop also rests on what its function does with its variables. Regions
//! rest on all marks, on the host code that runs in them, and on each statement that may aim one of its pointers.

mod facts;
mod flows;
mod reliance;

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;
use std::path::Path;
use std::sync::OnceLock;

use super::anchors::Anchors;
use super::project::{FileId, Project};
use super::resident::Resident;
use super::wrap::Placed;
use crate::base::{Edit, common_folder};
use crate::emit::origins::{Origin, Origins, WatchedFile};
use crate::front::Translator;
use crate::source::fingerprint::Segments;
use reliance::{Finder, Reliance};

pub struct Watcher<'a> {
    project: &'a Project<'a>,
    /// One for each placed mark.
    marks: Vec<(&'a Placed<'a>, Reliance)>,
    regions: Option<Reliance>,
    /// For each edited file, without its strings and with them.
    segments: Vec<[OnceLock<Segments>; 2]>,
}

type Edits = BTreeMap<FileId, Vec<Edit>>;

impl<'a> Watcher<'a> {
    pub fn new(
        project: &'a Project<'a>,
        translator: &Translator,
        anchors: &Anchors,
        placed: &'a [Placed<'a>],
        resident: &Resident,
    ) -> Self {
        let finder = Finder::new(project, translator, anchors);
        let marks: Vec<_> = placed.iter().map(|each| (each, finder.of_mark(&each.lifted.target))).collect();
        let regions = (!resident.relies_on.is_empty()).then(|| {
            let mut reliance = finder.of_host_code(&resident.relies_on);
            marks.iter().for_each(|(_, mark)| reliance.take_in(mark));
            flows::follow(&finder, &mut reliance);
            reliance
        });
        Watcher { project, marks, regions, segments: project.files.iter().map(|_| Default::default()).collect() }
    }

    /// The names in the code behind a file's marks.
    pub fn words(&self, host: FileId) -> BTreeSet<String> {
        let own = self.marks.iter().filter(|(placed, _)| placed.end.file == host);
        own.flat_map(|(_, mark)| mark.interests.macros.iter().cloned()).collect()
    }

    /// The C for the generated header of a file, once the project has these edits, which are the same in each call.
    pub fn text(&self, host: FileId, header_name: &str, edits: &Edits) -> String {
        let file = &self.project.files[host];
        let folder = file.opened_as.parent().unwrap_or(&file.opened_as);
        let own = self.marks.iter().filter(|(placed, _)| placed.end.file == host);
        Origins {
            facts: own.clone().flat_map(|(_, mark)| &mark.facts).collect(),
            source: file.opened_as.strip_prefix(folder).unwrap_or(&file.opened_as),
            header_in_project: &self.in_project(folder).join(header_name),
            marks: own.map(|(placed, mark)| (&*placed.lifted.offload.name, self.origin(mark, folder, edits))).collect(),
            regions: self.regions.as_ref().map(|regions| self.origin(regions, folder, edits)),
        }
        .print()
    }

    /// A recursive make compiles in the source's own folder, so `__FILE__` does not say where that is.
    fn in_project<'p>(&self, folder: &'p Path) -> &'p Path {
        let has_makefile = |folder: &Path| self.project.workspace.resolve(&folder.join("Makefile")).is_some();
        let is_inner = |folder: &&Path| {
            folder.ends_with("src") || has_makefile(folder) && folder.parent().is_some_and(has_makefile)
        };
        let top = folder.ancestors().find(|folder| !is_inner(folder)).unwrap_or(folder);
        folder.strip_prefix(top).unwrap_or(folder)
    }

    fn origin(&self, reliance: &Reliance, folder: &Path, edits: &Edits) -> Origin {
        let mut interests = reliance.interests.clone();
        let edits_of = |id: FileId| edits.get(&id).map_or(&[][..], Vec::as_slice);
        let reads_strings = interests.reads_strings;
        let read = |id: FileId| {
            let edited = || Edit::apply(edits_of(id), &self.project.files[id].written.text);
            self.segments[id][usize::from(reads_strings)].get_or_init(|| Segments::of(&edited(), reads_strings))
        };
        let mut parts = reliance.parts.clone();
        if let Some(function) = &reliance.function {
            let file = read(function.file);
            let segments = &file.all[file.touching(&function.after(edits_of(function.file)))];
            match segments
                .first()
                .filter(|head| head.function != 0 && segments.iter().all(|each| each.function == head.function))
            {
                Some(head) => interests.function = head.function,
                // Braces in macros or `#if` groups hide its ends from the runtime.
                None => {
                    parts.push(function.clone());
                    (interests.assigned, interests.named) = Default::default();
                }
            }
        }
        let mut sources = Vec::new();
        let mut watch = |path: &Path, file: &Segments, runs: Vec<Range<usize>>| {
            // A library's place differs from machine to machine.
            let is_foreign = common_folder([folder, path]).parent().is_none() && folder.parent().is_some();
            let (tally, mut pieces) = file.fingerprints(&interests, &without_overlaps(runs));
            pieces.sort();
            if !is_foreign && (!pieces.is_empty() || tally != 0) {
                sources.push(WatchedFile {
                    path: pathdiff::diff_paths(path, folder).unwrap_or_else(|| path.into()),
                    tally,
                    pieces,
                });
            }
        };
        let whole = |file: &Segments| 0..file.all.len();
        for &id in &reliance.files {
            let file = read(id);
            let runs = parts.iter().filter(|part| part.file == id).map(|part| match part.bytes.end {
                usize::MAX => whole(file),
                _ => file.touching(&part.after(edits_of(id))),
            });
            watch(&self.project.files[id].path, file, runs.collect());
        }
        for path in &reliance.kernel_files {
            let file =
                Segments::of(&self.project.workspace.read(path).ok().flatten().unwrap_or_default(), reads_strings);
            watch(path, &file, vec![whole(&file)]);
        }
        sources.sort_by(|a, b| a.path.cmp(&b.path));
        Origin { interests, sources }
    }
}

/// Neighbours stay apart, so that new code can go between them.
fn without_overlaps(mut runs: Vec<Range<usize>>) -> Vec<Range<usize>> {
    runs.retain(|run| !run.is_empty());
    runs.sort_by_key(|run| run.start);
    runs.dedup_by(|next, run| {
        let overlaps = next.start < run.end;
        run.end = if overlaps { run.end.max(next.end) } else { run.end };
        overlaps
    });
    runs
}
