//! The kernel that tells the runtime which bytes an iteration wants. `kernlift.h` describes its table of windows.

use std::collections::BTreeMap;

use super::chunks::{Space, own_scratch};
use super::device::{id, iteration, slot};
use super::launch::{Builder, size_of};
use crate::analysis::{Array, ArrayId};
use crate::ir::{
    Expr, ExprKind, Space as Memory, Stmt, StmtKind, Type, Var, each_stmt, free_vars, rewrite_exprs, rewrite_stmts,
};
use crate::plan::{INCOMPLETE, Kernel, Pointers, TOUCH};

/// How many items may have scratch memory of their own during a probe.
const SCRATCH_ITEMS: i32 = 4096;

pub fn launch(builder: &mut Builder, kernel: &Kernel, space: &Space) -> Vec<Stmt> {
    let Some(slice) = &kernel.probe else { return Vec::new() };
    let nest = builder.nest;
    builder.output.needs.wide_atomics = true;
    let table = Var::temporary("windows", Type::LONG.pointer_in(Memory::Global, false));
    let mut code = iteration(slice.clone(), &mut || Stmt::comment(""));
    let mut host = own_scratch(builder, kernel, &mut code, SCRATCH_ITEMS.into());
    let rows = track_rows(&mut code, &nest.pointers);

    // An item gathers what it wants of each plain array, and reports once.
    let mut wanted: BTreeMap<ArrayId, Var> = BTreeMap::new();
    rewrite_exprs(&mut code, &mut |expr| match &expr.kind {
        ExprKind::Intrinsic(INCOMPLETE, _) => {
            *expr = Expr::intrinsic("kernlift_run_again", vec![table.get()], Type::Void)
        }
        ExprKind::Intrinsic(TOUCH, args) => {
            let Some(&array) = nest.pointers.behind(&args[0]).first() else { return };
            let Array::Host(base) = &nest.pointers.arrays[nest.pointers.root(array)] else { return };
            let bytes = |pointer: Expr| Box::new(pointer.cast(&Type::UCHAR.pointer_in(Memory::Private, true)));
            let offset = Expr::new(ExprKind::Distance(bytes(args[0].clone()), bytes(base.get())), Type::LONG);
            let size = args[0].ty.element().map_or(1.into(), size_of);
            *expr = if nest.pointers.root(array) == array {
                let range = wanted
                    .entry(array)
                    .or_insert_with(|| Var::temporary(format!("{}_range", base.name), Type::Named("long4")));
                Expr::intrinsic("kernlift_reach", vec![range.get().address(), offset, size], expr.ty.clone())
            } else {
                Expr::intrinsic(
                    "kernlift_reach_row",
                    vec![table.get(), window_of(&args[0], &rows), offset, size],
                    expr.ty.clone(),
                )
            };
        }
        _ => {}
    });

    let number =
        |array: &ArrayId| Expr::from(nest.arrays.iter().position(|plan| plan.id == *array).unwrap_or(0) as i32);
    let open = |(array, range): (&ArrayId, &Var)| {
        Stmt::declare(range, Expr::intrinsic("kernlift_window", vec![table.get(), number(array)], range.ty.clone()))
    };
    let mut body: Vec<Stmt> = wanted.iter().map(open).collect();
    let position = Var::temporary("at", Type::LONG);
    let mut stride = id("global_size", 0, Type::LONG);
    if !host.is_empty() {
        stride = super::device::least(stride, SCRATCH_ITEMS.into());
        body.insert(
            0,
            Stmt::when(id("global_id", 0, Type::LONG).at_least(SCRATCH_ITEMS), vec![StmtKind::Return(None).into()]),
        );
    }
    body.push(Stmt::count(
        &position,
        id("global_id", 0, Type::LONG),
        space.items(),
        stride,
        space.at(kernel, &position, code),
    ));
    body.extend(
        wanted.iter().map(|(array, range)| Stmt::run("kernlift_want", vec![table.get(), number(array), range.get()])),
    );
    let mut compiled = builder.compile(
        "probe",
        "finds the elements that depend on the data, changing nothing",
        kernel.span,
        std::slice::from_ref(&table),
        body,
    );
    let read = read_variables(slice);
    let is_unread = |array: &ArrayId| matches!(&nest.pointers.arrays[*array], Array::Host(var) if !read.contains(var));
    let unread: Vec<Expr> = builder.handles.iter().filter(|(id, _)| is_unread(id)).map(|(_, var)| var.get()).collect();
    compiled.args[1].rewrite(&mut |part| match &mut part.kind {
        ExprKind::Intrinsic(name @ "kernlift_buffer", args) if unread.contains(&args[0]) => {
            *name = "kernlift_unread_buffer"
        }
        _ => {}
    });
    host.push(
        builder.output.attempt("kernlift_probe", [vec![compiled.name, space.items()], compiled.args.to_vec()].concat()),
    );
    host
}

