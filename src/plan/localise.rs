//! Moves each local into the loop that it is a temporary of, so that iterations do not seem to share it.

use std::cell::LazyCell;
use std::collections::{BTreeMap, BTreeSet};

use super::prepare::reach_by_pointer;
use crate::analysis::{Array, Overflow, Prover, trace};
use crate::base::Span;
use crate::ir::{
    Expr, ExprKind, Function, Stmt, StmtKind, Storage, Type, Var, VarInfo, declared_vars, each_stmt, rewrite_stmts,
};
use crate::normalise::copy::{stand_in, substitute};
use crate::normalise::{device_obstacle, liveness};

/// Only the loops in and around `scope` matter.
pub fn localise(function: &mut Function, scope: Span) {
    if function.has_goto {
        return;
    }
    make_tables(function);
    spell_out_constants(function);
    let mut owners: BTreeMap<*const Stmt, Vec<Var>> = BTreeMap::new();
    find_scalar_owners(function, scope, &mut owners);
    move_into(&mut function.body, &owners);

    let mut owners = BTreeMap::new();
    let marked = marked_code(function, scope);
    let is_used = |var: &Var| marked.iter().any(|stmt| stmt.mentions(var));
    for var in declared_vars(&function.body).into_iter().filter(|var| !var.ty.is_scalar() && is_used(var)) {
        let mut loops = Vec::new();
        if find_scratch_owners(&function.body, &var, &mut loops) {
            loops.into_iter().for_each(|owner| owners.entry(owner).or_insert_with(Vec::new).push(var.clone()));
        }
    }
    move_into(&mut function.body, &owners);
}

/// The outermost statements of the marked code. A whole function's may have a helper's place, or none.
fn marked_code(function: &Function, scope: Span) -> Vec<&Stmt> {
    if scope == function.span { function.body.iter().collect() } else { within(&function.body, scope) }
}

fn within(stmts: &[Stmt], scope: Span) -> Vec<&Stmt> {
    let mut found = Vec::new();
    for stmt in stmts {
        match scope.contains(stmt.span) {
            true => found.push(stmt),
            false => found.extend(stmt.bodies().into_iter().flat_map(|body| within(body, scope))),
        }
    }
    found
}

/// A `const` integer that is given a small number is that number, so that the loops that it bounds are seen to be short.
fn spell_out_constants(function: &mut Function) {
    let (mut values, in_memory) = (BTreeMap::new(), liveness::address_taken(&function.body));
    each_stmt(&function.body, &mut |stmt| {
        if let StmtKind::Declare(var, Some(value)) = &stmt.kind
            && var.is_const
            && !in_memory.contains(var)
            && var.ty.is_int()
            && value.as_int().is_some_and(|value| (1..=16).contains(&value))
        {
            values.insert(var.clone(), value.clone());
        }
    });
    substitute(&mut function.body, &values);
}

/// A local array of numbers that nothing changes is a constant table.
fn make_tables(function: &mut Function) {
    let is_numbers = |value: &Expr| {
        !value.any(&|part| {
            part.ty.is_pointer()
                || !matches!(
                    part.kind,
                    ExprKind::Int(_)
                        | ExprKind::Float(_)
                        | ExprKind::Aggregate(_)
                        | ExprKind::Cast(_)
                        | ExprKind::Unary(..)
                        | ExprKind::Binary(..)
                )
        })
    };
    let mut changed = BTreeSet::new();
    each_stmt(&function.body, &mut |stmt| {
        if let StmtKind::Assign(place, _) = &stmt.kind {
            changed.extend(place.root_var().cloned());
        }
    });
    changed.extend(liveness::address_taken(&function.body).into_iter().filter(|var| !var.is_const));
    let mut tables = BTreeMap::new();
    rewrite_stmts(&mut function.body, &mut |stmt| match &stmt.kind {
        StmtKind::Declare(var, Some(value))
            if matches!(var.ty, Type::Array(..)) && !changed.contains(var) && is_numbers(value) =>
        {
            let table =
                VarInfo { storage: Storage::Static, is_const: true, constant: Some(value.clone()), ..(**var).clone() };
            tables.insert(var.clone(), Var::new(table).get());
            Vec::new()
        }
        _ => vec![stmt],
    });
    substitute(&mut function.body, &tables);
}

