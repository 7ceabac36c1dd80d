//! Takes an affine nest apart into statements, and rebuilds it in the order that isl finds.
//!
//! This turns a factorisation that is written row by row into one that updates a whole submatrix at each step.
//! Every element still gets its updates in the source's order.

use std::collections::{BTreeMap, BTreeSet};

use super::accumulators::take_invariants;
use super::expand::Pool;
use super::{Prepared, WRAPS, advanced};
use crate::analysis::{
    Array, Blocks, Bounds, Checks, Cond, LoopId, LoopInfo, Node, Poly, Prover, Trace, Unit, is_affine_loop,
};
use crate::base::Span;
use crate::ir::{
    BinaryOp, Counted, Expr, ExprKind, IntType, Stmt, StmtKind, Type, UnaryOp, Var, declared_vars, each_stmt,
    jumps_out, replace_stmt, rewrite_stmts,
};
use crate::normalise::copy::{fresh_copy, substitute, substituted};
use crate::normalise::effects::mentions_any;
use crate::normalise::{liveness, remove_dead_code};
use crate::plan::verdict::is_short;

/// Beyond this, isl is slow and the kernels are too many.
const MOST_UNITS: usize = 16;
const DEEPEST_ORDER: usize = 16;
/// A loop may start this far from an outer one's `int` counter, which is checked to leave room for that.
const HEADROOM: i128 = 8;
/// Long enough for tiles to pay, and short enough that the steps within it stay small.
const BLOCK: i128 = 32;

impl Prepared {
    /// Puts parallel loops outermost, as far as the dependences allow.
    pub fn reschedule(&mut self) -> Option<()> {
        self.reorder(None)
    }

    /// Gathers the updates that a block of steps makes to a submatrix into one product, after that block.
    /// If it can, each row and column beside the block takes all its steps at once.
    pub fn gather_updates(&mut self) -> Option<()> {
        [true, false]
            .into_iter()
            .find_map(|by_lines| self.reorder(Some(Blocks { length: BLOCK, iterator: DEEPEST_ORDER - 1, by_lines })))
    }

    fn reorder(&mut self, blocks: Option<Blocks>) -> Option<()> {
        let own = declared_vars(&self.body);
        (liveness::assigned(&self.body).is_subset(&own) && own.is_disjoint(&self.live)).then_some(())?;
        self.expand_scalars()?;

        let trace = self.trace();
        let mut parts = Vec::new();
        let anatomy = Anatomy::new(&trace, &self.body);
        anatomy.cut(&self.body, Vec::new(), &mut parts)?;
        let mut blocked = None;
        if blocks.is_some() {
            let (id, _) = parts.iter().max_by_key(|part| part.loops().count())?.loops().next()?;
            parts.retain(|part| part.loops().next().is_some_and(|(own, _)| own == id));
            parts.iter_mut().for_each(|part| {
                _ = part
                    .context
                    .drain(..part.context.iter().take_while(|around| !matches!(around, Context::Loop(..))).count())
            });
            blocked = Some(std::ptr::from_ref(trace.loops[id].stmt));
        }
        (parts.len() <= MOST_UNITS && trace.problem.is_none()).then_some(())?;
        let iterators: Vec<Var> = (0..DEEPEST_ORDER).map(|_| Var::temporary("step", Type::LONG)).collect();
        let iterator = |depth: usize| Some(trace.symbols.host(iterators.get(depth)?.get(), IntType::Int.range()));
        let units: Vec<Unit> = parts.iter().map(|part| part.unit(&trace)).collect();
        let mut checks = Checks::default();
        let nodes = Prover::new(&trace).reorder(&units, blocks, &iterator, &mut checks)?;
        let span = trace.loops.first()?.stmt.span;
        let mut body =
            Builder { trace: &trace, parts: &parts, iterators: &iterators, span }.list(&nodes, &BTreeMap::new())?;

        for info in
            trace.loops.iter().filter(|info| info.stmt.declared().is_some_and(|counter| counter.ty == Type::INT))
        {
            let Some((start, step)) = info.unit_count().filter(|_| anatomy.is_open(info.stmt)) else { continue };
            let furthest = Bounds::new(&trace.symbols, &[]).upper(&(start * step + &info.counter));
            checks.require(&Cond::non_negative(-furthest + (IntType::Int.range().1 - HEADROOM)), WRAPS);
        }
        trace.assumptions.iter().for_each(|assumption| checks.require(assumption, WRAPS));
        let bases = trace
            .arrays
            .iter()
            .filter_map(|array| if let Array::Host(base) = array { Some(base.clone()) } else { None });
        let bases: Vec<Var> = bases.collect();
        drop((units, parts));
        drop(trace);
        self.reordered.extend(bases);
        self.checks.extend(checks);
        match blocked {
            Some(old) => _ = replace_stmt(&mut self.body, old, &mut body),
            None => self.body = body,
        }
        remove_dead_code(&mut self.body, &self.live);
        Some(())
    }

