//! Ranks what a survey finds, by estimate or by a measured run.

mod profile;

use std::collections::BTreeSet;

pub use profile::Profile;

use crate::base::{Edit, Span};
use crate::forecast::Burden;
use crate::pipeline::{Candidate, File, Fit};

/// Of a measured run, the share below which code is not worth a mark.
const LEAST_SHARE: f64 = 0.01;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum State {
    Ready,
    NeedsClause,
    Blocked,
}

pub struct Ranked {
    pub candidate: Candidate,
    /// Of the measured run's processor time, with what it calls.
    pub share: Option<f64>,
}

impl Ranked {
    pub fn fit(&self) -> Option<&Fit> {
        self.candidate.finding.as_ref().ok()
    }

    pub fn state(&self) -> State {
        self.fit().map_or(State::Blocked, |fit| if fit.clause.is_some() { State::NeedsClause } else { State::Ready })
    }

    fn pays(&self, burden: Burden) -> bool {
        self.fit().is_some_and(|fit| fit.growth.break_even(burden).is_some())
    }

    /// A light loop amid other code is likely to fill or check an array, once.
    fn looks_hot(&self) -> bool {
        let is_heavy = self.fit().is_some_and(|fit| fit.growth.work_per_byte() >= 1.0) && self.pays(Burden::Transfers);
        self.candidate.is_function || is_heavy
    }

    /// A clause is the user's own word, so code that needs one gets no mark.
    fn deserves_mark(&self) -> bool {
        self.state() == State::Ready
            && !self.candidate.is_marked
            && self.fit().is_some_and(|fit| fit.mark.is_some())
            && self.pays(Burden::Resident)
            && self.share.map_or_else(|| self.looks_hot(), |share| share >= LEAST_SHARE)
    }
}

/// The most promising comes first.
pub fn rank(candidates: Vec<Candidate>, profile: Option<&Profile>) -> Vec<Ranked> {
    let ranked = |candidate: Candidate| Ranked { share: profile.map(|profile| profile.share(&candidate)), candidate };
    let mut all: Vec<Ranked> = candidates.into_iter().map(ranked).collect();
    // The bits of numbers that are not negative are in their order.
    let descending = |number: f64| std::cmp::Reverse(number.abs().to_bits());
    all.sort_by_cached_key(|each| {
        let promise = each.fit().map_or(each.candidate.depth as f64, |fit| fit.growth.work_per_byte());
        let loses = [Burden::Transfers, Burden::Resident].map(|burden| !each.pays(burden));
        (descending(each.share.unwrap_or(0.0)), each.state(), loses, descending(promise))
    });
    all
}

/// The best that deserve a mark. A helper of marked code runs as a part of that, and needs none.
pub fn to_mark(ranked: &[Ranked], most: usize) -> Vec<&Ranked> {
    let helpers = |each: &Ranked| each.fit().map_or(Vec::new(), |fit| fit.helpers.clone());
    let covering = ranked.iter().filter(|each| each.candidate.is_marked || each.deserves_mark());
    let covered: BTreeSet<Span> = covering.flat_map(helpers).collect();
    let is_covered = |span: Span| {
        covered.range(..=Span { end: u32::MAX, ..span }).next_back().is_some_and(|each| each.contains(span))
    };
    ranked.iter().filter(|each| each.deserves_mark() && !is_covered(each.candidate.span)).take(most).collect()
}

/// Adds a mark to each of these.
pub fn add_marks(files: &mut [File], chosen: &[&Ranked]) {
    for file in files {
        let own = chosen.iter().filter(|each| each.candidate.place.path == file.path);
        let edits: Vec<Edit> = own.filter_map(|each| each.fit()?.mark.clone()).collect();
        file.after = file.before.as_deref().map(|text| Edit::apply(&edits, text));
    }
}
