//! A file's text as an editor holds it, and positions in it.

use std::ops::Range;

use gen_lsp_types::{self as lsp, Position, PositionEncodingKind, TextEdit};
use similar::{Algorithm, DiffTag, capture_diff_slices};

use crate::pipeline::Place;

const BOM: &str = "\u{feff}";

/// What a position's column counts.
#[derive(Clone, Copy, Debug)]
pub enum Encoding {
    Utf8,
    Utf16,
    Utf32,
}

impl Encoding {
    /// The client lists its favourite first, and always knows UTF-16.
    pub fn choose(offered: &[PositionEncodingKind]) -> Encoding {
        let known = |kind| [Encoding::Utf8, Encoding::Utf16, Encoding::Utf32].into_iter().find(|it| &it.kind() == kind);
        offered.iter().find_map(known).unwrap_or(Encoding::Utf16)
    }

    pub fn kind(self) -> PositionEncodingKind {
        match self {
            Encoding::Utf8 => PositionEncodingKind::UTF8,
            Encoding::Utf16 => PositionEncodingKind::UTF16,
            Encoding::Utf32 => PositionEncodingKind::UTF32,
        }
    }

    fn width(self, letter: char) -> usize {
        match self {
            Encoding::Utf8 => letter.len_utf8(),
            Encoding::Utf16 => letter.len_utf16(),
            Encoding::Utf32 => 1,
        }
    }
}

pub struct Text {
    pub string: String,
    line_starts: Vec<usize>,
    encoding: Encoding,
}

impl Text {
    pub fn new(string: String, encoding: Encoding) -> Text {
        let ends_line = |&(at, found): &(usize, &str)| found == "\n" || !string[at..].starts_with("\r\n");
        let breaks = string.match_indices(['\n', '\r']).filter(ends_line);
        let line_starts = std::iter::once(0).chain(breaks.map(|(at, _)| at + 1)).collect();
        Text { string, line_starts, encoding }
    }

    /// As an editor shows a file: without its byte order mark, and as Latin-1 if it is not UTF-8.
    pub fn decode(bytes: &[u8], encoding: Encoding) -> Text {
        let bytes = bytes.strip_prefix(BOM.as_bytes()).unwrap_or(bytes);
        let latin = |_| bytes.iter().copied().map(char::from).collect();
        Text::new(String::from_utf8(bytes.into()).unwrap_or_else(latin), encoding)
    }

    /// The text that these bytes are, where this one stands for the same file.
    pub fn successor(&self, bytes: &[u8]) -> String {
        let bom = if self.string.starts_with(BOM) { BOM } else { "" };
        [bom, &Text::decode(bytes, self.encoding).string].concat()
    }

    pub fn position(&self, at: usize) -> Position {
        let line = self.line_starts.partition_point(|&start| start <= at) - 1;
        let start = self.line_starts[line];
        let before = self.string[start..].char_indices().take_while(|(offset, _)| start + offset < at);
        Position::new(line as u32, before.map(|(_, letter)| self.encoding.width(letter)).sum::<usize>() as u32)
    }

    pub fn range(&self, bytes: Range<usize>) -> lsp::Range {
        lsp::Range::new(self.position(bytes.start), self.position(bytes.end))
    }

    /// A column past the end of its line means that end, and a line past the last one the end of the text.
    pub fn offset(&self, position: Position) -> usize {
        let Some(&start) = self.line_starts.get(position.line as usize) else { return self.string.len() };
        let mut column = 0;
        let is_reached = |letter| {
            column += self.encoding.width(letter);
            letter == '\r' || letter == '\n' || column > position.character as usize
        };
        self.string[start..].find(is_reached).map_or(self.string.len(), |offset| start + offset)
    }

    pub fn bytes(&self, range: lsp::Range) -> Range<usize> {
        let start = self.offset(range.start);
        start..self.offset(range.end).max(start)
    }

    /// Where a place of the pipeline lies in this text of its file.
    pub fn find(&self, place: &Place) -> Range<usize> {
        if place.file_text.len() == self.string.len() {
            return place.range.clone();
        }
        if place.file_text.is_empty() {
            let start = self.offset(Position::new(place.line.saturating_sub(1), 0));
            return start..start;
        }
        // The pipeline has replaced the bytes that are not UTF-8, so only characters can be counted.
        let offset = |at: usize| {
            let count = place.file_text.get(..at).map_or(0, |before| before.chars().count());
            let mut letters = self.string.char_indices().skip(self.string.starts_with(BOM).into());
            letters.nth(count).map_or(self.string.len(), |(offset, _)| offset)
        };
        offset(place.range.start)..offset(place.range.end)
    }