    /// Moves each scalar whose life spans a loop into a temporary array.
    fn expand_scalars(&mut self) -> Option<()> {
        let trace = self.trace();
        let (anatomy, mut spanning, mut checks) = (Anatomy::new(&trace, &self.body), Vec::new(), Checks::default());
        anatomy.find_spanning(&self.body, &[], &mut spanning);
        let in_memory = liveness::address_taken(&self.body);
        let mut pools = BTreeMap::new();
        for (var, loops) in spanning {
            (var.ty.is_arithmetic() && !in_memory.contains(&var)).then_some(())?;
            let pool = Pool::new(self, &trace, &loops, (&var.name, &var.ty), &1.into(), &mut checks)?;
            pools.insert(var, pool);
        }
        drop(trace);
        substitute(&mut self.body, &pools.iter().map(|(var, pool)| (var.clone(), pool.cell())).collect());
        rewrite_stmts(&mut self.body, &mut |stmt| match (&stmt.kind, stmt.declared().and_then(|var| pools.get(var))) {
            (StmtKind::Declare(_, value), Some(pool)) => {
                value.iter().map(|value| Stmt::assign(pool.cell(), value).at(stmt.span)).collect()
            }
            _ => vec![stmt],
        });
        self.checks.extend(checks);
        self.temporaries.extend(pools.into_values().map(|pool| (pool.var, pool.length)));
        Some(())
    }
}

/// What stands between the top of the nest and a statement.
#[derive(Clone)]
enum Context<'a> {
    Name(&'a Stmt),
    Guard(Expr),
    Loop(LoopId, usize),
}

struct Part<'a> {
    context: Vec<Context<'a>>,
    place: usize,
    stmts: Vec<&'a Stmt>,
}

impl<'a> Part<'a> {
    fn loops(&self) -> impl Iterator<Item = (LoopId, usize)> {
        self.context
            .iter()
            .filter_map(|around| if let Context::Loop(id, place) = around { Some((*id, *place)) } else { None })
    }

    fn unit<'t>(&self, trace: &'t Trace<'a>) -> Unit<'t, 'a> {
        let (loops, mut places): (Vec<_>, Vec<_>) = self.loops().unzip();
        places.push(self.place);
        let accesses = self.stmts.iter().flat_map(|stmt| trace.accesses_of(std::slice::from_ref(*stmt)));
        // A private array lives within one part.
        Unit {
            loops,
            places,
            accesses: accesses.filter(|access| !matches!(trace.arrays[access.array], Array::Private(_))).collect(),
        }
    }
}

struct Anatomy<'t, 'a> {
    trace: &'t Trace<'a>,
    /// The variables that are not just names for values, which could be repeated anywhere in their scope.
    changing: BTreeSet<Var>,
}

impl<'t, 'a> Anatomy<'t, 'a> {
    fn new(trace: &'t Trace<'a>, body: &[Stmt]) -> Self {
        let mut anatomy = Anatomy { trace, changing: liveness::reassigned(body) };
        each_stmt(body, &mut |stmt| {
            let is_name = match &stmt.kind {
                StmtKind::Declare(var, Some(value)) => var.ty.is_scalar() && anatomy.is_repeatable(value),
                kind => matches!(kind, StmtKind::Counted(_)),
            };
            anatomy.changing.extend(stmt.declared().filter(|_| !is_name).cloned());
        });
        anatomy
    }

    fn is_repeatable(&self, value: &Expr) -> bool {
        let is_written = |part: &Expr| {
            self.trace.accesses.iter().any(|read| std::ptr::eq(read.place, part) && self.trace.is_written(read.array))
        };
        !mentions_any(value, &self.changing) && !value.any(&is_written)
    }

