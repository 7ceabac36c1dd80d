//! Estimates the operations that one host core would spend, from the nest's real sizes.
//!
//! A core overlaps the rounds of a loop. So a round costs its operations, its divisions or the wait for a running
//! sum, whichever takes longest; and nothing for what is the same in each round.

use std::collections::{BTreeMap, BTreeSet};

use super::bounds::Bounds;
use super::checks::Checks;
use super::segments::total_length;
use super::trace::{Access, LoopId, Trace};
use crate::ir::{BinaryOp, Expr, ExprKind, Stmt, StmtKind, Type, Var, each_stmt, math};
use crate::normalise::effects::mentions_any;
use crate::normalise::liveness;

/// Guesses for loops that the data ends.
const DATA_TRIPS: f64 = 10.0;
const OPEN_TRIPS: f64 = 20.0;
/// The wait for a floating-point result.
const CHAIN: f64 = 3.0;
/// From this cost on, a function keeps a loop from running in vectors.
const DEAR: f64 = 3.0;

/// A `double` expression.
pub fn work(trace: &Trace, stmts: &[Stmt], checks: &mut Checks) -> Expr {
    work_given(trace, stmts, &BTreeMap::new(), checks)
}

fn work_given(trace: &Trace, stmts: &[Stmt], mean_trips: &BTreeMap<LoopId, Expr>, checks: &mut Checks) -> Expr {
    let (fixed, varying) = of_loops(trace, stmts, mean_trips, checks);
    total(fixed + straight_work(stmts, true), varying)
}

/// The work where the lengths of sparse rows can be read, so that they need not be guessed.
pub struct SparseWork {
    pub reads: Vec<Stmt>,
    pub work: Expr,
    /// Those of each set of rows.
    pub elements: Vec<Var>,
}

pub fn sparse_work(trace: &Trace, stmts: &[Stmt], checks: &mut Checks) -> Option<SparseWork> {
    let (mut reads, mut elements, mut means) = (Vec::new(), Vec::new(), BTreeMap::new());
    let changing = liveness::assigned(stmts);
    for id in 0..trace.loops.len() {
        let Some((length, rows)) =
            total_length(trace, id, checks).filter(|(length, _)| !mentions_any(length, &changing))
        else {
            continue;
        };
        let stored = Var::temporary("stored", Type::DOUBLE);
        reads.push(Stmt::declare(&stored, length));
        // Offsets that only the device has yet read as zeros.
        means.insert(
            id,
            Expr::select(stored.get().above(0), stored.get() / rows, Expr::float(DATA_TRIPS, Type::DOUBLE)),
        );
        elements.push(stored);
    }
    (!means.is_empty()).then(|| SparseWork { reads, work: work_given(trace, stmts, &means, checks), elements })
}

/// One round of a loop, without the loops inside it; and unless `guesses`, without those of the functions it calls.
pub fn round_work(stmt: &Stmt, guesses: bool) -> f64 {
    let own = std::slice::from_ref(stmt);
    let meter = Meter { changing: Some(liveness::assigned(own)), guesses };
    let cost = stmt.bodies().into_iter().fold(Cost::default(), |sum, body| sum + meter.list(body));
    let changes_in_steps = |inner: &Stmt| matches!(&inner.kind, StmtKind::Assign(place, _) if place.ty.is_float() && place.as_var().is_some());
    let is_open = matches!(stmt.kind, StmtKind::Loop(_)) || stmt.early_exit().is_some();
    // A loop that its own results end cannot run ahead, and each result takes several steps.
    let wait = if is_open && stmt.any(&changes_in_steps) { 5.0 * CHAIN } else { 0.0 };
    (cost + meter.exprs(stmt).only_if(is_open)).longest().max(wait)
}

/// The same for statements that run once.
pub fn straight_work(stmts: &[Stmt], guesses: bool) -> f64 {
    Meter { changing: None, guesses }.list(stmts).longest()
}

/// Whether a C compiler may run the deepest loops in vectors, several times faster than [`work`] says.
pub fn is_vectorisable(trace: &Trace) -> bool {
    let Some(depth) = trace.loops.iter().map(|info| info.outer.len()).max() else { return false };
    let is_dear = |part: &Expr| {
        matches!(part.kind, ExprKind::Math(..) | ExprKind::Call(..))
            && Meter { changing: None, guesses: true }.operation(part).longest() >= DEAR
    };
    trace.loops.iter().enumerate().filter(|(_, info)| info.outer.len() == depth).all(|(id, info)| {
        info.trips().is_some()
            && is_in_step(trace, id)
            && !info.stmt.any(&is_chain)
            && !info.stmt.any(&|stmt| stmt.exprs().iter().any(|expr| expr.any(&is_dear)))
    })
}

