//! Runs a nest once, symbolically, to make its [`Trace`].
//!
//! Branches run both ways and merge. A loop's body runs once, for an iteration number that is a symbol, with an
//! unknown in each variable that the body changes.

use std::collections::{BTreeMap, BTreeSet};

use super::atom::{Atom, Loops};
use super::bounds::{Bounds, limits_of_choice};
use super::cond::Cond;
use super::poly::Poly;
use super::trace::{Array, ArrayId, LoopId, LoopInfo, Residue, Trace, loop_set};
use super::value::{Indexing, Int, State, Target, Value};
use crate::base::{Code, Diagnostic, Span};
use crate::ir::{Counted, Expr, ExprKind, Jump, Stmt, StmtKind, Type, Var};
use crate::normalise::liveness;

#[derive(Clone, Copy, PartialEq)]
pub enum Overflow {
    /// Signed arithmetic does not overflow; unsigned arithmetic is checked.
    AsInC,
    SignedWraps,
    /// Nothing wraps: a first guess at a loop's count, which is then confirmed.
    Never,
}

pub(super) struct Executor<'a> {
    pub trace: Trace<'a>,
    pub overflow: Overflow,
    /// What the nest writes. Other memory gives the same value at each read.
    pub written: Vec<(Array, Residue)>,
    /// Locals that are reached by address, and so have no tracked value.
    pub in_memory: BTreeSet<Var>,
    pub open_loops: Vec<LoopId>,
    pub jumps: Vec<(Jump, State, Span)>,
    /// The counter of the loop whose test is being evaluated.
    pub testing: Option<Atom>,
    /// Inside a pure function: the variable for its result.
    pub result: Option<Var>,
    pub calls_left: u32,
}

pub fn trace(nest: &[Stmt], overflow: Overflow) -> Trace<'_> {
    let run = |written| {
        let mut executor = Executor {
            trace: Trace::default(),
            overflow,
            written,
            in_memory: liveness::address_taken(nest),
            open_loops: Vec::new(),
            jumps: Vec::new(),
            testing: None,
            result: None,
            calls_left: 500,
        };
        let mut state = State::default();
        for var in crate::ir::free_vars(nest).into_iter().filter(|var| var.constant.is_none()) {
            let value = executor.host_value(var.get());
            executor.set(&mut state, &var, value);
        }
        executor.block(nest, Some(state));
        executor.trace
    };
    // What is written decides which loads repeat, which can only widen what is written.
    let mut written = Vec::new();
    loop {
        let trace = run(written.clone());
        let known = written.len();
        for access in trace.accesses.iter().filter(|access| access.is_write) {
            let write = (trace.arrays[access.array].clone(), access.residue());
            let matters =
                trace.accesses.iter().any(|read| !read.is_write && read.place.ty.is_int() && read.may_meet(access));
            if matters && !written.contains(&write) {
                written.push(write);
            }
        }
        if written.len() == known {
            return trace;
        }
    }
}

impl<'a> Executor<'a> {
    pub fn here(&self) -> Loops {
        loop_set(&self.open_loops)
    }

    pub fn fail(&mut self, problem: Diagnostic) {
        self.trace.problem.get_or_insert(problem);
    }

    pub fn array(&mut self, array: Array) -> ArrayId {
        self.trace.arrays.iter().position(|known| *known == array).unwrap_or_else(|| {
            self.trace.arrays.push(array);
            self.trace.arrays.len() - 1
        })
    }

    pub fn unknown(&self, ty: &Type) -> Value {
        match ty {
            Type::Int(int) => Value::Int(self.trace.symbols.unknown(self.here(), int.range()).into()),
            Type::Pointer(_) => Value::Pointer(Vec::new()),
            _ => Value::Other,
        }
    }

    pub fn unknown_cond(&self) -> Cond {
        Cond::positive(&self.trace.symbols.unknown(self.here(), (0, 1)))
    }

    pub fn set(&mut self, state: &mut State, var: &Var, value: Value) {
        if let Value::Pointer(targets) = &value {
            self.trace.pointees.entry(var.clone()).or_default().extend(targets.iter().map(|target| target.array));
        }
        state.values.insert(var.clone(), value);
    }

    pub fn block(&mut self, stmts: &'a [Stmt], mut state: Option<State>) -> Option<State> {
        for stmt in stmts {
            state = self.statement(stmt, state?);
        }
        state
    }

    /// Joins `state` with the jumps of this kind made since there were `since` of them.
    pub fn land(&mut self, jump: &Jump, since: usize, state: Option<State>) -> Option<State> {
        let arrived: Vec<_> =
            self.jumps.extract_if(since.., |(kind, ..)| kind == jump).map(|(_, from, _)| from).collect();
        State::join(&self.trace.symbols, arrived.into_iter().chain(state))
    }

