//! Writes an outcome to disk.

use std::fs;
use std::path::{Path, PathBuf};

use super::staging::Staging;
use crate::pipeline::{File, Outcome, Stop, is_generated};

pub fn in_place(outcome: &Outcome) -> Result<(), Stop> {
    files(&outcome.files)
}

/// Every new text is complete on disk before the first one replaces its file.
pub fn files(files: &[File]) -> Result<(), Stop> {
    let mut changes: Vec<&File> = files.iter().filter(|file| file.is_changed()).collect();
    // A source that includes a generated file never precedes it.
    changes.sort_by_key(|file| !file.after.as_deref().is_some_and(is_generated));
    let mut staging = Staging::begin();
    for file in &changes {
        file.after.iter().try_for_each(|text| staging.add(&file.path, text, &file.path))?;
    }
    if let Some(file) = changes.iter().find(|file| fs::read(&file.path).ok() != file.before) {
        return Err(Stop::Refused(format!("{} changed while kernlift ran; nothing is written", file.path.display())));
    }
    staging.commit(changes.iter().filter(|file| file.after.is_none()).map(|file| file.path.as_path()))
}

/// Writes the files below `root`, changed or not, to the same places below `folder`. A link becomes a copy.
pub fn under(outcome: &Outcome, root: &Path, folder: &Path, is_forced: bool) -> Result<(), Stop> {
    let file_at = |path: &PathBuf| outcome.files.iter().find(|file| file.path == *path);
    let linked = outcome.links.iter().filter_map(|(link, path)| Some((link, file_at(path)?)));
    let mut staging = Staging::begin();
    for (place, file) in outcome.files.iter().map(|file| (&file.path, file)).chain(linked) {
        let (Ok(name), Some(text)) = (place.strip_prefix(root), &file.after) else { continue };
        let path = folder.join(name);
        let refuse = |why: &str| Err(Stop::Refused(format!("nothing is written: {} {why}", path.display())));
        if path.canonicalize().is_ok_and(|path| file_at(&path).is_some()) {
            let text = format!("-o would overwrite the original {}; --write edits in place", path.display());
            return Err(Stop::Usage(text));
        }
        let copy = File { before: fs::read(&path).ok(), ..file.clone() };
        if is_generated(text) && copy.before.as_ref().is_some_and(|old| !is_generated(old)) {
            return refuse("exists, and kernlift did not generate it; move it away");
        }
        if copy.loses_edits() && !is_forced {
            return refuse("holds your edits; move it away to keep them, or pass --force to discard them");
        }
        staging.add(&path, text, &file.path)?;
    }
    staging.commit([])
}
