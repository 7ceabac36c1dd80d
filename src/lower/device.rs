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

/// A barrier that also orders the group's accesses to user memory.
pub fn global_barrier() -> Stmt {
    Stmt::run("global_barrier", Vec::new())
}

pub fn least(a: Expr, b: Expr) -> Expr {
    let ty = a.ty.common(&b.ty);
    Expr::intrinsic("min", vec![a.cast(&ty), b.cast(&ty)], ty)
}

/// An array that the items of a group share.
pub fn group_array(name: String, element: &Type, length: u64) -> Var {
    Var::new(VarInfo { storage: Storage::Group, ..(*Var::temporary(name, element.clone().array(length))).clone() })
}

pub fn unrolled_counter(name: &str, ty: Type, times: u32) -> Var {
    Var::new(VarInfo { storage: Storage::Unrolled(times), ..(*Var::temporary(name, ty)).clone() })
}

/// `for (name = 0; name < count; name++) body(name)`, unrolled this many times.
pub fn unrolled(name: &str, count: Expr, times: u32, body: impl FnOnce(&Var) -> Vec<Stmt>) -> Stmt {
    let counter = unrolled_counter(name, count.ty.clone(), times);
    Stmt::count(&counter, 0, count, 1, body(&counter))
}

/// `for (position = first; position < end; position += step) body`. A light body is unrolled, so that each item has
/// several loads in flight.
pub fn strided(position: &Var, first: Expr, end: Expr, step: Expr, most_unrolled: u32, body: Vec<Stmt>) -> Stmt {
    let mut nodes = 0;
    crate::ir::each_expr(&body, &mut |_| nodes += 1);
    let is_light = nodes <= 80 && !body.iter().any(|stmt| stmt.any(&Stmt::is_loop));
    // An `int` could overflow on its last step, so it too counts rounds.
    if !is_light && position.ty == Type::LONG {
        return Stmt::count(position, first, end, step, body);
    }
    let rounds = Var::temporary("rounds", position.ty.clone());
    let count = Expr::select(first.clone().below(&end), (end - &first - 1) / &step + 1, 0.into());
    let each = unrolled(
        "trip",
        rounds.get(),
        if is_light { most_unrolled.min(192 / nodes.max(1)).next_power_of_two() } else { 1 },
        |round| [vec![Stmt::declare(position, first + round.get() * step)], body].concat(),
    );
    StmtKind::Block(None, vec![Stmt::declare(&rounds, count), each]).into()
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

/// A pointer to the elements of a flexible array member, which OpenCL C's structs cannot have.
fn flexible_start(place: &Expr) -> Option<Expr> {
    let (ExprKind::Field(record, position), Type::Array(element, 0)) = (&place.kind, &place.ty) else { return None };
    let to = |target: &Type| target.clone().pointer_in(space_of(record), false);
    let start = Expr::new(ExprKind::AddressOf(record.clone()), to(&record.ty)).cast(&to(&Type::UCHAR));
    let offset = Expr::number(record.ty.fields()[*position].offset.into(), Type::INT);
    let member = Expr::new(ExprKind::AddressOf(Box::new(start.index(offset))), to(&Type::UCHAR));
    Some(member.cast(&to(element)))
}

fn retype(expr: &mut Expr, retyped: &BTreeMap<Var, Var>, is_address_taken: bool) {
    let takes_address = matches!(expr.kind, ExprKind::AddressOf(_));
    expr.operands_mut().into_iter().for_each(|operand| retype(operand, retyped, takes_address));
    if let ExprKind::Index(array, _) | ExprKind::AddressOf(array) = &mut expr.kind
        && let Some(start) = flexible_start(array)
    {
        **array = if takes_address { start.index(0) } else { start };
    }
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