    fn statement(&mut self, stmt: &'a Stmt, mut state: State) -> Option<State> {
        let since = self.jumps.len();
        let jump = match &stmt.kind {
            StmtKind::Declare(var, value) => {
                let value = match value {
                    Some(value) => self.evaluate(value, &state),
                    None => self.unknown(&var.ty),
                };
                self.set(&mut state, var, value);
                return Some(state);
            }
            StmtKind::DeclareArray(var, length) => {
                let length = self.exact(length, &state);
                let longest = Bounds::new(&self.trace.symbols, &state.path).upper(&length);
                self.trace.lengths.extend(length.is_known().then(|| (var.clone(), longest)));
                let array = self.array(Array::Private(var.clone()));
                self.set(&mut state, var, Value::Pointer(vec![Target::start_of(array)]));
                return Some(state);
            }
            StmtKind::Assign(place, value) => {
                let value = self.evaluate(value, &state);
                self.assign(place, value, &mut state);
                return Some(state);
            }
            StmtKind::If(condition, yes, no) => {
                let cond = self.condition(condition, &state);
                let yes = self.block(yes, state.clone().assuming(cond.clone()));
                let no = self.block(no, state.assuming(cond.negated()));
                return State::join(&self.trace.symbols, yes.into_iter().chain(no));
            }
            StmtKind::Switch(value, cases) => {
                let value = self.exact(value, &state);
                let matches = |values: &[i128]| Cond::any(values.iter().map(|case| Cond::zero(&value - *case)));
                // A chain of tests, so that the paths of the cases close again.
                let mut rest = Some(state);
                let mut entries: Vec<Vec<State>> = Vec::new();
                for case in cases {
                    let cond = matches(&case.values);
                    entries.push(rest.clone().and_then(|state| state.assuming(cond.clone())).into_iter().collect());
                    rest = rest.and_then(|state| state.assuming(cond.negated()));
                }
                let mut falling = None;
                for (case, mut entry) in cases.iter().zip(entries) {
                    entry.extend(if case.is_default { rest.take() } else { None });
                    let entry = State::join(&self.trace.symbols, falling.into_iter().chain(entry));
                    falling = self.block(&case.body, entry);
                }
                self.jumps.extend(falling.map(|state| (Jump::Break, state, stmt.span)));
                return self.land(&Jump::Break, since, rest);
            }
            StmtKind::Block(label, body) => {
                let state = self.block(body, Some(state));
                return match label {
                    Some(label) => self.land(&Jump::Leave(label.clone()), since, state),
                    None => state,
                };
            }
            StmtKind::Loop(_) | StmtKind::Counted(_) => return self.repeat(stmt, state),
            StmtKind::Break => Jump::Break,
            StmtKind::Continue => Jump::Continue,
            StmtKind::Leave(label) => Jump::Leave(label.clone()),
            StmtKind::Return(value) => {
                let value = value.as_ref().map(|value| self.evaluate(value, &state));
                state.values.extend(self.result.clone().zip(value));
                Jump::Return
            }
            // A failed assertion ends the program, so it need not count as a way around what follows.
            _ => {
                stmt.exprs().into_iter().for_each(|expr| _ = self.evaluate(expr, &state));
                return Some(state);
            }
        };
        self.jumps.push((jump, state, stmt.span));
        None
    }

    fn repeat(&mut self, stmt: &'a Stmt, before: State) -> Option<State> {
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
                let running = if early_exit.is_some() { self.unknown_cond() } else { Cond::TRUE };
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
    fn forget(&mut self, state: &mut State, var: &Var, also: &[&State]) {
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

    fn assign(&mut self, place: &'a Expr, value: Value, state: &mut State) {
        match &place.kind {
            _ if self.is_memory(place) => {
                if place.ty.is_pointer() {
                    let help = "keep the pointer in a plain variable, or store an index instead";
                    self.fail(
                        Diagnostic::error(
                            Code::UnknownPointer,
                            place.span,
                            format!("a pointer is stored in `{place}`"),
                        )
                        .help(help),
                    );
                }
                let targets = self.locate(place, state);
                self.record(place, &targets, true, state);
            }
            ExprKind::Var(var) => self.set(state, var, value),
            ExprKind::Field(base, position) => {
                let mut members = match self.evaluate(base, state) {
                    Value::Record(members) if !matches!(&base.ty, Type::Record(record) if record.is_union) => members,
                    _ => BTreeMap::new(),
                };
                members.insert(*position, value);
                self.assign(base, Value::Record(members), state);
            }
            _ => {}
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
