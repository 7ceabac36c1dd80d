//! `file:` URIs and paths.

use std::ffi::OsString;
use std::os::unix::ffi::OsStringExt;
use std::path::{Path, PathBuf};

use gen_lsp_types::Uri;
use percent_encoding::percent_decode_str;

use crate::workspace::uri_path;

/// `None` for what is no local file.
pub fn to_path(uri: &Uri) -> Option<PathBuf> {
    let rest = uri.0.strip_prefix("file:")?;
    let path = rest.strip_prefix("//").map_or(rest, |rest| rest.strip_prefix("localhost").unwrap_or(rest));
    path.starts_with('/').then(|| OsString::from_vec(percent_decode_str(path).collect()).into())
}

pub fn from_path(path: &Path) -> Uri {
    format!("file://{}", uri_path(path)).into()
}

/// Without symbolic links, also for a file that is not saved yet.
pub fn real(path: &Path) -> PathBuf {
    let in_real_folder = || Some(path.parent()?.canonicalize().ok()?.join(path.file_name()?));
    path.canonicalize().ok().or_else(in_real_folder).unwrap_or_else(|| path.into())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_path_survives_and_other_schemes_have_none() {
        let path = Path::new("/my project/größe #1%.c");
        assert_eq!(from_path(path).0, "file:///my%20project/gr%C3%B6%C3%9Fe%20%231%25.c");
        assert_eq!(to_path(&from_path(path)).unwrap(), path);
        assert_eq!(to_path(&"file:/a+b.c".into()).unwrap(), Path::new("/a+b.c"));
        assert_eq!((to_path(&"untitled:1".into()), to_path(&"file://host/a.c".into())), (None, None));
    }
}
