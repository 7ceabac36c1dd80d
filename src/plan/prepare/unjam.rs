//! Takes out the blocking that suits a CPU's registers: a few results in a local array, which advance side by side.
//!
//! The short loops over that array become one around the whole body, and the array becomes a variable.

use super::accumulators::base_of;
use super::{Prepared, Rewrite, with_body};
use crate::analysis::{Access, Order, Prover, Trace};
use crate::ir::{Counted, Expr, ExprKind, Stmt, StmtKind, Type, Var, declared_vars, jumps_out, rewrite_exprs};
use crate::normalise::copy::{Values, substitute, substituted};
use crate::normalise::effects::is_harmless;
use crate::normalise::liveness;
use crate::plan::verdict::prove_all_apart;

pub fn unjam_one(prepared: &Prepared, trace: &Trace) -> Option<Rewrite> {
    trace.loops.iter().enumerate().find_map(|(id, info)| {
        let outer = info.counted()?;
        let (arrays, rest): (Vec<&Stmt>, Vec<&Stmt>) = outer.body.iter().partition(|stmt| element_of(stmt).is_some());
        let lanes = rest.iter().find_map(|stmt| if let StmtKind::Counted(first) = &stmt.kind { Some(first) } else { None })?;
        let is_steady = |end: &Expr| is_harmless(end) && prepared.is_steady(end);
        let bound = substituted(&lanes.test, &Values::from([(lanes.counter.clone(), 0.into())]));
        let own = declared_vars(&outer.body);
        let is_plain = !arrays.is_empty()
            && [&lanes.start, &lanes.step, &bound].into_iter().all(|end| is_steady(end) && !own.iter().any(|var| end.mentions(var)))
            && liveness::assigned_outer(&outer.body).is_empty()
 && liveness::address_taken(&outer.body).is_empty()
            && jumps_out(&outer.body).is_empty();
        let mut inner = one_lane(&rest.into_iter().cloned().collect::<Vec<_>>(), lanes).filter(|_| is_plain)?;
        inner.iter().any(Stmt::is_loop).then_some(())?;
        for declaration in arrays {
            let (array, element) = element_of(declaration)?;
            let result = Var::temporary(&array.name, element.clone());
            let is_lane = |part: &Expr| {
                matches!(&part.kind, ExprKind::Index(base, at) if base.as_var() == Some(array) && at.without_casts().as_var() == Some(&lanes.counter) && at.ty.size() >= lanes.counter.ty.size())
            };
            rewrite_exprs(&mut inner, &mut |part| *part = if is_lane(part) { result.get() } else { part.clone() });
            (!inner.iter().any(|stmt| stmt.mentions(array))).then_some(())?;
            inner.insert(0, StmtKind::Declare(result, None).into());
        }
        let each = Stmt::from(StmtKind::Counted(with_body(lanes, inner))).at(lanes.counter.span);
        let new = vec![StmtKind::Counted(with_body(outer, vec![each])).into()];

        let mut whole = prepared.body.clone();
        let position = |stmts: &[Stmt]| {
            let mut found = std::ptr::null();
            crate::ir::each_stmt(stmts, &mut |stmt| found = if stmt.declared() == Some(&outer.counter) { stmt } else { found });
            found
        };
        let old = position(&whole);
        crate::ir::replace_stmt(&mut whole, old, &mut new.clone());
        let changed = crate::analysis::trace(&whole, prepared.overflow);
        let lane = changed.loops.iter().position(|info| info.stmt.declared() == Some(&lanes.counter)).filter(|_| changed.problem.is_none())?;
        let accesses: Vec<&Access> = changed.accesses_in(lane).iter().collect();
        let around = crate::analysis::loop_set(&changed.loops[lane].outer);
        let checks = prove_all_apart(&Prover::new(&changed), &accesses, &accesses, lane, around, Order::Differ(lane))
            .filter(|checks| prepared.can_check_first(checks))?;
        let reordered = trace.accesses_in(id).iter().flat_map(|access| base_of(trace, access)).collect();
        Some(Rewrite { checks, reordered, ..Rewrite::of(info.stmt, new) })
    })
}

/// The array of numbers that a statement declares without values, and their type.
fn element_of(stmt: &Stmt) -> Option<(&Var, &Type)> {
    match &stmt.kind {
        StmtKind::DeclareArray(array, _) | StmtKind::Declare(array, None) if !array.ty.is_arithmetic() => {
            let is_array = !array.ty.is_pointer() || matches!(stmt.kind, StmtKind::DeclareArray(..));
            Some((array, array.ty.element().filter(|element| is_array && element.is_arithmetic())?))
        }
        _ => None,
    }
}

/// What the statements do for one value of the counter of `lanes`. All their effects must be in loops like that one,
/// and touch no variable from outside it.
fn one_lane(stmts: &[Stmt], lanes: &Counted) -> Option<Vec<Stmt>> {
    let mut code = Vec::new();
    for stmt in stmts {
        match &stmt.kind {
            StmtKind::Counted(counted) => {
                let as_lane = Values::from([(counted.counter.clone(), lanes.counter.get())]);
                let is_alike = counted.counter.ty == lanes.counter.ty
                    && (&counted.start, &counted.step, counted.down) == (&lanes.start, &lanes.step, lanes.down)
                    && substituted(&counted.test, &as_lane) == lanes.test;
                if !is_alike {
                    let inner = with_body(counted, one_lane(&counted.body, lanes)?);
                    code.push(Stmt::from(StmtKind::Counted(inner)).at(stmt.span));
                    continue;
                }
                let shared = liveness::assigned_outer(&counted.body);
                (shared.iter().all(|var| matches!(var.ty, Type::Array(..))) && jumps_out(&counted.body).is_empty())
                    .then_some(())?;
                let mut body = counted.body.clone();
                substitute(&mut body, &as_lane);
                code.extend(body);
            }
            StmtKind::Block(None, inner) => code.extend(one_lane(inner, lanes)?),
            StmtKind::Declare(var, Some(_)) if var.ty.is_scalar() => code.push(stmt.clone()),
            _ => return None,
        }
    }
    Some(code)
}
