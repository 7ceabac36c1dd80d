//! The kernel that tells the runtime which bytes an iteration wants. `kernlift.h` describes its table of windows.

use std::collections::BTreeMap;

use super::accumulate::{Accumulators, Team};
use super::chunks::{Space, own_scratch};
use super::device::{id, iteration, least, slot};
use super::launch::{Builder, host_max, host_min, size_of};
use crate::analysis::{Array, ArrayId};
use crate::analysis::{Fold, Operator, Rule};
use crate::ir::{Expr, ExprKind, Space as Memory, Stmt, StmtKind, Type, Var, each_stmt, rewrite_exprs, rewrite_stmts};
use crate::ir::{Jump, declared_vars, escaping_jumps, free_vars};
use crate::normalise::liveness;
use crate::plan::{INCOMPLETE, Kernel, Pointers, SharedLoop, TOUCH, advanced};

/// How many items may have scratch memory of their own during a probe.
const SCRATCH_ITEMS: i32 = 4096;
/// The iterations that are tried first, where the windows can be seen to be complete.
const SAMPLE: i32 = 1 << 16;
/// Fewer iterations get a smaller sample, which must stay cheap beside their kernel.
const LEAST_SAMPLE: i32 = 1 << 11;
const WIDEST_SPACING: i32 = 32;
const SHORT_ROW_LANES: i32 = 4;
const LONG_ROW_LANES: i32 = 32;
const LONG_ROW: i32 = 64;

