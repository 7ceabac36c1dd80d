//! Line breaking. Printed code carries control characters that mark groups and the places where a line may break.

use std::fmt::Write;

const WIDTH: usize = 110;
const INDENT: usize = 4;
/// A group that opens right of this column is indented instead of aligned.
const DEEPEST_ALIGNMENT: usize = 48;

const OPEN: char = '\u{1}';
const CLOSE: char = '\u{2}';
/// A space, or a line break.
pub const GAP: char = '\u{3}';

/// The gap after an `=`. It breaks if that brings the value onto one line, or the target is long.
const VALUE_GAP: char = '\u{4}';
const LONGEST_TARGET: usize = 16;

pub fn assignment(target: &str, sign: &str, value: &str) -> String {
    format!("{target} {sign}{VALUE_GAP}{value}")
}

/// With the value of each assignment kept beside its target.
pub fn tight(text: &str) -> String {
    text.replace(VALUE_GAP, " ")
}

pub fn group(text: &str) -> String {
    format!("{OPEN}{text}{CLOSE}")
}

pub fn ungrouped(text: &str) -> &str {
    text.strip_prefix(OPEN).and_then(|text| text.strip_suffix(CLOSE)).unwrap_or(text)
}

pub fn list(items: &[String]) -> String {
    group(&items.join(&format!(",{GAP}")))
}

pub fn flat(text: &str) -> String {
    text.replace([OPEN, CLOSE], "").replace([GAP, VALUE_GAP], " ")
}

pub fn indent(depth: usize) -> String {
    " ".repeat(depth * INDENT)
}

/// Fills lines, breaking at a gap when what follows it in its group does not fit.
pub fn fill(text: &str, depth: usize) -> String {
    let mut out = indent(depth);
    let mut column = out.len();
    let mut margins = Vec::new();
    let hanging = column + INDENT;
    for (at, character) in text.char_indices() {
        let margin = margins.last().copied().unwrap_or(hanging);
        match character {
            OPEN if column > DEEPEST_ALIGNMENT => margins.push((margin + INDENT).min(column)),
            OPEN => margins.push(column.max(hanging)),
            CLOSE => drop(margins.pop()),
            GAP | VALUE_GAP if column > margin + INDENT && breaks(character, &text[at + 1..], column, margin) => {
                let _ = write!(out, "\n{:margin$}", "");
                column = margin;
            }
            _ => {
                out.push(if matches!(character, GAP | VALUE_GAP) { ' ' } else { character });
                column += 1;
            }
        }
    }
    out
}

fn breaks(gap: char, rest: &str, column: usize, margin: usize) -> bool {
    let width = chunk_width(rest);
    column + 1 + width > WIDTH && (gap == GAP || margin + width <= WIDTH || column > margin + LONGEST_TARGET)
}

/// The width up to the next gap that is not in an inner group.
fn chunk_width(text: &str) -> usize {
    let (mut depth, mut width) = (0, 0);
    for character in text.chars() {
        match character {
            OPEN => depth += 1,
            CLOSE => depth = 0.max(depth - 1),
            GAP | VALUE_GAP if depth == 0 => break,
            _ if width > WIDTH => break,
            _ => width += 1,
        }
    }
    width
}

/// A C comment at this depth of indentation, which stays one whatever `text` holds.
pub fn comment(text: &str, depth: usize) -> String {
    let reorders = |c| matches!(c, '\u{200e}' | '\u{200f}' | '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
    let text = text.replace(|c: char| c.is_control() || reorders(c), " ");
    let text = text.replace("*/", "* /").replace("/*", "/ *").replace("??/", "?? /");
    let mut out = format!("{}/*", indent(depth));
    let mut column = out.len();
    for (position, word) in text.split_whitespace().enumerate() {
        if position > 0 && column + word.len() + 4 > WIDTH && !out.ends_with('\\') {
            let _ = write!(out, "\n{} *", indent(depth));
            column = depth * INDENT + 2;
        }
        let _ = write!(out, " {word}");
        column += word.len() + 1;
    }
    out + " */"
}
