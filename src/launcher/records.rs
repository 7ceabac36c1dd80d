//! How each object was compiled, kept in the user's cache folder from the compilation to the link.
//!
//! A record that is missing, or is of another version of its object, only leaves that object as it is.

use std::fs::{self, DirBuilder};
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use serde::{Deserialize, Serialize};

use super::includes::Marking;
use crate::pipeline::Source;

const FOLDER: &str = "kernlift-objects";
const FORMAT_VERSION: u32 = 1;

#[derive(Deserialize, Serialize)]
pub struct Record {
    version: u32,
    pub source: Source,
    pub marking: Marking,
    object: Option<Stamp>,
}

/// A file's time and size.
type Stamp = (SystemTime, u64);

fn stamp(path: &Path) -> Option<Stamp> {
    let metadata = path.metadata().ok().filter(|metadata| metadata.is_file())?;
    Some((metadata.modified().ok()?, metadata.len()))
}

fn place_of(object: &Path) -> Option<PathBuf> {
    let name = blake3::hash(object.canonicalize().ok()?.as_os_str().as_encoded_bytes()).to_hex();
    Some(dirs::cache_dir()?.join(FOLDER).join(&name[..32]))
}

impl Record {
    pub fn new(source: Source) -> Record {
        Record { version: FORMAT_VERSION, source, marking: Marking::None, object: None }
    }

    pub fn of_object(object: &Path) -> Option<Record> {
        let record: Record = serde_json::from_slice(&fs::read(place_of(object)?).ok()?).ok()?;
        let is_current = record.version == FORMAT_VERSION && record.object == stamp(object);
        (is_current && !record.is_older_than(&record.source.path)).then_some(record)
    }

    pub fn store(&mut self, object: &Path) {
        self.object = stamp(object);
        if let (Some(path), Some(_), Ok(text)) = (place_of(object), self.object, serde_json::to_vec(self)) {
            _ = DirBuilder::new()
                .recursive(true)
                .mode(0o700)
                .create(path.with_file_name(""))
                .and_then(|()| fs::write(path, text));
        }
    }

    /// Whether the file has changed, or gone, since the object was made.
    pub fn is_older_than(&self, file: &Path) -> bool {
        self.object.zip(stamp(file)).is_none_or(|((made, _), (changed, _))| made < changed)
    }

    pub fn has_side_files(&self) -> bool {
        let starts = ["--coverage", "-ftest-coverage", "-fprofile-", "-gsplit-dwarf"];
        self.source.flags.iter().any(|flag| starts.iter().any(|start| flag.starts_with(start)))
    }
}
