//! Several iterations for each work-item. All their loads come before their stores, so the loads are under way together,
//! and the device's compiler makes one of those that neighbouring rows of a stencil share.

use super::chunks::Space;
use super::device::{id, unrolled_counter};
use super::launch::Builder;
use super::map::{dimensions, grid, numbers_of};
use super::private::{Arrays, each, for_iteration};
use crate::ir::{Expr, Stmt, StmtKind, Type, Var, rewrite_stmts};
use crate::normalise::copy::{Values, fresh_copy};
use crate::plan::{Cells, Kernel};

/// The greatest trip count of a loop within an iteration.
const SHORT_LOOP: u32 = 16;

/// Chooses between this shape and `otherwise`.
pub fn launch_or(
    builder: &mut Builder,
    kernel: &Kernel,
    space: &Space,
    cells: &Cells,
    length: i32,
    otherwise: Vec<Stmt>,
) -> Vec<Stmt> {
    let dimensions = dimensions(kernel);
    let along = dimensions.len().min(2) - 1;
    let (level, total) = (&kernel.band[dimensions[along][0]].number, space.product(dimensions[along]));
    let mut counts: Vec<Expr> = dimensions.iter().map(|levels| space.product(levels)).collect();
    counts[along] = (total.clone().cast(&Type::LONG) + (length - 1)) / length;
    let others = (0..dimensions.len()).rev().filter(|&dimension| dimension != along);
    let mut body: Vec<Stmt> = others.flat_map(|dimension| numbers_of(kernel, space, dimension)).collect();
    // Along the fastest level, neighbouring iterations belong to neighbouring items.
    let [first, stride] = ["first", "stride"].map(|name| Var::temporary(name, level.ty.clone()));
    let stride_value = if along == 0 { stride.get() } else { 1.into() };
    body.push(Stmt::declare(&first, id("global_id", along, level.ty.clone()) * if along == 0 { 1 } else { length }));
    body.extend((along == 0).then(|| Stmt::declare(&stride, &counts[0])));
    let offset = |nth: Expr| nth * &stride_value;
    let at = |nth: &Var, code: &[Stmt]| {
        for_iteration([&[Stmt::declare(level, first.get() + offset(nth.get()))], code].concat())
    };
    let is_inside = |nth: Expr| offset(nth).below(total.clone() - &first);

    let is_whole = Var::temporary("is_whole", Type::INT);
    body.push(Stmt::declare(&is_whole, is_inside((length - 1).into())));
    body.extend(cells.guard.iter().map(|guard| {
        let test = Stmt::assign(&is_whole, is_whole.get().and(guard));
        each("nth", length, |nth| at(nth, &[&cells.names[..], std::slice::from_ref(&test)].concat()))
    }));
    let (streamed, mut whole) = (&cells.streamed, Vec::new());
    let loaded = Arrays::new(streamed.loads.iter().map(|load| &load.var), "loaded", length, &mut whole);
    let stored = Arrays::new(streamed.stores.iter().map(|store| &store.var), "stored", length, &mut whole);
    let phase = |code: &dyn Fn(&Var) -> Vec<Stmt>| {
        let each_cell = each("nth", length, |nth| at(nth, &[&cells.names, &streamed.names, &code(nth)[..]].concat()));
        Some(each_cell).filter(|each_cell| each_cell.bodies().iter().any(|body| !body.is_empty()))
    };
    whole.extend(phase(&|nth| {
        streamed.loads.iter().map(|load| Stmt::assign(loaded.of(&load.var, nth), &load.place)).collect()
    }));
    whole.extend(phase(&|nth| {
        let loads = streamed.loads.iter().map(|load| Stmt::declare(&load.var, loaded.of(&load.var, nth)));
        let stores = streamed.stores.iter().map(|store| Stmt::assign(stored.of(&store.var, nth), &store.var));
        loads.chain(with_loops_unrolled(streamed.body.clone())).chain(stores).collect()
    }));
    whole.extend(phase(&|nth| {
        streamed.stores.iter().map(|store| Stmt::assign(&store.place, stored.of(&store.var, nth))).collect()
    }));
    let nth = Var::temporary("nth", Type::INT);
    let edge = Stmt::count(&nth, 0, length, 1, vec![Stmt::when(is_inside(nth.get()), at(&nth, &kernel.code))]);
    body.push(StmtKind::If(is_whole.get(), whole, vec![edge]).into());

    let launch =
        grid(builder, kernel, "strips", &format!("one work-item for every {length} iterations"), &counts, body);
    let suits = space.items().at_least(builder.size("strip_fewest")).and(total.at_least(length));
    vec![StmtKind::If(builder.wants("strips", suits), launch, otherwise).into()]
}

fn with_loops_unrolled(mut code: Vec<Stmt>) -> Vec<Stmt> {
    rewrite_stmts(&mut code, &mut |mut stmt| {
        if let StmtKind::Counted(counted) = &mut stmt.kind {
            let counter = unrolled_counter(&counted.counter.name, counted.counter.ty.clone(), SHORT_LOOP);
            let values = Values::from([(std::mem::replace(&mut counted.counter, counter.clone()), counter.get())]);
            counted.test = crate::normalise::copy::substituted(&counted.test, &values);
            counted.body = fresh_copy(&counted.body, values);
        }
        vec![stmt]
    });
    code
}
