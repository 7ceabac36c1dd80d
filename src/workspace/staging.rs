//! Replaces files so that a full disk, a kill or a power cut leaves each with its old or its new contents.

use std::ffi::OsString;
use std::fs::{self, Permissions};
use std::io::{self, Write};
use std::os::unix::fs::{MetadataExt, PermissionsExt, fchown};
use std::path::{Path, PathBuf};

use tempfile::TempPath;

use super::failed;
use crate::pipeline::Stop;

/// New contents, complete on disk beside their files. Dropping this removes them.
pub struct Staging {
    files: Vec<(TempPath, PathBuf)>,
    _undisturbed: Undisturbed,
}

impl Staging {
    pub fn begin() -> Staging {
        Staging { files: Vec::new(), _undisturbed: Undisturbed::begin() }
    }

    /// The file gets the permissions and the owner of `original`, if that exists.
    pub fn add(&mut self, path: &Path, text: &[u8], original: &Path) -> Result<(), Stop> {
        let new = stage(path, text, original)
            .map_err(|error| Stop::Usage(format!("nothing is written: {}: {error}", path.display())))?;
        self.files.push((new, path.into()));
        Ok(())
    }

    /// Replaces the files in the order of their adding, and then removes others.
    pub fn commit<'a>(self, removed: impl IntoIterator<Item = &'a Path>) -> Result<(), Stop> {
        for (new, path) in self.files {
            fs::rename(&new, &path).map_err(failed(&path))?;
        }
        removed.into_iter().try_for_each(|path| fs::remove_file(path).map_err(failed(path)))
    }
}

fn stage(path: &Path, text: &[u8], original: &Path) -> io::Result<TempPath> {
    let folder = path.parent().unwrap_or(path);
    fs::create_dir_all(folder)?;
    let name = blake3::hash(path.file_name().unwrap_or_default().as_encoded_bytes()).to_hex();
    let prefix = format!(".kernlift-{}-", &name[..8]);
    // A run that was killed may have left one.
    let is_leftover = |name: OsString| name.as_encoded_bytes().starts_with(prefix.as_bytes());
    for entry in fs::read_dir(folder).into_iter().flatten().flatten().filter(|entry| is_leftover(entry.file_name())) {
        _ = fs::remove_file(entry.path());
    }
    let metadata = fs::metadata(original).ok();
    let mode = Permissions::from_mode(if metadata.is_some() { 0o600 } else { 0o666 });
    let mut new = tempfile::Builder::new().prefix(&prefix).permissions(mode).tempfile_in(folder)?;
    new.as_file_mut().write_all(text)?;
    if let Some(metadata) = metadata {
        // Only the superuser can give a file away.
        _ = fchown(&new, Some(metadata.uid()), Some(metadata.gid()))
            .or_else(|_| fchown(&new, None, Some(metadata.gid())));
        new.as_file().set_permissions(metadata.permissions())?;
    }
    new.as_file().sync_all()?;
    Ok(new.into_temp_path())
}

/// While this lives, an interrupt cannot leave half a rewrite, and a limit on file sizes is an error like any other.
struct Undisturbed([libc::sighandler_t; SIGNALS.len()]);

const SIGNALS: [libc::c_int; 4] = [libc::SIGHUP, libc::SIGINT, libc::SIGTERM, libc::SIGXFSZ];

impl Undisturbed {
    fn begin() -> Undisturbed {
        // SAFETY: ignoring a signal installs no code.
        Undisturbed(SIGNALS.map(|signal| unsafe { libc::signal(signal, libc::SIG_IGN) }))
    }
}

impl Drop for Undisturbed {
    fn drop(&mut self) {
        for (signal, handler) in SIGNALS.into_iter().zip(self.0) {
            // SAFETY: this is the handler that the signal had.
            unsafe { libc::signal(signal, handler) };
        }
    }
}
