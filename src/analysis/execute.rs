//! Runs a nest once, symbolically, to make its [`Trace`].
//!
//! Branches run both ways and merge; [`super::repeat`] has the loops.

use std::collections::{BTreeMap, BTreeSet};

use super::atom::{Atom, Loops};
use super::bounds::Bounds;
use super::cond::Cond;
use super::trace::{Array, ArrayId, LoopId, Residue, Trace, loop_set};
use super::value::{State, Target, Value};
use crate::base::{Code, Diagnostic, Span};
use crate::ir::{Expr, ExprKind, Jump, Stmt, StmtKind, Type, Var};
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
