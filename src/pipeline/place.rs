//! From a unit's tokens to the lines and columns that a user sees.

use std::ops::Range;
use std::path::PathBuf;
use std::sync::Arc;

use similar::{Algorithm, capture_diff_slices};

use super::project::{FileId, Project, Shown};
use crate::base::Span;
use crate::front::lexer::TokenKind;

/// Part of one line of a file as it is on disk.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Place {
    pub path: PathBuf,
    pub line: u32,
    /// In characters, from 1.
    pub column: usize,
    /// The whole file, with bytes that are not UTF-8 replaced; empty for a system header.
    pub file_text: Arc<str>,
    /// Bytes of `file_text`.
    pub range: Range<usize>,
}

impl Project<'_> {
    /// "foo.c:12", in the user's own text.
    pub(super) fn short_place(&self, span: Span) -> String {
        let unit = &self.units[span.unit as usize];
        let line = unit.tokens.get(span.start as usize).map_or(0, |token| token.line);
        format!("{}:{line}", unit.file_of(span.start).path.file_name().unwrap_or_default().to_string_lossy())
    }

    /// Line markers give no columns, so the line's expanded tokens are aligned with its written ones.
    pub(super) fn place(&self, span: Span) -> Place {
        let unit = &self.units[span.unit as usize];
        let line = unit.tokens.get(span.start as usize).map_or(1, |token| token.line);
        let Some(file) = self.file_of(span.unit as usize, span.start) else {
            return Place { path: unit.file_of(span.start).path.clone(), line, column: 1, ..Place::default() };
        };
        let on_line = |token: &u32| {
            let (token, first) = (unit.tokens.get(*token as usize), unit.tokens[span.start as usize]);
            token.is_some_and(|token| (token.file, token.line) == (first.file, first.line))
        };
        let first = (0..=span.start).rev().take_while(on_line).last().unwrap_or(span.start);
        let expanded: Vec<&[u8]> = (first..).take_while(on_line).map(|token| unit.text(token)).collect();

        let written = &self.files[file].written;
        let mut lexemes = written.within(written.line(line)).to_vec();
        lexemes.retain(|lexeme| lexeme.kind != TokenKind::Comment);
        let spelled: Vec<&[u8]> = lexemes.iter().map(|lexeme| &written.text[lexeme.range()]).collect();
        let steps = capture_diff_slices(Algorithm::Myers, &expanded, &spelled);
        let origin = |token: u32| {
            let at = ((token - first) as usize).min(expanded.len() - 1);
            let step = steps.iter().find(|step| step.old_range().contains(&at))?;
            let (old, new) = (step.old_range(), step.new_range());
            let same = new.start + (at - old.start);
            let range = if step.tag() == similar::DiffTag::Equal { same..same + 1 } else { new };
            Some(lexemes.get(range.start)?.start..lexemes.get(range.end.max(range.start + 1) - 1)?.end)
        };
        let start = origin(span.start).map_or(written.line(line).start, |range| range.start);
        let end = origin(span.end.max(span.start + 1) - 1).map_or(written.line(line).end, |range| range.end);
        self.written_place(file, start..end.max(start))
    }

    pub(super) fn written_place(&self, id: FileId, range: Range<usize>) -> Place {
        let file = &self.files[id];
        let (Shown { text, line_starts }, start) = (file.shown(), file.on_disk(range.start));
        let saved = &file.saved[start..file.on_disk(range.end)];
        let inside = saved.split(|byte| b"\r\n".contains(byte)).next().unwrap_or_default();
        let line = line_starts.partition_point(|&(at, _)| at <= start).max(1);
        let (line_start, shown_start) = line_starts[line - 1];
        let before = String::from_utf8_lossy(&file.saved[line_start.min(start)..start]);
        let first = shown_start + before.len();
        Place {
            path: file.path.clone(),
            line: line as u32,
            column: before.chars().count() + 1,
            range: first..first + String::from_utf8_lossy(inside).len(),
            file_text: text.clone(),
        }
    }
}
