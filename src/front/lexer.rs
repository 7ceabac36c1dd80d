//! C's tokens, from source text or from a preprocessor's output. Any bytes are accepted.

use std::borrow::Cow;
use std::ops::Range;

use bstr::ByteSlice;

use crate::base::Edit;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TokenKind {
    /// An identifier or a keyword.
    Word,
    Number,
    Character,
    String,
    /// An operator, a bracket, or a stray byte.
    Punctuator,
    Comment,
    /// From `#` to the end of its logical line, with the comments on it and without the line break.
    Directive,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Lexeme {
    pub kind: TokenKind,
    pub start: usize,
    pub end: usize,
    /// The physical line of `start`, from 1.
    pub line: u32,
}

impl Lexeme {
    pub fn range(self) -> Range<usize> {
        self.start..self.end
    }

    /// The text, without line splices and with digraphs and a name's `\u` escapes replaced.
    pub fn text(self, bytes: &[u8]) -> Cow<'_, [u8]> {
        let raw = &bytes[self.range()];
        if !raw.contains(&b'\\') {
            return Cow::Borrowed(without_digraph(raw));
        }
        let mut lexer = Lexer::fragment(raw, 0..raw.len());
        let joined: Vec<u8> = std::iter::from_fn(|| lexer.take_if(|_| true)).collect();
        Cow::Owned(if self.kind == TokenKind::Word {
            literal_bytes(&[b"\"", &joined[..], b"\""].concat())
        } else {
            joined
        })
    }
}

/// gcc's preprocessor escapes the letters of a name that are not ASCII. This spells them as users do.
pub fn with_plain_names(preprocessed: Vec<u8>) -> Vec<u8> {
    if !preprocessed.contains_str("\\U000") {
        return preprocessed;
    }
    let words = Lexer::fragment(&preprocessed, 0..preprocessed.len()).filter(|lexeme| lexeme.kind == TokenKind::Word);
    let escaped = words.filter(|word| preprocessed[word.range()].contains(&b'\\'));
    let edits: Vec<Edit> =
        escaped.map(|word| Edit { range: word.range(), text: word.text(&preprocessed).into() }).collect();
    Edit::apply(&edits, &preprocessed)
}

pub fn without_digraph(text: &[u8]) -> &[u8] {
    match text {
        b"<:" => b"[",
        b":>" => b"]",
        b"<%" => b"{",
        b"%>" => b"}",
        _ => text,
    }
}

#[derive(Clone)]
pub struct Lexer<'a> {
    bytes: &'a [u8],
    at: usize,
    /// The offset up to which `line` has been counted.
    counted: usize,
    line: u32,
    starts_line: bool,
    has_directives: bool,
}

impl<'a> Lexer<'a> {
    /// Reads a whole file.
    pub fn new(bytes: &'a [u8]) -> Self {
        let start = if bytes.starts_with(b"\xEF\xBB\xBF") { 3 } else { 0 };
        Lexer { has_directives: true, ..Lexer::fragment(bytes, start..bytes.len()) }
    }

    /// Reads a part, such as a directive, in which `#` is an ordinary token. Offsets count from the start of `bytes`.
    pub fn fragment(bytes: &'a [u8], range: Range<usize>) -> Self {
        let (bytes, at) = (&bytes[..range.end], range.start);
        Lexer { bytes, at, counted: at, line: 1, starts_line: true, has_directives: false }
    }

    /// The offset of the next byte that is not part of a line splice.
    fn after_splices(&self) -> usize {
        let mut at = self.at;
        while self.bytes.get(at) == Some(&b'\\') {
            let blanks = self.bytes[at + 1..].iter().take_while(|byte| b" \t\r".contains(byte)).count();
            if self.bytes.get(at + 1 + blanks) != Some(&b'\n') {
                break;
            }
            at += blanks + 2;
        }
        at
    }

    fn take_if(&mut self, test: impl Fn(u8) -> bool) -> Option<u8> {
        let at = self.after_splices();
        let byte = self.bytes.get(at).copied().filter(|&byte| test(byte))?;
        self.at = at + 1;
        Some(byte)
    }

    /// Takes bytes that pass a test up to the next backslash, which is quicker than looking for a splice at each.
    fn skip_plain(&mut self, test: impl Fn(u8) -> bool) {
        let rest = &self.bytes[self.at..];
        self.at += rest.iter().position(|&byte| byte == b'\\' || !test(byte)).unwrap_or(rest.len());
    }

