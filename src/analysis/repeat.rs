//! Runs a loop symbolically: its body once, for an iteration number that is a symbol, with an unknown in each variable
//! that the body changes.

use super::atom::{Atom, Loops};
use super::bounds::limits_of_choice;
use super::cond::Cond;
use super::execute::{Executor, Overflow};
use super::poly::Poly;
use super::trace::LoopInfo;
use super::value::{Indexing, Int, State, Target, Value};
use crate::base::{Code, Diagnostic};
use crate::ir::{Counted, Jump, Stmt, StmtKind, Type, Var};
use crate::normalise::liveness;
use std::collections::{BTreeMap, BTreeSet};

impl<'a> Executor<'a> {
    pub fn repeat(&mut self, stmt: &'a Stmt, before: State) -> Option<State> {
        let id = self.trace.loops.len();
        if id == Loops::BITS as usize {
            self.fail(Diagnostic::error(Code::TooLarge, stmt.span, format!("a nest may hold {id} loops at most")));
            return Some(before);
        }
        let counted = if let StmtKind::Counted(counted) = &stmt.kind { Some(counted) } else { None };
        let start = counted.map(|counted| self.first_test(counted, &before));
        let counter = self.trace.symbols.counter(1 << id);
        let first_access = self.trace.accesses.len();
        self.trace.loops.push(LoopInfo {
            stmt,
            outer: self.open_loops.clone(),
            counter: counter.clone(),
            course: None,
            path: before.path.clone(),
            early_exit: None,
            accesses: 0..0,
            entry_values: BTreeMap::new(),
            inductions: Vec::new(),
        });
        self.open_loops.push(id);

        let mut changed = liveness::assigned(std::slice::from_ref(stmt));
        changed.retain(|var| before.values.contains_key(var));
        let mut entry = before.clone();
        changed.iter().for_each(|var| self.forget(&mut entry, var, &[]));
        let mut early_exit = stmt.early_exit().map(|jump| jump.span);
        let since = self.jumps.len();
        let end = match (&stmt.kind, start) {
            (StmtKind::Counted(counted), Some(start)) => {
                if !self.count(counted, start, &counter, &mut entry) {
                    early_exit = early_exit.or(Some(counted.test.span.or(stmt.span)));
                }
                if early_exit.is_some() && self.trace.accesses.len() > first_access {
                    // The step runs only after a whole iteration.
                    let is_reached = self.unknown_cond();
                    self.trace.accesses[first_access..].iter_mut().for_each(|read| read.path.push(is_reached.clone()));
                }
                let is_first = Cond::zero((&counter).into());
                let running = early_exit.map_or(Cond::TRUE, |_| Cond::any([is_first, self.unknown_cond()]));
                let mut body = entry.clone().assuming(running);
                if let (Some(state), Some(_)) = (&body, early_exit) {
                    let goes_on = self.condition(&counted.test, state);
                    body = body.and_then(|state| state.assuming(goes_on));
                }
                let end = self.block(&counted.body, body);
                self.land(&Jump::Continue, since, end)
            }
            (StmtKind::Loop(repeated), _) => {
                let mut state = entry.clone().assuming(self.unknown_cond());
                let test = |this: &mut Self, state: Option<State>| match (&repeated.test, state) {
                    (Some(test), Some(state)) => {
                        let goes_on = this.condition(test, &state);
                        state.assuming(goes_on)
                    }
                    (_, state) => state,
                };
                if !repeated.body_first {
                    state = test(self, state);
                }
                state = self.block(&repeated.body, state);
                state = self.land(&Jump::Continue, since, state);
                state = self.block(&repeated.step, state);
                if repeated.body_first { test(self, state.clone()).or(state) } else { state }
            }
            _ => None,
        };
        self.open_loops.pop();

        let inductions = end.as_ref().map_or(Vec::new(), |end| inductions(&changed, &entry, end));
        let info = &mut self.trace.loops[id];
        (info.early_exit, info.inductions) = (early_exit, inductions);
        info.accesses = first_access..self.trace.accesses.len();
        for var in &changed {
            if let Some(Value::Int(int)) = entry.values.get(var) {
                info.entry_values.insert(var.clone(), int.poly.clone());
            }
        }
        let exits: Vec<_> = self.jumps.drain(since..).collect();
        let reached: Vec<&State> = end.iter().chain(exits.iter().map(|(_, state, _)| state)).collect();
        self.check_pointers(stmt, &changed, &entry, &reached);
        let mut after = before.clone();
        changed.iter().for_each(|var| self.forget(&mut after, var, &reached));
        for var in changed.iter().filter(|var| counted.is_none_or(|counted| counted.counter != **var)) {
            self.limit(var, [&before, &entry, &after], &reached);
        }
        for (jump, _, span) in exits.iter().filter(|(jump, ..)| *jump != Jump::Break) {
            let taken = self.unknown_cond();
            self.jumps.extend(after.clone().assuming(taken.clone()).map(|state| (jump.clone(), state, *span)));
            after = after.assuming(taken.negated())?;
        }
        Some(after)
    }

    /// Evaluates the start and the first test, which run even if the body never does.
    fn first_test(&mut self, counted: &'a Counted, before: &State) -> Int {
        let start = self.evaluate(&counted.start, before);
        let start = self.observe(start, &counted.counter.ty, before);
        let mut state = before.clone();
        state.values.insert(counted.counter.clone(), Value::Int(start.clone()));
        self.condition(&counted.test, &state);
        start
    }

