//! Searches one size at a time, and keeps a change only if it wins a duel of alternating runs.

use std::collections::{BTreeMap, BTreeSet};

use super::channel::Size;

const ROUNDS: usize = 7;
const MOST_PASSES: usize = 3;
/// A change must save this share of the time, and win all rounds but one.
const LEAST_GAIN: f64 = 0.03;

/// The sizes that differ from the defaults.
pub type Choice = BTreeMap<String, u64>;

pub fn spelled(choice: &Choice) -> String {
    choice.iter().map(|(name, value)| format!("{name}={value}")).collect::<Vec<_>>().join(" ")
}

pub enum Failure {
    Rejected(String),
    OutOfTime,
    /// The program is gone.
    Ended,
}

/// It can go on after any failure.
#[derive(Default)]
pub struct Search {
    /// A first run may compile the kernel for its shape, or pin memory, and times drift with the host's load.
    pub needs_warming: bool,
    pub best: Choice,
    /// The milliseconds of the defaults and of the best choice.
    pub times: Option<(f64, f64)>,
    pub tried: BTreeSet<Choice>,
    pub rejected: Vec<(Choice, String)>,
    pub is_complete: bool,
}

type Measure<'a> = dyn FnMut(&Choice) -> Result<f64, Failure> + 'a;

impl Search {
    pub fn run(&mut self, sizes: &[Size], measure: &mut Measure) -> Result<(), Failure> {
        if self.times.is_none() {
            let usual = measure(&Choice::new())?.min(measure(&Choice::new())?);
            self.times = Some((usual, usual));
        }
        for _ in 0..MOST_PASSES {
            let before = self.best.clone();
            for size in sizes {
                for value in neighbours(size, self.best.get(&size.name).copied().unwrap_or(size.value)) {
                    let mut choice = self.best.clone();
                    choice.insert(size.name.clone(), value);
                    choice.retain(|name, value| *name != size.name || *value != size.value);
                    self.consider(choice, measure)?;
                }
            }
            if self.best == before {
                break;
            }
        }
        self.confirm(measure)?;
        self.is_complete = true;
        Ok(())
    }

    fn consider(&mut self, choice: Choice, measure: &mut Measure) -> Result<(), Failure> {
        if choice.is_empty() || choice == self.best || !self.tried.insert(choice.clone()) {
            return Ok(());
        }
        let mut challenge = || {
            let mut first = measure(&choice)?;
            if self.needs_warming {
                first = first.min(measure(&choice)?);
            }
            let held =
                if self.needs_warming { measure(&self.best)? } else { self.times.map_or(first, |(_, best)| best) };
            if first < held * (1.0 - LEAST_GAIN) { duel(&self.best, &choice, measure) } else { Ok(None) }
        };
        match challenge() {
            Ok(Some((old, new))) => {
                let (usual, best) = self.times.unwrap_or((old, old));
                (self.times, self.best) = (Some((usual * old / best.max(1e-9), new)), choice);
            }
            Ok(None) => {}
            Err(Failure::Rejected(reason)) => self.rejected.push((choice, reason)),
            Err(Failure::Ended) => {
                self.rejected.push((choice, "the program ended while it ran".into()));
                return Err(Failure::Ended);
            }
            Err(Failure::OutOfTime) => {
                self.tried.remove(&choice);
                return Err(Failure::OutOfTime);
            }
        }
        Ok(())
    }

    /// Drops each change that the others have made needless, and measures the rest against the defaults afresh.
    fn confirm(&mut self, measure: &mut Measure) -> Result<(), Failure> {
        for name in Vec::from_iter(self.best.keys().cloned()) {
            let mut without = self.best.clone();
            without.remove(&name);
            if !without.is_empty() && matches!(duel(&without, &self.best, measure), Ok(None)) {
                self.best = without;
            }
        }
        if !self.best.is_empty() {
            match duel(&Choice::new(), &self.best, measure)? {
                Some(times) => self.times = Some(times),
                None => (self.best, self.times) = (Choice::new(), self.times.map(|(usual, _)| (usual, usual))),
            }
        }
        Ok(())
    }
}

/// The median times of both, if the challenger wins.
fn duel(holder: &Choice, challenger: &Choice, measure: &mut Measure) -> Result<Option<(f64, f64)>, Failure> {
    let (mut old, mut new, mut losses) = (Vec::new(), Vec::new(), 0);
    for _ in 0..ROUNDS {
        let (held, challenged) = (measure(holder)?, measure(challenger)?);
        losses += usize::from(challenged >= held);
        if losses > 1 {
            return Ok(None);
        }
        old.push(held);
        new.push(challenged);
    }
    let [old, new] = [old, new].map(|mut times| {
        times.sort_by(f64::total_cmp);
        times[ROUNDS / 2]
    });
    Ok((new < old * (1.0 - LEAST_GAIN)).then_some((old, new)))
}

fn neighbours(size: &Size, value: u64) -> Vec<u64> {
    let mut values: Vec<u64> = match value {
        _ if size.most.saturating_sub(size.least) <= 4 => (size.least..=size.most).collect(),
        // 0 leaves the choice to the runtime.
        0 => (0..11).map(|power| 1 << power).collect(),
        _ => vec![value.saturating_mul(2), value / 2, value.saturating_mul(4), value / 4],
    };
    values.retain(|other| *other != value && (size.least..=size.most).contains(other));
    values
}

#[cfg(test)]
mod tests {
    use super::*;

    fn sizes() -> Vec<Size> {
        let size = |name: &str, value| Size { name: name.into(), is_transfer: false, value, least: 1, most: 4096 };
        vec![size("group", 32), size("idle", 8), size("wrong", 8)]
    }

    /// Fastest at a group of 256, with noise of a few per cent. Any change of `wrong` is fast and has wrong results.
    fn model(random: &mut fastrand::Rng, choice: &Choice) -> Result<f64, Failure> {
        if choice.contains_key("wrong") {
            return Err(Failure::Rejected("differs".into()));
        }
        let group = choice.get("group").map_or(32.0, |&group| group as f64);
        Ok((1.0 + (group.log2() - 8.0).abs()) * (1.0 + 0.04 * random.f64()))
    }

    #[test]
    fn it_finds_the_best_and_keeps_neither_noise_nor_wrong_results() {
        for seed in 0..50 {
            let (mut search, mut random) = (Search::default(), fastrand::Rng::with_seed(seed));
            assert!(search.run(&sizes(), &mut |choice| model(&mut random, choice)).is_ok());
            assert_eq!(spelled(&search.best), "group=256");
            assert!(
                search.rejected.iter().all(|(choice, _)| choice.contains_key("wrong")) && !search.rejected.is_empty()
            );
        }
    }

    #[test]
    fn it_goes_on_past_a_choice_that_ends_the_program() {
        let (mut search, mut random) = (Search::default(), fastrand::Rng::with_seed(1));
        let mut measure = |choice: &Choice| match choice.get("group") {
            Some(64) => Err(Failure::Ended),
            _ => model(&mut random, choice),
        };
        let runs = (1..9).find(|_| search.run(&sizes(), &mut measure).is_ok());
        assert_eq!((runs, spelled(&search.best)), (Some(2), "group=256".into()));
    }
}
