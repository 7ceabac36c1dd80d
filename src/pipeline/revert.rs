//! Takes a rewrite out of the files.

use std::path::{Path, PathBuf};

use bstr::ByteSlice;

use super::generated::{has_generated_name, is_generated, leftovers};
use super::lenient::Lenient;
use super::project::Project;
use super::{File, Outcome, Source, Stop, Workspace};
use crate::base::Target;
use crate::source::edits::TAG;

/// The project as it was before any rewrite, with the user's later edits.
pub fn revert(workspace: &dyn Workspace, sources: &[Source]) -> Result<Outcome, Stop> {
    revert_folders(workspace, sources, &[]).map(|(outcome, _)| outcome)
}

/// Also restores all headers in the folders, and removes all generated files there, even those of a source that has
/// gone. Gives the sources that cannot be preprocessed too, whose other headers are unknown.
pub fn revert_folders(
    workspace: &dyn Workspace,
    sources: &[Source],
    folders: &[PathBuf],
) -> Result<(Outcome, Vec<PathBuf>), Stop> {
    let find = |suffix| folders.iter().flat_map(move |folder| workspace.find(folder, suffix));
    let read = |path: &Path| workspace.read(path).ok().flatten().unwrap_or_default();
    // Users keep other output of kernlift, such as a copy of a kernel file, under names of their own.
    let is_of_rewrite = |path: &Path| has_generated_name(path) && is_generated(&read(path));
    let named = find(".h").chain(Target::ALL.into_iter().flat_map(|target| find(target.kernel_suffix())));
    let (generated, headers): (Vec<_>, Vec<_>) = named.partition(|path| is_of_rewrite(path));
    let as_source = |name: PathBuf| Some(Source { path: workspace.resolve(&name)?, name, ..sources.first()?.clone() });
    let rewritten = headers.into_iter().filter(|path| read(path).contains_str(TAG)).filter_map(as_source);
    let all: Vec<Source> = sources.iter().cloned().chain(rewritten).collect();

    let lenient = Lenient::new(workspace);
    let project = Project::load(&lenient, &all, false)?;
    let removal = |path: PathBuf| File { before: Some(read(&path)), after: None, path, units: Vec::new() };
    let removals = leftovers(&project).into_iter().chain(generated.into_iter().map(removal)).collect();
    let unread = lenient.failures().into_iter().map(|(path, _)| path);
    let unread = unread.filter(|path| sources.iter().any(|source| source.path == *path)).collect();
    Ok((Outcome::new(&project, removals, Vec::new(), Vec::new(), 0), unread))
}
