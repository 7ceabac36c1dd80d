//! Cuts a failing function down to the statements that its failure needs.

use std::io::Write;
use std::process::{Command, Stdio};

use crate::function::Function;
use crate::program::Failure;

/// Seeds that differ by this get the same calls, so variants of one function can share a program.
pub const VARIANT: u64 = 1 << 32;

/// Keeps the shortest variant that fails in the same way, until there is none.
pub fn shrink(mut function: Function, what: &str, mut check: impl FnMut(&[Function]) -> Vec<Failure>) -> Function {
    loop {
        let mut texts = cuts(&function.text);
        texts.retain(|text| compiles(text));
        texts.sort_by_key(String::len);
        let shorter = texts.chunks(crate::BATCH as usize).find_map(|texts| {
            let variants: Vec<Function> =
                (0..).zip(texts).map(|(number, text)| variant(&function, number, text)).collect();
            let alike = check(&variants).into_iter().filter(|failure| symptom(&failure.what) == symptom(what));
            alike.map(|failure| failure.seed / VARIANT).min().map(|number| texts[number as usize].clone())
        });
        let Some(text) = shorter else { return function };
        function.text = text;
    }
}

fn symptom(what: &str) -> Option<&'static str> {
    ["WRONG", "FAULT", "HANG", "panicked", "rewrite:", "the driver:", "race", "[-W"]
        .into_iter()
        .find(|word| what.contains(word))
}

/// The text without one statement of a function's body, or with one block in place of its loop or test.
fn cuts(text: &str) -> Vec<String> {
    let lines: Vec<&str> = text.lines().collect();
    let without = |is_cut: &dyn Fn(usize) -> bool| {
        (0..lines.len()).filter(|&at| !is_cut(at)).flat_map(|at| [lines[at], "\n"]).collect::<String>()
    };
    let mut found = Vec::new();
    // The driver needs the lines that show it a result's cell.
    for first in (0..lines.len()).filter(|&at| lines[at].starts_with(' ') && !lines[at].ends_with("+= 0;")) {
        let mut depth = 0;
        let closes = |&at: &usize| {
            depth += lines[at].matches('{').count() as i32 - lines[at].matches('}').count() as i32;
            depth <= 0
        };
        let Some(last) = (first..lines.len()).find(closes) else { continue };
        found.push(without(&|at| (first..=last).contains(&at)));
        found.extend((last > first).then(|| without(&|at| at == first || at == last)));
    }
    found.sort();
    found.dedup();
    found
}

/// A cut must not make the function's own result depend on chance.
fn compiles(text: &str) -> bool {
    let flags = "-fsyntax-only -Werror=uninitialized -Werror=conditional-uninitialized -Werror=return-type -x c -";
    let mut clang =
        Command::new("clang").args(flags.split(' ')).stdin(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap();
    write!(clang.stdin.take().unwrap(), "{}{text}", include_str!("driver.h")).unwrap();
    clang.wait().unwrap().success()
}

/// All names that end in the seed get the variant's instead.
fn variant(function: &Function, number: u64, text: &str) -> Function {
    let (old, seed) = (function.seed.to_string(), function.seed + number * VARIANT);
    let is_word = |letter: char| letter.is_ascii_alphanumeric() || letter == '_';
    let rename = |piece: &str| {
        let (word, rest) = piece.split_at(piece.find(|letter| !is_word(letter)).unwrap_or(piece.len()));
        let stem = word.strip_suffix(&old).filter(|stem| stem.ends_with(char::is_alphabetic));
        stem.map_or(piece.into(), |stem| format!("{stem}{seed}{rest}"))
    };
    let text: String = text.split_inclusive(|letter| !is_word(letter)).map(rename).collect();
    Function { seed, text: text.replace(&format!("{{{old}, call"), &format!("{{{seed}, call")) }
}
