//! Gives each iteration its own copy of an array that all share in the source but each rewrites before use.
//!
//! The last iteration works in the user's array, or copies to it, so that it ends as the original leaves it.

use std::collections::BTreeMap;

use super::expand::Pool;
use super::{Prepared, Rewrite, Scratch, advanced, reach_by_pointer, with_body};
use crate::analysis::{Access, Array, ArrayId, Checks, Cond, LoopId, Poly, Prover, Trace, loop_set};
use crate::ir::{Expr, Stmt, StmtKind, Type, Var, declared_vars, jumps_out, rewrite_stmts};
use crate::normalise::copy::{substitute, substituted};
use crate::normalise::effects::mentions_any;
use crate::normalise::{liveness, zero};

pub fn privatise_one(prepared: &Prepared, trace: &Trace) -> Option<Rewrite> {
    replace_one(prepared, trace, Scratch::Private)
}

pub fn expand_one(prepared: &Prepared, trace: &Trace) -> Option<Rewrite> {
    replace_one(prepared, trace, Scratch::Expanded)
}

fn replace_one(prepared: &Prepared, trace: &Trace, scratch: Scratch) -> Option<Rewrite> {
    let prover = Prover::new(trace);
    let changing = liveness::assigned(&prepared.body);
    trace.arrays.iter().enumerate().find_map(|(array, kind)| {
        let Array::Host(base) = kind else { return None };
        let accesses: Vec<&Access> = trace.accesses.iter().filter(|access| access.array == array).collect();
        let first =
            accesses.first().filter(|first| first.is_write && accesses.iter().any(|access| !access.is_write))?;
        let shared = first.loops.iter().enumerate().take_while(|(depth, id)| {
            accesses.iter().all(|access| {
                access.loops.get(*depth) == Some(id) && (!access.is_write || access.address_varies() >> **id & 1 == 0)
            })
        });
        (1..=shared.count()).rev().find_map(|depth| {
            let (loops, owner) = (&first.loops[..depth], &trace.loops[first.loops[depth - 1]]);
            let counted = owner.counted()?;
            // Every iteration must write the same elements, or earlier ones would leave some behind.
            let is_steady = |cond: &Cond| cond.is_known() && cond.varies() & loop_set(loops) == 0;
            let writes_alike = accesses.iter().filter(|access| access.is_write).all(|write| {
                let inner =
                    write.loops[depth..].iter().map(|&id| trace.loops[id].trips().cloned().map(Cond::NonNegative));
                write.offset.is_known()
                    && write.path.iter().all(is_steady)
                    && inner.into_iter().all(|runs| runs.is_some_and(|runs| is_steady(&runs)))
            });
            let is_rectangle =
                loops.iter().all(|&id| trace.loops[id].trips().is_some_and(|trips| trips.is_invariant()));
            let inside = declared_vars(&counted.body);
            let is_only_name = trace
                .pointees
                .iter()
                .all(|(var, arrays)| var == base || inside.contains(var) || !arrays.contains(&array));
            if changing.contains(base)
                || hands_on_array(&prover, loops, array)
                || !writes_alike
                || !is_rectangle
                || !is_only_name
                || !prover.reads_are_covered(&accesses, depth)
            {
                return None;
            }

            let element = base.ty.element()?.clone();
            let size = Poly::from(i128::from(element.size()?));
            let writes: Vec<&Access> = accesses.iter().copied().filter(|access| access.is_write).collect();
            let (low, end) = prover.hull_in_elements(&writes, &size);
            let mut checks = Checks::default();
            let (each, first) = (end - &low, low.clone());
            let (length, low) = (checks.value(&each), checks.value(&-low));
            if [&length, &low].iter().any(|expr| mentions_any(expr, &changing)) {
                return None;
            }
            let is_last =
                loops.iter().filter_map(|&id| trace.loops[id].counted()).fold(Expr::from(1), |all, around| {
                    let next = advanced(around, around.counter.get(), 1.into());
                    all.and(!substituted(&around.test, &BTreeMap::from([(around.counter.clone(), next)])))
                });
            let (chosen, mut body, mut temporaries) = (base.copy_as(base.ty.clone()), counted.body.clone(), Vec::new());
            substitute(&mut body, &BTreeMap::from([(base.clone(), chosen.get())]));
            let fills_all = |write: &&Access| {
                let [inner] = write.loops[depth..] else { return false };
                let line = write.offset.linear_in(&trace.loops[inner].counter);
                write.path.is_empty()
                    && size == write.size.into()
                    && trace.loops[inner].trips() == Some(&each)
                    && line == Some((size.clone(), &first * &size))
            };
            let may_expand =
                scratch == Scratch::Expanded && jumps_out(&counted.body).is_empty() && writes.iter().any(fills_all);
            let start = match may_expand
                .then(|| Pool::new(prepared, trace, loops, (&base.name, &element), &each, &mut checks))
                .flatten()
            {
                Some(pool) => {
                    let at = Var::temporary("element", Type::LONG);
                    let keep = Stmt::assign(base.get().index(&at), chosen.get().index(&at));
                    let all = Stmt::count(
                        &at,
                        first.to_expr(),
                        (&first + &each).to_expr(),
                        1,
                        vec![Stmt::when(is_last, vec![keep])],
                    );
                    body.push(all.at(owner.stmt.span));
                    let start = vec![Stmt::declare(&chosen, pool.var.get().offset(pool.index + low))];
                    temporaries.push((pool.var, pool.length));
                    start
                }
                None => {
                    let own = Var::temporary(format!("own_{}", base.name), Type::pointer(element));
                    let choice = Expr::select(is_last, base.get(), own.get().offset(low).cast(&base.ty));
                    vec![StmtKind::DeclareArray(own, length).into(), Stmt::declare(&chosen, choice)]
                }
            };
            body.splice(0..0, start.into_iter().map(|stmt| stmt.at(owner.stmt.span)));
            let new = vec![StmtKind::Counted(with_body(counted, body)).into()];
            Some(Rewrite { checks, reordered: vec![base.clone()], temporaries, ..Rewrite::of(owner.stmt, new) })
        })
    })
}

