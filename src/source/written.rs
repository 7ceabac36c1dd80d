//! One file before preprocessing: its tokens, comments, directives, lines and `#if` groups.

use std::borrow::Cow;
use std::ops::Range;

use crate::front::lexer::{Lexeme, Lexer, TokenKind};

pub struct Written {
    pub text: Vec<u8>,
    pub lexemes: Vec<Lexeme>,
    pub groups: Vec<Group>,
    directives: Vec<Lexeme>,
    /// Each `#include`, with the last part of its path.
    includes: Vec<(Lexeme, String)>,
    is_renumbered: bool,
    line_starts: Vec<usize>,
}

/// From an `#if` to its `#endif`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Group {
    pub range: Range<usize>,
    /// Where each `#elif` and `#else` starts.
    branches: Vec<usize>,
    /// The names in its conditions.
    pub tested: Vec<String>,
    pub is_include_guard: bool,
    pub holds_only_pragmas: bool,
}

impl Group {
    /// Whether both offsets are inside the group, and in the same branch.
    pub fn joins(&self, a: usize, b: usize) -> bool {
        let branch = |at| self.branches.partition_point(|&start| start < at);
        self.encloses(a) && self.encloses(b) && branch(a) == branch(b)
    }

    pub fn encloses(&self, at: usize) -> bool {
        self.range.start < at && at < self.range.end
    }
}

impl Written {
    pub fn new(text: Vec<u8>) -> Written {
        let first = if text.starts_with("\u{feff}".as_bytes()) { 3 } else { 0 };
        let ends_line = |&at: &usize| text[at] == b'\n' || (text[at] == b'\r' && text.get(at + 1) != Some(&b'\n'));
        let line_starts = std::iter::once(first).chain((0..text.len()).filter(ends_line).map(|at| at + 1)).collect();
        let lexemes: Vec<Lexeme> = Lexer::new(&text).collect();
        let directives = lexemes.iter().copied().filter(|lexeme| lexeme.kind == TokenKind::Directive).collect();
        let (groups, includes, is_renumbered) = Default::default();
        let mut written = Written { lexemes, directives, text, groups, includes, is_renumbered, line_starts };
        written.groups = written.find_groups();
        for directive in written.directives.clone() {
            let name = written.directive_name(directive);
            written.is_renumbered |= name == "line" || name.parse::<u32>().is_ok();
            if name == "include" {
                let path = written.words(directive)[1..].concat();
                let file = path.trim_matches(['"', '<', '>']).rsplit('/').next().unwrap_or_default();
                written.includes.push((directive, file.into()));
            }
        }
        written
    }

