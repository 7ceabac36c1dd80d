//! Inserts code into a written file, in the forms that [`super::undo`] takes out again.

use std::ops::Range;

use super::written::is_code;
use super::{Written, foreign, marks};
use crate::base::Edit;
use crate::front::lexer::{Lexeme, TokenKind};

/// Ends every inserted piece.
pub const TAG: &str = "/* kernlift */";
/// Ends every launcher's name.
pub const LAUNCHER_SUFFIX: &str = "_kernlift";

/// Whole lines at the start of a line or the end of the file.
pub fn lines(written: &Written, at: usize, indent: &[u8], pieces: &[String]) -> Edit {
    let line_break = written.line_break(at).as_bytes();
    let (before, after) =
        if written.line_around(at).start == at { (&[][..], line_break) } else { (line_break, &[][..]) };
    let line = |piece: &String| [before, indent, piece.as_bytes(), b" ", TAG.as_bytes(), after].concat();
    Edit::insert(at, pieces.iter().flat_map(line).collect::<Vec<u8>>())
}

/// Pieces before the lexeme at `at`, on lines of their own if it starts its line.
pub fn before(written: &Written, at: usize, indent: &[u8], pieces: &[String]) -> Edit {
    match written.bare_line_start(at) {
        Some(start) => lines(written, start, indent, pieces),
        None => Edit::insert(at, pieces.iter().map(|piece| format!("{piece} {TAG} ")).collect::<String>()),
    }
}

/// Pieces after the token that ends at `at`, on lines of their own if it ends its line.
pub fn after(written: &Written, at: usize, indent: &[u8], pieces: &[String]) -> Edit {
    match written.bare_line_end(at) {
        Some(end) => lines(written, end, indent, pieces),
        None => Edit::insert(at, pieces.iter().map(|piece| format!(" {piece} {TAG}")).collect::<String>()),
    }
}

/// Statements, and then closing braces, after the code in a range.
pub fn statements_after(
    written: &Written,
    code: Range<usize>,
    indent: &[u8],
    statements: &[String],
    braces: usize,
) -> Edit {
    let opens_inline =
        written.bare_line_start(code.start).is_none() && written.line_of(code.start) == written.line_of(code.end);
    if written.bare_line_end(code.end).is_some() && !(opens_inline && statements.is_empty()) {
        return after(written, code.end, indent, &[statements, &vec!["}".into(); braces]].concat());
    }
    // Within a line, a statement takes the space after it along when it is undone.
    let statements: String = statements.iter().map(|piece| format!("{piece} {TAG} ")).collect();
    Edit::insert(code.end, statements + &format!(" }} {TAG}").repeat(braces))
}

/// The user's own mark for the function or loop at `at`. It has no tag, and as a comment it draws no warning.
pub fn mark(written: &Written, at: usize, clauses: &[String]) -> Edit {
    let words = [&["kernlift kernel".to_string()], clauses].concat().join(" ");
    let start = lead_in(written, at).unwrap_or(at);
    match written.bare_line_start(start) {
        Some(line) => {
            let line_break = written.line_break(line).as_bytes();
            // C89 has no `//`, so the file's own habit decides.
            let is_line_comment = |lexeme: &Lexeme| written.text[lexeme.range()].starts_with(b"//");
            let comment = if written.lexemes.iter().any(is_line_comment) {
                format!("// {words}")
            } else {
                format!("/* {words} */")
            };
            Edit::insert(line, [indent(written, at), comment.as_bytes(), line_break].concat())
        }
        None => Edit::insert(start, format!("/* {words} */ ")),
    }
}

pub fn indent(written: &Written, at: usize) -> &[u8] {
    let line = &written.text[written.line_around(at)];
    &line[..line.iter().take_while(|byte| b" \t".contains(byte)).count()]
}

/// The comments and directives directly before `at`, last first.
fn gap(written: &Written, at: usize) -> impl Iterator<Item = Lexeme> {
    written.lexemes[..written.position(at)].iter().rev().copied().take_while(|lexeme| !is_code(lexeme))
}