    /// Small edits that give `new`, so that the cursor and the other bytes stay where they are.
    pub fn edits_to(&self, new: &str) -> Vec<TextEdit> {
        let [old_lines, new_lines] = [&self.string, new].map(|text| Vec::from_iter(text.split_inclusive('\n')));
        let (mut edits, mut at) = (Vec::new(), 0);
        for step in capture_diff_slices(Algorithm::Patience, &old_lines, &new_lines) {
            let old = old_lines[step.old_range()].concat();
            if step.tag() != DiffTag::Equal {
                let new = new_lines[step.new_range()].concat();
                let (head, tail) = shared_ends(&old, &new);
                edits.push(TextEdit::new(
                    self.range(at + head..at + old.len() - tail),
                    new[head..new.len() - tail].into(),
                ));
            }
            at += old.len();
        }
        edits
    }
}

/// The bytes that saving a text over this file gives.
pub fn encode_like(text: &str, saved: &[u8]) -> Vec<u8> {
    let latin = || text.chars().map(|letter| u8::try_from(letter).ok()).collect();
    let bom = if saved.starts_with(BOM.as_bytes()) && !text.starts_with(BOM) { BOM } else { "" };
    str::from_utf8(saved).err().and_then(|_| latin()).unwrap_or_else(|| [bom, text].concat().into())
}

/// The lengths of the common start and end. They lie within one line each, since no position splits a CRLF.
fn shared_ends(old: &str, new: &str) -> (usize, usize) {
    fn shared(a: impl Iterator<Item = char>, b: impl Iterator<Item = char>) -> usize {
        a.zip(b).take_while(|&(a, b)| a == b && a != '\r' && a != '\n').map(|(letter, _)| letter.len_utf8()).sum()
    }
    let head = shared(old.chars(), new.chars());
    let (old, new) = (&old[head..], &new[head..]);
    let ending = ["\r\n", "\n"].into_iter().find(|end| old.ends_with(end) && new.ends_with(end));
    let [old_line, new_line] = [old, new].map(|text| &text[..text.len() - ending.map_or(0, str::len)]);
    if old_line.ends_with('\r') || new_line.ends_with('\r') {
        return (head, 0);
    }
    (head, old.len() - old_line.len() + shared(old_line.chars().rev(), new_line.chars().rev()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn columns_follow_the_encoding_and_all_three_line_breaks_count() {
        for (encoding, column) in [(Encoding::Utf8, 6), (Encoding::Utf16, 3), (Encoding::Utf32, 2)] {
            let text = Text::new("a\r\nb\rc\né😀x\r\n".into(), encoding);
            let (at, position) = (text.string.find('x').unwrap(), Position::new(3, column));
            assert_eq!((text.position(at), text.offset(position)), (position, at));
            assert_eq!((text.offset(Position::new(0, 99)), text.offset(Position::new(9, 0))), (1, text.string.len()));
        }
    }

    #[test]
    fn edits_are_small_and_keep_line_breaks_whole() {
        let edits = Text::new("é(a);\r\nb\r\n".into(), Encoding::Utf16).edits_to("é_k(a);\r\nb\r\nc\r\n");
        let found = Vec::from_iter(edits.iter().map(|edit| (edit.range.start, edit.range.end, &*edit.new_text)));
        let (first, last) = (Position::new(0, 1), Position::new(2, 0));
        assert_eq!(found, [(first, first, "_k"), (last, last, "c\r\n")]);
        assert_eq!(shared_ends("a\r\n", "a\n"), (1, 0));
    }

    #[test]
    fn a_file_comes_back_in_its_own_encoding() {
        for saved in [&b"\xEF\xBB\xBF\xC3\xA9"[..], b"\xE9", b"\xC3\xA9"] {
            let text = Text::decode(saved, Encoding::Utf16);
            assert_eq!((&*text.string, &encode_like(&text.string, saved)[..]), ("é", saved));
        }
    }
}