    fn take(&mut self, text: &[u8]) -> bool {
        let start = self.at;
        let found = text.iter().all(|&wanted| self.take_if(|byte| byte == wanted).is_some());
        if !found {
            self.at = start;
        }
        found
    }

    fn take_in_line(&mut self) -> Option<u8> {
        self.take_if(|byte| !is_line_break(byte))
    }

    fn word(&mut self, start: usize) -> TokenKind {
        self.skip_plain(is_word_byte);
        while self.take_if(is_word_byte).is_some() || self.take(b"\\u") || self.take(b"\\U") {}
        if matches!(&self.bytes[start..self.at], b"L" | b"u" | b"U" | b"u8")
            && let Some(quote) = self.take_if(|byte| byte == b'"' || byte == b'\'')
        {
            return self.quoted(quote);
        }
        TokenKind::Word
    }

    fn number(&mut self) -> TokenKind {
        loop {
            let before = self.at;
            self.take(b"'");
            match self.take_if(|byte| is_word_byte(byte) || byte == b'.') {
                Some(b'e' | b'E' | b'p' | b'P') => _ = self.take(b"+") || self.take(b"-"),
                Some(_) => {}
                None => {
                    self.at = before;
                    return TokenKind::Number;
                }
            }
        }
    }

    /// An unclosed quote, as in `#error don't`, ends with its line.
    fn quoted(&mut self, quote: u8) -> TokenKind {
        while let Some(byte) = self.take_in_line().filter(|&byte| byte != quote) {
            if byte == b'\\' {
                self.take_in_line();
            }
        }
        if quote == b'"' { TokenKind::String } else { TokenKind::Character }
    }

    /// Takes the rest of a comment whose `/` has been read, if it is one.
    fn comment(&mut self) -> bool {
        if self.take(b"*") {
            while !self.take(b"*/") && self.take_if(|_| true).is_some() {
                self.skip_plain(|byte| byte != b'*');
            }
        } else if self.take(b"/") {
            while self.take_in_line().is_some() {}
        } else {
            return false;
        }
        true
    }

    fn directive(&mut self) -> TokenKind {
        while let Some(byte) = self.take_in_line() {
            match byte {
                b'"' | b'\'' => _ = self.quoted(byte),
                b'/' => _ = self.comment(),
                _ => self.skip_plain(|byte| !matches!(byte, b'"' | b'\'' | b'/' | b'\n' | b'\r')),
            }
        }
        TokenKind::Directive
    }

    fn punctuator(&mut self, first: u8) -> TokenKind {
        let rests: &[&[u8]] = match first {
            b'<' => &[b"<=", b"<", b"=", b":", b"%"],
            b'>' => &[b">=", b">", b"="],
            b'-' => &[b"-", b"=", b">"],
            b'+' => &[b"+", b"="],
            b'&' => &[b"&", b"="],
            b'|' => &[b"|", b"="],
            b'%' => &[b"=", b">"],
            b'*' | b'/' | b'^' | b'=' | b'!' => &[b"="],
            b':' => &[b">"],
            b'#' => &[b"#"],
            b'.' => &[b".."],
            _ => &[],
        };
        _ = rests.iter().any(|rest| self.take(rest));
        TokenKind::Punctuator
    }
}

impl Iterator for Lexer<'_> {
    type Item = Lexeme;

    fn next(&mut self) -> Option<Lexeme> {
        while let Some(blank) = self.take_if(|byte| byte.is_ascii_whitespace() || byte == 0x0B) {
            self.starts_line |= is_line_break(blank);
        }
        let first = self.take_if(|_| true)?;
        let start = self.at - 1;
        let kind = match first {
            b'0'..=b'9' => self.number(),
            b'.' if self.take_if(|byte| byte.is_ascii_digit()).is_some() => self.number(),
            b'"' | b'\'' => self.quoted(first),
            b'/' if self.comment() => TokenKind::Comment,
            b'#' if self.starts_line && self.has_directives => self.directive(),
            b'\\' if self.take(b"u") || self.take(b"U") => self.word(start),
            _ if is_word_byte(first) => self.word(start),
            _ => self.punctuator(first),
        };
        self.starts_line &= kind == TokenKind::Comment;
        let ends_line =
            |&at: &usize| self.bytes[at] == b'\n' || (self.bytes[at] == b'\r' && self.bytes[at + 1] != b'\n');
        self.line = self.line.saturating_add((self.counted..start).filter(ends_line).count() as u32);
        self.counted = start;
        Some(Lexeme { kind, start, end: self.at, line: self.line })
    }
}

