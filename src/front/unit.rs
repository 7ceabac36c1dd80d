//! The output of `cc -E -dD` as tokens, files, directives and top-level declarations.

use std::borrow::Cow;
use std::collections::HashMap;
use std::ffi::OsString;
use std::ops::Range;
use std::os::unix::ffi::OsStringExt;
use std::path::PathBuf;

use super::declarations::{self, Declaration};
use super::lexer::{Lexeme, Lexer, TokenKind, literal_bytes, with_plain_names, without_digraph};
use crate::base::Span;

pub struct Unit {
    /// The position among the project's units, as in [`Span::unit`].
    pub index: u32,
    pub bytes: Vec<u8>,
    pub tokens: Vec<Token>,
    /// The first is the file that was compiled.
    pub files: Vec<File>,
    pub directives: Vec<Directive>,
    pub declarations: Vec<Declaration>,
    definitions: HashMap<String, usize>,
}

#[derive(Clone, Copy, Debug)]
pub struct Token {
    pub kind: TokenKind,
    /// Offsets in [`Unit::bytes`].
    pub start: usize,
    pub end: usize,
    /// A position in [`Unit::files`].
    pub file: u32,
    pub line: u32,
    /// For a bracket, the index of its partner; for another token, its own.
    partner: u32,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct File {
    /// As the line marker gives it, so also `<built-in>` and `<command-line>`.
    pub path: PathBuf,
    pub is_system: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum DirectiveKind {
    Define,
    Undef,
    Pragma,
}

#[derive(Clone, Debug)]
pub struct Directive {
    pub kind: DirectiveKind,
    /// The bytes of the macro's name, or of the pragma's first word.
    pub name: Range<usize>,
    /// The bytes after the name, untrimmed: those of a macro with parameters start with `(`.
    pub rest: Range<usize>,
    pub file: u32,
    pub line: u32,
    pub next_token: u32,
}

impl Unit {
    pub fn new(index: u32, preprocessed: Vec<u8>) -> Unit {
        let preprocessed = with_plain_names(preprocessed);
        let mut reader = Reader::default();
        for lexeme in Lexer::new(&preprocessed) {
            match lexeme.kind {
                TokenKind::Comment => {}
                TokenKind::Directive => reader.directive(&preprocessed, lexeme),
                _ => reader.token(&preprocessed, lexeme),
            }
        }
        let Reader { tokens, mut files, directives, .. } = reader;
        if files.is_empty() {
            files.push(File { path: "<input>".into(), is_system: false });
        }
        let mut unit = Unit {
            index,
            bytes: preprocessed,
            tokens,
            files,
            directives,
            declarations: Vec::new(),
            definitions: HashMap::new(),
        };
        unit.declarations = declarations::cut(&unit);
        let names = unit.declarations.iter().map(Declaration::function_name).enumerate();
        unit.definitions = names.filter_map(|(position, name)| Some((name?.to_string(), position))).collect();
        unit
    }

    /// The text of a token, with digraphs replaced. It is empty past the last one.
    pub fn text(&self, token: u32) -> &[u8] {
        self.tokens.get(token as usize).map_or(&[], |token| without_digraph(&self.bytes[token.start..token.end]))
    }

    pub fn string(&self, token: u32) -> Cow<'_, str> {
        String::from_utf8_lossy(self.text(token))
    }

    pub fn is_word(&self, token: u32) -> bool {
        self.tokens.get(token as usize).is_some_and(|token| token.kind == TokenKind::Word)
    }

    /// The bracket that matches this one. Any other token, and an unmatched bracket, is its own partner.
    pub fn partner(&self, token: u32) -> u32 {
        self.tokens.get(token as usize).map_or(token, |token| token.partner)
    }

    /// The token after this one, or after the group that it opens.
    pub fn after(&self, token: u32) -> u32 {
        self.partner(token).max(token) + 1
    }

    pub fn file_of(&self, token: u32) -> &File {
        &self.files[self.tokens.get(token as usize).map_or(0, |token| token.file as usize)]
    }

    pub fn ever_defines(&self, name: &str) -> bool {
        let is_it =
            |each: &Directive| each.kind == DirectiveKind::Define && self.bytes[each.name.clone()] == *name.as_bytes();
        self.directives.iter().any(is_it)
    }

    /// Whether it is compiled as C89 or C90, which the runtime is not.
    pub fn is_c90(&self) -> bool {
        self.macro_at("__STDC_VERSION__", 0).is_none_or(|version| version.starts_with(b"1994"))
    }

    /// Whether an OpenMP pragma stands before a statement of this span.
    pub fn has_openmp_at(&self, span: Span) -> bool {
        let mut inside = self.directives.iter().filter(|each| (span.start..span.end).contains(&each.next_token));
        inside.any(|each| each.kind == DirectiveKind::Pragma && &self.bytes[each.name.clone()] == b"omp")
    }

    pub fn span(&self, tokens: Range<u32>) -> Span {
        Span { unit: self.index, start: tokens.start, end: tokens.end }
    }

    /// The position in [`Unit::declarations`] of the one that holds this token.
    pub fn declaration_at(&self, token: u32) -> Option<usize> {
        let position = self.declarations.partition_point(|declaration| declaration.span.end <= token);
        self.declarations.get(position).filter(|declaration| declaration.span.start <= token).map(|_| position)
    }

    /// The declaration that holds this token.
    pub fn holder(&self, token: u32) -> Option<&Declaration> {
        self.declaration_at(token).map(|position| &self.declarations[position])
    }

    /// The position in [`Unit::declarations`] of this function's definition. The last one overrides `extern inline`.
    pub fn definition(&self, function: &str) -> Option<usize> {
        self.definitions.get(function).copied()
    }

    /// Makes a prototype count as a definition whose body is its semicolon.
    pub fn define_by_prototype(&mut self, position: usize) {
        let declaration = &mut self.declarations[position];
        declaration.body = Some(declaration.span.end - 1);
        self.definitions.extend(declaration.function_name().map(|name| (name.into(), position)));
    }

    /// What follows a macro's name in the definition that is in force at a token, trimmed.
    pub fn macro_at(&self, name: &str, token: u32) -> Option<&[u8]> {
        let before = &self.directives[..self.directives.partition_point(|directive| directive.next_token <= token)];
        let last = before.iter().rfind(|directive| {
            directive.kind != DirectiveKind::Pragma && self.bytes[directive.name.clone()] == *name.as_bytes()
        })?;
        (last.kind == DirectiveKind::Define).then(|| self.bytes[last.rest.clone()].trim_ascii())
    }
}

#[derive(Default)]
struct Reader {
    tokens: Vec<Token>,
    files: Vec<File>,
    directives: Vec<Directive>,
    file_numbers: HashMap<Vec<u8>, u32>,
    open_brackets: Vec<u32>,
    file: u32,
    /// What turns a line of the output into a line of `file`.
    line_shift: u32,
}

impl Reader {
    fn token(&mut self, bytes: &[u8], lexeme: Lexeme) {
        let index = self.tokens.len() as u32;
        let mut partner = index;
        match without_digraph(&bytes[lexeme.range()]) {
            b"(" | b"[" | b"{" => self.open_brackets.push(index),
            b")" | b"]" | b"}" => {
                if let Some(open) = self.open_brackets.pop() {
                    self.tokens[open as usize].partner = index;
                    partner = open;
                }
            }
            _ => {}
        }
        let Lexeme { kind, start, end, line } = lexeme;
        self.tokens.push(Token {
            kind,
            start,
            end,
            file: self.file,
            line: line.wrapping_add(self.line_shift),
            partner,
        });
    }

