//! What OpenMP, OpenACC and `scop` pragmas say about the statements after them.

use std::collections::BTreeMap;
use std::ops::Range;

use super::marks::{Clause, clauses};
use super::statements::{self, Pragma};
use crate::base::{Family, Span};
use crate::front::Unit;

/// Statements that a pragma asks to run in parallel.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Region {
    pub tokens: Range<u32>,
    /// The loops whose iterations, the pragma says, do not conflict.
    pub vouched: Vec<Range<u32>>,
}

pub fn regions(unit: &Unit, families: &[Family]) -> Vec<Region> {
    let pragmas = statements::pragmas(unit);
    let mut regions = Vec::new();
    let mut by_statement: BTreeMap<u32, Vec<Clause>> = BTreeMap::new();
    for (position, pragma) in pragmas.iter().enumerate() {
        let from = |family, name: &str| families.contains(&family) && pragma.words[0] == name;
        if from(Family::Scop, "scop") {
            let end = pragmas[position..].iter().find(|pragma| pragma.words[0] == "endscop");
            regions.extend(end.map(|end| Region { tokens: pragma.next_token..end.next_token, vouched: Vec::new() }));
        } else if (from(Family::OpenMp, "omp") || from(Family::OpenAcc, "acc")) && !stands_alone(&pragma.words) {
            by_statement.entry(pragma.next_token).or_default().extend(clauses(&pragma.words).unwrap_or_default());
        }
    }
    for (start, said) in by_statement {
        let has = |wanted: &[&str]| said.iter().any(|(name, _)| wanted.contains(name));
        let tokens = start..statements::end(unit, start);
        let shares_loop = has(&["for", "loop", "distribute"]) && statements::is_loop(unit, start);
        let is_device_region = !has(&["data"]) && (has(&["target", "kernels"]) || has(&["acc"]) && has(&["parallel"]));
        if !shares_loop && !is_device_region || has(&["seq"]) {
            continue;
        }
        let leaves_it_open = has(&["auto", "ordered"]) || has(&["kernels"]) && !has(&["independent"]);
        let is_vouched = shares_loop && !leaves_it_open && !copies_memory(unit, &said, tokens.clone());
        let vouched = if is_vouched { collapsed_loops(unit, &said, tokens.clone()) } else { Vec::new() };
        regions.push(Region { tokens, vouched });
    }
    regions.retain(|region| !region.tokens.is_empty());
    regions
}

/// Whether a clause gives each thread its own copy of an array or a struct: the plain C then does conflict.
fn copies_memory(unit: &Unit, said: &[Clause], tokens: Range<u32>) -> bool {
    let lists = said.iter().filter(|(name, _)| name.ends_with("private") || *name == "reduction");
    let names: Vec<&String> = lists.flat_map(|(_, inside)| inside.unwrap_or_default()).collect();
    let is_listed = |token| unit.is_word(token) && names.iter().any(|name| name.as_bytes() == unit.text(token));
    tokens.into_iter().any(|token| is_listed(token) && matches!(unit.text(token + 1), b"[" | b"."))
}

fn collapsed_loops(unit: &Unit, said: &[Clause], tokens: Range<u32>) -> Vec<Range<u32>> {
    let depth = said.iter().find(|(name, _)| *name == "collapse").and_then(|(_, inside)| (*inside)?.first());
    let starts = tokens.filter(|&token| unit.text(token) == b"for");
    let count = depth.and_then(|depth| depth.parse().ok()).unwrap_or(1);
    starts.take(count).map(|start| start..statements::end(unit, start)).collect()
}

/// Whether a pragma, given by its words after `#pragma`, makes threads take turns.
pub fn synchronises(words: &[String]) -> bool {
    is_parallel_family(words)
        && words.get(1).is_some_and(|word| ["atomic", "critical", "ordered", "flush", "scan"].contains(&word.as_str()))
}

/// Whether a pragma does its job by itself, rather than applying to the next statement or function.
pub fn stands_alone(words: &[String]) -> bool {
    let is = |at: usize, names: &[&str]| words.get(at).is_some_and(|word| names.contains(&word.as_str()));
    let moves_data = |at| is(at, &["update", "enter", "exit"]);
    if is_parallel_family(words) {
        let alone = ["barrier", "flush", "taskwait", "taskyield", "threadprivate", "wait", "end", "init", "cancel"];
        return is(1, &alone) || moves_data(1) || is(1, &["target"]) && moves_data(2);
    }
    is(0, &["scop", "endscop", "STDC", "once", "pack", "message", "push_macro", "pop_macro"]) || is(1, &["diagnostic"])
}

/// The tokens of a span that lie outside the OpenMP parallel regions that it starts.
pub fn outside_teams(unit: &Unit, span: Span) -> Vec<Span> {
    let (mut outside, mut from) = (Vec::new(), span.start);
    for pragma in statements::pragmas(unit) {
        if (from..span.end).contains(&pragma.next_token)
            && says(&pragma, &["parallel", "teams", "target"])
            && !stands_alone(&pragma.words)
        {
            outside.push(unit.span(from..pragma.next_token));
            from = statements::end(unit, pragma.next_token).max(pragma.next_token);
        }
    }
    outside.push(unit.span(from.min(span.end)..span.end));
    outside
}

/// The first statement of a span that shares work or takes turns with other threads.
pub fn first_teamwork(unit: &Unit, span: Span) -> Option<Span> {
    let sharing = ["for", "loop", "distribute", "sections", "single", "master", "masked", "barrier"];
    let is_teamwork = |pragma: &Pragma| {
        let is_before = pragma.next_token == span.start && stands_alone(&pragma.words);
        (span.start..span.end).contains(&pragma.next_token)
            && !is_before
            && (says(pragma, &sharing) || pragma.words[0] == "omp" && synchronises(&pragma.words))
    };
    statements::pragmas(unit)
        .into_iter()
        .find(is_teamwork)
        .map(|pragma| unit.span(pragma.next_token..pragma.next_token + 1))
}

/// Whether it is an OpenMP pragma with one of these words outside its parentheses.
fn says(pragma: &Pragma, wanted: &[&str]) -> bool {
    pragma.words[0] == "omp" && clauses(&pragma.words).unwrap_or_default().iter().any(|(name, _)| wanted.contains(name))
}

fn is_parallel_family(words: &[String]) -> bool {
    words.first().is_some_and(|word| word == "omp" || word == "acc")
}

#[cfg(test)]
mod tests {
    use super::*;

    fn vouched_counts(pragma: &str) -> Vec<usize> {
        let text = format!("void f(void) {{\n#pragma {pragma}\nfor (;;) for (;;) t[i] = s;\n#pragma endscop\n}}");
        let found = regions(&Unit::new(0, text.into()), &[Family::OpenMp, Family::OpenAcc, Family::Scop]);
        found.iter().map(|region| region.vouched.len()).collect()
    }

    #[test]
    fn a_pragma_vouches_only_for_what_it_says() {
        assert_eq!(vouched_counts("omp parallel for private(s)"), [1]);
        assert_eq!(vouched_counts("omp target teams distribute parallel for collapse(2)"), [2]);
        assert_eq!(vouched_counts("acc parallel loop"), [1]);
        for unvouched in ["omp parallel for private(t)", "omp parallel for ordered", "acc kernels loop", "scop"] {
            assert_eq!(vouched_counts(unvouched), [0], "{unvouched}");
        }
        for no_mark in ["omp simd", "omp target data map(t)", "omp target update to(t)", "acc loop seq", "unroll"] {
            assert_eq!(vouched_counts(no_mark), [0; 0], "{no_mark}");
        }
    }
}
