//! A unified diff that `git apply` and `patch -p1` both accept.

use std::path::Path;

use similar::{Algorithm, ChangeTag, TextDiff};

use crate::pipeline::{File, is_generated};
use crate::runtime;

/// The changes to files below `root`, named from there.
pub fn unified<'a>(changes: impl Iterator<Item = &'a File>, root: &Path) -> Vec<u8> {
    let mut changes: Vec<&File> = changes.collect();
    // What a reviewer reads comes first: the user's own files, then the kernels, and the runtime last.
    changes.sort_by_key(|file| {
        let is_generated = file.after.as_deref().is_none_or(is_generated);
        (is_generated, file.path.ends_with(runtime::FILE_NAME))
    });
    let mut patch = Vec::new();
    for file in changes {
        let name = file.path.strip_prefix(root).unwrap_or(&file.path);
        for (sign, side, text) in [("---", "a", &file.before), ("+++", "b", &file.after)] {
            let path = if text.is_some() { quoted(&Path::new(side).join(name)) } else { "/dev/null".into() };
            patch.extend(format!("{sign} {path}\n").bytes());
        }
        // Only a line feed ends a line for these tools, so the lines are cut here.
        let [before, after] = [&file.before, &file.after]
            .map(|text| text.as_deref().unwrap_or_default().split_inclusive(|&byte| byte == b'\n').collect::<Vec<_>>());
        // Patience reads better, but indexes every line even of a file that is new.
        let algorithm = if before.is_empty() || after.is_empty() { Algorithm::Myers } else { Algorithm::Patience };
        let diff = TextDiff::configure().algorithm(algorithm).diff_slices(&before, &after);
        for hunk in diff.unified_diff().iter_hunks() {
            patch.extend(format!("{}\n", hunk.header()).bytes());
            for change in hunk.iter_changes() {
                patch.push(match change.tag() {
                    ChangeTag::Equal => b' ',
                    ChangeTag::Delete => b'-',
                    ChangeTag::Insert => b'+',
                });
                patch.extend(change.value());
                if !change.value().ends_with(b"\n") {
                    patch.extend(b"\n\\ No newline at end of file\n");
                }
            }
        }
    }
    patch
}

/// Git's form of an unusual name: in quotes, with octal escapes.
fn quoted(path: &Path) -> String {
    let bytes = path.as_os_str().as_encoded_bytes();
    let is_plain = |byte: u8| byte.is_ascii_graphic() && !b"\"\\".contains(&byte);
    let escape =
        |&byte: &u8| if is_plain(byte) || byte == b' ' { char::from(byte).into() } else { format!("\\{byte:03o}") };
    let text: String = bytes.iter().map(escape).collect();
    if bytes.iter().copied().all(is_plain) { text } else { format!("\"{text}\"") }
}
