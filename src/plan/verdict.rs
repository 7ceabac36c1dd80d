//! Judges one loop: can its iterations run at once, and with what help?

use std::collections::{BTreeMap, BTreeSet};

use super::{Pointers, Scatter, ScatterKind};
use crate::analysis::{
    Access, Array, ArrayId, Checks, Conflict, Fold, LoopId, LoopInfo, Operator, Order, Prover, Rule, Trace, choice,
    folds, loop_set, operator,
};
use crate::base::{Code, Diagnostic, FloatMode};
use crate::ir::{BinaryOp, Expr, ExprKind, Stmt, StmtKind, Trust, Var, declared_vars, each_stmt, jumps_out};
use crate::normalise::effects::mentions_any;
use crate::normalise::liveness;

#[derive(Clone, Default)]
pub struct Verdict {
    pub folds: Vec<Fold>,
    pub scatters: Vec<Scatter>,
    pub checks: Checks,
}

pub struct Judge<'p, 't, 'a> {
    pub prover: &'p Prover<'t, 'a>,
    pub pointers: &'p Pointers,
    pub float_mode: FloatMode,
    /// The arrays that are locals of the user's function, which a pragma may have made private.
    pub locals: BTreeSet<ArrayId>,
    /// Each array in the user's words.
    pub names: Vec<String>,
}

/// Too few iterations to spread over a device.
pub fn is_short(info: &LoopInfo) -> bool {
    info.counter.trips.get().is_some_and(|trips| trips.range().1 <= 16)
}

/// The loop that is all that this one does, apart from naming values that stay as they are.
pub fn only_inner(trace: &Trace, id: LoopId) -> Option<LoopId> {
    let body = &trace.loops[id].counted().filter(|outer| jumps_out(&outer.body).is_empty())?.body;
    let ((last, names), changing) = (body.split_last()?, liveness::reassigned(body));
    let inner = trace.loop_of(last)?;
    let is_name = |stmt: &Stmt| matches!(&stmt.kind, StmtKind::Declare(var, Some(_)) if var.ty.is_scalar() && !changing.contains(var));
    let is_fixed = names.iter().chain([last]).flat_map(Stmt::exprs).all(|value| !mentions_any(value, &changing));
    let repeated = &trace.accesses[trace.loops[id].accesses.start..trace.loops[inner].accesses.start];
    (names.iter().all(is_name) && is_fixed && !repeated.iter().any(|read| trace.is_written(read.array)))
        .then_some(inner)
}

/// The accesses by array, without those to arrays that each iteration of the loop declares for itself.
fn by_array<'t, 'a>(
    prover: &Prover<'t, 'a>,
    accesses: &[&'t Access<'a>],
    id: LoopId,
) -> BTreeMap<ArrayId, Vec<&'t Access<'a>>> {
    let own = declared_vars(std::slice::from_ref(prover.trace.loops[id].stmt));
    let mut groups: BTreeMap<ArrayId, Vec<&Access>> = BTreeMap::new();
    for access in accesses
        .iter()
        .filter(|access| !matches!(&prover.trace.arrays[access.array], Array::Private(var) if own.contains(var)))
    {
        groups.entry(access.array).or_default().push(access);
    }
    groups
}

/// Shows, array by array, that no access of `firsts` conflicts with one of `seconds`.
pub fn prove_all_apart<'t, 'a>(
    prover: &Prover<'t, 'a>,
    firsts: &[&'t Access<'a>],
    seconds: &[&'t Access<'a>],
    id: LoopId,
    same: u128,
    order: Order,
) -> Option<Checks> {
    let (mut checks, seconds) = (Checks::default(), by_array(prover, seconds, id));
    for (array, firsts) in by_array(prover, firsts, id) {
        checks.extend(prover.prove_apart(&firsts, seconds.get(&array).map_or(&[], |all| all), same, order).ok()?);
    }
    Some(checks)
}