fn is_line_break(byte: u8) -> bool {
    byte == b'\n' || byte == b'\r'
}

fn is_word_byte(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || byte == b'_' || byte == b'$' || byte >= 0x80
}

/// One element of a character or string literal.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Piece {
    /// A byte of the source, or a simple escape.
    Byte(u8),
    /// An octal or hexadecimal escape.
    Value(u32),
    Universal(char),
}

/// What stands between the quotes of a literal, with its escapes read.
pub fn literal_pieces(literal: &[u8]) -> Vec<Piece> {
    let open = literal.iter().position(|byte| b"\"'".contains(byte)).map_or(0, |at| at + 1);
    let mut rest = literal.get(open..literal.len().saturating_sub(1)).unwrap_or_default();
    let mut pieces = Vec::new();
    let digits = |text: &[u8], radix: u32, limit: usize| {
        let values = text.iter().take(limit).map_while(|&byte| char::from(byte).to_digit(radix));
        values.fold((0u32, 0), |(value, count), digit| (value.wrapping_mul(radix).wrapping_add(digit), count + 1))
    };
    while let Some(&first) = rest.first() {
        let (piece, length) = match *rest {
            [b'\\', b'0'..=b'7', ..] => {
                let (value, count) = digits(&rest[1..], 8, 3);
                (Piece::Value(value), 1 + count)
            }
            [b'\\', b'x', ..] => {
                let (value, count) = digits(&rest[2..], 16, usize::MAX);
                (Piece::Value(value), 2 + count)
            }
            [b'\\', letter @ (b'u' | b'U'), ..] => {
                let (value, count) = digits(&rest[2..], 16, if letter == b'u' { 4 } else { 8 });
                (Piece::Universal(char::from_u32(value).unwrap_or_default()), 2 + count)
            }
            [b'\\', letter, ..] => {
                let known = b"abefnrtvE".iter().position(|&known| known == letter);
                (Piece::Byte(known.map_or(letter, |at| b"\x07\x08\x1B\x0C\n\r\t\x0B\x1B"[at])), 2)
            }
            _ => (Piece::Byte(first), 1),
        };
        pieces.push(piece);
        rest = &rest[length..];
    }
    pieces
}

/// The bytes that a narrow literal stands for.
pub fn literal_bytes(literal: &[u8]) -> Vec<u8> {
    let mut bytes = Vec::new();
    for piece in literal_pieces(literal) {
        match piece {
            Piece::Byte(byte) => bytes.push(byte),
            Piece::Value(value) => bytes.push(value as u8),
            Piece::Universal(letter) => bytes.extend(letter.encode_utf8(&mut [0; 4]).bytes()),
        }
    }
    bytes
}

#[cfg(test)]
mod tests {
    use super::*;

    fn texts(source: &str) -> Vec<String> {
        let bytes = source.as_bytes();
        Lexer::new(bytes).map(|lexeme| String::from_utf8_lossy(&lexeme.text(bytes)).into()).collect()
    }

    #[test]
    fn tokens_are_the_longest_possible() {
        let expected = ["a", "++", "+", "b", "<<=", "0x1p-3f", ".5e+2", "1'000", "L'\\''", "[", "...", ".", "."];
        assert_eq!(texts("a+++b<<=0x1p-3f .5e+2 1'000 L'\\''<:....."), expected);
    }

    #[test]
    fn splices_and_comments_continue_a_line() {
        let source = "\u{feff}/**/ #if a /*\r\n*/ \\\r\n b\r\nna\\\nme // c \\\n d\n# error don't\nx # y";
        let expected = ["/**/", "#if a /*\r\n*/  b", "name", "// c  d", "# error don't", "x", "#", "y"];
        assert_eq!(texts(source), expected);
        let lines: Vec<u32> = Lexer::new(source.as_bytes()).map(|lexeme| lexeme.line).collect();
        assert_eq!(lines, [1, 1, 4, 5, 7, 8, 8, 8]);
    }

    #[test]
    fn escapes_are_read() {
        assert_eq!(literal_bytes(br#""a\n\101\x41\\\"\u00e9""#), "a\nAA\\\"é".as_bytes());
    }
}