    pub fn spelling(&self, lexeme: Lexeme) -> Cow<'_, [u8]> {
        lexeme.text(&self.text)
    }

    pub fn string(&self, lexeme: Lexeme) -> String {
        String::from_utf8_lossy(&self.spelling(lexeme)).into()
    }

    /// The lexemes that are neither comments nor directives.
    pub fn code(&self) -> impl DoubleEndedIterator<Item = Lexeme> {
        self.lexemes.iter().copied().filter(is_code)
    }

    pub fn directives(&self) -> impl Iterator<Item = Lexeme> {
        self.directives.iter().copied()
    }

    /// The lexemes that start in this range.
    pub fn within(&self, range: Range<usize>) -> &[Lexeme] {
        &self.lexemes[self.position(range.start)..self.position(range.end.max(range.start))]
    }

    /// The position of the first lexeme that starts at or after an offset.
    pub fn position(&self, at: usize) -> usize {
        self.lexemes.partition_point(|lexeme| lexeme.start < at)
    }

    /// The tokens of a directive after its `#`; none for another lexeme.
    pub fn parts(&self, directive: Lexeme) -> impl Iterator<Item = Lexeme> {
        let end = if directive.kind == TokenKind::Directive { directive.end } else { directive.start + 1 };
        Lexer::fragment(&self.text, directive.start + 1..end).filter(is_code)
    }

    pub fn words(&self, directive: Lexeme) -> Vec<String> {
        self.parts(directive).map(|part| self.string(part)).collect()
    }

    /// "if", "pragma" and so on; empty for a lexeme that is no directive.
    pub fn directive_name(&self, directive: Lexeme) -> String {
        self.parts(directive).next().map(|name| self.string(name)).unwrap_or_default()
    }

    /// Whether a `#line` hides where its tokens come from.
    pub fn is_renumbered(&self) -> bool {
        self.is_renumbered
    }

    pub fn includes(&self) -> impl Iterator<Item = Lexeme> {
        self.includes.iter().map(|(directive, _)| *directive)
    }

    /// The `#include` lines that name a file of this name, in whatever folder.
    pub fn includes_of(&self, name: &str) -> impl Iterator<Item = Lexeme> {
        self.includes.iter().filter(move |(_, file)| file == name).map(|(directive, _)| *directive)
    }

    /// The line of an offset, from 1.
    pub fn line_of(&self, at: usize) -> u32 {
        self.line_starts.partition_point(|&start| start <= at).max(1) as u32
    }

    /// The bytes of a line, with its line break.
    pub fn line(&self, line: u32) -> Range<usize> {
        let start = |line: usize| self.line_starts.get(line).copied().unwrap_or(self.text.len());
        start(line.max(1) as usize - 1)..start(line.max(1) as usize)
    }

    pub fn line_around(&self, at: usize) -> Range<usize> {
        self.line(self.line_of(at))
    }

    /// The start of the line, if only blanks lie between it and `at`.
    pub fn bare_line_start(&self, at: usize) -> Option<usize> {
        let start = self.line_around(at).start.min(at);
        (self.text[start..at].trim_ascii().is_empty() && !self.is_spliced(start)).then_some(start)
    }

    /// The start of the next line, or the end of the file, if no code lies between `at` and there.
    pub fn bare_line_end(&self, mut at: usize) -> Option<usize> {
        loop {
            let end = self.line_around(at).end;
            let rest = self.within(at..end);
            if rest.iter().any(is_code) {
                return None;
            }
            match rest.last() {
                Some(comment) if comment.end > end => at = comment.end,
                _ if end < self.text.len() && self.is_spliced(end) => at = end,
                _ => return Some(end),
            }
        }
    }

    fn is_spliced(&self, line_start: usize) -> bool {
        let before = &self.text[self.line_around(line_start.saturating_sub(1)).start.min(line_start)..line_start];
        before.trim_ascii_end().ends_with(b"\\")
    }

    /// The line break that the file uses near an offset.
    pub fn line_break(&self, at: usize) -> &'static str {
        match self.text[..self.line_around(at).start.max(self.line(1).end)] {
            [.., b'\r', b'\n'] => "\r\n",
            [.., b'\r'] => "\r",
            _ => "\n",
        }
    }

    /// Whether code at `b` is compiled only if code at `a` is.
    pub fn is_seen_from(&self, a: usize, b: usize) -> bool {
        self.groups.iter().all(|group| !group.encloses(a) || group.joins(a, b))
    }

    fn find_groups(&self) -> Vec<Group> {
        let (mut open, mut closed) = (Vec::<Group>::new(), Vec::new());
        for &lexeme in self.lexemes.iter().filter(|lexeme| lexeme.kind != TokenKind::Comment) {
            let name = self.directive_name(lexeme);
            if name.starts_with("if") {
                let (branches, tested) = Default::default();
                let range = lexeme.range();
                open.push(Group { range, branches, tested, is_include_guard: false, holds_only_pragmas: true });
            }
            let Some(group) = open.last_mut() else { continue };
            if name.starts_with("if") || name.starts_with("el") {
                let words = self.parts(lexeme).skip(1).filter(|part| part.kind == TokenKind::Word);
                group.tested.extend(words.map(|word| self.string(word)).filter(|word| word != "defined"));
                group.branches.extend(name.starts_with("el").then_some(lexeme.start));
            } else if name == "endif" {
                group.range.end = lexeme.end;
                group.is_include_guard = self.is_include_guard(group);
                closed.extend(open.pop());
            } else if name != "pragma" {
                open.iter_mut().for_each(|group| group.holds_only_pragmas = false);
            }
        }
        closed
    }

    fn is_include_guard(&self, group: &Group) -> bool {
        let mut inside = self.within(group.range.clone()).iter().filter(|lexeme| lexeme.kind != TokenKind::Comment);
        let (Some(&test), Some(&definition), Some(_)) = (inside.next(), inside.next(), inside.nth(1)) else {
            return false;
        };
        let (test, definition) = (self.words(test), self.words(definition));
        let is_absence_test = test[0] == "ifndef" || test.get(1).is_some_and(|word| word == "!");
        let mut outside = self.within(0..group.range.start).iter().chain(self.within(group.range.end..usize::MAX));
        matches!(&definition[..], [define, name, ..] if define == "define" && group.tested == [name.as_str()])
            && definition.get(2).is_none_or(|value| value == "1")
            && is_absence_test
            && group.branches.is_empty()
            && outside.all(|&lexeme| lexeme.kind == TokenKind::Comment || self.directive_name(lexeme) == "pragma")
    }
}

pub(super) fn is_code(lexeme: &Lexeme) -> bool {
    !matches!(lexeme.kind, TokenKind::Comment | TokenKind::Directive)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn groups_are_classified() {
        let text = "/* h */\n#ifndef H\n#define H\n#if defined(A) && B\n#pragma x\n#elif C\n#endif\nint x;\n#endif\n";
        let groups = Written::new(text.into()).groups;
        assert_eq!(groups[0].tested, ["A", "B", "C"]);
        assert!(groups[0].holds_only_pragmas && !groups[0].is_include_guard);
        assert!(groups[1].is_include_guard && !groups[1].holds_only_pragmas);
    }

    #[test]
    fn a_default_value_is_no_include_guard() {
        assert!(!Written::new("#ifndef N\n#define N 1\n#endif\n".into()).groups[0].is_include_guard);
    }

    #[test]
    fn a_line_ends_after_its_comments() {
        let written = Written::new("a; /* x\n */ // y\r\nb; c".into());
        assert_eq!((written.bare_line_end(2), written.bare_line_end(20)), (Some(18), None));
    }
}