    fn directive(&mut self, bytes: &[u8], directive: Lexeme) {
        let mut words = Lexer::fragment(bytes, directive.start + 1..directive.end);
        let Some(first) = words.next() else { return };
        let kind = match &bytes[first.range()] {
            b"define" => DirectiveKind::Define,
            b"undef" => DirectiveKind::Undef,
            b"pragma" => DirectiveKind::Pragma,
            name => {
                let words = std::iter::once(first).chain(words).skip((name == b"line").into());
                return self.line_marker(words.map(|word| &bytes[word.range()]), directive.line);
            }
        };
        let Some(name) = words.next() else { return };
        self.directives.push(Directive {
            kind,
            name: name.range(),
            rest: name.end..directive.end,
            file: self.file,
            line: directive.line.wrapping_add(self.line_shift),
            next_token: self.tokens.len() as u32,
        });
    }

    fn line_marker<'a>(&mut self, mut words: impl Iterator<Item = &'a [u8]>, output_line: u32) {
        let Some(line) = words.next().and_then(|word| str::from_utf8(word).ok()?.parse::<u32>().ok()) else { return };
        self.line_shift = line.wrapping_sub(output_line).wrapping_sub(1);
        let Some(literal) = words.next() else { return };
        // Only a file's first marker counts: gcc also flags a system macro's expansion inside the user's file.
        self.file = *self.file_numbers.entry(literal.to_vec()).or_insert_with(|| {
            let path = OsString::from_vec(literal_bytes(literal)).into();
            self.files.push(File { path, is_system: words.any(|flag| flag == b"3") });
            self.files.len() as u32 - 1
        });
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn line_markers_place_tokens_and_directives() {
        let text = "# 1 \"a \\\"b\\351.c\"\n# 1 \"s.h\" 1 3 4\n#define N 4\nint x;\n# 7 \"a \\\"b\\351.c\" 2\n\n\
                    #pragma omp for\nint y =\n# 9 \"a \\\"b\\351.c\" 3 4\n0;\n#undef N\n";
        let unit = Unit::new(0, text.into());
        assert_eq!(unit.files[0], File { path: OsString::from_vec(b"a \"b\xE9.c".into()).into(), is_system: false });
        assert!(unit.file_of(0).is_system);
        let places: Vec<_> = unit.tokens.iter().map(|token| (token.file, token.line)).collect();
        assert_eq!(places, [(1, 2), (1, 2), (1, 2), (0, 9), (0, 9), (0, 9), (0, 9), (0, 9)]);
        let pragma = &unit.directives[1];
        assert_eq!((pragma.kind, pragma.line, pragma.next_token), (DirectiveKind::Pragma, 8, 3));
        assert_eq!((unit.macro_at("N", 3), unit.macro_at("N", 8)), (Some(&b"4"[..]), None));
    }
}
