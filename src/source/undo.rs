//! Finds what [`super::edits`] inserted.
//!
//! A piece is recognised by its tokens and its tag, so it survives a formatter, and the user's own code is never
//! taken for one.

use std::collections::HashSet;
use std::ops::Range;

use super::Written;
use super::edits::{LAUNCHER_SUFFIX, TAG};
use crate::base::Edit;
use crate::front::lexer::{Lexeme, TokenKind};

/// The deletions, in order, that restore the user's own bytes.
pub fn deletions(written: &Written) -> Vec<Edit> {
    let mut ranges = pieces(written);
    if ranges.is_empty() {
        return Vec::new();
    }
    let words: HashSet<String> = written.code().map(|lexeme| written.string(lexeme)).collect();
    let is_launcher = |word: &Lexeme| {
        written.string(*word).strip_suffix(LAUNCHER_SUFFIX).is_some_and(|function| words.contains(function))
    };
    let renamed = written.code().filter(|word| written.text[..word.end].ends_with(LAUNCHER_SUFFIX.as_bytes()));
    ranges.extend(renamed.filter(is_launcher).map(|word| word.end - LAUNCHER_SUFFIX.len()..word.end));
    ranges.sort_by_key(|range| range.start);

    let mut merged: Vec<Range<usize>> = Vec::new();
    for range in ranges {
        match merged.last_mut() {
            Some(last) if range.start <= last.end => last.end = last.end.max(range.end),
            _ => merged.push(range),
        }
    }
    // Lines added to a file without a final line break each brought one before them.
    if let Some(last) = merged.last_mut()
        && last.end == written.text.len()
        && written.text.ends_with(TAG.as_bytes())
        && written.line_around(last.start).start == last.start
    {
        last.start = last.start.saturating_sub(written.line_break(last.start).len());
    }
    merged.into_iter().map(Edit::delete).collect()
}

fn pieces(written: &Written) -> Vec<Range<usize>> {
    let (mut found, mut open_braces) = (Vec::new(), 0);
    for (position, &tag) in written.lexemes.iter().enumerate() {
        if !written.text[tag.range()].trim_ascii_end().ends_with(TAG.as_bytes()) {
            continue;
        }
        let before = &written.lexemes[..position];
        let spelling = before.last().map(|&last| written.string(last)).unwrap_or_default();
        let start = match (tag.kind, spelling.as_str()) {
            (TokenKind::Directive, _) => is_inserted_directive(written, tag).then_some(tag.start),
            _ if tag.range().len() != TAG.len() => None,
            (_, ";") => statement_start(written, before),
            (_, "{") => opening_start(written, position).inspect(|_| open_braces += 1),
            (_, "}") if open_braces > 0 => {
                open_braces -= 1;
                Some(before[position - 1].start)
            }
            _ => None,
        };
        let closes = spelling == "}";
        found.extend(start.map(|start| with_spacing(written, start..tag.end, closes)));
    }
    found
}

fn with_spacing(written: &Written, piece: Range<usize>, closes: bool) -> Range<usize> {
    let line_end = written.line_around(piece.end).end;
    let is_space = |at: usize| usize::from(written.text.get(at) == Some(&b' '));
    match written.bare_line_start(piece.start) {
        Some(start) if written.text[piece.end..line_end].trim_ascii().is_empty() => start..line_end,
        _ if closes => piece.start - is_space(piece.start.wrapping_sub(1))..piece.end,
        _ => piece.start..piece.end + is_space(piece.end),
    }
}

fn is_inserted_directive(written: &Written, directive: Lexeme) -> bool {
    match &written.words(directive)[..] {
        [name, file] if name == "include" => {
            [".kernlift.h\"", "kernlift_runtime.h\"", "kernlift_mpi.h\""].iter().any(|end| file.ends_with(end))
        }
        [name, macro_name, ..] if name == "define" => macro_name.starts_with("KERNLIFT_"),
        [name, ..] => ["if", "ifdef", "ifndef", "error", "endif"].contains(&name.as_str()),
        [] => false,
    }
}

/// The tokens before the last of `before`, last first, without those in parentheses.
fn outer_tokens<'a>(written: &'a Written, before: &'a [Lexeme]) -> impl Iterator<Item = (usize, String)> + 'a {
    let mut depth = 0;
    before.iter().enumerate().rev().skip(1).filter_map(move |(position, &lexeme)| {
        let spelling = written.string(lexeme);
        depth += i32::from(spelling == ")");
        let is_outer = depth == 0;
        depth -= i32::from(spelling == "(");
        is_outer.then_some((position, spelling))
    })
}

