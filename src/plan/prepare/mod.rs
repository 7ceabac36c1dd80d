//! Rewrites a nest, without changing what it computes, until its parallelism is plain to see.

mod accumulators;
mod assertions;
mod cells;
mod expand;
mod idle;
mod inductions;
mod lift;
mod relay;
mod reschedule;
mod restructure;
mod scratch;
mod snapshot;
mod split;
mod twice;
mod unjam;
mod untile;
mod updates;

use std::collections::{BTreeMap, BTreeSet};

pub use lift::{member_name, reach_by_pointer};

use super::Cell;
use crate::analysis::{Array, Checks, Overflow, Trace, trace};
use crate::base::Diagnostic;
use crate::ir::{Counted, Expr, Stmt, Var, declared_vars, replace_stmt, rewrite_stmts};
use crate::normalise::effects::mentions_any;
use crate::normalise::{liveness, remove_dead_code};

/// A nest whose free variables are all plain locals of the host.
#[derive(Clone)]
pub struct Prepared {
    pub body: Vec<Stmt>,
    pub setup: Vec<Stmt>,
    pub finish: Vec<Stmt>,
    pub cells: Vec<Cell>,
    /// The variables that are read after the body.
    pub live: BTreeSet<Var>,
    /// What each new variable is in the user's words.
    pub origins: BTreeMap<Var, Expr>,
    /// The bytes behind each pointer to a whole variable.
    pub sizes: BTreeMap<Var, u64>,
    pub addressed: BTreeSet<Var>,
    /// New arrays that exist only on the device, and their lengths.
    pub temporaries: Vec<(Var, Expr)>,
    /// The arrays whose accesses have changed order on the assumption that no other name reaches them.
    pub reordered: BTreeSet<Var>,
    /// Its assertions are guesses of the planner's, which are tested once, after all its kernels.
    pub is_guessing: bool,
    pub checks: Checks,
    pub overflow: Overflow,
}

/// Where an iteration's own large arrays are.
#[derive(Clone, Copy, PartialEq)]
pub enum Scratch {
    /// With the work-item, for as long as its kernel runs.
    Private,
    /// In a temporary array of the nest.
    Expanded,
}

/// A statement, by its address, and what takes its place.
struct Rewrite {
    old: *const Stmt,
    new: Vec<Stmt>,
    checks: Checks,
    reordered: Vec<Var>,
    temporaries: Vec<(Var, Expr)>,
}

impl Rewrite {
    fn of(old: &Stmt, new: Vec<Stmt>) -> Rewrite {
        let new = new.into_iter().map(|stmt| Stmt { span: stmt.span.or(old.span), ..stmt }).collect();
        Rewrite { old, new, checks: Checks::default(), reordered: Vec::new(), temporaries: Vec::new() }
    }
}

type Pass = fn(&Prepared, &Trace) -> Option<Rewrite>;

/// Bounds the effort for one pass; stopping early leaves a correct nest.
const MOST_REWRITES: usize = 48;

impl Prepared {
    /// `in_memory` are the function's locals that are reached by address.
    pub fn new(nest: &Stmt, live: BTreeSet<Var>, in_memory: &BTreeSet<Var>, overflow: Overflow) -> Prepared {
        let mut prepared = Prepared::lifted(nest, live, in_memory, overflow);
        assertions::hoist(&mut prepared);
        if prepared.apply(cells::unroll_small_accumulator) {
            cells::hoist(&mut prepared);
        }
        prepared.apply(updates::carry_recurrence);
        updates::standardise(&mut prepared);
        prepared
    }

    /// Completes it. All forms of a nest start from one [`Prepared::new`], so that they share the host's variables.
    pub fn with_scratch(mut self, scratch: Scratch) -> Result<Prepared, Diagnostic> {
        let mut passes: Vec<Pass> = vec![updates::name_best_value, inductions::index_one, inductions::hold_start];
        match scratch {
            Scratch::Private => passes.push(scratch::privatise_one),
            Scratch::Expanded => passes.extend::<[Pass; 2]>([scratch::expand_one, expand::expand_array]),
        }
        passes.push(accumulators::remember_one);
        let (_, problem) = self.apply_in_turn(&passes);
        problem.map_or(Ok(self), Err)
    }

    /// Only those rewrites that leave the memory that the code touches as it is.
    pub fn with_same_accesses(
        code: &Stmt,
        live: BTreeSet<Var>,
        in_memory: &BTreeSet<Var>,
        overflow: Overflow,
    ) -> Result<Prepared, Diagnostic> {
        let mut prepared = Prepared::lifted(code, live, in_memory, overflow);
        let (_, problem) = prepared.apply_in_turn(&[inductions::index_one]);
        problem.map_or(Ok(prepared), Err)
    }

