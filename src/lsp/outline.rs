//! The functions, loops and marks of a file as it is typed, found by brackets alone.
//!
//! This needs no compiler, so it is quick and survives half-typed code. It only decides what to offer; the pipeline
//! decides what comes of it.

use std::ops::Range;

use crate::front::{Unit, is_keyword};
use crate::source::marks::{self, Request};
use crate::source::{Written, statements};

pub struct Outline {
    pub written: Written,
    /// In order, so a loop follows what holds it.
    pub items: Vec<Item>,
    pub marks: Vec<Mark>,
}

/// A function's definition or a loop.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Item {
    pub range: Range<usize>,
    /// What comes before the body.
    pub header: Range<usize>,
    pub function: Option<Function>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Function {
    pub name: String,
    pub is_static: bool,
    pub integer_parameters: Vec<String>,
}

/// `kernlift kernel`, perhaps with malformed clauses.
pub struct Mark {
    pub range: Range<usize>,
    /// Up to the end of the code that it stands before.
    pub covers: Range<usize>,
}

impl Item {
    pub fn name(&self, written: &Written) -> String {
        match &self.function {
            Some(function) => format!("function {}", function.name),
            None => format!("loop at line {}", written.line_of(self.range.start)),
        }
    }
}

impl Outline {
    pub fn new(text: &[u8]) -> Outline {
        let (written, unit) = (Written::new(text.into()), Unit::new(0, text.into()));
        let items = items(&unit);
        let mark = |range: Range<usize>| {
            let next = unit.tokens.partition_point(|token| token.start < range.end) as u32;
            let start = unit.tokens.get(statements::after_labels(&unit, next) as usize).map_or(0, |token| token.start);
            let item = items.iter().rfind(|item| item.header.contains(&start));
            let end = item.map_or_else(|| bytes(&unit, next..statements::end(&unit, next)).end, |item| item.range.end);
            Mark { covers: range.start..end.max(range.end), range }
        };
        let found = marks::find(&written).into_iter().filter(|mark| !matches!(mark.request, Ok(Request::Data(_))));
        Outline { marks: found.map(|each| mark(each.range)).collect(), items, written }
    }

    /// The items around an offset, outermost first. The blanks before an item count as part of it.
    pub fn around(&self, at: usize) -> impl DoubleEndedIterator<Item = &Item> {
        let start = |item: &Item| self.written.bare_line_start(item.range.start).unwrap_or(item.range.start);
        self.items.iter().filter(move |item| at <= item.range.end && start(item) <= at)
    }

    /// The innermost mark that covers an offset.
    pub fn mark_at(&self, at: usize) -> Option<&Mark> {
        let start = |mark: &Mark| self.written.bare_line_start(mark.range.start).unwrap_or(mark.range.start);
        self.marks.iter().rfind(|mark| start(mark) <= at && at <= mark.covers.end)
    }

    /// The words from a mark to its code's first parenthesis, among which is a marked prototype's name.
    pub fn marked_words(&self) -> impl Iterator<Item = String> {
        self.marks.iter().flat_map(|mark| {
            let words = self.written.within(mark.covers.clone()).iter().map(|&word| self.written.string(word));
            words.take_while(|word| word != "(")
        })
    }
}

fn bytes(unit: &Unit, tokens: Range<u32>) -> Range<usize> {
    let start = unit.tokens.get(tokens.start as usize).map_or(unit.bytes.len(), |token| token.start);
    let last = unit.tokens[..(tokens.end as usize).min(unit.tokens.len())].last();
    start..last.map_or(start, |token| token.end.max(start))
}

pub fn items(unit: &Unit) -> Vec<Item> {
    let (mut items, mut start, mut at) = (Vec::new(), 0, 0);
    while (at as usize) < unit.tokens.len() {
        let end = unit.after(at);
        if let Some((first, function)) = function_before(unit, start..at) {
            items.push(Item {
                range: bytes(unit, first..end),
                header: bytes(unit, first..at),
                function: Some(function),
            });
            items.extend(loops(unit, at..end));
            start = end;
        } else if matches!(unit.text(at), b";" | b"{" | b"}") {
            start = end;
        }
        at = end;
    }
    items
}

/// The function whose header these tokens are, if a body follows them, and its first token.
fn function_before(unit: &Unit, tokens: Range<u32>) -> Option<(u32, Function)> {
    if unit.text(tokens.end) != b"{" || tokens.is_empty() || unit.text(tokens.end - 1) != b")" {
        return None;
    }
    let name = unit.partner(tokens.end - 1).checked_sub(1).filter(|&name| name >= tokens.start)?;
    if !unit.is_word(name) || is_keyword(unit.text(name)) || statements::is_loop(unit, name) {
        return None;
    }
    if matches!(unit.text(name), b"if" | b"switch") {
        return None;
    }
    let inside = Vec::from_iter(name + 2..tokens.end - 1);
    let is_integer = |words: &&[u32]| {
        words.len() > 1 && words.iter().all(|&at| unit.is_word(at) && !matches!(unit.text(at), b"float" | b"double"))
    };
    let parameters = inside.split(|&at| unit.text(at) == b",").filter(is_integer);
    let function = Function {
        name: unit.string(name).into(),
        is_static: (tokens.start..name).any(|at| unit.text(at) == b"static"),
        integer_parameters: parameters.map(|words| unit.string(words[words.len() - 1]).into()).collect(),
    };
    // A macro that makes whole declarations needs no semicolon, but is no part of what follows it.
    let ends_macro = |&at: &u32| {
        unit.text(at) == b")"
            && unit.tokens[at as usize].line < unit.tokens[at as usize + 1].line
            && !unit.text(unit.partner(at).saturating_sub(1)).starts_with(b"__")
    };
    Some(((tokens.start..name - name.min(1)).rfind(ends_macro).map_or(tokens.start, |at| at + 1), function))
}

fn loops(unit: &Unit, body: Range<u32>) -> Vec<Item> {
    let (mut found, mut ends_of_do) = (Vec::new(), Vec::new());
    for at in body.filter(|&at| statements::is_loop(unit, at)) {
        let is_do = unit.text(at) == b"do";
        ends_of_do.extend(is_do.then(|| statements::end(unit, at + 1)));
        if !ends_of_do.contains(&at) {
            let header = bytes(unit, at..if is_do { at + 1 } else { unit.after(at + 1) });
            found.push(Item { range: bytes(unit, at..statements::end(unit, at)), header, function: None });
        }
    }
    found
}

#[cfg(test)]
mod tests {
    use super::*;

    fn headers(text: &str) -> Vec<&str> {
        Outline::new(text.as_bytes()).items.iter().map(|item| &text[item.header.clone()]).collect()
    }

    #[test]
    fn macros_and_do_loops_are_read() {
        let text = "struct s { int a; } v;\nTABLE(x)\nAPI real f(int n, T(a, n)) { do for (;;) a; while (b); }";
        assert_eq!(headers(text), ["API real f(int n, T(a, n))", "do", "for (;;)"]);
    }

    #[test]
    fn a_half_typed_function_does_not_hide_the_next() {
        let text = "void f(void) { if (a) { g(; }\n}\nvoid h(int n) { while (n) n--; }";
        assert_eq!(headers(text)[headers(text).len() - 2..], ["void h(int n)", "while (n)"]);
        (0..text.len()).for_each(|end| _ = headers(&text[..end]));
    }
}