/// The start of the inserted declaration or check whose `;` ends `before`.
fn statement_start(written: &Written, before: &[Lexeme]) -> Option<usize> {
    let mut names_ours = false;
    for (position, word) in outer_tokens(written, before) {
        names_ours |= word.ends_with(LAUNCHER_SUFFIX);
        match word.as_str() {
            "KERNLIFT_FROZEN" => return Some(before[position].start),
            word if is_region_call(word) => return Some(before[position].start),
            "static" | "extern" => return names_ours.then_some(before[position].start),
            ";" | "{" | "}" => break,
            _ => {}
        }
    }
    None
}

fn is_region_call(word: &str) -> bool {
    ["kernlift_enter", "kernlift_leave", "kernlift_expect"].contains(&word) || word.starts_with("kernlift_host_")
}

/// Whether the `{` before this tag makes room for a call of the runtime, which then starts or ends its block.
fn makes_room(written: &Written, tag: usize) -> bool {
    let word = |position: usize| written.lexemes.get(position).map(|&word| written.string(word)).unwrap_or_default();
    let mut depth = 1;
    let close = (tag..written.lexemes.len()).find(|&position| {
        depth += i32::from(word(position) == "{") - i32::from(word(position) == "}");
        depth == 0
    });
    is_region_call(&word(tag + 1))
        || close.is_some_and(|close| close > tag + 1 && word(close - 1) == TAG && word(close + 1) == TAG)
}

/// The start of `if (!launcher(...)) {`, or of the bare `{` before one, given the position of its tag.
fn opening_start(written: &Written, tag: usize) -> Option<usize> {
    let stands_in =
        |name: &str| name.ends_with(LAUNCHER_SUFFIX) || ["kernlift_memset", "kernlift_memcpy"].contains(&name);
    let is_dispatch = |position: usize| {
        let words: Vec<String> = written.lexemes[position..].iter().take(4).map(|&word| written.string(word)).collect();
        matches!(&words[..], [test, _, not, name] if test == "if" && not == "!" && stands_in(name))
    };
    let before = &written.lexemes[..tag];
    let test = outer_tokens(written, before).next().map(|(position, _)| position);
    // The user's own `if (!f(...))` looks like a dispatch once its call is redirected and its body has got braces.
    let is_bare = is_dispatch(tag + 1) || makes_room(written, tag);
    let start = is_bare.then_some(tag - 1).or(test.filter(|&position| is_dispatch(position)))?;
    Some(before[start].start)
}

#[cfg(test)]
mod tests {
    use super::super::edits;
    use super::*;

    fn undone(text: &[u8]) -> String {
        String::from_utf8(Edit::apply(&deletions(&Written::new(text.into())), text)).unwrap()
    }

    #[test]
    fn insertions_come_out_byte_for_byte() {
        for text in [
            "void f(void) {\n  if (c)\n    for (;;) x; // why\n}\n",
            "\u{feff}void f(void) {\r\n\tfor (;;) x;\r\n}",
            "int y; void f(void) { if (c) for (;;) x; else y; }",
        ] {
            let written = Written::new(text.into());
            let pieces = |texts: &[&str]| texts.iter().map(|text| text.to_string()).collect::<Vec<_>>();
            let at = |word| text.find(word).unwrap();
            let edits = [
                edits::before(&written, at("void"), b"", &pieces(&["static int f_loop1_kernlift(int a[static 1]);"])),
                edits::before(&written, at("for"), b"  ", &pieces(&["{", "if (!f_loop1_kernlift(&(x))) {"])),
                edits::after(&written, at("x;") + 2, b"  ", &pieces(&["}", "}"])),
                edits::lines(&written, text.len(), b"", &pieces(&["#include \"a.kernlift.h\""])),
            ];
            assert_eq!(undone(&Edit::apply(&edits, text.as_bytes())), text);
        }
    }

    #[test]
    fn a_reformatted_piece_is_still_found() {
        let text = "a;\nif (!f_kernlift(x,\n      y))\n{ /* kernlift */\nb;\n} /* kernlift */\n";
        assert_eq!(undone(text.as_bytes()), "a;\nb;\n");
    }

    #[test]
    fn the_users_test_of_a_redirected_call_stays() {
        let leaving = "{ /* kernlift */ kernlift_leave(); /* kernlift */ return 0; } /* kernlift */";
        let wrapped =
            "{ /* kernlift */ if (!g_loop1_kernlift()) { /* kernlift */ return 0; } /* kernlift */ } /* kernlift */";
        for body in [leaving, wrapped] {
            let text = format!("int f();\nif (!f_kernlift(x)) {body}\n");
            assert_eq!(undone(text.as_bytes()), "int f();\nif (!f(x)) return 0;\n");
        }
    }

    #[test]
    fn the_users_own_code_stays() {
        let text = "static int x; /* kernlift */\nvoid f(void) { /* kernlift */\nf_kernlift();\n} /* kernlift */\n";
        assert_eq!(undone(text.as_bytes()), text);
    }
}