impl<'t, 'a> Judge<'_, 't, 'a> {
    /// `may_scatter` allows atomics and the like even where the subscripts themselves show the conflict.
    pub fn judge(&self, id: LoopId, trust: Option<Trust>, may_scatter: bool) -> Result<Verdict, Diagnostic> {
        let trace = self.prover.trace;
        let info = &trace.loops[id];
        let Some(counted) = info.counted().filter(|_| info.trips().is_some()) else {
            return Err(not_counted(info.stmt, info.early_exit));
        };
        let mut verdict = Verdict { folds: folds(&counted.body)?, ..Verdict::default() };
        if let Some(fold) = verdict.folds.iter().find(|fold| fold.rounds() && self.float_mode == FloatMode::Strict) {
            return Err(keeps_order(info, &fold.describe()));
        }
        for fold in verdict.folds.iter().filter(|fold| fold.is_scan && fold.rounds()) {
            if let Some(place) = sensitive_use(&counted.body, &fold.var) {
                let message = format!(
                    "the running value of `{}` is used where a change in its rounding could change much more",
                    fold.var.name
                );
                return Err(Diagnostic::error(Code::ScalarDependence, place.or(info.stmt.span), message)
                    .help("compute it from the counter, or store it in a loop of its own"));
            }
        }
        let accesses: Vec<&Access> = trace.accesses_in(id).iter().collect();
        for (array, accesses) in by_array(self.prover, &accesses, id) {
            let is_private = matches!(trace.arrays[array], Array::Private(_));
            let conflict = match self.prover.prove_apart(&accesses, &accesses, loop_set(&info.outer), Order::Differ(id))
            {
                // Each work-item has a copy of a private array, so what one wrote the others would not see.
                Ok(_) if is_private && accesses.iter().any(|access| access.is_write) => {
                    let message = format!(
                        "it fills `{}`, which belongs to one iteration of the loop around it",
                        self.names[array]
                    );
                    return Err(Diagnostic::error(Code::MemoryDependence, info.stmt.span, message));
                }
                Ok(checks) => {
                    verdict.checks.extend(checks);
                    continue;
                }
                Err(conflict) => conflict,
            };
            let moves = accesses
                .iter()
                .filter(|access| access.is_write)
                .all(|write| write.address_varies() & info.counter.varies != 0);
            let trust = trust.filter(|trust| {
                moves && !conflict.is_certain && (*trust == Trust::Independent || !self.locals.contains(&array))
            });
            let trusted = trust.map(|_| ScatterKind::Trusted);
            let mut recognised = || {
                ((may_scatter || !conflict.is_certain) && matches!(trace.arrays[array], Array::Host(_)))
                    .then_some(())?;
                self.append(&counted.body, &accesses, &verdict.folds)
                    .or_else(|| self.scatter(&counted.body, &accesses))
                    .or_else(|| self.update_of_members(info, &accesses, &mut verdict.checks))
            };
            // A pragma also covers `omp atomic`, so there an update stays atomic.
            let kind = match (trust, recognised()) {
                (_, Some(kind @ ScatterKind::Append { .. }))
                | (Some(Trust::Pragma), Some(kind @ ScatterKind::Update(_))) => Some(kind),
                (_, recognised) => trusted.or(recognised),
            };
            let Some(kind) = kind.filter(|_| !is_private) else { return Err(self.dependence(info, conflict)) };
            let cell =
                accesses.iter().find(|access| access.is_write).map_or(conflict.first, |write| write).place.ty.clone();
            if matches!(kind, ScatterKind::Update(op) if op.rounds(&cell)) && self.float_mode == FloatMode::Strict {
                return Err(keeps_order(info, &format!("the updates of `{}`", self.names[array])));
            }
            verdict.scatters.push(Scatter { array, kind, cell });
        }
        Ok(verdict)
    }

    /// Updates of some members of an array's structs, while others are only read.
    fn update_of_members(&self, info: &LoopInfo, accesses: &[&Access], checks: &mut Checks) -> Option<ScatterKind> {
        self.prover.trace.arrays[accesses[0].array].element().fields().first()?;
        let writes: Vec<&Access> = accesses.iter().copied().filter(|access| access.is_write).collect();
        let (updates, reads): (Vec<&Access>, Vec<&Access>) =
            accesses.iter().partition(|access| writes.iter().any(|write| write.place == access.place));
        let kind =
            self.scatter(&info.counted()?.body, &updates).filter(|kind| matches!(kind, ScatterKind::Update(_)))?;
        checks.extend(self.prover.prove_apart(&reads, &writes, loop_set(&info.outer), Order::Any).ok()?);
        Some(kind)
    }

    fn scatter(&self, body: &[Stmt], accesses: &[&Access]) -> Option<ScatterKind> {
        let (array, model) = (accesses[0].array, accesses[0]);
        let is_regular = |access: &&Access| {
            access.place.ty == model.place.ty && self.pointers.around(access.place) == BTreeSet::from([array])
        };
        if !accesses.iter().all(is_regular) {
            return None;
        }
        if accesses.iter().all(|access| access.is_write) {
            let is_aligned = accesses.iter().all(|access| access.offset.content() % access.size.max(1) == 0);
            return (is_aligned && model.size > 0).then_some(ScatterKind::LastWriter);
        }
        let (mut ops, mut explained) = (Vec::new(), BTreeSet::new());
        each_stmt(body, &mut |stmt| {
            let Some((target, op, _)) =
                update_of(stmt).filter(|(target, ..)| self.pointers.around(target).contains(&array))
            else {
                return;
            };
            ops.push(op);
            crate::ir::each_expr(std::slice::from_ref(stmt), &mut |part| {
                explained.extend((part == target).then_some(std::ptr::from_ref(part)))
            });
        });
        let op = *ops.first().filter(|first| ops.iter().all(|op| op == *first))?;
        let is_aligned = accesses.iter().all(|access| access.offset.content() % access.size == 0);
        (is_aligned && accesses.iter().all(|access| explained.contains(&std::ptr::from_ref(access.place))))
            .then_some(ScatterKind::Update(op))
    }

    /// `out[k] = x; k++`: each write is beside a step of a count that never falls, and within that step.
    fn append(&self, body: &[Stmt], accesses: &[&Access], folds: &[Fold]) -> Option<ScatterKind> {
        let Array::Host(base) = &self.prover.trace.arrays[accesses[0].array] else { return None };
        let element = i128::from(base.ty.element()?.size()?);
        let counts = folds.iter().filter(|fold| {
            fold.rule == Rule::Combine(Operator::Add) && fold.var.ty.is_int() && fold.var.ty.size() >= Some(4)
        });
        counts.map(|fold| &fold.var).find_map(|count| {
            let (mut lists, mut scale, mut written, mut is_dense) = (vec![body], None, 0, true);
            while let Some(list) = lists.pop() {
                lists.extend(list.iter().flat_map(Stmt::bodies).map(Vec::as_slice));
                let is_step =
                    |stmt: &&Stmt| matches!(&stmt.kind, StmtKind::Assign(place, _) if place.as_var() == Some(count));
                for run in list.split_inclusive(|stmt| is_step(&stmt)).filter(|run| run.last().iter().any(is_step)) {
                    let (1, step @ 1..) = linear(run.last()?.exprs()[1], count)? else { return None };
                    let mut bytes = BTreeSet::new();
                    // The count must not move, nor control leave, between a write and its step.
                    let quiet = run[..run.len() - 1]
                        .iter()
                        .rev()
                        .take_while(|stmt| stmt.bodies().is_empty() && stmt.as_jump().is_none());
                    for access in quiet.flat_map(|stmt| {
                        accesses.iter().filter(|access| {
                            access.is_write
                                && stmt.exprs().first().is_some_and(|place| std::ptr::eq(*place, access.place))
                        })
                    }) {
                        let (slot, inside) = element_of(access.place, base)?;
                        let (factor, shift) = linear(slot, count)?;
                        if factor < 1
                            || *scale.get_or_insert(factor) != factor
                            || !(0..factor * step).contains(&shift)
                            || factor * step * element > 4096
                        {
                            return None;
                        }
                        bytes.extend((0..access.size).map(|byte| shift * element + inside + byte));
                        written += 1;
                    }
                    // The window ends where the count does, so the step's first and last element must both be written.
                    let span = scale? * step * element;
                    if *bytes.first()? >= element || *bytes.last()? < span - element {
                        return None;
                    }
                    is_dense &= bytes.len() as i128 == span;
                }
            }
            (written == accesses.len()).then_some(ScatterKind::Append {
                count: count.clone(),
                bytes: scale? * element,
                is_dense,
            })
        })
    }

    fn dependence(&self, info: &LoopInfo, conflict: Conflict) -> Diagnostic {
        let (write, other) =
            if conflict.first.is_write { (conflict.first, conflict.second) } else { (conflict.second, conflict.first) };
        let counter = info.stmt.declared().map_or("", |counter| &counter.name);
        let (verb, does) =
            (if conflict.is_certain { "is" } else { "may be" }, if other.is_write { "writes" } else { "reads" });
        let message = format!(
            "`{}`, which one `{counter}` iteration writes, {verb} the `{}` that another {does}",
            write.place, other.place
        );
        let mut diagnostic = Diagnostic::error(Code::MemoryDependence, write.place.span.or(info.stmt.span), message)
            .label(write.place.span, "written here");
        if other.place.span != write.place.span {
            diagnostic = diagnostic.label(
                other.place.span,
                format!("{} here by another iteration", if other.is_write { "written" } else { "read" }),
            );
        }
        diagnostic.help(match conflict.is_certain {
            true => "if the old values are meant, write the results to a second array; else the loop is sequential",
            false => "if the data keeps iterations apart, as a permutation does, add `independent` to the mark; `verify` tests it",
        })
    }
}

