//! Fingerprints of parts of a file, which `runtime/fingerprint.c` finds again wherever those parts have moved.
//!
//! A file is cut into *segments*: each directive, and the code up to each `;`, `{` or `}`. A segment's hash leaves out
//! comments and layout, and takes in the `#if` groups around it. The two readers must agree byte for byte, so this one
//! is as crude as the runtime's and does not use the lexer.

use std::collections::BTreeSet;
use std::ops::Range;

use bstr::ByteSlice;

/// What a reader looks out for.
#[derive(Clone, Debug, Default)]
pub struct Interests {
    /// Each `#define` and `#undef` of these counts.
    pub macros: BTreeSet<String>,
    /// A statement counts if it assigns one of these or takes its address.
    pub assigned: BTreeSet<String>,
    /// A statement counts if it names one of these.
    pub named: BTreeSet<String>,
    /// Only the statements of this function count; 0 stands for all.
    pub function: u64,
    pub reads_strings: bool,
}

#[derive(Clone, Debug, Default)]
pub struct Segment {
    pub range: Range<usize>,
    hash: u64,
    /// The hash of the head of the function that holds it.
    pub function: u64,
    /// It is a statement that the [`Interests`] count.
    pub counts: bool,
    open_parentheses: i64,
}

pub struct Fingerprints {
    /// An empty one stands for each end of the file.
    pub segments: Vec<Segment>,
    /// Of the directives and statements that count; 0 if there are none.
    pub tally: u64,
}

/// A run of segments.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Piece {
    pub length: usize,
    pub hash: u64,
}

const FACTOR: u64 = 0x9E37_79B9_7F4A_7C15;

fn mix(hash: u64, value: u64) -> u64 {
    let product = (hash ^ value).wrapping_add(1).wrapping_mul(FACTOR);
    product ^ product >> 32
}

fn hash_of(bytes: impl IntoIterator<Item = u8>) -> u64 {
    bytes.into_iter().fold(0, |hash, byte| mix(hash, byte.into()))
}

fn is_word_byte(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || byte == b'_' || byte == b'$' || byte >= 0x80
}

impl Fingerprints {
    pub fn of(text: &[u8], interests: &Interests) -> Fingerprints {
        let (joined, offsets) = without_splices(text);
        let mut reader = Reader { interests: interests.clone(), ..Reader::default() };
        reader.segments.push(Segment::default());
        let mut at = 0;
        while at < joined.len() {
            let length = token_length(&joined[at..]);
            reader.read(&joined[at..at + length], offsets[at]..offsets[at + length - 1] + 1);
            at += length;
        }
        reader.close();
        reader.segments.push(Segment { range: text.len()..text.len(), ..Segment::default() });
        Fingerprints { segments: reader.segments, tally: reader.directives.wrapping_add(reader.statements) }
    }

    /// The segments that these bytes touch, and the rest of a macro's call that starts there.
    pub fn touching(&self, bytes: &Range<usize>) -> Range<usize> {
        let first = self.segments.partition_point(|segment| segment.range.end <= bytes.start);
        let mut end = self.segments.partition_point(|segment| segment.range.start < bytes.end).max(first);
        let mut open: i64 = self.segments[first..end].iter().map(|segment| segment.open_parentheses).sum();
        while let Some(next) = self.segments.get(end).filter(|_| open > 0) {
            (open, end) = (open + next.open_parentheses, end + 1);
        }
        first..end
    }

    pub fn piece(&self, segments: Range<usize>) -> Piece {
        let hash = self.segments[segments.clone()]
            .iter()
            .fold(0, |hash: u64, segment| hash.wrapping_mul(FACTOR).wrapping_add(segment.hash));
        Piece { length: segments.len(), hash }
    }
}

/// With the offset that each byte had.
fn without_splices(text: &[u8]) -> (Vec<u8>, Vec<usize>) {
    let (mut joined, mut offsets) = (Vec::new(), Vec::new());
    let mut at = if text.starts_with("\u{feff}".as_bytes()) { 3 } else { 0 };
    while at < text.len() {
        let blanks = || text[at + 1..].iter().take_while(|byte| b" \t\r".contains(byte)).count();
        if text[at] == b'\\' && text.get(at + 1 + blanks()) == Some(&b'\n') {
            at += blanks() + 2;
        } else {
            joined.push(text[at]);
            offsets.push(at);
            at += 1;
        }
    }
    (joined, offsets)
}

/// Of the comment, literal, word or other byte that starts the text.
fn token_length(text: &[u8]) -> usize {
    let is_break = |byte: u8| byte == b'\n' || byte == b'\r';
    match *text {
        [b'/', b'*', ..] => text[2..].find("*/").map_or(text.len(), |end| end + 4),
        [b'/', b'/', ..] => text.iter().take_while(|&&byte| !is_break(byte)).count(),
        [quote @ (b'"' | b'\''), ..] => {
            let mut at = 1;
            while at < text.len() && text[at] != quote && !is_break(text[at]) {
                at += if text[at] == b'\\' && at + 1 < text.len() { 2 } else { 1 };
            }
            at + usize::from(text.get(at) == Some(&quote))
        }
        [first, ..] if is_word_byte(first) => {
            text.iter().take_while(|&&byte| is_word_byte(byte) || byte == b'\'' && first.is_ascii_digit()).count()
        }
        _ => 1,
    }
}