/// Whether the innermost of these loops is sequential anyway, like a time loop, for an array other than `scratch`.
fn hands_on_array(prover: &Prover, loops: &[LoopId], scratch: ArrayId) -> bool {
    let (trace, id) = (prover.trace, loops[loops.len() - 1]);
    trace.shared_arrays().filter(|&array| array != scratch).any(|array| {
        let accesses: Vec<&Access> = trace.accesses_in(id).iter().filter(|access| access.array == array).collect();
        let mut writes = accesses.iter().filter(|access| access.is_write).peekable();
        let is_update = |read: &&Access| accesses.iter().any(|write| write.is_write && write.same_cell(read));
        writes.peek().is_some()
            && writes.all(|write| write.address_varies() >> id & 1 == 0)
            && !accesses.iter().all(is_update)
            && !prover.reads_are_covered(&accesses, loops.len())
    })
}

/// Makes each large local array a slice of device memory, as a VLA is.
pub fn move_large_arrays(body: &mut Vec<Stmt>) {
    for var in declared_vars(body).into_iter().filter(Var::is_large_array) {
        let Type::Array(_, length) = var.ty else { continue };
        let pointer = reach_by_pointer(body, &var);
        rewrite_stmts(body, &mut |stmt| match &stmt.kind {
            StmtKind::Declare(declared, value) if *declared == var => {
                let mut stmts =
                    vec![StmtKind::DeclareArray(pointer.clone(), Expr::number(length.into(), Type::LONG)).into()];
                stmts.extend(value.iter().flat_map(|value| initialise(&pointer.get(), value)));
                stmts.into_iter().map(|new: Stmt| new.at(stmt.span)).collect()
            }
            _ => vec![stmt],
        });
    }
}

/// Assigns an initialiser to a place, or to the elements behind a pointer.
fn initialise(place: &Expr, value: &Expr) -> Vec<Stmt> {
    let Type::Array(element, length) = &value.ty else { return vec![Stmt::assign(place, value)] };
    let (given, rest) = (value.operands(), Var::temporary("element", Type::LONG));
    let mut stmts: Vec<Stmt> =
        given.iter().enumerate().flat_map(|(at, part)| initialise(&place.clone().index(at as i32), part)).collect();
    let zeros = initialise(&place.clone().index(&rest), &zero(element));
    stmts.push(Stmt::count(&rest, given.len() as i32, Expr::number((*length).into(), Type::LONG), 1, zeros));
    stmts
}
