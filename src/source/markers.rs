//! From a file's bytes to a unit's tokens, through any macros.
//!
//! A second copy of each file is preprocessed with a marker token at each place of interest. The markers' positions
//! are accepted only if the two token streams are equal without them. A marker can also carry text in parentheses,
//! which comes back with its macros expanded.

use super::Written;
use super::written::is_code;
use crate::base::Edit;
use crate::front::Unit;
use crate::front::lexer::{Lexeme, TokenKind};

const PREFIX: &str = "__kernlift_marker_";

/// Where a marker came out.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Sighting {
    pub marker: usize,
    /// The token of the plain unit that follows it.
    pub token: u32,
    pub carried: Vec<u8>,
}

/// The streams differ. These markers, if any, were stringified or pasted.
#[derive(Debug, PartialEq, Eq)]
pub struct Mismatch(pub Vec<usize>);

/// Puts a marker at an offset. It adds no line, so `__LINE__` keeps its value.
pub fn marker(number: usize, at: usize, carried: Option<&str>) -> Edit {
    match carried {
        None => Edit::insert(at, format!(" {PREFIX}{number}_ ")),
        Some(text) => Edit::insert(at, format!(" {PREFIX}{number}_with({text}) ")),
    }
}

/// The word that starts the next line of code, if it is compiled exactly when a marker at this offset would be, and
/// neither can lie in a macro's arguments.
pub fn line_after(written: &Written, at: usize) -> Option<Lexeme> {
    let (before, after) = written.lexemes.split_at(written.position(at));
    let is_aside = |&&lexeme: &&Lexeme| lexeme.kind == TokenKind::Comment || written.directive_name(lexeme) == "pragma";
    let next = *after.iter().find(|lexeme| !is_aside(lexeme))?;
    let count = |bracket: u8| {
        before.iter().filter(|it| it.kind == TokenKind::Punctuator && written.text[it.start] == bracket).count()
    };
    let starts_line = before.iter().rfind(|it| is_code(it)).is_none_or(|last| written.line_of(last.end) < next.line);
    (next.kind == TokenKind::Word && starts_line && count(b'(') == count(b')')).then_some(next)
}

pub fn sightings(plain: &Unit, marked: &Unit) -> Result<Vec<Sighting>, Mismatch> {
    let (mut found, mut spoiled, mut is_equal) = (Vec::new(), Vec::new(), true);
    let (mut token, mut at) = (0, 0);
    while let Some(here) = marked.tokens.get(at as usize) {
        if marked.text(at) == plain.text(token) {
            (token, at) = (token + 1, at + 1);
            continue;
        }
        let text = marked.string(at);
        let mut pieces = text.split(PREFIX);
        let is_bare = pieces.next() == Some("");
        let markers: Vec<(usize, &str)> = pieces.filter_map(number_and_rest).collect();
        match markers[..] {
            [(marker, "")] if is_bare => found.push(Sighting { marker, token, carried: Vec::new() }),
            [(marker, "with")] if is_bare && marked.text(at + 1) == b"(" => {
                let close = marked.partner(at + 1).max(at + 1);
                let words: Vec<&[u8]> = (at + 2..close).map(|inner| marked.text(inner)).collect();
                found.push(Sighting { marker, token, carried: words.join(&b' ') });
                at = close;
            }
            _ => {
                spoiled.extend(markers.iter().map(|(marker, _)| marker));
                // Strings may differ by themselves, as `__TIME__` does.
                let is_string = plain.tokens.get(token as usize).is_some_and(|token| token.kind == TokenKind::String);
                is_equal &= is_string && here.kind == TokenKind::String;
                token += 1;
            }
        }
        at += 1;
    }
    if is_equal && spoiled.is_empty() && token as usize == plain.tokens.len() {
        Ok(found)
    } else {
        Err(Mismatch(spoiled))
    }
}

fn number_and_rest(text: &str) -> Option<(usize, &str)> {
    let (number, rest) = text.split_once('_')?;
    Some((number.parse().ok()?, rest))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(plain: &str, marked: &str) -> Result<Vec<Sighting>, Mismatch> {
        sightings(&Unit::new(0, plain.into()), &Unit::new(0, marked.replace('@', PREFIX).into()))
    }

    #[test]
    fn markers_give_tokens_and_expanded_text() {
        let found = read("a ; b", "a ; @3_ @4_with((n)*2) b").unwrap();
        assert_eq!(found[0], Sighting { marker: 3, token: 2, carried: Vec::new() });
        assert_eq!(found[1], Sighting { marker: 4, token: 2, carried: "( n ) * 2".into() });
    }

    #[test]
    fn stringified_and_pasted_markers_are_named() {
        assert_eq!(read("\"f()\" xf", "\"@1_ f()\" x@2_ f"), Err(Mismatch(vec![1, 2])));
        assert_eq!(read("a", "@1_ b"), Err(Mismatch(Vec::new())));
    }
}
