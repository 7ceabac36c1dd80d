//! Gives lang-c one declaration, in spellings that it can read, and maps its offsets back to tokens.

use std::collections::BTreeSet;
use std::ops::Range;

use lang_c::ast::{ExternalDeclaration, Identifier};
use lang_c::driver::{Config, Flavor, parse_preprocessed};
use lang_c::span::Node;

use super::Checked;
use crate::base::{Code, Diagnostic, Span};
use crate::front::Unit;
use crate::front::declarations::{skip_attributes, tag_and_body};
use crate::front::keywords::{Keyword, keyword};
use crate::front::lexer::TokenKind;

/// The greatest height of a syntax tree, where an operator counts 1 and a bracket [`BRACKET_HEIGHT`].
const MAX_HEIGHT: usize = 3000;
const BRACKET_HEIGHT: usize = 10;
/// lang-c can also read a leading `--` as two signs, so each one doubles the time until it finds an error.
const MOST_PREFIXES: usize = 12;

/// Stands for the operand that `a ?: b` leaves out.
pub const OMITTED: &str = "__kernlift_omitted";
/// An attribute whose operand has the type after the colon of `enum name : type`.
pub const ENUM_BASE: &str = "enum_base";
/// An attribute that stands for one with an unknown effect on layout.
const UNKNOWN_LAYOUT: &str = "unknown_layout";

/// The attributes that change what code means. All others are dropped.
const MEANINGFUL: &[&str] = &[
    "packed",
    "aligned",
    "mode",
    "cleanup",
    "vector_size",
    "ext_vector_type",
    "neon_vector_type",
    "matrix_type",
    "ms_struct",
    "scalar_storage_order",
    "randomize_layout",
    "address_space",
    "copy",
];

/// One parsed declaration.
pub struct Parsed {
    pub tree: Option<ExternalDeclaration>,
    pub height: usize,
    words: Vec<Word>,
}

/// A piece of the text that lang-c reads.
struct Word {
    offset: usize,
    /// Its token, after any that were dropped just before it.
    span: Span,
    /// The literal or name that it stands in for.
    original: Vec<u8>,
}

impl Parsed {
    pub const EMPTY: Parsed = Parsed { tree: None, height: 0, words: Vec::new() };

    /// Parses `tokens` between two pieces of plain C. `is_type` knows the typedefs of file scope.
    pub fn parse(
        unit: &Unit,
        tokens: Range<u32>,
        (before, after): (&str, &str),
        is_type: &dyn Fn(&str) -> bool,
    ) -> Checked<Parsed> {
        let whole = unit.span(tokens.clone());
        let height = height(unit, tokens.clone());
        if height > MAX_HEIGHT {
            return Err(Diagnostic::error(Code::TooLarge, whole, "this code is nested too deeply")
                .help("split long expressions and chains of `else if` into several statements"));
        }
        let names: BTreeSet<_> = tokens.clone().filter(|&at| unit.is_word(at)).map(|at| unit.text(at)).collect();
        let types =
            names.into_iter().filter(|name| !name.starts_with(b"_Float") && is_type(&String::from_utf8_lossy(name)));
        let text = types.map(|name| format!("typedef int {};", plain_name(name))).collect::<String>() + before;
        let declaration = unit.holder(tokens.start);
        let mut writer = Writer {
            unit,
            is_type,
            text,
            words: Vec::new(),
            unwritten: tokens.start,
            body: declaration.and_then(|found| found.body).unwrap_or(u32::MAX),
            implicit_int: declaration.and_then(|found| found.implicit_int).filter(|_| before.is_empty()),
        };
        writer.all(tokens);
        let mut source = Parsed { tree: None, height, words: writer.words };
        let config = Config { cpp_command: String::new(), cpp_options: Vec::new(), flavor: Flavor::ClangC11 };
        match parse_preprocessed(&config, writer.text + after) {
            Ok(mut parse) => source.tree = parse.unit.0.pop().map(|node| node.node),
            Err(error) => {
                let span = source.word_at(error.offset).or(source.words.last()).map_or(whole, |word| word.span);
                let message = format!("kernlift cannot read the C at `{}`", unit.string(span.end.saturating_sub(1)));
                return Err(Diagnostic::error(Code::Unreadable, span, message)
                    .help("if the compiler accepts it, move it into a function that no kernel needs"));
            }
        }
        Ok(source)
    }

