//! Writes an outcome to disk.

use std::fs::{self, Permissions};
use std::io::{self, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use tempfile::NamedTempFile;

use super::failed;
use crate::pipeline::{File, Outcome, Stop, is_generated};

/// Every new text is complete on disk before the first one replaces its file.
pub fn in_place(outcome: &Outcome) -> Result<(), Stop> {
    let mut staged = Vec::new();
    for file in outcome.changes() {
        if fs::read(&file.path).ok() != file.before {
            return Err(Stop::Refused(format!(
                "{} changed while kernlift ran; nothing is written",
                file.path.display()
            )));
        }
        staged
            .extend(file.after.as_ref().map(|text| stage(file, &file.path, text)).transpose()?.map(|new| (file, new)));
    }
    // A source that includes a generated file never precedes it.
    staged.sort_by_key(|(file, _)| file.before.is_some());
    for (file, new) in staged {
        new.persist(&file.path).map_err(|error| failed(&file.path)(error.error))?;
    }
    for file in outcome.changes().filter(|file| file.after.is_none()) {
        fs::remove_file(&file.path).map_err(failed(&file.path))?;
    }
    Ok(())
}

/// Writes the files below `root`, changed or not, to the same places below `folder`.
pub fn under(outcome: &Outcome, root: &Path, folder: &Path) -> Result<(), Stop> {
    let mut staged = Vec::new();
    for file in &outcome.files {
        let (Ok(name), Some(text)) = (file.path.strip_prefix(root), &file.after) else { continue };
        let path = folder.join(name);
        if path.canonicalize().is_ok_and(|path| outcome.files.iter().any(|file| file.path == path)) {
            return Err(Stop::Usage(format!(
                "-o would overwrite the original {}; --write edits in place",
                path.display()
            )));
        }
        if is_generated(text) && fs::read(&path).is_ok_and(|old| !is_generated(&old)) {
            return Err(Stop::Refused(format!(
                "{} exists, and kernlift did not generate it; move it away",
                path.display()
            )));
        }
        staged.push((stage(file, &path, text)?, path));
    }
    staged
        .into_iter()
        .try_for_each(|(new, path)| new.persist(&path).map(drop).map_err(|error| failed(&path)(error.error)))
}

/// A temporary file beside `path`, with the permissions of the original.
fn stage(original: &File, path: &Path, text: &[u8]) -> Result<NamedTempFile, Stop> {
    let create = || -> io::Result<NamedTempFile> {
        let folder = path.parent().unwrap_or(path);
        fs::create_dir_all(folder)?;
        let mut new = tempfile::Builder::new().permissions(Permissions::from_mode(0o666)).tempfile_in(folder)?;
        new.write_all(text)?;
        if let Ok(metadata) = fs::metadata(&original.path) {
            new.as_file().set_permissions(metadata.permissions())?;
        }
        Ok(new)
    };
    create().map_err(failed(path))
}
