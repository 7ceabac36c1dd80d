//! Tells a change that only follows moved lines from one that alters the program.

use std::sync::LazyLock;

use bstr::ByteSlice;
use regex::bytes::Regex;

use super::{File, Message, Place};
use crate::base::{Code, Severity};
use crate::source::edits::TAG;

/// Line numbers in places, and the keys and checksums that cover them.
static NUMBERING: LazyLock<Regex> = LazyLock::new(|| {
    let pattern = r#"(?-u)\.[ch]:\d+|(checksum|interface) [0-9a-f]+|KERNLIFT_[0-9A-F]{16}|"[0-9a-f]{16}""#;
    Regex::new(pattern).expect("the pattern is valid")
});

impl File {
    /// Whether the two versions differ in more than layout, line numbers and where declarations are inserted.
    pub fn is_stale(&self) -> bool {
        self.is_changed() && self.before.as_deref().map(essence) != self.after.as_deref().map(essence)
    }

    /// Says so, at the first line that would change.
    pub fn staleness(&self) -> Message {
        let [before, after] = [&self.before, &self.after].map(|text| text.as_deref().unwrap_or_default().lines());
        let line = before.zip(after).take_while(|(before, after)| before == after).count() as u32 + 1;
        let place = Place { path: self.path.clone(), line, column: 1, ..Place::default() };
        let text = "this file is not what `kernlift rewrite` makes of the sources now";
        Message::new(Severity::Error, Code::Stale, place, text, "run `kernlift rewrite --write`")
    }
}

fn essence(text: &[u8]) -> Vec<Vec<u8>> {
    let is_declaration = |line: &&[u8]| {
        ["#include ", "static ", "extern "].iter().any(|start| line.starts_with_str(start)) && line.ends_with_str(TAG)
    };
    let text = NUMBERING.replace_all(text, b"");
    let (mut declarations, others): (Vec<&[u8]>, Vec<&[u8]>) = text.lines().partition(is_declaration);
    declarations.sort();
    [others, declarations]
        .map(|lines| lines.concat().into_iter().filter(|byte| !byte.is_ascii_whitespace()).collect())
        .into()
}