pub fn launch(builder: &mut Builder, kernel: &Kernel, space: &Space) -> Vec<Stmt> {
    let Some(slice) = &kernel.probe else { return Vec::new() };
    let nest = builder.nest;
    builder.output.needs.wide_atomics = true;
    let table = Var::temporary("windows", Type::LONG.pointer_in(Memory::Global, false));
    let mut code = iteration(slice.clone(), &mut || Stmt::comment(""));
    let mut host = own_scratch(builder, kernel, &mut code, SCRATCH_ITEMS.into());
    let [is_long, lanes] = ["is_long", "lanes"].map(|name| Var::temporary(name, Type::INT));
    let is_shared = share_uneven_loops(&mut code, kernel, &is_long, &lanes);
    let rows = track_rows(&mut code, &nest.pointers);

    // An item gathers what it wants of each plain array, and reports once.
    let mut wanted: BTreeMap<ArrayId, Var> = BTreeMap::new();
    let (mut has_rows, has_skipped) = (false, Var::temporary("has_skipped", Type::LONG));
    rewrite_stmts(&mut code, &mut |stmt| match &stmt.kind {
        StmtKind::Run(Expr { kind: ExprKind::Intrinsic(INCOMPLETE, _), .. }) => vec![Stmt::assign(&has_skipped, 1)],
        _ => vec![stmt],
    });
    rewrite_exprs(&mut code, &mut |expr| {
        let ExprKind::Intrinsic(TOUCH, args) = &expr.kind else { return };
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
            has_rows = true;
            Expr::intrinsic(
                "kernlift_reach_row",
                vec![table.get(), window_of(&args[0], &rows), offset, size],
                expr.ty.clone(),
            )
        };
    });

    let number =
        |array: &ArrayId| Expr::from(nest.arrays.iter().position(|plan| plan.id == *array).unwrap_or(0) as i32);
    let open = |(array, range): (&ArrayId, &Var)| {
        Stmt::declare(range, Expr::intrinsic("kernlift_window", vec![table.get(), number(array)], range.ty.clone()))
    };
    let mut body: Vec<Stmt> = wanted.iter().map(open).collect();
    let (position, spacing) = (Var::temporary("at", Type::LONG), Var::temporary("spacing", Type::LONG));
    let (mut first, mut stride) = (id("global_id", 0, Type::LONG), id("global_size", 0, Type::LONG));
    if !host.is_empty() {
        stride = least(stride, SCRATCH_ITEMS.into());
        first = Expr::select(first.clone().below(SCRATCH_ITEMS), first, Expr::number(1 << 62, Type::LONG));
    }
    if is_shared {
        (first, stride) = (first / &lanes, stride / &lanes);
    }
    // A sample takes every so many iterations, the first and the last among them.
    let hulls: Option<Vec<_>> = wanted
        .keys()
        .map(|array| nest.arrays.iter().find(|plan| plan.id == *array)?.hull.as_ref().map(|hull| (array, hull)))
        .collect();
    let hulls = hulls.filter(|hulls| !hulls.is_empty() && !has_rows && !kernel.band.is_empty());
    let (step, turn, turns) =
        (Var::temporary("step", Type::LONG), Var::temporary("turn", Type::LONG), Var::temporary("turns", Type::LONG));
    let (steps, at) = match hulls {
        Some(_) => (
            (space.items().cast(&Type::LONG) + &spacing - 2) / &spacing + 1,
            least(step.get() * &spacing, space.items() - 1),
        ),
        None => (space.items(), step.get()),
    };
    let visit = [vec![Stmt::declare(&position, at)], space.at(kernel, &position, code)].concat();
    let mut walk = if is_shared {
        // A team looks through neighbouring rows, whose bounds share cache lines.
        let next = Expr::select(is_long.get(), first.clone() * &turns + &turn, first + turn.get() * &stride);
        let each = vec![Stmt::declare(&step, next), Stmt::when(step.get().below(&steps), visit)];
        StmtKind::Block(
            None,
            vec![
                Stmt::declare(&turns, (steps.cast(&Type::LONG) - 1) / stride + 1),
                Stmt::count(&turn, 0, &turns, 1, each),
            ],
        )
        .into()
    } else {
        Stmt::count(&step, first, steps, stride, visit)
    };
    if is_shared {
        let size = id("local_size", 0, Type::INT);
        let choose = Stmt::declare(
            &lanes,
            least(size, Expr::select(is_long.get(), LONG_ROW_LANES.into(), SHORT_ROW_LANES.into())),
        );
        walk = Stmt::count(&is_long, 0, 2, 1, vec![choose, walk]);
    }
    body.push(walk);
    body.insert(0, Stmt::declare(&has_skipped, 0));
    body.extend(report(&table, &has_skipped, wanted.iter().map(|(array, range)| (number(array), range))));
    let mut compiled = builder.compile(
        "probe",
        "finds the elements that depend on the data, changing nothing",
        kernel.span,
        std::slice::from_ref(&table),
        body,
    );
    let read = without_touches(slice);
    let named = free_vars(&read);
    let is_table = |array: ArrayId| {
        nest.arrays
            .iter()
            .any(|plan| matches!(nest.pointers.arrays[plan.id], Array::Rows { table, .. } if table == array))
    };
    let reads_rows_of = |root: ArrayId| {
        let is_innermost = |&array: &ArrayId| nest.pointers.root(array) == root && !is_table(array);
        read.iter().any(|stmt| stmt.any_expr(&|part| nest.pointers.around(part).iter().any(is_innermost)))
    };
    let way_to_pass = |array: ArrayId| match &nest.pointers.arrays[array] {
        Array::Host(var) if !named.contains(var) => "kernlift_unread_buffer",
        _ if is_table(array) && !reads_rows_of(array) => "kernlift_table_buffer",
        _ => "kernlift_buffer",
    };
    compiled.args[1].rewrite(&mut |part| {
        if let ExprKind::Intrinsic(name @ "kernlift_buffer", args) = &mut part.kind
            && let Some((&array, _)) = builder.handles.iter().find(|(_, handle)| args[0].as_var() == Some(handle))
        {
            *name = way_to_pass(array);
        }
    });
    let probe = |items| {
        builder.output.attempt("kernlift_probe", [vec![compiled.name.clone(), items], compiled.args.to_vec()].concat())
    };
    let Some(hulls) = hulls else { return [host, vec![probe(space.items())]].concat() };

    // Once the windows hold all that could be touched, there is nothing more to find.
    let is_open = hulls.into_iter().fold(Expr::from(0), |any, (array, [first, end])| {
        let [held_first, held_end] = builder.window(*array);
        any.or(held_first.above(first)).or(held_end.below(end))
    });
    host.push(Stmt::declare(
        &spacing,
        host_max(space.items() / SAMPLE, host_min(space.items() / LEAST_SAMPLE, WIDEST_SPACING)) + 1,
    ));
    host.push(Stmt::when(is_open.clone(), vec![probe(space.items() / &spacing)]));
    host.push(Stmt::when(spacing.get().above(1).and(is_open), vec![Stmt::assign(&spacing, 1), probe(space.items())]));
    host
}

