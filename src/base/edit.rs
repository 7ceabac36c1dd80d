use std::ops::Range;

/// Replaces some bytes of a file.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Edit {
    pub range: Range<usize>,
    pub text: Vec<u8>,
}

impl Edit {
    pub fn insert(at: usize, text: impl Into<Vec<u8>>) -> Edit {
        Edit { range: at..at, text: text.into() }
    }

    pub fn delete(range: Range<usize>) -> Edit {
        Edit { range, text: Vec::new() }
    }

    /// The text after these edits. Insertions at one place keep their order.
    pub fn apply(edits: &[Edit], text: &[u8]) -> Vec<u8> {
        let mut sorted: Vec<&Edit> = edits.iter().collect();
        sorted.sort_by_key(|edit| (edit.range.start, edit.range.end));
        let (mut result, mut done) = (Vec::with_capacity(text.len()), 0);
        for edit in sorted {
            result.extend(&text[done..edit.range.start.max(done)]);
            result.extend(&edit.text);
            done = done.max(edit.range.end);
        }
        result.extend(&text[done..]);
        result
    }
}