    /// Gives the counter its value and trip count. False if something else may end the loop.
    fn count(&mut self, counted: &'a Counted, start: Int, counter: &Atom, state: &mut State) -> bool {
        let recorded = self.trace.accesses.len();
        let step = self.exact(&counted.step, state);
        let step = if counted.down { -step } else { step };
        let first = start.poly.clone();
        let value = Int { poly: &first + &step * counter, ..start };
        state.values.insert(counted.counter.clone(), Value::Int(value.clone()));
        let overflow = std::mem::replace(&mut self.overflow, Overflow::Never);
        let hoped = self.condition(&counted.test, state);
        self.overflow = overflow;

        let count = super::trips::solve(&self.trace.symbols, &hoped, counter);
        let mut is_counted = step.varies() & counter.varies == 0;
        if let Some(count) = count.as_ref().filter(|_| is_counted) {
            // The count stands if nothing in the test wraps, up to and including the time that it fails.
            let trial = self.trace.symbols.counter(counter.varies);
            _ = trial.trips.set(count.trips.clone());
            let value = Int { poly: &value.poly + &step * (Poly::from(&trial) - counter), ..value };
            let fits = self.cannot_overflow(&counted.counter.ty);
            let mut at_test = state.clone();
            self.testing = Some(trial.clone());
            let seen = self.observe(Value::Int(Int { fits, ..value.clone() }), &counted.counter.ty, &at_test);
            self.rely_on(&seen);
            at_test.values.insert(counted.counter.clone(), Value::Int(seen.clone()));
            let checked = self.condition(&counted.test, &at_test);
            self.testing = None;
            let confirmed = super::trips::solve(&self.trace.symbols, &checked, &trial);
            is_counted = seen.poly == value.poly
                && confirmed.is_some_and(|confirmed| confirmed.trips == count.trips)
                && count.needs.iter().all(|need| self.require(need, state) || (fits && !need.is_known()));
        }
        // The test's reads are those of the first test again, unless the loop is not counted; then they are redone.
        self.trace.accesses.truncate(recorded);
        self.evaluate(&counted.step, state);
        match count.filter(|_| is_counted) {
            Some(count) => {
                self.trace.loops[counter.varies.trailing_zeros() as usize].course = Some((first, step));
                counter.trips.set(count.trips).is_ok() && count.is_whole_test
            }
            None => {
                let unknown = self.unknown(&counted.counter.ty);
                state.values.insert(counted.counter.clone(), unknown);
                false
            }
        }
    }

    /// Replaces a variable's value by an unknown. A pointer stays in the arrays that it has been seen in.
    pub fn forget(&mut self, state: &mut State, var: &Var, also: &[&State]) {
        if !var.ty.is_pointer() {
            state.values.insert(var.clone(), self.unknown(&var.ty));
            return;
        }
        let mut targets: Vec<Target> = Vec::new();
        for seen in [&*state].iter().chain(also).flat_map(|state| targets_of(state, var)) {
            if !targets.iter().any(|target| target.array == seen.array) {
                targets.push(seen.clone());
            }
        }
        let any = |this: &Self| this.trace.symbols.unknown(this.here(), (-(1 << 48), 1 << 48));
        for target in &mut targets {
            // Casts keep no alignment beyond that of the target's smallest part.
            let unit = var.ty.element().and_then(|element| element.innermost().size()).unwrap_or(1);
            let is_own_type = var.ty.element().map(Type::innermost) == Some(self.trace.arrays[target.array].element());
            target.offset = any(self) * if is_own_type { unit.into() } else { 1 };
            target.rows = target.rows.iter().map(|_| any(self)).collect();
            target.when = self.unknown_cond();
            target.indexing = Indexing::Wide;
        }
        self.set(state, var, Value::Pointer(targets));
    }

    fn limit(&self, var: &Var, [before, entry, after]: [&State; 3], reached: &[&State]) -> Option<()> {
        let kept = entry.exact(var)?;
        let ends: Vec<&Poly> = reached.iter().map(|state| state.exact(var)).collect::<Option<_>>()?;
        let limits = limits_of_choice(&self.trace.symbols, before.exact(var)?, kept, &ends)?;
        kept.atoms().chain(after.exact(var)?.atoms()).for_each(|unknown| _ = unknown.limits.set(limits.clone()));
        Some(())
    }

    /// The body ran for the arrays that pointers had on entry, so no iteration may hand on another.
    fn check_pointers(&mut self, stmt: &Stmt, changed: &BTreeSet<Var>, entry: &State, reached: &[&State]) {
        for var in changed.iter().filter(|var| var.ty.is_pointer()) {
            let is_new = |target: &Target| !targets_of(entry, var).iter().any(|old| old.array == target.array);
            if reached.iter().any(|state| targets_of(state, var).iter().any(is_new))
                && liveness::exposed_reads(std::slice::from_ref(stmt)).contains(var)
            {
                let message = format!("`{}` points into another array from one iteration to the next", var.name);
                let help = "use an index into one array instead of a moving pointer";
                self.fail(Diagnostic::error(Code::UnknownPointer, stmt.span, message).help(help));
            }
        }
    }
}

fn targets_of<'s>(state: &'s State, var: &Var) -> &'s [Target] {
    if let Some(Value::Pointer(targets)) = state.values.get(var) { targets } else { &[] }
}

fn inductions(changed: &BTreeSet<Var>, entry: &State, end: &State) -> Vec<(Var, Poly)> {
    let advance = |var: &Var| match (entry.values.get(var)?, end.values.get(var)?) {
        (Value::Int(from), Value::Int(to)) if to.needs.is_empty() => Some(&to.poly - &from.poly),
        (Value::Pointer(from), Value::Pointer(to)) => match (&from[..], &to[..]) {
            ([from], [to]) if (from.array, &from.rows) == (to.array, &to.rows) => Some(&to.offset - &from.offset),
            _ => None,
        },
        _ => None,
    };
    changed.iter().filter_map(|var| Some((var.clone(), advance(var).filter(Poly::is_invariant)?))).collect()
}