    /// Makes every node report this place.
    pub fn placed_at(mut self, span: Span) -> Parsed {
        self.words.iter_mut().for_each(|word| word.span = span);
        self
    }

    fn word_at(&self, offset: usize) -> Option<&Word> {
        self.words.get(self.words.partition_point(|word| word.offset < offset))
    }

    fn words_of<T>(&self, node: &Node<T>) -> &[Word] {
        let position = |offset| self.words.partition_point(|word| word.offset < offset);
        self.words.get(position(node.span.start)..position(node.span.end)).unwrap_or_default()
    }

    pub fn span<T>(&self, node: &Node<T>) -> Span {
        let words = self.words_of(node);
        words.first().zip(words.last()).map_or(Span::NONE, |(first, last)| first.span.to(last.span))
    }

    /// The literals that a node is made of.
    pub fn literals<T>(&self, node: &Node<T>) -> Vec<&[u8]> {
        self.words_of(node).iter().map(|word| &word.original[..]).filter(|text| !text.is_empty()).collect()
    }

    pub fn name(&self, identifier: &Node<Identifier>) -> String {
        match self.word_at(identifier.span.start).filter(|word| !word.original.is_empty()) {
            Some(word) => String::from_utf8_lossy(&word.original).into(),
            None => identifier.node.name.clone(),
        }
    }
}

/// A name in the letters that lang-c accepts.
fn plain_name(name: &[u8]) -> String {
    let plain = |&byte: &u8| match byte {
        b'$' | b'\\' | 0x80.. => format!("__{byte:x}"),
        _ => char::from(byte).into(),
    };
    name.iter().map(plain).collect()
}

/// An upper bound on the height of the syntax tree of these tokens. There is none for what would take too long to parse.
fn height(unit: &Unit, tokens: Range<u32>) -> usize {
    #[derive(Default)]
    struct Level {
        operators: usize,
        prefixes: usize,
        statements: usize,
        inner: usize,
        height: usize,
    }
    let (mut outer, mut level, mut highest) = (Vec::new(), Level::default(), 0);
    for at in tokens {
        let text = unit.text(at);
        match text {
            b"(" | b"[" | b"{" => outer.push(std::mem::take(&mut level)),
            b")" | b"]" | b"}" => {
                let inner = level.height + BRACKET_HEIGHT;
                level = outer.pop().unwrap_or_default();
                level.inner = level.inner.max(inner);
                level.operators += 1;
            }
            b"if" | b"for" | b"while" | b"do" | b"switch" | b"case" => level.statements += 2,
            b"sizeof" => level.operators += 1,
            b"++" | b"--" if !follows_operand(unit, at) => {
                (level.operators, level.prefixes) = (level.operators + 1, level.prefixes + 1);
                if level.prefixes + outer.iter().map(|each: &Level| each.prefixes).sum::<usize>() > MOST_PREFIXES {
                    return usize::MAX;
                }
            }
            _ => level.operators += usize::from(unit.tokens[at as usize].kind == TokenKind::Punctuator),
        }
        level.height = level.height.max(level.operators + level.statements + level.inner);
        highest = highest.max(level.height + outer.len() * BRACKET_HEIGHT);
        if matches!(text, b"," | b";" | b"}") {
            (level.operators, level.prefixes, level.inner) = (0, 0, 0);
            if text != b"," && unit.text(at + 1) != b"else" {
                level.statements = 0;
            }
        }
    }
    highest
}

fn follows_operand(unit: &Unit, at: u32) -> bool {
    at.checked_sub(1).is_some_and(|before| unit.is_word(before) || matches!(unit.text(before), b")" | b"]"))
}

struct Writer<'a> {
    unit: &'a Unit,
    is_type: &'a dyn Fn(&str) -> bool,
    text: String,
    words: Vec<Word>,
    /// The first token that no word covers yet.
    unwritten: u32,
    body: u32,
    implicit_int: Option<u32>,
}

