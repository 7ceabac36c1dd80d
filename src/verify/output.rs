//! Compares what two programs print.

use std::collections::HashSet;
use std::time::{Duration, Instant};

use serde::Serialize;
use similar::{Algorithm, DiffOp, DiffTag, capture_diff_slices_deadline};

use super::process::Run;

/// Words that make a line a measurement of speed.
const TIMING_WORDS: &str = "bandwidth clock cycles duration elapsed flops gflop gflops mflops mlups ms msec ns runtime s \
    sec second seconds secs speed speedup throughput time timer times timing took us usec µs";

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Difference {
    pub stream: &'static str,
    /// In the original's output, from 1.
    pub line: usize,
    pub original: Option<String>,
    pub rewritten: Option<String>,
    /// It is a timing, it differs between two runs of the original too, or a driver has added it to standard error.
    pub is_harmless: bool,
}

pub fn take_runtime_messages(run: &mut Run) -> Vec<String> {
    run.stderr.extract_if(.., |line| line.starts_with("kernlift:")).collect()
}

/// `first` and `again` are runs of the original.
pub fn differences(first: &Run, again: &Run, rewritten: &Run) -> Vec<Difference> {
    let mut found = compare("stdout", &first.stdout, &again.stdout, &rewritten.stdout);
    found.extend(compare("stderr", &first.stderr, &again.stderr, &rewritten.stderr));
    found
}

fn compare(stream: &'static str, first: &[String], again: &[String], rewritten: &[String]) -> Vec<Difference> {
    let varying: HashSet<usize> = changed_pairs(first, again).into_iter().map(|(at, ..)| at).collect();
    let difference = |(at, original, rewritten): Pair| {
        let is_harmless = varying.contains(&at)
            || match (original, rewritten) {
                (Some(original), Some(rewritten)) => is_other_timing(original, rewritten),
                (original, _) => original.is_none() && stream == "stderr",
            };
        Difference { stream, line: at + 1, original: original.cloned(), rewritten: rewritten.cloned(), is_harmless }
    };
    changed_pairs(first, rewritten).into_iter().map(difference).collect()
}

/// A position in the old lines, with the line there and the one that replaces it.
type Pair<'a> = (usize, Option<&'a String>, Option<&'a String>);

fn changed_pairs<'a>(old: &'a [String], new: &'a [String]) -> Vec<Pair<'a>> {
    // Equal timings in different lines would mislead a search for common lines.
    let steps = if old.len() == new.len() {
        vec![DiffOp::Replace { old_index: 0, old_len: old.len(), new_index: 0, new_len: new.len() }]
    } else {
        capture_diff_slices_deadline(Algorithm::Myers, old, new, Some(Instant::now() + Duration::from_secs(5)))
    };
    let pairs = steps.into_iter().filter(|step| step.tag() != DiffTag::Equal).flat_map(|step| {
        let (start, old, new) = (step.old_range().start, &old[step.old_range()], &new[step.new_range()]);
        (0..old.len().max(new.len())).map(move |at| (start + at.min(old.len()), old.get(at), new.get(at)))
    });
    pairs.filter(|(_, old, new)| old != new).collect()
}

/// A coarse timer can print the same figure on two runs, so timings are also known by their words.
fn is_other_timing(original: &str, rewritten: &str) -> bool {
    let words = |line: &str| -> Vec<String> {
        let words = line.split(|letter: char| !letter.is_alphabetic()).map(str::to_lowercase);
        words.filter(|word| !["", "e", "inf", "nan"].contains(&word.as_str())).collect()
    };
    let original = words(original);
    original == words(rewritten)
        && original.iter().any(|word| TIMING_WORDS.split_whitespace().any(|known| known == word))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn harmless(first: &str, again: &str, rewritten: &str) -> Vec<bool> {
        let [first, again, rewritten] =
            [first, again, rewritten].map(|text| text.lines().map(String::from).collect::<Vec<_>>());
        compare("stdout", &first, &again, &rewritten).iter().map(|difference| difference.is_harmless).collect()
    }

    #[test]
    fn only_timings_and_lines_that_vary_by_themselves_may_differ() {
        assert_eq!(
            harmless("pid 1\nsum 5\n0.00 s", "pid 2\nsum 5\n0.00 s", "pid 3\nsum 6\n0.31 s"),
            [true, false, true]
        );
        assert_eq!(harmless("a\nb", "a\nb", "a"), [false]);
        assert_eq!(harmless("a", "a", "a\nb"), [false]);
    }
}