    fn lifted(nest: &Stmt, live: BTreeSet<Var>, in_memory: &BTreeSet<Var>, overflow: Overflow) -> Prepared {
        let mut prepared = Prepared {
            body: vec![nest.clone()],
            setup: Vec::new(),
            finish: Vec::new(),
            cells: Vec::new(),
            live,
            origins: BTreeMap::new(),
            sizes: BTreeMap::new(),
            addressed: BTreeSet::new(),
            temporaries: Vec::new(),
            reordered: BTreeSet::new(),
            is_guessing: false,
            checks: Checks::default(),
            overflow,
        };
        lift::outer_variables(&mut prepared, in_memory);
        scratch::move_large_arrays(&mut prepared.body);
        cells::hoist(&mut prepared);
        rewrite_stmts(&mut prepared.body, &mut |stmt| vec![inductions::stop_before_wrapping(stmt)]);
        prepared.apply_in_turn(&[inductions::hold_start, inductions::close_one]);
        prepared
    }

    /// Joins blocks, and distributes and interchanges loops. False if nothing would gain.
    pub fn restructure(&mut self) -> bool {
        self.apply(|prepared, trace| {
            untile::untile_one(prepared, trace)
                .or_else(|| unjam::unjam_one(prepared, trace))
                .or_else(|| restructure::improve_one(prepared, trace))
        })
    }

    /// Lets loops read copies of what they overwrite. False if none would gain.
    pub fn read_copies(&mut self) -> bool {
        self.apply(snapshot::copy_one)
    }

    /// Splits loops at the iterations that the others depend on. False if none would gain.
    pub fn split_ranges(&mut self) -> bool {
        self.apply(split::split_one)
    }

    /// Guesses that a step of a relaxation leaves its pivots as they are. False if there is none.
    pub fn assume_idle_pivots(&mut self) -> bool {
        self.is_guessing = idle::may_run_on(self, &self.trace()) && self.apply(idle::assume_one);
        self.is_guessing
    }

    /// Gives the two ends of each pair statements of their own. False if there are no pairs.
    pub fn part_ends(&mut self) -> bool {
        self.apply(twice::part_ends)
    }

    /// Parts loops before the inner loops that accumulate. False if there is none.
    pub fn relay_scalars(&mut self) -> bool {
        self.apply(relay::relay_one)
    }

    /// Whether the variables from before the nest that this uses keep their values throughout.
    fn is_steady(&self, expr: &Expr) -> bool {
        !mentions_any(expr, &liveness::assigned_outer(&self.body))
    }

    /// Whether checks that were found for a part of the nest can run before all of it.
    fn can_check_first(&self, checks: &Checks) -> bool {
        let changing = liveness::assigned(&self.body);
        checks.ordered().iter().all(|check| !mentions_any(&check.holds, &changing))
    }

    /// The last step, since it ties statements together that others could have parted.
    pub fn promote_accumulators(&mut self) {
        let known = declared_vars(&self.body);
        self.apply(accumulators::promote_one);
        let mut held = &declared_vars(&self.body) - &known;
        accumulators::forward_stores(&mut self.body, &mut held);
        updates::standardise(self);
    }

    /// What an array is in the user's words, if the nest has another name for it.
    pub fn origin(&self, array: &Array) -> Option<&Expr> {
        if let Array::Host(base) = array { self.origins.get(base) } else { None }
    }

    pub fn names(&self, trace: &Trace) -> Vec<String> {
        trace.arrays.iter().map(|array| self.origin(array).map_or(array.name().into(), ToString::to_string)).collect()
    }

    pub fn trace(&self) -> Trace<'_> {
        trace(&self.body, self.overflow)
    }

    /// Applies one rewrite after another, each found in a fresh trace. False if there was none.
    fn apply(&mut self, find: Pass) -> bool {
        self.apply_in_turn(&[find]).0
    }

    /// The same for several passes, which share a trace while they find nothing. Also gives the last trace's problem.
    fn apply_in_turn(&mut self, passes: &[Pass]) -> (bool, Option<Diagnostic>) {
        let (mut rounds, mut has_changed) = (passes.iter().map(|find| (find, 0..MOST_REWRITES)).peekable(), false);
        loop {
            let trace = self.trace();
            let mut rewrite = loop {
                let Some((find, left)) = rounds.peek_mut().filter(|_| trace.problem.is_none()) else {
                    return (has_changed, trace.problem);
                };
                match left.next().and_then(|_| find(self, &trace)) {
                    Some(rewrite) => break rewrite,
                    None => rounds.next(),
                };
            };
            for assumption in &trace.assumptions {
                rewrite.checks.require(assumption, WRAPS);
            }
            drop(trace);
            self.checks.extend(rewrite.checks);
            self.reordered.extend(rewrite.reordered);
            self.temporaries.extend(rewrite.temporaries);
            replace_stmt(&mut self.body, rewrite.old, &mut rewrite.new);
            remove_dead_code(&mut self.body, &self.live);
            has_changed = true;
        }
    }
}

pub const WRAPS: &str = "a subscript or a bound would wrap around";

/// The same loop around another body.
pub fn with_body(counted: &Counted, body: Vec<Stmt>) -> Counted {
    let Counted { counter, start, test, step, down, .. } = counted;
    Counted {
        counter: counter.clone(),
        start: start.clone(),
        test: test.clone(),
        step: step.clone(),
        down: *down,
        body,
    }
}

/// The counter after `steps` more iterations than it has had at `from`.
pub fn advanced(counted: &Counted, from: Expr, steps: Expr) -> Expr {
    from.apply(counted.direction(), steps * &counted.step).cast(&counted.counter.ty)
}
