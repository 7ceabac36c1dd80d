//! The places in a written file where a statement or a declaration may start or end.
//!
//! tree-sitter finds the statements. It can lose a whole function to a macro or an `#if`, so every line break,
//! semicolon and brace outside parentheses counts too. A spare place does no harm: the preprocessed unit decides.

use std::collections::HashSet;

use tree_sitter::Parser;

use super::Written;
use super::written::is_code;
use crate::front::lexer::{Lexeme, TokenKind};

/// Between two tokens. Only comments and directives lie in it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Gap {
    pub before: Option<Lexeme>,
    pub after: Option<Lexeme>,
}

/// The gaps where one more token cannot change what a macro expands to.
pub fn boundaries(written: &Written) -> Vec<Gap> {
    let starts = statement_starts(written);
    let is_separator = |lexeme| matches!(&*written.spelling(lexeme), b";" | b"{" | b"}");
    let (mut gaps, mut before, mut depth, mut depths_at_if) = (Vec::new(), None::<Lexeme>, 0usize, Vec::new());
    for &lexeme in &written.lexemes {
        match written.directive_name(lexeme).as_str() {
            "if" | "ifdef" | "ifndef" => depths_at_if.push(depth),
            "elif" | "else" => depth = depths_at_if.last().copied().unwrap_or(depth),
            "endif" => _ = depths_at_if.pop(),
            _ => {}
        }
        if !is_code(&lexeme) {
            continue;
        }
        let spelling = written.spelling(lexeme);
        let is_boundary = before.is_none_or(|before| {
            let may_be_arguments = *spelling == *b"(";
            starts.contains(&lexeme.start) && !(may_be_arguments && before.kind == TokenKind::Word)
                || is_separator(before)
                || is_separator(lexeme)
                || before.line != lexeme.line && !may_be_arguments
        });
        if depth == 0 && is_boundary {
            gaps.push(Gap { before, after: Some(lexeme) });
        }
        match &*spelling {
            b"(" => depth += 1,
            b")" => depth = depth.saturating_sub(1),
            _ => {}
        }
        before = Some(lexeme);
    }
    gaps.push(Gap { before, after: None });
    gaps
}

fn statement_starts(written: &Written) -> HashSet<usize> {
    // Directives are blanked, because the grammar allows none before an unbraced body.
    let mut code = vec![b' '; written.text.len()];
    for at in written.code().flat_map(Lexeme::range) {
        code[at] = if written.text[at].is_ascii() { written.text[at] } else { b'_' };
    }
    let mut parser = Parser::new();
    parser.set_language(&tree_sitter_c::LANGUAGE.into()).expect("the grammar is linked in");
    let mut starts = HashSet::new();
    let Some(tree) = parser.parse(&code, None) else { return starts };
    let mut cursor = tree.walk();
    loop {
        let kind = cursor.node().kind();
        if kind.ends_with("_statement") || kind == "declaration" || kind == "function_definition" {
            starts.insert(cursor.node().start_byte());
        }
        if !cursor.goto_first_child() {
            while !cursor.goto_next_sibling() {
                if !cursor.goto_parent() {
                    return starts;
                }
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn tokens_after_boundaries(text: &str) -> String {
        let written = Written::new(text.into());
        boundaries(&written).iter().filter_map(|gap| Some(written.string(gap.after?) + " ")).collect()
    }

    #[test]
    fn unbraced_bodies_start_at_boundaries_and_macro_arguments_do_not() {
        let text = "void f(int c) { if (c) for (;;) M\n(a;\nb); else g(); }";
        assert_eq!(tokens_after_boundaries(text), "void { if for M ; else g ; } ");
    }

    #[test]
    fn a_parenthesis_split_by_an_if_is_counted_once() {
        let text = "void f(void) {\n#if A\nif (a &&\n#else\nif (\n#endif\nb) { x; } }";
        assert!(tokens_after_boundaries(text).ends_with("{ x ; } } "));
    }
}