/// Whether the loop's rounds touch neighbouring elements, and none reads what the ones just before it wrote.
fn is_in_step(trace: &Trace, id: LoopId) -> bool {
    let step = |access: &Access| access.offset.linear_in(&trace.loops[id].counter)?.0.as_constant();
    let follows = |read: &Access, write: &Access| {
        let lag = || Some((&write.offset - &read.offset).as_constant()? * step(write)?.signum());
        !read.is_write && read.array == write.array && lag().is_some_and(|lag| (1..64).contains(&lag))
    };
    let accesses = trace.accesses_in(id);
    let writes: Vec<_> = accesses.iter().filter(|access| access.is_write).collect();
    accesses.iter().all(|access| {
        step(access).is_some_and(|step| step == 0 || step.abs() == access.size)
            && !writes.iter().any(|write| follows(access, write))
    })
}

fn total(fixed: f64, varying: Vec<Expr>) -> Expr {
    let fixed = (fixed >= 0.05 || varying.is_empty()).then(|| Expr::float((fixed * 10.0).round() / 10.0, Type::DOUBLE));
    varying.into_iter().chain(fixed).reduce(|a, b| a + b).unwrap_or_else(|| 0.into())
}

fn of_loops(
    trace: &Trace,
    stmts: &[Stmt],
    mean_trips: &BTreeMap<LoopId, Expr>,
    checks: &mut Checks,
) -> (f64, Vec<Expr>) {
    let (mut fixed, mut varying) = (0.0, Vec::new());
    for stmt in stmts {
        let (mut inner, mut inner_varying) = (0.0, Vec::new());
        for body in stmt.bodies() {
            let (own, own_varying) = of_loops(trace, body, mean_trips, checks);
            inner += own;
            inner_varying.extend(own_varying);
        }
        let Some(info) = trace.loop_of(stmt).map(|id| &trace.loops[id]) else {
            fixed += inner / stmt.bodies().len().max(1) as f64;
            varying.extend(inner_varying);
            continue;
        };
        inner += round_work(stmt, true);
        if let Some(mean) = trace.loop_of(stmt).and_then(|id| mean_trips.get(&id)) {
            varying.push(total(inner, inner_varying) * mean);
            continue;
        }
        let share = |trips: &super::Poly| if trips.is_invariant() && info.early_exit.is_none() { 1.0 } else { 0.5 };
        let (scale, most) = match info.counter.trips.get() {
            Some(trips) if trips.is_known() => (share(trips), Bounds::new(&trace.symbols, &info.path).upper(trips)),
            Some(_) => (DATA_TRIPS, 1.into()),
            None => (OPEN_TRIPS, 1.into()),
        };
        let scaled =
            |factor: f64, expr: Expr| if factor == 1.0 { expr } else { Expr::float(factor, Type::DOUBLE) * expr };
        match most.as_constant() {
            Some(trips) => {
                let times = scale * trips.max(0) as f64;
                fixed += times * inner;
                varying.extend(inner_varying.into_iter().map(|expr| scaled(times, expr)));
            }
            None => varying.push(scaled(scale, total(inner, inner_varying)) * checks.value(&most)),
        }
    }
    (fixed, varying)
}

/// A floating-point accumulator cannot be vectorised, and each addition waits for the one before.
fn is_chain(stmt: &Stmt) -> bool {
    let StmtKind::Assign(place, value) = &stmt.kind else { return false };
    place.ty.is_float() && place.as_var().is_some_and(|var| value.mentions(var))
}

#[derive(Clone, Copy, Default)]
struct Cost {
    operations: f64,
    divider: f64,
    chain: f64,
}

impl Cost {
    fn of(operations: f64) -> Cost {
        Cost { operations, ..Cost::default() }
    }

    fn longest(self) -> f64 {
        self.operations.max(self.divider).max(self.chain)
    }

    fn times(self, share: f64) -> Cost {
        Cost { operations: self.operations * share, divider: self.divider * share, chain: self.chain * share }
    }

    fn only_if(self, holds: bool) -> Cost {
        self.times(holds.into())
    }
}

impl std::ops::Add for Cost {
    type Output = Cost;

    /// The chains of one loop advance side by side.
    fn add(self, other: Cost) -> Cost {
        Cost {
            operations: self.operations + other.operations,
            divider: self.divider + other.divider,
            chain: self.chain.max(other.chain),
        }
    }
}

struct Meter {
    /// In a loop, the variables that differ from one round to the next.
    changing: Option<BTreeSet<Var>>,
    guesses: bool,
}

impl Meter {
    fn changes(&self, expr: &Expr) -> bool {
        self.changing.as_ref().is_none_or(|changing| mentions_any(expr, changing))
    }

