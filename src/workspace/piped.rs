//! The source on standard input, which stands in for a file that need not exist.

use std::io::Read;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use super::{failed, located};
use crate::pipeline::Stop;

/// The word for it among the files.
pub const OPERAND: &str = "-";
pub const DEFAULT_NAME: &str = "stdin.c";

/// A process has one standard input, and can read it once.
static PIPED: OnceLock<(PathBuf, Vec<u8>)> = OnceLock::new();

/// Reads it as the file of this name, and gives that file's absolute path.
pub fn read_as(name: &Path) -> Result<PathBuf, Stop> {
    if let Some((path, _)) = source() {
        return Ok(path.into());
    }
    let path = name.canonicalize().or_else(|_| located(name)).map_err(failed(name))?;
    let mut text = Vec::new();
    std::io::stdin().read_to_end(&mut text).map_err(failed(Path::new("standard input")))?;
    Ok(PIPED.get_or_init(|| (path, text)).0.clone())
}

/// Its path and text, if it has been read.
pub fn source() -> Option<(&'static Path, &'static [u8])> {
    PIPED.get().map(|(path, text)| (path.as_path(), text.as_slice()))
}

pub fn text_of(path: &Path) -> Option<&'static [u8]> {
    source().filter(|(own, _)| *own == path).map(|(_, text)| text)
}
