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
    /// The hash of the head of the function that holds it.
    pub function: u64,
    /// Bytes of [`Segments::joined`].
    tokens: Vec<Range<usize>>,
    /// The hashes of its text, of its names alone, and of the `#if` groups around it.
    text: u64,
    names: u64,
    condition: u64,
    open_parentheses: i64,
}

pub struct Segments {
    /// An empty one stands for each end of the file.
    pub all: Vec<Segment>,
    /// The file without its line splices.
    joined: Vec<u8>,
    /// The positions of the directives.
    directives: Vec<usize>,
    /// The sum of the hashes of the marks whose clauses have arguments.
    claims: u64,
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

impl Segments {
    pub fn of(text: &[u8], reads_strings: bool) -> Segments {
        let (joined, offsets) = without_splices(text);
        let mut reader =
            Reader { joined: &joined, reads_strings, segments: vec![Segment::default()], ..Reader::default() };
        let mut at = 0;
        while at < joined.len() {
            let end = at + token_length(&joined[at..]);
            reader.read(at..end, offsets[at]..offsets[end - 1] + 1);
            at = end;
        }
        reader.close();
        reader.segments.push(Segment { range: text.len()..text.len(), ..Segment::default() });
        let Reader { segments, directives, claims, .. } = reader;
        Segments { all: segments, joined, directives, claims }
    }

    /// The segments that these bytes touch, and the rest of a macro's call that starts there.
    pub fn touching(&self, bytes: &Range<usize>) -> Range<usize> {
        let first = self.all.partition_point(|segment| segment.range.end <= bytes.start);
        let mut end = self.all.partition_point(|segment| segment.range.start < bytes.end).max(first);
        let mut open: i64 = self.all[first..end].iter().map(|segment| segment.open_parentheses).sum();
        while let Some(next) = self.all.get(end).filter(|_| open > 0) {
            (open, end) = (open + next.open_parentheses, end + 1);
        }
        first..end
    }

    fn tokens(&self, segment: &Segment) -> Vec<&[u8]> {
        segment.tokens.iter().map(|token| &self.joined[token.clone()]).collect()
    }

    /// The statements that count, in order.
    pub fn statements(&self, interests: &Interests) -> Vec<&Segment> {
        let mut is_in_list = false;
        let mut counts = |segment: &&Segment| {
            let tokens = self.tokens(segment);
            let assigns =
                |pair: &[&[u8]]| matches!(pair, [b"&", name] | [name, b"="] if holds(&interests.assigned, name));
            let counts = is_in_list
                || tokens.iter().any(|token| holds(&interests.named, token))
                || tokens.windows(2).any(assigns);
            let is_code = tokens.first().is_some_and(|first| *first != b"#");
            // An initialiser's list is part of its statement.
            is_in_list = match tokens[..] {
                [.., b"=", b"{"] if is_code => counts,
                [.., b";"] if is_code => false,
                _ => is_in_list,
            };
            counts && is_code
        };
        let has_names = !interests.assigned.is_empty() || !interests.named.is_empty();
        let all = if has_names { &self.all[..] } else { &[] };
        all.iter().filter(|segment| [0, segment.function].contains(&interests.function)).filter(&mut counts).collect()
    }

    /// The tally of the directives and statements that count, which is 0 if there are none, and a piece for each run.
    pub fn fingerprints(&self, interests: &Interests, runs: &[Range<usize>]) -> (u64, Vec<Piece>) {
        let (mut tally, mut undefinitions) = (self.claims, Vec::new());
        let hash_at = |at: usize, undefinitions: &[usize]| match &self.all[at] {
            segment if segment.tokens.is_empty() => 0,
            segment => {
                mix(mix(segment.text, segment.condition), undefinitions.partition_point(|&each| each < at) as u64)
            }
        };
        for &at in &self.directives {
            if let [_, verb @ (b"define" | b"undef"), name, ..] = self.tokens(&self.all[at])[..]
                && holds(&interests.macros, name)
            {
                tally = tally.wrapping_add(hash_at(at, &undefinitions));
                undefinitions.extend((verb == b"undef").then_some(at));
            }
        }
        let statements = self.statements(interests).into_iter().map(|each| mix(each.names, each.condition));
        let piece = |run: &Range<usize>| {
            let add = |hash: u64, at| hash.wrapping_mul(FACTOR).wrapping_add(hash_at(at, &undefinitions));
            Piece { length: run.len(), hash: run.clone().fold(0, add) }
        };
        (tally.wrapping_add(statements.fold(0, mix)), runs.iter().map(piece).collect())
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
    joined: &'a [u8],
    reads_strings: bool,
    segments: Vec<Segment>,
    directives: Vec<usize>,
    claims: u64,
    /// For each open `#if` group, the hash of the directives that lead to its present branch.
    conditions: Vec<u64>,
    braces: usize,
    function: u64,
    is_spaced: bool,
    open: Segment,
}

impl<'a> Reader<'a> {
    fn open_token(&self, position: usize) -> &'a [u8] {
        self.open.tokens.get(position).map_or(&[], |token| &self.joined[token.clone()])
    }