    fn list(&self, stmts: &[Stmt]) -> Cost {
        stmts.iter().filter(|stmt| !stmt.is_loop()).fold(Cost::default(), |sum, stmt| {
            let bodies = stmt.bodies();
            let inner = bodies.iter().fold(Cost::default(), |sum, body| sum + self.list(body));
            let branch = Cost::of(1.0).only_if(matches!(stmt.kind, StmtKind::If(..) | StmtKind::Switch(..)));
            let sums_in_memory = matches!(&stmt.kind, StmtKind::Assign(place, value) if place.ty.is_float() && !self.changes(place) && value.any(&|part| part == place));
            let chain = Cost { chain: CHAIN, ..Cost::default() }.only_if(is_chain(stmt) || sums_in_memory);
            sum + self.exprs(stmt) + branch + chain + inner.times(1.0 / bodies.len().max(1) as f64)
        })
    }

    fn exprs(&self, stmt: &Stmt) -> Cost {
        // An update finds its element once.
        if let StmtKind::Assign(place, value) = &stmt.kind
            && value.any(&|part| part == place)
        {
            let (store, address) = (self.expr(place).operations, self.address(place).operations);
            return self.expr(value) + Cost::of((store - address).max(0.0));
        }
        stmt.exprs().into_iter().fold(Cost::default(), |sum, expr| sum + self.expr(expr))
    }

    fn expr(&self, expr: &Expr) -> Cost {
        match &expr.kind {
            _ if !self.changes(expr) => Cost::default(),
            ExprKind::Index(..) | ExprKind::Field(..)
                if expr.root_var().is_none_or(|var| var.ty.element().is_some()) =>
            {
                Cost::of(expr.ty.size().unwrap_or(8).clamp(4, 8) as f64 / 8.0) + self.address(expr)
            }
            _ => expr.operands().into_iter().fold(self.operation(expr), |sum, operand| sum + self.expr(operand)),
        }
    }

    /// Subscripts that step with a counter cost nothing; a gather or a clamp does.
    fn address(&self, place: &Expr) -> Cost {
        let is_computed = |part: &Expr| match &part.kind {
            ExprKind::Binary(op, ..) => !matches!(op, BinaryOp::Add | BinaryOp::Sub | BinaryOp::Mul),
            kind => !matches!(kind, ExprKind::Int(_) | ExprKind::Var(_) | ExprKind::Cast(_) | ExprKind::Unary(..)),
        };
        match &place.kind {
            ExprKind::Field(base, _) => self.address(base),
            ExprKind::Index(base, index) => {
                let is_gather = index.any(&|part| matches!(part.kind, ExprKind::Index(..)) && self.changes(part));
                let outer = if base.ty.is_pointer() { self.expr(base) } else { self.address(base) };
                outer + self.expr(index).only_if(index.any(&is_computed)) + Cost::of(4.0).only_if(is_gather)
            }
            _ => Cost::default(),
        }
    }

    /// Without its operands.
    fn operation(&self, expr: &Expr) -> Cost {
        // A divider takes half as long for single precision.
        let is_single = expr.ty == Type::FLOAT;
        let divides = |time: f64| Cost { divider: if is_single { time / 2.0 } else { time }, ..Cost::of(0.3) };
        match &expr.kind {
            ExprKind::Binary(BinaryOp::Div | BinaryOp::Rem, _, divisor) if divisor.as_int().is_none() => {
                divides(if expr.ty.is_int() { 8.0 } else { 5.0 })
            }
            ExprKind::Binary(..) | ExprKind::Select(..) => Cost::of(0.3),
            ExprKind::Math(..) if expr.squared().is_some() => Cost::of(0.3),
            ExprKind::Math("sqrt", _) => divides(7.0),
            ExprKind::Math("fmax" | "fmin" | "fmod", _) => Cost::of(6.0),
            ExprKind::Math(name, _) if math::find(name).is_some_and(|function| function.is_exact) => Cost::of(1.0),
            ExprKind::Math("exp" | "exp2" | "log" | "log2", _) => Cost::of(if is_single { 15.0 } else { 22.0 }),
            ExprKind::Math(..) => Cost::of(if is_single { 22.0 } else { 50.0 }),
            ExprKind::Call(function, _) => {
                let mut cost = Meter { changing: None, guesses: self.guesses }.list(&function.body);
                each_stmt(&function.body, &mut |stmt| {
                    if stmt.is_loop() && self.guesses {
                        cost.operations += OPEN_TRIPS * round_work(stmt, true);
                    }
                });
                Cost { chain: 0.0, ..cost }
            }
            _ => Cost::default(),
        }
    }
}
