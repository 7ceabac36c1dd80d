//! A view of the file system in which some files have other contents.
//!
//! The real path `/a/b` is `ROOT/a/b`. The folders above the replaced files, and those that the compiler starts from,
//! are real folders of symbolic links to their entries, so `..` and quoted includes work as they do outside.

use std::collections::BTreeSet;
use std::fs;
use std::io;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::process::Command;

use bstr::ByteSlice;
use tempfile::TempDir;

use super::flags::{map_paths, writes_report};
use super::{command, failed};
use crate::pipeline::{Source, Stop, Texts};

pub struct Mirror {
    /// `None` if every text is already on disk.
    root: Option<TempDir>,
    /// Some folder's entries are left out.
    pub is_sparse: bool,
}

pub fn scratch_folder() -> Result<TempDir, Stop> {
    let parent = std::env::temp_dir();
    parent.canonicalize().and_then(|parent| TempDir::with_prefix_in("kernlift-", parent)).map_err(failed(&parent))
}

fn include_folders(source: &Source) -> impl Iterator<Item = PathBuf> {
    source.values_of(&["-I", "-iquote"]).map(|name| source.directory.join(name))
}

/// The folders on the way to a source and its headers. Any of them may hold a link to a folder of the project.
fn searched_folders(source: &Source) -> Vec<PathBuf> {
    let paths = Vec::from_iter(include_folders(source).chain([source.directory.join(&source.name)]));
    let steps = paths.iter().flat_map(|path| path.ancestors()).flat_map(Path::canonicalize);
    steps.filter(|step| step.is_dir()).collect()
}

impl Mirror {
    pub fn new(sources: &[&Source], texts: &Texts) -> Result<Mirror, Stop> {
        Mirror::build(sources, texts, false)
    }

    /// Leaves out the files and folders in a folder that merely lies above the project. They may be thousands, and
    /// only an include that climbs out of the project needs one, so that fails.
    pub fn sparse(sources: &[&Source], texts: &Texts) -> Result<Mirror, Stop> {
        let may_search_there = |source: &&Source| source.values_of(&["-isystem", "-idirafter"]).next().is_some();
        Mirror::build(sources, texts, !sources.iter().any(may_search_there))
    }

    fn build(sources: &[&Source], texts: &Texts, may_skip: bool) -> Result<Mirror, Stop> {
        let is_on_disk = |path: &Path, text: &[u8]| fs::read(path).is_ok_and(|saved| saved == text);
        let replaced: Vec<_> = texts.iter().filter(|(path, text)| !is_on_disk(path, text)).collect();
        if replaced.is_empty() {
            return Ok(Mirror { root: None, is_sparse: false });
        }
        let mut mirror = Mirror { root: Some(scratch_folder()?), is_sparse: false };
        let holders = texts.keys().filter_map(|path| path.parent());
        let starts = sources.iter().map(|source| source.directory.as_path());
        let searched: BTreeSet<PathBuf> = sources.iter().flat_map(|source| searched_folders(source)).collect();
        let included = sources.iter().flat_map(|source| include_folders(source)).flat_map(|path| path.canonicalize());
        let included = Vec::from_iter(included);
        let used: BTreeSet<&Path> = holders.chain(starts).chain(included.iter().map(PathBuf::as_path)).collect();
        let folders: BTreeSet<&Path> =
            used.iter().copied().chain(searched.iter().map(PathBuf::as_path)).flat_map(Path::ancestors).collect();
        for folder in &folders {
            fs::create_dir_all(mirror.path(folder)).map_err(failed(folder))?;
        }
        for (path, text) in replaced {
            fs::write(mirror.path(path), text).map_err(failed(path))?;
        }
        for folder in &folders {
            let only_links = may_skip && !used.contains(folder);
            mirror.is_sparse |= only_links;
            mirror.link_entries(folder, only_links).map_err(failed(folder))?;
        }
        Ok(mirror)
    }

    fn link_entries(&self, folder: &Path, only_links: bool) -> io::Result<()> {
        // A folder that may be entered but not listed holds only what is already mirrored.
        for entry in fs::read_dir(folder).into_iter().flatten().flatten() {
            let path = entry.path();
            let is_link = entry.file_type().is_ok_and(|kind| kind.is_symlink());
            if only_links && !is_link {
                continue;
            }
            let target = if is_link { path.canonicalize().map(|target| self.path(&target)).ok() } else { None };
            match symlink(target.as_ref().unwrap_or(&path), self.path(&path)) {
                Err(error) if error.kind() != io::ErrorKind::AlreadyExists => return Err(error),
                _ => {}
            }
        }
        Ok(())
    }

    /// A relative path stays as it is.
    fn path(&self, real: &Path) -> PathBuf {
        match (&self.root, real.strip_prefix("/")) {
            (Some(root), Ok(rest)) => root.path().join(rest),
            _ => real.into(),
        }
    }

    /// The source's compiler with its flags, but without the file.
    pub fn compiler(&self, source: &Source) -> Command {
        let mut command = command(&source.compiler);
        command.current_dir(self.path(&source.directory)).env_remove("PWD");
        let flags = source.flags.iter().filter(|flag| !writes_report(flag)).cloned();
        command.args(map_paths(&Vec::from_iter(flags), |path| self.path(path)));
        if let Some(root) = &self.root {
            // `__FILE__` keeps its value.
            command.arg(format!("-fmacro-prefix-map={}/=/", root.path().display()));
            let own = ["-ffile-prefix-map=/", "-fmacro-prefix-map=/"];
            let maps = source.flags.iter().filter_map(|flag| own.iter().find_map(|name| flag.strip_prefix(name)));
            command.args(maps.map(|map| format!("-fmacro-prefix-map={}/{map}", root.path().display())));
        }
        command
    }

    pub fn name_of(&self, source: &Source) -> PathBuf {
        let is_like_flag =
            source.name.as_os_str().as_encoded_bytes().first().is_some_and(|first| b"-@".contains(first));
        if is_like_flag { Path::new(".").join(&source.name) } else { self.path(&source.name) }
    }

    pub fn with_real_paths(&self, text: &[u8]) -> Vec<u8> {
        match &self.root {
            Some(root) => text.replace(root.path().as_os_str().as_encoded_bytes(), ""),
            None => text.into(),
        }
    }
}
