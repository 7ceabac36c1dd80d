//! Looks for marks in a source and its headers, far faster than a preprocessor would.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use bstr::ByteSlice;
use serde::{Deserialize, Serialize};

use crate::base::Family;
use crate::pipeline::Source;
use crate::source::edits::TAG;
use crate::workspace::settings::Settings;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize, Serialize)]
pub enum Marking {
    #[default]
    None,
    Possible,
    /// `kernlift rewrite` has been here, so it is compiled as it is.
    Rewritten,
}

/// Follows each `#include` whatever the `#if` around it, to each file that it could mean outside the system's folders.
pub fn marking(source: &Source, settings: &Settings) -> Marking {
    let pragmas = settings.from.iter().map(|family| match family {
        Family::OpenMp => "omp ",
        Family::OpenAcc => "acc ",
        Family::Scop => "scop",
    });
    let signs: Vec<&str> = pragmas.chain(settings.kernels.iter().map(String::as_str)).chain(["kernlift"]).collect();
    let mut folders = Vec::from_iter(source.values_of(&["-I", "-iquote"]).map(PathBuf::from));
    folders.extend(std::env::var_os("CPATH").iter().flat_map(std::env::split_paths));
    let candidates = |beside: Option<&Path>, name: &Path| -> Vec<PathBuf> {
        beside.into_iter().chain(folders.iter().map(PathBuf::as_path)).map(|folder| folder.join(name)).collect()
    };
    let forced = source.values_of(&["-include", "-imacros"]).map(Path::new);
    let mut pending: Vec<PathBuf> = forced.flat_map(|name| candidates(Some(Path::new("")), name)).collect();
    pending.push(source.name.clone());
    let (mut tried, mut read, mut marking) = (HashSet::new(), HashSet::new(), Marking::None);
    while let Some(path) = pending.pop() {
        let Some(text) = tried.insert(path.clone()).then(|| read_once(&path, &mut read)).flatten() else { continue };
        if signs.iter().any(|sign| text.contains_str(sign)) {
            if text.contains_str(TAG) {
                return Marking::Rewritten;
            }
            marking = Marking::Possible;
        }
        for operand in operands(&text) {
            let name = operand.get(1..).and_then(|rest| rest[..rest.find_byteset("\">")?].to_path().ok());
            match (operand.first(), name) {
                (Some(b'"'), Some(name)) => pending.extend(candidates(path.parent(), name)),
                (Some(b'<'), Some(name)) => pending.extend(candidates(None, name)),
                // Only the preprocessor knows what a macro includes.
                _ => marking = Marking::Possible,
            }
        }
    }
    marking
}

/// A file has endless names where headers include each other through `..`.
fn read_once(path: &Path, read: &mut HashSet<(u64, u64)>) -> Option<Vec<u8>> {
    use std::os::unix::fs::MetadataExt;
    let metadata = path.metadata().ok().filter(|metadata| metadata.is_file())?;
    read.insert((metadata.dev(), metadata.ino())).then(|| std::fs::read(path).ok())?
}

/// What follows each `#include` on its line.
fn operands(text: &[u8]) -> impl Iterator<Item = &[u8]> {
    text.find_iter("include").filter_map(|at| {
        let before = text[..at].trim_ascii_end().strip_suffix(b"#")?;
        let line = &before[before.rfind_byteset("\r\n").map_or(0, |end| end + 1)..];
        let is_directive = matches!(line.trim_ascii(), [] | [0xEF, 0xBB, 0xBF] | [.., b'*', b'/']);
        let rest = text[at + "include".len()..].lines().next().filter(|_| is_directive)?;
        Some(rest.strip_prefix(b"_next").unwrap_or(rest).trim_ascii())
    })
}