/// Where a floating-point value, or one computed from it, meets anything but plain arithmetic.
fn sensitive_use(body: &[Stmt], var: &Var) -> Option<crate::base::Span> {
    let (mut tainted, mut found) = (BTreeSet::from([var.clone()]), None);
    // Twice, for values that an inner loop carries back.
    for _ in 0..2 {
        each_stmt(body, &mut |stmt| {
            let is_copy = matches!(stmt.kind, StmtKind::Declare(..) | StmtKind::Assign(..));
            for expr in stmt.exprs().into_iter().filter(|expr| mentions_any(expr, &tainted)) {
                let is_rough = |part: &Expr| {
                    let is_smooth = part.ty.is_float()
                        && matches!(
                            part.kind,
                            ExprKind::Var(_)
                                | ExprKind::Cast(_)
                                | ExprKind::Unary(..)
                                | ExprKind::Binary(..)
                                | ExprKind::Select(..)
                        );
                    !is_smooth && mentions_any(part, &tainted)
                };
                found = found.or((!is_copy || expr.any(&is_rough)).then_some(stmt.span));
            }
            let target = if let StmtKind::Assign(place, _) = &stmt.kind { place.as_var() } else { stmt.declared() };
            tainted.extend(target.filter(|_| stmt.exprs().iter().any(|expr| mentions_any(expr, &tainted))).cloned());
        });
    }
    found
}

