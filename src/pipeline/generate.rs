//! Puts the edited and the generated files together.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use super::anchors::{Anchors, Kind};
use super::calls::Call;
use super::generated::{self, HEADER_SUFFIX, folder, generated_name, generated_path, is_generated};
use super::origins::Watcher;
use super::project::{FileId, Project};
use super::resident::Resident;
use super::wrap::{Placed, Use};
use super::{File, Request, Stop, freeze};
use crate::base::Edit;
use crate::emit::{FileRequest, generated_files, origins, sealed};
use crate::runtime;
use crate::source::frozen::Checks;
use crate::source::{Written, edits, renumber, undo};

/// The files that are edited, generated or no longer needed.
pub fn files(
    project: &Project,
    anchors: &Anchors,
    request: &Request,
    placed: &[Placed],
    calls: &[Call],
    resident: &Resident,
    watcher: Option<&Watcher>,
) -> Result<Vec<File>, Stop> {
    if watcher.is_some() {
        generated::refuse_part(project)?;
    }
    let hosts: BTreeSet<FileId> = placed.iter().map(|each| each.end.file).collect();
    let (edits, early_checks, headers, new_files) = Default::default();
    let runtime_path = generated::runtime_path(project, &hosts);
    let mut draft = Draft { project, anchors, request, watcher, runtime_path, edits, early_checks, headers, new_files };
    for &host in &hosts {
        let marks = Vec::from_iter(placed.iter().filter(|each| each.end.file == host));
        let calls = calls.iter().filter(|call| placed[call.callee].end.file == host);
        draft.add_launchers(host, &marks, &Vec::from_iter(calls.map(|call| &call.site)))?;
    }
    draft.add_regions(resident);
    // Where wrapped statements meet, a region's lines go after the end of one and before the start of the next.
    for each in placed {
        each.wrapping.iter().for_each(|[opening, _]| draft.edit(each.end.file, opening.clone()));
    }
    draft.finish()
}

/// A rewrite under way. Edits at one place keep the order in which they are added.
struct Draft<'a> {
    project: &'a Project<'a>,
    anchors: &'a Anchors,
    request: &'a Request,
    watcher: Option<&'a Watcher<'a>>,
    runtime_path: PathBuf,
    edits: BTreeMap<FileId, Vec<Edit>>,
    /// The macros that are checked at the top of each source.
    early_checks: BTreeMap<FileId, Checks>,
    headers: Vec<Header>,
    /// Each with its text, and a file of the project that uses it.
    new_files: Vec<(PathBuf, String, FileId)>,
}

/// A file's launchers, still without their origins.
struct Header {
    host: FileId,
    included_at: usize,
    text: String,
}