/// A scalar belongs to each loop that assigns it before every use and after which it is dead.
fn find_scalar_owners(function: &Function, scope: Span, owners: &mut BTreeMap<*const Stmt, Vec<Var>>) {
    let mut inside = BTreeSet::new();
    for marked in marked_code(function, scope) {
        each_stmt(std::slice::from_ref(marked), &mut |stmt| _ = inside.insert(std::ptr::from_ref(stmt)));
    }
    let live = LazyCell::new(|| liveness::Liveness::of(function));
    each_stmt(&function.body, &mut |stmt| {
        let StmtKind::Counted(counted) = &stmt.kind else { return };
        if !stmt.span.contains(scope) && !inside.contains(&std::ptr::from_ref(stmt)) {
            return;
        }
        let mut own = liveness::assigned_outer(&counted.body);
        own = &own - &liveness::exposed_reads(&counted.body);
        if !own.is_empty() {
            own = &own - &live.after(stmt);
            owners.insert(stmt, own.into_iter().filter(|var| !matches!(var.ty, Type::Array(..))).collect());
        }
    });
}

/// Finds loops that hold every use of an aggregate, each writing in every iteration all that it reads.
fn find_scratch_owners(stmts: &[Stmt], var: &Var, loops: &mut Vec<*const Stmt>) -> bool {
    stmts.iter().filter(|stmt| stmt.mentions(var)).all(|stmt| {
        let found = loops.len();
        let is_inner = !stmt.exprs().iter().any(|expr| expr.mentions(var));
        if is_inner && stmt.bodies().into_iter().all(|body| find_scratch_owners(body, var, loops)) {
            return true;
        }
        loops.truncate(found);
        loops.push(stmt);
        is_inner && is_scratch_of(stmt, var)
    })
}

fn is_scratch_of(stmt: &Stmt, var: &Var) -> bool {
    let mut nest = vec![stmt.clone()];
    if !matches!(stmt.kind, StmtKind::Counted(_))
        || declared_vars(&nest).contains(var)
        || device_obstacle(&nest).is_some()
    {
        return false;
    }
    let pointer = reach_by_pointer(&mut nest, var);
    let trace = trace(&nest, Overflow::AsInC);
    let Some(array) = trace.arrays.iter().position(|array| *array == Array::Host(pointer.clone())) else {
        return false;
    };
    let inside = declared_vars(&nest);
    let escapes = trace
        .pointees
        .iter()
        .any(|(other, arrays)| *other != pointer && !inside.contains(other) && arrays.contains(&array));
    let accesses: Vec<_> = trace.accesses.iter().filter(|access| access.array == array).collect();
    trace.problem.is_none() && !escapes && Prover::new(&trace).reads_are_covered(&accesses, 1)
}

fn move_into(stmts: &mut [Stmt], owners: &BTreeMap<*const Stmt, Vec<Var>>) {
    for stmt in stmts {
        let own = owners.get(&std::ptr::from_ref(stmt)).cloned().unwrap_or_default();
        stmt.bodies_mut().into_iter().for_each(|body| move_into(body, owners));
        let span = stmt.span;
        let StmtKind::Counted(counted) = &mut stmt.kind else { continue };
        for var in own.iter().rev() {
            let Some(first) = counted.body.iter().position(|stmt| stmt.mentions(var)) else { continue };
            let local = stand_in(var);
            substitute(&mut counted.body, &BTreeMap::from([(var.clone(), local.get())]));
            match &counted.body[first].kind {
                StmtKind::Assign(place, value) if place.as_var() == Some(&local) => {
                    counted.body[first].kind = StmtKind::Declare(local, Some(value.clone()));
                }
                _ => counted.body.insert(first, Stmt::from(StmtKind::Declare(local, None)).at(span)),
            }
        }
    }
}
