//! Statements and pragmas in a unit's tokens.

use super::marks::tokens;
use crate::front::Unit;
use crate::front::unit::DirectiveKind;

pub fn is_loop(unit: &Unit, token: u32) -> bool {
    matches!(unit.text(token), b"for" | b"while" | b"do")
}

/// The first token from this one on that is not part of a label.
pub fn after_labels(unit: &Unit, mut token: u32) -> u32 {
    while unit.is_word(token) && unit.text(token + 1) == b":" {
        token += 2;
    }
    token
}

/// The token after the statement that starts at this one.
pub fn end(unit: &Unit, mut at: u32) -> u32 {
    // The `if` and `do` statements whose bodies are being read.
    let mut open = Vec::new();
    loop {
        at = after_labels(unit, at);
        match unit.text(at) {
            word @ (b"if" | b"for" | b"while" | b"switch" | b"do") => {
                open.push(word);
                at = if word == b"do" { at + 1 } else { unit.after(at + 1) };
                continue;
            }
            b"case" => {
                at = past(unit, at, b":");
                continue;
            }
            b"{" => at = unit.after(at),
            _ => at = past(unit, at, b";"),
        }
        loop {
            match open.pop() {
                None => return at,
                Some(b"do") => at = past(unit, at, b";"),
                Some(b"if") if unit.text(at) == b"else" => break at += 1,
                Some(_) => {}
            }
        }
    }
}

fn past(unit: &Unit, mut at: u32, wanted: &[u8]) -> u32 {
    while ![wanted, b"}", b""].contains(&unit.text(at)) {
        at = unit.after(at);
    }
    at + u32::from(unit.text(at) == wanted)
}

#[derive(Clone, Debug)]
pub struct Pragma {
    pub words: Vec<String>,
    pub next_token: u32,
}

/// The pragmas outside system headers, those made by `_Pragma` too.
pub fn pragmas(unit: &Unit) -> Vec<Pragma> {
    let own = unit
        .directives
        .iter()
        .filter(|directive| directive.kind == DirectiveKind::Pragma && !unit.files[directive.file as usize].is_system);
    own.map(|pragma| Pragma {
        words: tokens(&unit.bytes[pragma.name.start..pragma.rest.end]),
        next_token: pragma.next_token,
    })
    .filter(|pragma| !pragma.words.is_empty())
    .collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_statement_ends_before_the_next() {
        for statement in [
            "for (;;) if (a) b; else do x = (int[]){1}[0]; while (c);",
            "while (a) again: switch (b) case 1: { c; }",
            "if (a) if (b) c; else d;",
        ] {
            let unit = Unit::new(0, format!("{statement} next;").into());
            assert_eq!(unit.text(end(&unit, 0)), b"next", "{statement}");
        }
    }
}