    /// Whether the statements inside this one can go separate ways.
    fn is_open(&self, stmt: &Stmt) -> bool {
        let is_suitable = match &stmt.kind {
            StmtKind::Counted(counted) => {
                let is_long_and_affine = |id| !is_short(&self.trace.loops[id]) && is_affine_loop(self.trace, id);
                jumps_out(&counted.body).is_empty() && self.trace.loop_of(stmt).is_some_and(is_long_and_affine)
            }
            // Each side may be due at another time.
            StmtKind::If(_, yes, no) if !yes.is_empty() && !no.is_empty() => true,
            StmtKind::If(..) | StmtKind::Block(None, _) => {
                stmt.bodies().into_iter().flatten().any(|inner| self.is_open(inner))
            }
            _ => false,
        };
        is_suitable && stmt.exprs().into_iter().all(|expr| self.is_repeatable(expr))
    }

    /// The position of the last statement that uses the changing variable declared at `at`.
    fn last_use(&self, stmts: &[Stmt], at: usize) -> Option<usize> {
        let var = stmts[at].declared().filter(|var| !stmts[at].is_loop() && self.changing.contains(var))?;
        Some(stmts.iter().rposition(|stmt| stmt.mentions(var)).unwrap_or(at).max(at))
    }

    fn find_spanning(&self, stmts: &[Stmt], loops: &[LoopId], found: &mut Vec<(Var, Vec<LoopId>)>) {
        for (at, stmt) in stmts.iter().enumerate() {
            if self.last_use(stmts, at).is_some_and(|last| stmts[at..=last].iter().any(|stmt| self.is_open(stmt))) {
                found.extend(stmt.declared().map(|var| (var.clone(), loops.to_vec())));
            } else if self.is_open(stmt) {
                let loops: Vec<LoopId> = loops.iter().copied().chain(self.trace.loop_of(stmt)).collect();
                stmt.bodies().into_iter().for_each(|body| self.find_spanning(body, &loops, found));
            }
        }
    }

    /// Statements that share a variable stay together.
    fn cut(&self, stmts: &'a [Stmt], mut context: Vec<Context<'a>>, parts: &mut Vec<Part<'a>>) -> Option<()> {
        let mut open_until = None;
        for (at, stmt) in stmts.iter().enumerate() {
            let is_name = !stmt.is_loop() && stmt.declared().is_some_and(|var| !self.changing.contains(var));
            let is_joined = open_until >= Some(at);
            open_until = open_until.max(self.last_use(stmts, at));
            if is_name {
                context.push(Context::Name(stmt));
            }
            if is_joined {
                parts.last_mut()?.stmts.push(stmt);
            } else if self.is_open(stmt) {
                for (side, body) in stmt.bodies().into_iter().enumerate() {
                    let around = match &stmt.kind {
                        StmtKind::If(condition, ..) => {
                            Some(Context::Guard(if side == 0 { condition.clone() } else { !condition.clone() }))
                        }
                        _ => self.trace.loop_of(stmt).map(|id| Context::Loop(id, parts.len())),
                    };
                    self.cut(body, context.iter().cloned().chain(around).collect(), parts)?;
                }
            } else if !is_name {
                parts.push(Part { context: context.clone(), place: parts.len(), stmts: vec![stmt] });
            }
        }
        Some(())
    }
}

struct Builder<'b, 'a> {
    trace: &'b Trace<'a>,
    parts: &'b [Part<'a>],
    iterators: &'b [Var],
    span: Span,
}