    /// A token has a place in the joined text, and one in the file.
    fn read(&mut self, joined: Range<usize>, range: Range<usize>) {
        let (token, is_directive) = (&self.joined[joined.clone()], self.open_token(0) == b"#");
        match token {
            [b'\n' | b'\r'] if is_directive => self.close(),
            [0..=b' '] => {}
            [b'/', _, ..] if token.contains_str("kernlift kernel") && token.contains(&b'(') => {
                self.claims = self.claims.wrapping_add(hash_of(token.iter().copied().filter(|&byte| byte > b' ')));
            }
            [b'/', _, ..] => {}
            _ => {
                if token == b"#" && !is_directive {
                    self.close();
                }
                return self.add(joined, range, is_directive);
            }
        }
        self.is_spaced = true;
    }

    fn add(&mut self, joined: Range<usize>, range: Range<usize>, is_directive: bool) {
        let token = &self.joined[joined.clone()];
        // A space tells `a + ++b` from `a++ + b`, and a macro's body from its parameters.
        let is_apart = matches!(token, b"+" | b"-" | b"&")
            && token == self.open_token(self.open.tokens.len().wrapping_sub(1))
            || token == b"(" && is_directive && self.open_token(1) == b"define" && self.open.tokens.len() == 3;
        let is_skipped = token[0] == b'"' && !is_directive && !self.reads_strings;
        let (open, hash) = (&mut self.open, hash_of(token.iter().copied()));
        open.text = mix(open.text, if is_skipped { 0 } else { hash ^ u64::from(is_apart && self.is_spaced) });
        if is_word_byte(token[0]) && !token[0].is_ascii_digit() {
            open.names = mix(open.names, hash);
        }
        open.range = if open.tokens.is_empty() { range } else { open.range.start..range.end };
        open.tokens.push(joined);
        self.is_spaced = false;
        match token {
            _ if is_directive => {}
            b"(" => open.open_parentheses += 1,
            b")" => open.open_parentheses -= 1,
            b";" | b"{" | b"}" => self.end_statement(token[0]),
            _ => {}
        }
    }

    fn end_statement(&mut self, last: u8) {
        if last == b'{' && self.braces == 0 {
            self.function = self.open.text;
        }
        self.close();
        self.braces = (self.braces + usize::from(last == b'{')).saturating_sub(usize::from(last == b'}'));
        if self.braces == 0 {
            self.function = 0;
        }
    }

    fn close(&mut self) {
        if self.open.tokens.is_empty() {
            return;
        }
        let condition = self.conditions.last().copied().unwrap_or(0);
        if self.open_token(0) == b"#" {
            self.directives.push(self.segments.len());
            let (verb, has_clause) =
                (self.open_token(1), (0..self.open.tokens.len()).any(|at| self.open_token(at) == b"("));
            if verb.starts_with(b"el") || verb == b"endif" {
                self.conditions.pop();
            }
            if verb.starts_with(b"el") || verb.starts_with(b"if") {
                self.conditions.push(mix(condition, self.open.text));
            }
            if verb == b"pragma" && self.open_token(2) == b"kernlift" && has_clause {
                self.claims = self.claims.wrapping_add(self.open.text);
            }
        }
        self.segments.push(Segment { condition, function: self.function, ..std::mem::take(&mut self.open) });
    }
}

fn holds(names: &BTreeSet<String>, token: &[u8]) -> bool {
    str::from_utf8(token).is_ok_and(|word| names.contains(word))
}