/// Combines what a group's items want, so that one of them makes the atomic updates.
fn report<'r>(table: &Var, has_skipped: &Var, ranges: impl Iterator<Item = (Expr, &'r Var)>) -> Vec<Stmt> {
    let fold = |var: &Var, op| Fold { var: var.clone(), rule: Rule::Combine(op), is_scan: false };
    let (mut code, mut folds) = (Vec::new(), vec![fold(has_skipped, Operator::Max)]);
    let mut updates =
        vec![Stmt::when(has_skipped.get(), vec![Stmt::run("atomic_max", vec![table.get(), has_skipped.get()])])];
    let item = id("local_id", 0, Type::INT);
    let team = Team { item: item.clone(), lane: item.clone(), count: id("local_size", 0, Type::INT), step: 1.into() };
    for (number, range) in ranges {
        let [first, end] = ["first", "end"].map(|part| Var::temporary(range.name.replace("range", part), Type::LONG));
        for (var, name, op) in
            [(&first, "kernlift_wanted_first", Operator::Min), (&end, "kernlift_wanted_end", Operator::Max)]
        {
            code.push(Stmt::declare(var, Expr::intrinsic(name, vec![range.get()], Type::LONG)));
            folds.push(fold(var, op));
        }
        updates.push(Stmt::run("kernlift_want", vec![table.get(), number, first.get(), end.get()]));
    }
    code.extend(Accumulators::of_kernel(&folds, Type::LONG).1.tree(&team, false));
    code.push(Stmt::when(item.equals(0), updates));
    code
}

/// Has several items share each inner loop whose length the data decides: a few for a short one, more for a long one.
fn share_uneven_loops(code: &mut Vec<Stmt>, kernel: &Kernel, is_long: &Var, lanes: &Var) -> bool {
    let uneven: Vec<&SharedLoop> =
        kernel.rows.iter().flat_map(|rows| &rows.loops).filter(|each| each.is_uneven).collect();
    let mut is_shared = false;
    rewrite_stmts(code, &mut |stmt| {
        let StmtKind::Counted(counted) = &stmt.kind else { return vec![stmt] };
        let is_alone = liveness::assigned(&counted.body).is_subset(&declared_vars(&counted.body))
            && escaping_jumps(&counted.body).iter().all(|jump| *jump == Jump::Continue);
        let Some(shared) = uneven.iter().find(|each| each.counter == counted.counter && is_alone) else {
            return vec![stmt];
        };
        is_shared = true;
        let [number, count] =
            ["number", "count"].map(|part| Var::temporary(format!("{}_{part}", counted.counter.name), Type::LONG));
        let body = [
            vec![Stmt::declare(&counted.counter, advanced(counted, counted.start.clone(), number.get()))],
            counted.body.clone(),
        ]
        .concat();
        let each = Stmt::count(&number, id("local_id", 0, Type::INT) % lanes, &count, lanes, body);
        vec![Stmt::declare(&count, &shared.trips), Stmt::when(count.get().above(LONG_ROW).equals(is_long), vec![each])]
    });
    is_shared
}

/// What the slice reads, which is less than it touches. A probe's result is kept until some of that changes.
fn without_touches(slice: &[Stmt]) -> Vec<Stmt> {
    fn subscripts(place: &Expr) -> Vec<Expr> {
        match &place.kind {
            ExprKind::AddressOf(inner) | ExprKind::Field(inner, _) => subscripts(inner),
            ExprKind::Index(base, index) if base.as_var().is_some() => vec![(**index).clone()],
            ExprKind::Index(base, index) if !base.ty.is_pointer() => {
                [subscripts(base), vec![(**index).clone()]].concat()
            }
            ExprKind::Index(row, index) => vec![(**row).clone(), (**index).clone()],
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
    rest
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
