//! Gives the nest plain locals in place of globals, outer arrays and members of outer structs.

use std::collections::{BTreeMap, BTreeSet};

use super::Prepared;
use crate::ir::{Expr, ExprKind, Stmt, Type, Var, free_vars, rewrite_exprs};
use crate::normalise::copy::substitute;
use crate::normalise::liveness;
use crate::plan::Cell;

/// Kernel arguments may be limited to 1 KB in all.
const LARGEST_BY_VALUE: u64 = 256;

pub fn outer_variables(prepared: &mut Prepared, in_memory: &BTreeSet<Var>) {
    let assigned = liveness::assigned(&prepared.body);
    let addressed_here = liveness::address_taken(&prepared.body);
    for var in free_vars(&prepared.body) {
        let size = var.ty.size().unwrap_or(0);
        if var.is_small_table() {
            continue;
        }
        let is_reachable = var.is_static() || in_memory.contains(&var);
        if var.ty.is_scalar() && !addressed_here.contains(&var) {
            if is_reachable {
                let local = prepared.hold(var.get(), &var.name, 1.into(), assigned.contains(&var));
                substitute(&mut prepared.body, &BTreeMap::from([(var.clone(), local.get())]));
                prepared.addressed.extend((!var.is_static()).then_some(var));
            }
            continue;
        }
        if matches!(var.ty, Type::Record(_)) && !is_reachable && !assigned.contains(&var) {
            name_members(prepared, &var);
            let is_plain =
                size <= LARGEST_BY_VALUE && !var.ty.holds(&|ty| ty.is_pointer() || matches!(ty, Type::Unsupported(_)));
            if is_plain || !prepared.body[0].mentions(&var) {
                continue;
            }
        }
        let pointer = reach_by_pointer(&mut prepared.body, &var);
        let start = if matches!(var.ty, Type::Array(..)) { var.get().offset(0) } else { var.get().address() };
        prepared.setup.push(Stmt::declare(&pointer, start));
        prepared.sizes.extend((size > 0).then(|| (pointer.clone(), size)));
        prepared.origins.insert(pointer, var.get());
        prepared.addressed.extend((!var.is_static()).then_some(var));
    }
    name_pointer_relations(prepared);
}

/// Makes the statements use a new pointer to `var`, or to its elements, instead of its name.
pub fn reach_by_pointer(stmts: &mut [Stmt], var: &Var) -> Var {
    let target = if let Type::Array(element, _) = &var.ty { (**element).clone() } else { var.ty.clone() };
    let is_declared = crate::ir::declared_vars(stmts).contains(var);
    let pointer = var.copy_as(target.pointer_in(Default::default(), var.is_const && !is_declared));
    let whole = match &var.ty {
        Type::Array(..) => pointer.get(),
        _ => pointer.get().index(0),
    };
    substitute(stmts, &BTreeMap::from([(var.clone(), whole)]));
    // `&array` has become the address of the pointer.
    rewrite_exprs(stmts, &mut |expr| {
        if matches!(&expr.kind, ExprKind::AddressOf(place) if place.as_var() == Some(&pointer)) {
            *expr = pointer.get().cast(&expr.ty);
        }
    });
    pointer
}

/// `params.nx` becomes `nx`.
fn name_members(prepared: &mut Prepared, record: &Var) {
    fn is_member_of(expr: &Expr, record: &Var) -> bool {
        matches!(&expr.kind, ExprKind::Field(base, _) if base.as_var() == Some(record) || is_member_of(base, record))
    }
    name_each(prepared, |expr| (expr.ty.is_scalar() && is_member_of(expr, record)).then(|| member_name(expr)));
}

/// Addresses differ on the device, so the host compares pointers into different arrays.
fn name_pointer_relations(prepared: &mut Prepared) {
    let outer = &free_vars(&prepared.body) - &liveness::assigned(&prepared.body);
    let is_fixed = |pointer: &Expr| {
        let loads = crate::normalise::effects::loads(pointer);
        !loads.is_empty() && loads.iter().all(|place| place.as_var().is_some_and(|var| outer.contains(var)))
    };
    name_each(prepared, |expr| match &expr.kind {
        ExprKind::Distance(a, b) if is_fixed(a) && is_fixed(b) => Some("length".into()),
        ExprKind::Binary(op, a, b) if op.is_comparison() && a.ty.is_pointer() && is_fixed(a) && is_fixed(b) => {
            Some("compared".into())
        }
        _ => None,
    });
}

/// Has the host evaluate each expression that `name` names.
fn name_each(prepared: &mut Prepared, name: impl Fn(&Expr) -> Option<String>) {
    let mut named: Vec<(Expr, Var)> = Vec::new();
    rewrite_exprs(&mut prepared.body, &mut |expr| {
        let Some(name) = name(expr) else { return };
        let at = named.iter().position(|(known, _)| known == expr).unwrap_or_else(|| {
            named.push((expr.clone(), Var::temporary(name, expr.ty.clone())));
            named.len() - 1
        });
        *expr = named[at].1.get().at(expr.span);
    });
    for (value, var) in named {
        prepared.setup.push(Stmt::declare(&var, &value));
        prepared.origins.insert(var, value);
    }
}

/// A name for the value in a place.
pub fn member_name(place: &Expr) -> String {
    match &place.kind {
        ExprKind::Field(base, position) => base.ty.fields()[*position].name.clone(),
        ExprKind::Index(base, index) => match index.as_int() {
            Some(at @ 1..) => format!("{}{at}", member_name(base)),
            _ => format!("{}_value", member_name(base)),
        },
        ExprKind::Var(var) => var.name.clone(),
        _ => place.operands().first().map_or("cell".into(), |inner| member_name(inner)),
    }
}

impl Prepared {
    /// A variable that holds a cell of user memory during the nest, where `when` says that the nest touches it.
    pub fn hold(&mut self, place: Expr, name: &str, when: Expr, is_written: bool) -> Var {
        let var = Var::temporary(name, place.ty.clone());
        let always = when.as_int() == Some(1);
        if always {
            self.setup.push(Stmt::declare(&var, &place));
        } else {
            self.setup.push(Stmt::declare(&var, crate::normalise::zero(&var.ty)));
            self.setup.push(Stmt::when(when.clone(), vec![Stmt::assign(&var, &place)]));
        }
        if is_written {
            let store = Stmt::assign(&place, &var);
            self.finish.push(if always { store } else { Stmt::when(when.clone(), vec![store]) });
            self.live.insert(var.clone());
        }
        let spelled = crate::normalise::copy::substituted(&place, &self.spellings());
        self.origins.insert(var.clone(), spelled);
        self.cells.push(Cell { place, when, is_written });
        var
    }

    /// The origins that can stand where their variables do.
    pub fn spellings(&self) -> BTreeMap<Var, Expr> {
        let spelled = |(var, origin): (&Var, &Expr)| match &origin.ty {
            _ if var.ty == origin.ty => (var.clone(), origin.clone()),
            Type::Array(..) => (var.clone(), origin.clone()),
            _ => (var.clone(), origin.clone().address()),
        };
        self.origins.iter().map(spelled).collect()
    }
}