fn belongs_to_next(written: &Written, lexeme: Lexeme) -> bool {
    match lexeme.kind {
        TokenKind::Comment => {
            marks::words_of_mark(written, lexeme).is_some() && written.bare_line_start(lexeme.start).is_some()
        }
        _ => written.directive_name(lexeme) == "pragma" && !foreign::stands_alone(&written.words(lexeme)[1..]),
    }
}

/// Where an `#if` group that holds other code and then the pragmas of the statement at `at` can be cut in two, and the
/// directive that opens it again.
pub fn cut_before_pragmas(written: &Written, at: usize) -> Option<(usize, String)> {
    let first = gap(written, at).filter(|&lexeme| belongs_to_next(written, lexeme)).last()?.start;
    let mut around = written.groups.iter().filter(|group| group.encloses(first) && !group.joins(first, at));
    let group = around.next().filter(|_| around.next().is_none() && written.is_seen_from(at, first))?;
    let inside = written.within(group.range.start..first);
    let may_change_test = |&lexeme: &Lexeme| {
        let name = written.directive_name(lexeme);
        !(name.is_empty() || name.starts_with("if") || name.starts_with("el") || name == "endif")
    };
    let mut test = written.parts(*inside.first()?);
    let opening = String::from_utf8(written.text[test.next()?.start..test.last()?.end].into()).ok()?;
    (group.joins(group.range.start + 1, group.range.end - 1) && !inside.iter().any(may_change_test))
        .then_some((written.bare_line_start(first)?, format!("#{opening}")))
}

/// Where the statement or function at `at` starts, with the pragmas and marks that belong to it. The result is inside
/// the same `#if` groups as `at`, or `None` if such a pragma is not.
pub fn lead_in(written: &Written, at: usize) -> Option<usize> {
    let gap_start = gap(written, at).last().map_or(at, |first| first.start);
    let mut start = at;
    for lexeme in gap(written, at).filter(|&lexeme| belongs_to_next(written, lexeme)) {
        let others =
            written.groups.iter().filter(|group| group.encloses(lexeme.start) && !group.joins(lexeme.start, at));
        start = others.map(|group| group.range.start).fold(lexeme.start, usize::min);
    }
    // A comment before `#` hides the start of the directive's line.
    while let Some(&comment) = written.within(gap_start..start).last()
        && comment.kind == TokenKind::Comment
        && written.line_of(comment.end) == written.line_of(start)
    {
        start = comment.start;
    }
    (start >= gap_start && written.is_seen_from(at, start)).then_some(start)
}

/// The start of the comments that stand directly above a declaration.
pub fn above_comments(written: &Written, mut at: usize) -> usize {
    while let Some(&comment) = written.within(0..at).last()
        && comment.kind == TokenKind::Comment
        && written.line_of(comment.end) + 1 >= written.line_of(at)
        && written.bare_line_start(comment.start).is_some()
    {
        at = comment.start;
    }
    at
}

/// Clauses after the last word of the mark in this range, which may come before a comment or the end of one.
pub fn clauses(written: &Written, mark: Range<usize>, clauses: &str) -> Edit {
    let text = &written.text[mark.clone()];
    let last_word = written.within(mark.clone()).first().and_then(|&directive| written.parts(directive).last());
    let inside = if text.starts_with(b"/*") { text.strip_suffix(b"*/").unwrap_or(text) } else { text };
    let end = last_word.map_or(mark.start + inside.trim_ascii_end().len(), |word| word.end);
    Edit::insert(end, format!(" {clauses}"))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn opening(text: &str) -> Option<&str> {
        lead_in(&Written::new(text.into()), text.rfind("for").unwrap()).map(|at| &text[at..])
    }

    #[test]
    fn a_statement_starts_at_its_own_pragmas() {
        let guarded = "#ifdef _OPENMP\n#pragma omp parallel for\n#endif\n// kernlift kernel\nfor";
        assert_eq!(opening(&format!("a;\n#pragma omp barrier\n// why\n{guarded}")), Some(guarded));
        assert_eq!(opening("a; // kernlift kernel\nfor"), Some("for"));
    }

    #[test]
    fn a_pragma_tied_to_other_code_leaves_no_place() {
        assert_eq!(opening("#if A\na;\n#pragma omp parallel for\n#endif\nfor"), None);
        assert_eq!(opening("#pragma unroll\n#if A\nfor (;;);\n#endif"), None);
    }
}