impl Draft<'_> {
    fn edit(&mut self, file: FileId, edit: Edit) {
        self.edits.entry(file).or_default().push(edit);
    }

    fn add_lines(&mut self, file: FileId, at: usize, lines: &[String]) {
        self.edit(file, edits::lines(&self.project.files[file].written, at, b"", lines));
    }

    /// How an `#include` in this file names a path.
    fn path_from(&self, file: FileId, path: &Path) -> String {
        let from = folder(&self.project.files[file].opened_as);
        pathdiff::diff_paths(path, from).unwrap_or_default().to_string_lossy().into()
    }

    /// Generates the kernels and launchers of one file's marks, and leads the marks and their calls there.
    fn add_launchers(&mut self, host: FileId, marks: &[&Placed], calls: &[&Use]) -> Result<(), Stop> {
        let Draft { project, anchors, request, watcher, .. } = *self;
        let (file, kernel_suffix) = (&project.files[host], request.target.kernel_suffix());
        let mut uses: Vec<&Use> = marks.iter().flat_map(|each| &each.uses).chain(calls.iter().copied()).collect();
        let included_at = include_place(project, anchors, marks, &uses).ok_or_else(|| {
            Stop::Refused(format!("{}: no line after the marked code can take an #include", file.name()))
        })?;
        let used = watcher.map(|watcher| watcher.words(host)).unwrap_or_default();
        let checks = freeze::checks(project, anchors, marks, (host, included_at), &used, &mut self.early_checks);
        let generated = generated_files(&FileRequest {
            source_name: &file.name(),
            kernel_file_name: &generated_name(&file.opened_as, kernel_suffix),
            runtime_include: &self.path_from(host, &self.runtime_path),
            offloads: &Vec::from_iter(marks.iter().map(|each| &each.lifted.offload)),
            options: request.options_for(marks[0].lifted.target.unit()),
            frozen_checks: &checks.lines().iter().map(|line| format!("{line}\n")).collect::<String>(),
            has_origins: watcher.is_some(),
            place: &|span| project.short_place(span),
            is_macro: &|name| project.units_with(host).any(|unit| project.units[unit].ever_defines(name)),
            uses_threads: &|span| {
                let code = project.with_callees(vec![span]);
                code.into_iter().any(|span| project.units[span.unit as usize].has_openmp_at(span))
            },
        });

        uses.retain(|site| site.file != host || site.at < included_at);
        self.declare_launchers(uses, calls, &generated.prototypes);
        for site in calls {
            let name_end = project.files[site.file].written.within(site.at..site.at + 1)[0].end;
            self.edit(site.file, Edit::insert(name_end, edits::LAUNCHER_SUFFIX));
        }
        marks.iter().flat_map(|each| &each.wrapping).for_each(|[_, closing]| self.edit(host, closing.clone()));
        self.add_lines(host, included_at, &[include(&generated_name(&file.opened_as, HEADER_SUFFIX))]);

        let switch = if request.for_verification { VERIFY_SWITCH } else { "" };
        let (first_line, rest) = generated.header.split_once('\n').unwrap_or_default();
        self.headers.push(Header { host, included_at, text: format!("{first_line}\n{switch}{rest}") });
        self.new_files.push((generated_path(file, kernel_suffix), generated.kernels, host));
        Ok(())
    }

    /// For the uses that do not see the generated header.
    fn declare_launchers(&mut self, mut uses: Vec<&Use>, calls: &[&Use], prototypes: &BTreeMap<String, String>) {
        let mut declared: Vec<&Use> = Vec::new();
        uses.sort_by_key(|site| site.at);
        for site in uses {
            let written = &self.project.files[site.file].written;
            let covers = |earlier: &&Use| {
                (earlier.file, &earlier.launcher) == (site.file, &site.launcher)
                    && written.is_seen_from(earlier.above, site.at)
            };
            if !declared.iter().any(covers) {
                let is_call = calls.iter().any(|call| call.launcher == site.launcher);
                let mut pieces = vec![declaration(&site.launcher, prototypes, is_call)];
                let compares = self.request.for_verification && !is_call;
                pieces.extend(compares.then(|| "static void kernlift_compare(void);".into()));
                self.edit(site.file, edits::before(written, site.above, b"", &pieces));
                declared.push(site);
            }
        }
    }

    fn add_regions(&mut self, resident: &Resident) {
        self.include_runtime(&resident.uses);
        let mpi_path = self.runtime_path.with_file_name(runtime::mpi::FILE_NAME);
        for site in &resident.mpi_uses {
            self.add_lines(site.file, site.above, &[include(&self.path_from(site.file, &mpi_path))]);
        }
        self.new_files
            .extend(resident.mpi_uses.first().map(|site| (mpi_path, sealed(&runtime::mpi::text()), site.file)));
        resident.edits.iter().for_each(|(file, edit)| self.edit(*file, edit.clone()));
        freeze::host_code(self.project, &resident.relies_on, &mut self.early_checks);
    }

    /// For the calls of the runtime that come before any generated header.
    fn include_runtime(&mut self, uses: &[Use]) {
        let mut includes = Vec::from_iter(self.headers.iter().map(|header| (header.host, header.included_at)));
        for site in uses {
            let written = &self.project.files[site.file].written;
            let serves =
                |&(id, at): &(FileId, usize)| id == site.file && at <= site.above && written.is_seen_from(at, site.at);
            if includes.iter().any(serves) {
                continue;
            }
            let mut lines = Vec::new();
            if self.request.for_verification {
                lines.extend(VERIFY_SWITCH.lines().map(String::from));
            } else if self.headers.iter().all(|header| header.host != site.file) {
                lines.push(format!("#define {}", runtime::REGIONS_ONLY));
            }
            lines.push(include(&self.path_from(site.file, &self.runtime_path)));
            self.add_lines(site.file, site.above, &lines);
            includes.push((site.file, site.above));
        }
    }

    fn finish(mut self) -> Result<Vec<File>, Stop> {
        let project = self.project;
        for (&file, checks) in &self.early_checks {
            let written = &project.files[file].written;
            let edit = edits::lines(written, written.line(1).start, b"", &checks.lines());
            self.edits.entry(file).or_default().insert(0, edit);
        }
        if let Some(first) = self.headers.first() {
            self.new_files.push((self.runtime_path.clone(), sealed(runtime::text(self.request.target)), first.host));
        }
        // The origins are those of the edited files, so they come last.
        for Header { host, mut text, .. } in std::mem::take(&mut self.headers) {
            let file = &project.files[host];
            if let Some((watcher, at)) = self.watcher.zip(text.find(origins::HEADING)) {
                let origins = watcher.text(host, &generated_name(&file.opened_as, HEADER_SUFFIX), &self.edits);
                text.insert_str(at + origins::HEADING.len(), &origins);
            }
            self.new_files.push((generated_path(file, HEADER_SUFFIX), sealed(&text), host));
        }
        let new = self.new_files.into_iter().map(|(path, text, host)| new_file(project, path, text, host));
        let edited = self.edits.into_iter().map(|(id, edits)| edited_file(project, self.request, id, edits));
        generated::leftovers(project).into_iter().map(Ok).chain(new).chain(edited).collect()
    }
}

