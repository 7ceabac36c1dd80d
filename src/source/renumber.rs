//! Keeps `__LINE__` and the debugger's lines as they are without the inserted lines.

use super::Written;
use crate::base::Edit;

/// The insertions, with a `#line` after each line that they add.
pub fn keeping_lines(written: &Written, insertions: Vec<Edit>) -> Vec<Edit> {
    let is_renumbered = written.is_renumbered();
    let directive_at = |at: usize| {
        let stated = is_renumbered.then(|| stated_line(written, at)).flatten();
        format!("#line {}\n", stated.unwrap_or(written.line_of(at))).into_bytes()
    };
    let is_line_start = |at: usize| written.line_around(at).start == at;
    let mut edits = Vec::new();
    for edit in insertions {
        let at = edit.range.start;
        if !edit.text.ends_with(b"\n") || !is_line_start(at) {
            edits.push(edit);
            continue;
        }
        let lines = edit.text.split_inclusive(|&byte| byte == b'\n');
        edits.push(Edit::insert(
            at,
            lines.flat_map(|line| [line.to_vec(), directive_at(at)].concat()).collect::<Vec<u8>>(),
        ));
    }
    // A branch that is skipped counts its added lines, but does not obey them.
    let ends_branch = |name: String| name.starts_with("el") || name == "endif";
    let branch_ends = written.directives().filter(|&directive| ends_branch(written.directive_name(directive)));
    let starts = branch_ends.map(|directive| written.line_around(directive.end).end).filter(|&at| is_line_start(at));
    starts.map(|at| Edit::insert(at, directive_at(at))).chain(edits).collect()
}

/// The number that the file's own `#line` directives give a line.
fn stated_line(written: &Written, at: usize) -> Option<u32> {
    let stated = |directive| {
        let words = written.words(directive);
        let number: u32 = words.get(usize::from(words.first()? == "line"))?.parse().ok()?;
        Some(number.saturating_add(written.line_of(at).checked_sub(written.line_of(directive.end) + 1)?))
    };
    let earlier = written.within(0..at).iter().rev().filter(|each| written.is_seen_from(each.start, at));
    earlier.copied().find_map(stated)
}
