use std::path::{Path, PathBuf};

/// The deepest folder that holds all of these absolute ones.
pub fn common_folder<'a>(folders: impl IntoIterator<Item = &'a Path>) -> PathBuf {
    let shared = |a: &'a Path, b: &'a Path| a.ancestors().find(|ancestor| b.starts_with(ancestor)).unwrap_or(a);
    folders.into_iter().reduce(shared).unwrap_or(Path::new("/")).into()
}