impl Builder<'_, '_> {
    /// `counters` are the new variables for the iterators so far.
    fn list(&self, nodes: &[Node], counters: &BTreeMap<Var, Expr>) -> Option<Vec<Stmt>> {
        let value = |expr: Expr| {
            let mut expr = substituted(&expr, counters);
            expr.rewrite(&mut |part| {
                if let ExprKind::Unary(UnaryOp::Negate, inner) = &part.kind {
                    *part = negated((**inner).clone());
                }
            });
            expr
        };
        let mut code = Vec::new();
        for node in nodes {
            match node {
                Node::Instance(part, coordinates) => code.extend(
                    self.instance(self.parts.get(*part)?, coordinates.iter().map(|at| value(at.to_expr())).collect())?,
                ),
                Node::Choice(cond, yes, no) => code.push(
                    Stmt::from(StmtKind::If(
                        value(cond.to_expr()),
                        self.list(yes, counters)?,
                        self.list(no, counters)?,
                    ))
                    .at(self.span),
                ),
                Node::Loop { iterator, first, end, step, body } => {
                    let iterator = self.iterators.get(*iterator)?;
                    let source = self.source_loop(iterator, body).map(|(source, _)| source);
                    let counted = source.and_then(LoopInfo::counted);
                    let counter = match counted.map(|counted| &counted.counter) {
                        Some(counter) => counter.copy_as(if counter.ty == Type::INT { Type::INT } else { Type::LONG }),
                        None => Var::temporary(if counters.is_empty() { "step" } else { "place" }, Type::LONG),
                    };
                    let down = counted.is_some_and(|counted| counted.down);
                    let directed = |expr: Expr| if down { negated(expr) } else { expr };
                    let mut inner = counters.clone();
                    inner.insert(iterator.clone(), directed(counter.get().cast(&Type::LONG)));
                    let mut body = self.list(body, &inner)?;
                    code.extend(take_invariants(&mut body, &counter));

                    let bound = |at: &Poly| plain(value((at * if down { -1 } else { 1 }).to_expr()));
                    let test = counter.get().apply(if down { BinaryOp::Gt } else { BinaryOp::Lt }, bound(end));
                    let (start, step) = (bound(first).cast(&counter.ty), i32::try_from(*step).ok()?.into());
                    let mut new = Counted { counter, start, test, step, down, body };
                    let (outer, shift) = (first - first.constant_part(), first.constant_part());
                    let is_near = outer.to_expr().as_var().is_some_and(|outer| counters.contains_key(outer))
                        && (1..=HEADROOM).contains(&shift);
                    if is_near && bound(&outer).as_var().is_some() {
                        new.start = bound(&outer).apply(new.direction(), shift as i32).cast(&new.counter.ty);
                    }
                    code.push(
                        Stmt::from(StmtKind::Counted(new)).at(source.map_or(self.span, |source| source.stmt.span)),
                    );
                }
            }
        }
        Some(code)
    }

    /// The user's loop whose coordinate the iterator is, for the deepest statement in the body, and that one's depth.
    fn source_loop(&self, iterator: &Var, body: &[Node]) -> Option<(&LoopInfo<'_>, usize)> {
        let sources = body.iter().filter_map(|node| match node {
            Node::Loop { body, .. } | Node::Choice(_, body, _) => self.source_loop(iterator, body),
            Node::Instance(part, coordinates) => {
                let is_iterator = |at: &Poly| at.to_expr().as_var() == Some(iterator);
                let (id, _) = self.parts.get(*part)?.loops().nth(coordinates.iter().position(is_iterator)?)?;
                Some((&self.trace.loops[id], coordinates.len())).filter(|(info, _)| info.unit_count().is_some())
            }
        });
        sources.max_by_key(|(_, depth)| *depth)
    }

    fn instance(&self, part: &Part, mut coordinates: Vec<Expr>) -> Option<Vec<Stmt>> {
        let mut code: Vec<Stmt> = part.stmts.iter().map(|stmt| (*stmt).clone()).collect();
        let mut same = BTreeMap::new();
        for around in part.context.iter().rev() {
            match around {
                Context::Name(stmt) => code.insert(0, (*stmt).clone()),
                Context::Guard(condition) => code = vec![Stmt::when(condition.clone(), code).at(condition.span)],
                Context::Loop(id, _) => {
                    let (info, coordinate) = (&self.trace.loops[*id], plain(coordinates.pop()?));
                    let counted = info.counted()?;
                    let value = match info.unit_count() {
                        Some((_, 1)) => coordinate,
                        Some(_) => plain(negated(coordinate.cast(&Type::LONG))),
                        None => advanced(counted, counted.start.clone(), coordinate),
                    };
                    match value.as_var().is_some() && value.ty == counted.counter.ty {
                        true => _ = same.insert(counted.counter.clone(), value),
                        false => code.insert(0, Stmt::declare(&counted.counter, value).at(info.stmt.span)),
                    }
                }
            }
        }
        Some(fresh_copy(&code, same))
    }
}

fn negated(expr: Expr) -> Expr {
    match expr.kind {
        ExprKind::Unary(UnaryOp::Negate, inner) => *inner,
        _ => Expr::unary(UnaryOp::Negate, expr),
    }
}

/// An `int` that has only been widened.
fn plain(expr: Expr) -> Expr {
    match expr.kind {
        ExprKind::Cast(inner) if inner.ty == Type::INT && expr.ty == Type::LONG => *inner,
        _ => expr,
    }
}