#[derive(Default)]
struct Reader<'a> {
    interests: Interests,
    segments: Vec<Segment>,
    /// For each open `#if` group, the hash of the directives that lead to its present branch.
    conditions: Vec<u64>,
    braces: usize,
    function: u64,
    undefinitions: u64,
    directives: u64,
    statements: u64,
    is_in_list: bool,
    is_spaced: bool,
    previous: &'a [u8],
    /// The segment so far, its tokens, and the hash of its names alone.
    open: Segment,
    tokens: Vec<&'a [u8]>,
    names: u64,
}

impl<'a> Reader<'a> {
    fn starts_with(&self, tokens: &[&str]) -> bool {
        self.tokens.len() >= tokens.len() && self.tokens.iter().zip(tokens).all(|(a, b)| *a == b.as_bytes())
    }

    fn read(&mut self, token: &'a [u8], range: Range<usize>) {
        let is_directive = self.starts_with(&["#"]);
        match token {
            [b'\n' | b'\r'] if is_directive => self.close(),
            [0..=b' '] => {}
            [b'/', _, ..] if token.contains_str("kernlift kernel") && token.contains_str("extent(") => {
                let clauses = token.iter().copied().filter(|&byte| byte > b' ');
                self.directives = self.directives.wrapping_add(hash_of(clauses));
            }
            [b'/', _, ..] => {}
            b"#" if !is_directive => {
                self.close();
                return self.add(token, range);
            }
            _ => return self.add(token, range),
        }
        self.is_spaced = true;
    }

    fn add(&mut self, token: &'a [u8], range: Range<usize>) {
        let (interests, is_directive) = (&self.interests, self.starts_with(&["#"]));
        // A space tells `a + ++b` from `a++ + b`, and a macro's body from its parameters.
        let is_apart = matches!(token, b"+" | b"-" | b"&") && token == self.previous
            || token == b"(" && self.starts_with(&["#", "define"]) && self.tokens.len() == 3;
        let is_skipped = token[0] == b'"' && !is_directive && !interests.reads_strings;
        let hash = hash_of(token.iter().copied());
        self.open.hash = mix(self.open.hash, if is_skipped { 0 } else { hash ^ u64::from(is_apart && self.is_spaced) });
        if is_word_byte(token[0]) && !token[0].is_ascii_digit() {
            self.names = mix(self.names, hash);
        }
        self.open.counts |= holds(&interests.named, token)
            || self.previous == b"&" && holds(&interests.assigned, token)
            || token == b"=" && holds(&interests.assigned, self.previous);
        self.open.open_parentheses +=
            i64::from(token == b"(" && !is_directive) - i64::from(token == b")" && !is_directive);
        self.open.range = if self.tokens.is_empty() { range } else { self.open.range.start..range.end };
        self.tokens.push(token);
        let opens_list = token == b"{" && self.previous == b"=";
        (self.previous, self.is_spaced) = (token, false);
        if is_directive || !matches!(token, b";" | b"{" | b"}") {
            return;
        }
        if token == b"{" && self.braces == 0 {
            self.function = self.open.hash;
        }
        // An initialiser's list is part of its statement.
        self.is_in_list = token != b";" && (self.is_in_list || opens_list && self.open.counts);
        self.close();
        self.braces = (self.braces + usize::from(token == b"{")).saturating_sub(usize::from(token == b"}"));
        if self.braces == 0 {
            self.function = 0;
        }
        self.open.counts = self.is_in_list;
    }

    fn close(&mut self) {
        if self.tokens.is_empty() {
            return;
        }
        let mut segment = std::mem::take(&mut self.open);
        let condition = self.conditions.last().copied().unwrap_or(0);
        let text = segment.hash;
        segment.hash = mix(mix(text, condition), self.undefinitions);
        segment.function = self.function;
        let is_in_scope = [0, self.function].contains(&self.interests.function);
        segment.counts &= is_in_scope && !self.starts_with(&["#"]);
        if segment.counts {
            self.statements = mix(self.statements, mix(self.names, condition));
        }
        match self.tokens[..] {
            [b"#", [b'i', b'f', ..], ..] => self.conditions.push(mix(condition, text)),
            [b"#", [b'e', b'l', ..], ..] => {
                self.conditions.pop();
                self.conditions.push(mix(condition, text));
            }
            [b"#", b"endif", ..] => _ = self.conditions.pop(),
            [b"#", verb @ (b"define" | b"undef"), name, ..] if holds(&self.interests.macros, name) => {
                self.directives = self.directives.wrapping_add(segment.hash);
                self.undefinitions += u64::from(verb == b"undef");
            }
            [b"#", b"pragma", b"kernlift", ..] if self.tokens.contains(&&b"extent"[..]) => {
                self.directives = self.directives.wrapping_add(text);
            }
            _ => {}
        }
        self.segments.push(segment);
        self.tokens.clear();
        self.names = 0;
    }
}

fn holds(names: &BTreeSet<String>, token: &[u8]) -> bool {
    str::from_utf8(token).is_ok_and(|word| names.contains(word))
}