/// The place that a statement updates, the operator, and for a choice its candidate.
pub fn update_of(stmt: &Stmt) -> Option<(&Expr, Operator, Option<&Expr>)> {
    if let StmtKind::Assign(place, value) = &stmt.kind {
        return operator(place, value)
            .filter(|op| !matches!(op, Operator::And | Operator::Or))
            .map(|op| (place, op, None));
    }
    let choice = choice(stmt)
        .filter(|choice| choice.others.is_empty() && !choice.takes_nan && std::ptr::eq(choice.test, stmt.exprs()[0]))?;
    Some((choice.target, if choice.prefers_greater { Operator::Max } else { Operator::Min }, Some(choice.candidate)))
}

/// The subscript of `base` that a place lies in, and its offset within that element.
fn element_of<'e>(place: &'e Expr, base: &Var) -> Option<(&'e Expr, i128)> {
    match &place.kind {
        ExprKind::Index(pointer, slot) if pointer.as_var() == Some(base) => Some((slot, 0)),
        ExprKind::Index(array, at) if !array.ty.is_pointer() => {
            let (slot, inside) = element_of(array, base)?;
            Some((slot, inside + at.as_int()? * i128::from(place.ty.size()?)))
        }
        ExprKind::Field(record, at) => {
            element_of(record, base).map(|(slot, inside)| (slot, inside + i128::from(record.ty.fields()[*at].offset)))
        }
        _ => None,
    }
}

/// `(a, b)` if the expression is `a * var + b`.
fn linear(expr: &Expr, var: &Var) -> Option<(i128, i128)> {
    match &expr.kind {
        ExprKind::Int(value) => Some((0, *value)),
        ExprKind::Var(own) if own == var => Some((1, 0)),
        ExprKind::Cast(inner) if expr.ty.size() >= inner.ty.size() && expr.ty.is_int() => linear(inner, var),
        ExprKind::Binary(op, a, b) => match (op, linear(a, var)?, linear(b, var)?) {
            (BinaryOp::Add, (a, b), (c, d)) => Some((a + c, b + d)),
            (BinaryOp::Mul, (a, b), (0, by)) | (BinaryOp::Mul, (0, by), (a, b)) => {
                Some((a.checked_mul(by)?, b.checked_mul(by)?))
            }
            _ => None,
        },
        _ => None,
    }
}

pub fn not_counted(stmt: &Stmt, early_exit: Option<crate::base::Span>) -> Diagnostic {
    match (stmt.early_exit(), &stmt.kind) {
        (Some(jump), StmtKind::Counted(_)) => {
            Diagnostic::error(Code::EarlyExit, jump.span, "whether an iteration runs depends on those before it, which can leave the loop")
                .label(jump.span, "leaves the loop")
                .help("let every iteration run, and keep the result in a flag or a minimum")
        }
        _ => Diagnostic::error(Code::NotCounted, early_exit.unwrap_or(stmt.span), "the number of iterations is not known when the loop starts")
            .help("count with one integer, by a fixed step, to a bound that the body does not change and the counter can reach"),
    }
}

fn keeps_order(info: &LoopInfo, what: &str) -> Diagnostic {
    Diagnostic::error(Code::FloatOrder, info.stmt.span, format!("`--fp strict` keeps the order of {what}"))
        .help("use `--fp default`, which may reorder sums and products")
}