fn include(path: &str) -> String {
    format!("#include \"{path}\"")
}

fn new_file(project: &Project, path: PathBuf, text: String, host: FileId) -> Result<File, Stop> {
    let before = project.workspace.read(&path)?;
    if before.as_ref().is_some_and(|text| !is_generated(text)) {
        return Err(Stop::Refused(format!(
            "{} exists, and kernlift did not generate it; move it away",
            path.display()
        )));
    }
    let after = Some(with_line_breaks_of(before.as_deref(), text));
    Ok(File { path, before, after, units: project.units_with(host).collect() })
}

fn edited_file(project: &Project, request: &Request, id: FileId, edits: Vec<Edit>) -> Result<File, Stop> {
    let file = &project.files[id];
    let edits = if request.keeps_lines { renumber::keeping_lines(&file.written, edits) } else { edits };
    let after = Edit::apply(&edits, &file.written.text);
    let is_scratch = request.for_verification || request.keeps_lines;
    if !is_scratch && Edit::apply(&undo::deletions(&Written::new(after.clone())), &after) != file.written.text {
        let reason = "it uses a name that ends in `_kernlift` or the comment `/* kernlift */`; change that";
        return Err(Stop::Refused(format!("a rewrite of {} could not be undone: {reason}", file.name())));
    }
    Ok(project.file_as(id, after))
}

/// A build command cannot be given flags, so the header sets the switch itself.
const VERIFY_SWITCH: &str = "#ifndef KERNLIFT_VERIFY\n#define KERNLIFT_VERIFY 1\n#endif\n";

/// A checkout may have converted a generated file to CRLF, which is no reason to change it.
fn with_line_breaks_of(before: Option<&[u8]>, text: String) -> Vec<u8> {
    if before.is_some_and(|before| before.ends_with(b"\r\n")) { text.replace('\n', "\r\n") } else { text }.into()
}

/// A redirected call takes the function's own type, which needs no typedef or parameter name from another file.
fn declaration(launcher: &str, prototypes: &BTreeMap<String, String>, is_call: bool) -> String {
    let prototype = prototypes.get(launcher).map_or("", String::as_str);
    let linkage = if prototype.split(' ').any(|word| word == "static") { "static" } else { "extern" };
    match launcher.strip_suffix(edits::LAUNCHER_SUFFIX) {
        Some(function) if is_call => format!("{linkage} __typeof__({function}) {launcher};"),
        _ if prototype.starts_with(linkage) => prototype.into(),
        _ => format!("{linkage} {prototype}"),
    }
}

/// The first line start at file scope after the marked functions that is compiled whenever one of them or a use is.
fn include_place(project: &Project, anchors: &Anchors, placed: &[&Placed], uses: &[&Use]) -> Option<usize> {
    let last = placed.iter().max_by_key(|each| each.end.at)?;
    let (index, file) = (last.lifted.target.unit(), last.end.file);
    let (unit, written) = (&project.units[index], &project.files[file].written);
    let needs: Vec<_> =
        placed.iter().map(|each| (file, each.end.at)).chain(uses.iter().map(|site| (site.file, site.at))).collect();
    let is_between_declarations = |token| unit.holder(token).is_none_or(|holder| holder.span.start == token);
    let ends = anchors.from(index, Kind::End, last.end.token);
    ends.filter(|end| end.file == file && is_between_declarations(end.token)).find_map(|end| {
        let is_too_narrow = |group: &&crate::source::Group| {
            let holds = |&(other, at): &(FileId, usize)| other == file && group.joins(end.at, at);
            group.encloses(end.at) && !group.is_include_guard && !needs.iter().all(holds)
        };
        let outside = written.groups.iter().filter(is_too_narrow).map(|group| group.range.end).fold(end.at, usize::max);
        written.bare_line_end(outside).filter(|&at| !anchors.has_code(index, file, end.at..at))
    })
}