/// The variables that the slice uses for more than the base of a touched address. A region keeps a probe's result
/// until one of their arrays changes.
fn read_variables(slice: &[Stmt]) -> Vec<Var> {
    fn subscripts(place: &Expr) -> Vec<Expr> {
        match &place.kind {
            ExprKind::AddressOf(inner) | ExprKind::Field(inner, _) => subscripts(inner),
            ExprKind::Index(base, index) if base.as_var().is_some() => vec![(**index).clone()],
            ExprKind::Index(base, index) if !base.ty.is_pointer() => {
                [subscripts(base), vec![(**index).clone()]].concat()
            }
            _ => vec![place.clone()],
        }
    }
    let mut rest = slice.to_vec();
    rewrite_exprs(&mut rest, &mut |expr| match &mut expr.kind {
        ExprKind::Intrinsic(TOUCH, args) if matches!(args[0].kind, ExprKind::AddressOf(_)) => {
            *args = subscripts(&args[0])
        }
        _ => {}
    });
    free_vars(&rest).into_iter().collect()
}

/// Gives each pointer into a row a companion that holds the row's window number.
fn track_rows(code: &mut Vec<Stmt>, pointers: &Pointers) -> BTreeMap<Var, Var> {
    let mut rows = BTreeMap::new();
    each_stmt(code, &mut |stmt| {
        let is_row = |var: &&Var| pointers.behind(&var.get()).iter().any(|&array| pointers.root(array) != array);
        rows.extend(
            stmt.declared()
                .filter(is_row)
                .map(|var| (var.clone(), Var::temporary(format!("{}_window", var.name), Type::LONG))),
        );
    });
    rewrite_stmts(code, &mut |stmt| {
        let companion = match &stmt.kind {
            StmtKind::Declare(var, value) => rows
                .get(var)
                .map(|own| Stmt::declare(own, value.as_ref().map_or(0.into(), |value| window_of(value, &rows)))),
            StmtKind::Assign(place, value) => {
                place.as_var().and_then(|var| rows.get(var)).map(|own| Stmt::assign(own, window_of(value, &rows)))
            }
            _ => None,
        };
        companion.into_iter().chain([stmt]).collect()
    });
    rows
}

fn window_of(pointer: &Expr, rows: &BTreeMap<Var, Var>) -> Expr {
    match &pointer.kind {
        ExprKind::Var(var) => rows.get(var).map_or(0.into(), Var::get),
        ExprKind::Cast(inner) => window_of(inner, rows),
        ExprKind::Select(condition, yes, no) => {
            Expr::select((**condition).clone(), window_of(yes, rows), window_of(no, rows))
        }
        ExprKind::AddressOf(place) => {
            let mut base = &**place;
            while let ExprKind::Index(outer, _) | ExprKind::Field(outer, _) = &base.kind {
                base = outer;
                if base.ty.is_pointer() {
                    break;
                }
            }
            window_of(base, rows)
        }
        ExprKind::Index(..) | ExprKind::Field(..) => {
            Expr::intrinsic("kernlift_row_window", vec![slot(pointer)], Type::LONG)
        }
        _ => 0.into(),
    }
}
