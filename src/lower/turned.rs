//! Transposes. A group takes a square of iterations, and passes each access that runs down it through local memory.

use super::chunks::Space;
use super::device::{global_barrier, group_array, id};
use super::launch::Builder;
use super::private::{each, for_iteration};
use crate::ir::{Expr, Stmt, StmtKind, Type, Var};
use crate::plan::{Cells, Kernel, Stream};

const ROLE: &str = "turned";
const SIDE: i32 = 32;
const GROUP: i32 = 256;

/// Chooses between this shape and `otherwise`. `down` is the level along which the crosswise streams run.
pub fn launch_or(
    builder: &mut Builder,
    kernel: &Kernel,
    space: &Space,
    cells: &Cells,
    down: usize,
    otherwise: Vec<Stmt>,
) -> Vec<Stmt> {
    let sides = [kernel.order[0], down];
    let rest: Vec<usize> = kernel.order.iter().copied().filter(|level| !sides.contains(level)).collect();
    let counts = sides.map(|level| space.product(&[level]));
    let [across, down] = counts.clone().map(|count| (count.cast(&Type::LONG) - 1) / SIDE + 1);
    let (item, group) = (Var::temporary("item", Type::INT), id("group_id", 0, Type::LONG));
    let corner = [0, 1].map(|side| Var::temporary(["left", "top"][side], kernel.band[sides[side]].number.ty.clone()));
    let mut body = vec![
        Stmt::declare(&item, id("local_id", 0, Type::INT)),
        Stmt::declare(&corner[0], group.clone() % &across * SIDE),
        Stmt::declare(&corner[1], group.clone() / &across % &down * SIDE),
    ];
    body.extend(space.numbers(kernel, &rest, group / &across / &down));

    let streamed = &cells.streamed;
    let square = |stream: &Stream| {
        group_array(format!("{}_square", stream.var.name), &stream.var.ty, (SIDE * (SIDE + 1)) as u64)
    };
    let squares = |streams: &'_ [Stream]| -> Vec<Option<Var>> {
        streams.iter().map(|stream| stream.is_crosswise.then(|| square(stream))).collect()
    };
    let (loaded, stored) = (squares(&streamed.loads), squares(&streamed.stores));
    // Neighbouring items take neighbouring iterations across the square, or down it.
    let each_cell = |is_crosswise: bool, code: &dyn Fn(&Expr) -> Vec<Stmt>| {
        each("nth", SIDE * SIDE / GROUP, |nth| {
            let mut within = [item.get() % SIDE, item.get() / SIDE + nth.get() * (GROUP / SIDE)];
            within.rotate_left(usize::from(is_crosswise));
            let code = [streamed.names.clone(), code(&(within[1].clone() * (SIDE + 1) + &within[0]))].concat();
            let numbers =
                [1, 0].map(|side| Stmt::declare(&kernel.band[sides[side]].number, corner[side].get() + &within[side]));
            let [is_left, is_above] =
                [0, 1].map(|side| within[side].clone().below(counts[side].clone() - &corner[side]));
            vec![Stmt::when(is_left.and(is_above), for_iteration([&numbers[..], &cells.if_exists(code)].concat()))]
        })
    };
    let turn = |streams: &[Stream], squares: &[Option<Var>], copy: &dyn Fn(&Expr, Expr) -> Stmt| {
        let turned = || streams.iter().zip(squares).filter_map(|(stream, square)| Some((stream, square.as_ref()?)));
        let copies = |at: &Expr| turned().map(|(stream, square)| copy(&stream.place, square.get().index(at))).collect();
        turned().next().map(|_| each_cell(true, &copies))
    };
    body.extend(turn(&streamed.loads, &loaded, &|place, cell| Stmt::assign(cell, place)));
    body.push(global_barrier());
    body.push(each_cell(false, &|at| {
        let place = |stream: &Stream, square: &Option<Var>| {
            square.as_ref().map_or(stream.place.clone(), |square| square.get().index(at))
        };
        let loads =
            streamed.loads.iter().zip(&loaded).map(|(load, square)| Stmt::declare(&load.var, place(load, square)));
        let stores =
            streamed.stores.iter().zip(&stored).map(|(store, square)| Stmt::assign(place(store, square), &store.var));
        loads.chain(streamed.body.iter().cloned()).chain(stores).collect()
    }));
    let stores = turn(&streamed.stores, &stored, &|place, cell| Stmt::assign(place, cell));
    body.extend(stores.into_iter().flat_map(|stores| [global_barrier(), stores]));

    let compiled =
        builder.compile(ROLE, "each group turns a square of iterations in local memory", kernel.span, &[], body);
    let [is_wide, is_high] = counts.clone().map(|count| count.at_least(builder.size("turn_narrowest")));
    let exists = counts.into_iter().fold(space.product(&rest).above(0), |all, count| all.and(count.above(0)));
    let chosen =
        builder.wants("turn", is_wide.and(is_high)).and(exists).and(builder.group_size(ROLE, GROUP).equals(GROUP));
    let launch = builder.launch_groups(compiled, across * down * space.product(&rest), GROUP.into());
    vec![StmtKind::If(chosen, vec![launch], otherwise).into()]
}
