//! What the user's code needs before a device can run it: address spaces, and rows in place of stored pointers.

use std::collections::BTreeMap;

use crate::ir::{Expr, ExprKind, Label, Space, Stmt, StmtKind, Storage, Type, Var, VarInfo, each_stmt, rewrite_stmts};
use crate::plan::Pointers;

/// `get_local_id(0)` and the like.
pub fn id(name: &'static str, dimension: usize, ty: Type) -> Expr {
    Expr::intrinsic(name, vec![(dimension as i32).into()], ty)
}

pub fn barrier() -> Stmt {
    Stmt::run("barrier", Vec::new())
}

pub fn least(a: Expr, b: Expr) -> Expr {
    let ty = a.ty.common(&b.ty);
    Expr::intrinsic("min", vec![a.cast(&ty), b.cast(&ty)], ty)
}

/// An array that the items of a group share.
pub fn group_array(name: String, element: &Type, length: u64) -> Var {
    Var::new(VarInfo { storage: Storage::Group, ..(*Var::temporary(name, element.clone().array(length))).clone() })
}

/// One iteration's code, in which `return` ends the iteration and a failed assertion first runs `on_failure`.
pub fn iteration(mut code: Vec<Stmt>, on_failure: &mut dyn FnMut() -> Stmt) -> Vec<Stmt> {
    let (next, mut is_used) = (Label::new("done"), false);
    rewrite_stmts(&mut code, &mut |stmt| {
        let leave = Stmt::from(StmtKind::Leave(next.clone()));
        is_used |= matches!(stmt.kind, StmtKind::Assert(_) | StmtKind::Return(_));
        match stmt.kind {
            StmtKind::Assert(holds) => vec![Stmt::when(!holds, vec![on_failure(), leave])],
            StmtKind::Return(_) => vec![leave],
            _ => vec![stmt],
        }
    });
    if is_used { vec![StmtKind::Block(Some(next), code).into()] } else { code }
}

pub fn give_address_spaces(body: &mut Vec<Stmt>, pointers: &Pointers) {
    let mut retyped = BTreeMap::new();
    each_stmt(body, &mut |stmt| {
        let Some((var, pointer)) = stmt.declared().and_then(|var| Some((var, var.ty.as_pointer()?))) else { return };
        if pointer.space == Space::Private {
            let space = pointers.space(&pointers.behind(&var.get()));
            retyped.insert(var.clone(), var.copy_as(pointer.target.clone().pointer_in(space, pointer.is_const)));
        }
    });
    rewrite_stmts(body, &mut |mut stmt| {
        stmt.exprs_mut().into_iter().for_each(|expr| retype(expr, &retyped, false));
        if let StmtKind::Declare(var, _) = &mut stmt.kind
            && let Some(new) = retyped.get(var)
        {
            *var = new.clone();
        }
        vec![stmt]
    });
}

fn space_of(place: &Expr) -> Space {
    match &place.kind {
        ExprKind::Index(base, _) if base.ty.is_pointer() => {
            base.ty.as_pointer().map_or(Space::Private, |pointer| pointer.space)
        }
        ExprKind::Index(base, _) | ExprKind::Field(base, _) => space_of(base),
        ExprKind::Var(var) if var.constant.is_some() => Space::Constant,
        ExprKind::Var(var) if var.storage == Storage::Group => Space::Local,
        _ => Space::Private,
    }
}

fn retype(expr: &mut Expr, retyped: &BTreeMap<Var, Var>, is_address_taken: bool) {
    let takes_address = matches!(expr.kind, ExprKind::AddressOf(_));
    expr.operands_mut().into_iter().for_each(|operand| retype(operand, retyped, takes_address));
    let Some(pointer) = expr.ty.as_pointer().cloned() else { return };
    let in_space = |space| pointer.target.clone().pointer_in(space, pointer.is_const);
    let space_from = |operand: &Expr| {
        operand.ty.as_pointer().filter(|_| operand.without_casts().as_int().is_none()).map(|pointer| pointer.space)
    };
    match &mut expr.kind {
        ExprKind::Var(var) => {
            if let Some(new) = retyped.get(var) {
                *expr = new.get().at(expr.span);
            }
        }
        ExprKind::AddressOf(place) => expr.ty = in_space(space_of(place)),
        ExprKind::Cast(inner) => match space_from(inner) {
            Some(space) if inner.ty == in_space(space) => *expr = (**inner).clone(),
            Some(space) => expr.ty = in_space(space),
            None => *expr = Expr::number(0, expr.ty.clone()),
        },
        ExprKind::Select(_, yes, no) => {
            expr.ty = in_space(space_from(yes).or(space_from(no)).unwrap_or(Space::Global));
            [yes, no].into_iter().filter(|side| side.as_int().is_some()).for_each(|null| null.ty = expr.ty.clone());
        }
        ExprKind::Index(..) | ExprKind::Field(..) if !is_address_taken => {
            let row = Expr::intrinsic("kernlift_row", vec![slot(expr)], Type::UCHAR.pointer_in(Space::Global, false));
            *expr = row.cast(&in_space(Space::Global));
        }
        _ => {}
    }
}

/// The address of a stored pointer, which on the device is a `long`.
pub fn slot(stored_pointer: &Expr) -> Expr {
    let address = Expr::new(
        ExprKind::AddressOf(Box::new(stored_pointer.clone())),
        stored_pointer.ty.clone().pointer_in(Space::Global, true),
    );
    address.cast(&Type::LONG.pointer_in(Space::Global, true))
}