impl Writer<'_> {
    fn all(&mut self, tokens: Range<u32>) {
        let mut at = tokens.start;
        while at < tokens.end {
            at = self.next(at);
        }
    }

    fn word(&mut self, token: u32, text: &str, original: &[u8]) {
        let span = self.unit.span(self.unwritten.min(token)..token + 1);
        self.unwritten = self.unwritten.max(token + 1);
        self.words.push(Word { offset: self.text.len(), span, original: original.into() });
        self.insert(text);
    }

    fn insert(&mut self, text: &str) {
        self.text.push_str(text);
        self.text.push(' ');
    }

    fn wrapped(&mut self, before: &str, tokens: Range<u32>, after: &str) {
        self.insert(before);
        self.all(tokens);
        self.insert(after);
    }

    /// Writes the operand of `typeof`. lang-c tries an expression first, which a qualifier without meaning prevents.
    fn type_operand(&mut self, before: &str, open: u32, after: &str) {
        let close = self.unit.partner(open);
        let ends_as_type = matches!(self.unit.text(close.saturating_sub(1)), b"*" | b"const");
        let hint = if ends_as_type || self.starts_type(open + 1) && self.unit.text(open + 2) == b"(" {
            "_Nonnull"
        } else {
            ""
        };
        self.wrapped(&format!("{before}({hint}"), open + 1..close, "");
        self.word(close, &format!("){after}"), b"");
    }

    fn starts_type(&self, at: u32) -> bool {
        keyword(self.unit.text(at)).is_some_and(|kind| kind != Keyword::Attribute)
            && !matches!(self.unit.text(at), b"__extension__" | b"__asm" | b"__asm__")
            || (self.unit.is_word(at) && (self.is_type)(&self.unit.string(at)))
    }

    /// Writes the token or construct at `at`, and gives the token after it.
    fn next(&mut self, at: u32) -> u32 {
        let unit = self.unit;
        let (text, following) = (unit.text(at), unit.text(at + 1));
        let operand = at + 2..unit.partner(at + 1);
        let after_operand = unit.after(at + 1);
        if self.implicit_int == Some(at) {
            self.insert("int");
        }
        if at == self.body {
            self.redeclare_parameters();
        }
        if skip_attributes(unit, at) != at {
            return self.attributes(at);
        }
        match (text, following) {
            (b"struct" | b"union" | b"enum", _) => return self.tagged(at),
            (b"_Static_assert" | b"static_assert", b"(") => {
                self.unwritten = after_operand + 1;
                return self.unwritten;
            }
            (b"asm" | b"__asm" | b"__asm__", b"(") if at < self.body => {}
            (b"_Alignas" | b"alignas", b"(") if self.starts_type(at + 2) => {
                self.wrapped("__attribute__((aligned(_Alignof(", operand, "))))");
            }
            (b"_Alignas" | b"alignas", b"(") => self.wrapped("__attribute__((aligned(", operand, ")))"),
            (b"alignof", b"(") if !self.starts_type(at + 2) => return self.single(at),
            (b"_Alignof" | b"alignof" | b"__alignof" | b"__alignof__", b"(") => {
                self.word(at, "_Alignof", b"");
                self.type_operand("(__typeof__", at + 1, ")");
            }
            (b"typeof" | b"__typeof" | b"__typeof__" | b"typeof_unqual" | b"__typeof_unqual__", b"(") => {
                self.word(at, "__typeof__", b"");
                self.type_operand("", at + 1, "");
            }
            (b"__builtin_types_compatible_p", b"(") => {
                self.single(at);
                let comma = self.comma(operand.clone());
                self.wrapped("(sizeof(", operand.start..comma, "),");
                self.wrapped("sizeof(", comma + 1..operand.end, "))");
            }
            // lang-c's rarest types stand in for those that it lacks.
            (b"_BitInt", b"(") => self.word(at, "_Decimal64x", b""),
            _ => return self.single(at),
        }
        after_operand
    }

    /// lang-c forgets that a parameter hides a typedef, unless it is also declared in the old style.
    fn redeclare_parameters(&mut self) {
        let unit = self.unit;
        let close = self.body.saturating_sub(1);
        let (mut at, mut has_type) = (unit.partner(close) + 1, false);
        while at < close {
            let (text, kind) = (unit.text(at), keyword(unit.text(at)));
            if kind.is_none() && has_type && self.starts_type(at) {
                self.insert(&format!("int {};", plain_name(text)));
            }
            has_type = text != b"," && (has_type || self.starts_type(at) && kind != Some(Keyword::Modifier));
            at = unit.after(if kind == Some(Keyword::Tag) { at + 1 } else { at });
        }
    }

    /// The first comma outside brackets, or the end.
    fn comma(&self, tokens: Range<u32>) -> u32 {
        let mut at = tokens.start;
        while at < tokens.end && self.unit.text(at) != b"," {
            at = self.unit.after(at);
        }
        at
    }

    fn single(&mut self, at: u32) -> u32 {
        let unit = self.unit;
        let Some(token) = unit.tokens.get(at as usize) else { return at + 1 };
        let (text, following) = (unit.text(at), unit.text(at + 1));
        let is_declaration = |at| self.starts_type(at) && (unit.is_word(at + 1) || keyword(unit.text(at)).is_some());
        let spelling = match text {
            b"__extension__" | b"_Nullable" | b"_Nonnull" | b"_Null_unspecified" => return at + 1,
            b"__thread" | b"thread_local" => "_Thread_local",
            b"__const__" => "const",
            b"constexpr" if unit.is_word(at + 1) => "const",

            b"__int128" => "_Decimal128x",
            b"__real__" | b"__imag__" | b"__real" | b"__imag" => "(_Decimal64x)",
            b"register" if !self.starts_type(at + 1) && matches!(unit.text(at + 2), b"," | b";" | b"=") => {
                "register int"
            }
            b"?" if following == b":" => &format!("? {OMITTED}"),
            b":" if following == b"}" || is_declaration(at + 1) => ": ;",
            b"{" if following == b"}" && self.follows_cast(at) => &format!("{{ {OMITTED}"),
            _ => {
                match token.kind {
                    TokenKind::Number | TokenKind::Character => self.word(at, "0", text),
                    TokenKind::String => self.word(at, "\"\"", text),
                    _ if text.is_ascii() && !text.contains(&b'$') && !text.contains(&b'\\') => {
                        self.word(at, &unit.string(at), b"");
                    }
                    _ => self.word(at, &plain_name(text), text),
                }
                return at + 1;
            }
        };
        self.word(at, spelling, b"");
        at + 1
    }

    fn follows_cast(&self, at: u32) -> bool {
        let close = at.saturating_sub(1);
        let before = self.unit.partner(close).saturating_sub(1);
        at > self.body
            && self.unit.text(close) == b")"
            && (!self.unit.is_word(before) || self.unit.text(before) == b"return")
    }

    /// Writes the meaningful ones of the attributes that start at `at`, and gives the token after them all.
    fn attributes(&mut self, mut at: u32) -> u32 {
        let end = skip_attributes(self.unit, at);
        while at < end {
            let is_standard = self.unit.text(at) == b"[";
            let open = if is_standard { at + 1 } else { at + 2 };
            let (mut item, close) = (open + 1, self.unit.partner(open));
            while item < close {
                let comma = self.comma(item..close);
                let name = if self.unit.text(item + 1) == b":" { item + 3 } else { item };
                if MEANINGFUL.contains(&self.unit.string(name).trim_matches('_')) {
                    match is_standard {
                        true => self.insert(&format!("__attribute__(({UNKNOWN_LAYOUT}))")),
                        false => self.wrapped("__attribute__((", name..comma, "))"),
                    }
                }
                item = comma + 1;
            }
            at = self.unit.after(open - 1);
        }
        end
    }

    /// lang-c misreads what stands between `struct` and `{`, other than the tag, so that moves behind the `}`.
    fn tagged(&mut self, at: u32) -> u32 {
        let (tag, body) = tag_and_body(self.unit, at);
        self.single(at);
        let after_tag = tag.map_or(skip_attributes(self.unit, at + 1), |tag| self.single(tag));
        let Some(body) = body else { return after_tag };
        let end = self.unit.after(body);
        self.all(body..end);
        let written = self.words.len();
        self.attributes(at + 1);
        if after_tag < body {
            self.wrapped(&format!("__attribute__(({ENUM_BASE}(("), after_tag + 1..body, ")0)))");
        }
        let brace = self.unit.span(end - 1..end);
        self.words[written..].iter_mut().for_each(|word| word.span = brace);
        end
    }
}
