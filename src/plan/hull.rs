//! Counts a loop whose start moves with the loops around it from one fixed origin, so that a triangle lies in a box.

use super::Level;
use super::names::Names;
use super::prepare::with_body;
use super::schedule::{Scheduler, host_can_evaluate};
use crate::analysis::{Bounds, LoopId, trace};
use crate::ir::{Counted, Expr, Stmt, StmtKind, Type, Var};

/// All values that a counter takes in one launch, as the host can compute them.
pub struct Hull {
    /// The end from which the loop moves away.
    origin: Expr,
    pub count: Expr,
    /// What the two rely on.
    pub holds: Expr,
}

impl Hull {
    /// `loops` are nested in each other, and the last is the counter's.
    pub fn of(scheduler: &Scheduler, loops: &[LoopId]) -> Option<Hull> {
        let infos = &scheduler.trace().loops;
        let own = infos[*loops.last()?].counted()?;
        // The counter's value shows as the offset of an access.
        let marks = Var::temporary("marks", Type::UCHAR.pointer());
        let mut nest = vec![Stmt::assign(marks.get().index(own.counter.get().cast(&Type::LONG)), 0)];
        for (at, &id) in loops.iter().enumerate().rev() {
            let counted = infos[id].counted()?;
            let precedes = |stmt: &&Stmt| {
                loops.get(at + 1).is_some_and(|&next| !stmt.any(&|inner| std::ptr::eq(inner, infos[next].stmt)))
            };
            let body = counted.body.iter().take_while(precedes).cloned().chain(nest).collect();
            nest = vec![StmtKind::Counted(with_body(counted, body)).into()];
        }
        let traced = trace(&nest, scheduler.overflow);
        let value = &traced.accesses.last().filter(|mark| mark.offset.is_known() && traced.problem.is_none())?.offset;
        let bounds = Bounds::new(&traced.symbols, &[]);
        let (lowest, highest) = (bounds.lower(value), bounds.upper(value));
        let hull = Hull {
            origin: if own.down { &highest } else { &lowest }.to_expr(),
            count: (&highest - &lowest + 1).to_expr(),
            holds: traced.assumptions.iter().fold(1.into(), |all: Expr, need| all.and(need.to_expr())),
        };
        let is_usable = [&hull.origin, &hull.count, &hull.holds].into_iter().all(host_can_evaluate);
        is_usable.then_some(hull)
    }

    /// The counter's value at a position.
    pub fn value(&self, counted: &Counted, position: &Var) -> Expr {
        self.origin.clone().apply(counted.direction(), position)
    }

    /// The position at which the loop starts.
    pub fn start(&self, counted: &Counted) -> Expr {
        distance(counted, self.origin.clone(), counted.start.clone())
    }
}

fn distance(counted: &Counted, from: Expr, to: Expr) -> Expr {
    let [from, to] = [from, to].map(|end| end.cast(&Type::LONG));
    if counted.down { from - to } else { to - from }
}

/// A band in which no counter depends on another level's number, where that can be had.
pub struct Boxed {
    pub levels: Vec<Level>,
    /// What tells the iterations that exist.
    pub guards: Vec<Expr>,
    /// On the host: the box is right, and not mostly empty.
    pub holds: Expr,
}

/// Redeclares the moving counters in `code`, which has lost its guards.
pub fn boxed(scheduler: &Scheduler, band: &[Level], loops: &[LoopId], code: &mut Vec<Stmt>) -> Option<Boxed> {
    let mut boxed = Boxed { levels: band.to_vec(), guards: Vec::new(), holds: 1.into() };
    for (depth, level) in band.iter().enumerate() {
        let counted = scheduler.trace().loops[loops[depth]].counted()?;
        let Some(at) = code.iter().position(|stmt| stmt.declared() == Some(&counted.counter)) else { continue };
        let mut names = Names::of(code, &boxed.levels);
        names.take(&code[..at], &|_, _, _| false);
        let moves = names.is_safe(&counted.start) && !names.roots(&counted.start)?.is_empty();
        if !moves || counted.step.as_int() != Some(1) {
            continue;
        }
        let hull = Hull::of(scheduler, &loops[..=depth])?;
        let position = Var::temporary(format!("{}_position", counted.counter.name), Type::INT);
        let number = distance(counted, counted.start.clone(), counted.counter.get());
        let declared =
            [Stmt::declare(&counted.counter, hull.value(counted, &position)), Stmt::declare(&level.number, number)];
        code.splice(at..=at, declared);
        boxed.guards.push(level.number.get().at_least(0).and(level.number.get().below(&level.count)));
        boxed.holds = boxed.holds.and(hull.holds).and((hull.count.clone() / 4).at_most(&level.count));
        boxed.levels[depth] = Level { number: position, count: hull.count };
    }
    Some(boxed)
}
