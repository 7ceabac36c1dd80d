//! Joins tokens as a person would space them.

use crate::base::Span;
use crate::front::Unit;
use crate::front::declarations::skip_attributes;

/// The most characters of an expression that a message quotes.
const MAX_QUOTE: usize = 60;

pub fn of_declaration(unit: &Unit, span: Span) -> String {
    join(unit, span, 0)
}

pub fn of_expression(unit: &Unit, span: Span) -> String {
    let text = join(unit, Span { end: span.end.min(span.start + MAX_QUOTE as u32 + 1), ..span }, 1);
    match text.char_indices().nth(MAX_QUOTE) {
        Some((end, _)) => format!("{}...", &text[..end]),
        None => text,
    }
}

/// `subscripts` counts the open square brackets: inside them, `*` is an operator.
fn join(unit: &Unit, span: Span, mut subscripts: u32) -> String {
    let mut text = String::new();
    let (mut previous, mut is_prefix) = (None, false);
    let mut at = skip_attributes(unit, span.start);
    while at < span.end {
        let (left, right) = (previous.map_or(&b"("[..], |token| unit.text(token)), unit.text(at));
        let follows_word = previous.is_some_and(|token| unit.is_word(token));
        let is_tight = match (left, right) {
            (b"(" | b"[" | b"." | b"->", _) | (_, b")" | b"]" | b"[" | b"," | b"." | b"->") | (b")", b"(") => true,
            (b"*", _) if subscripts == 0 => true,
            (_, b"(") if follows_word => subscripts > 0 || unit.text(at + 1) != b"*",
            _ => is_prefix && !right.starts_with(left),
        };
        let follows_operand =
            left.last().is_some_and(|&last| !last.is_ascii_punctuation() || b"_)]'\"".contains(&last));
        is_prefix = !follows_operand && matches!(right, b"*" | b"-" | b"!" | b"~" | b"&");
        text.push_str(if is_tight { "" } else { " " });
        text.push_str(&unit.string(at));
        subscripts = (subscripts + u32::from(right == b"[")).saturating_sub((right == b"]").into());
        (previous, at) = (Some(at), skip_attributes(unit, at + 1));
    }
    text
}
