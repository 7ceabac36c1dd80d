//! All pairs: every iteration walks the same elements. Each item of a group takes one iteration, and fetches one step's
//! operands for all.

use super::contraction::{Choice, Contraction};
use super::device::{barrier, global_barrier, group_array, id, least, unrolled};
use super::launch::{Builder, host_max, host_min};
use super::tile::{CellCode, Tile};
use crate::ir::{Expr, Stmt, StmtKind, Type, Var};
use crate::normalise::copy::Values;
use crate::plan::Kernel;

const ROLE: &str = "pairs";
const GROUP: i32 = 128;

pub fn choose(builder: &mut Builder, kernel: &Kernel, contraction: &Contraction) -> Choice {
    let Contraction { tiles, counts: [items, ..], steps, parts, .. } = contraction;
    let summary = "each group walks the inner loop's elements together, through local memory";
    let compiled = builder.compile(ROLE, summary, kernel.span, &[], body(contraction));
    let wanted = builder.size("pair_groups");
    let mut declarations = Vec::new();
    if !tiles.sums.is_empty() {
        let enough = wanted.clone() / host_max(contraction.tiles_along(0, GROUP), 1);
        declarations.push(Stmt::assign(parts, host_max(host_min(enough, steps.get() / GROUP), 1)));
    }
    let groups = contraction.groups(GROUP);
    let suits =
        items.get().at_least(GROUP).and(steps.get().at_least(GROUP / 2)).and(groups.clone().at_least(wanted / 8));
    let fits = [items, steps].iter().fold(items.get().above(0), |all, count| all.and(count.get().below(1 << 30)));
    let has_room = builder.group_size(ROLE, GROUP).equals(GROUP);
    let is_made = tiles.holds.clone().and(fits).and(builder.wants(ROLE, suits)).and(has_room);
    Choice { declarations, is_made, launch: vec![builder.launch_groups(compiled, groups, GROUP.into())] }
}

fn body(contraction: &Contraction) -> Vec<Stmt> {
    let tiles = contraction.tiles;
    let (own, common): (Vec<_>, Vec<_>) = tiles.operands.iter().partition(|operand| operand.side == 0);
    let [item, first] = ["item", "first"].map(|name| Var::temporary(name, Type::INT));
    let (tile, mut code) = Tile::new(contraction, GROUP, GROUP, GROUP);
    code.push(Stmt::declare(&item, id("local_id", 0, Type::INT)));
    let mut hold = |var: &Var| {
        let held = Var::temporary(format!("own_{}", var.name), var.ty.clone());
        code.push(StmtKind::Declare(held.clone(), None).into());
        (var.clone(), held.get())
    };
    let kept: Values = tiles.carried.iter().map(&mut hold).collect();
    let values: Values = own.iter().map(|operand| hold(&operand.var)).collect();
    let within = || [item.get(), Expr::from(0)];
    code.extend(tile.start(&|cell: &CellCode| StmtKind::Block(None, cell(within(), &kept)).into()));
    code.extend(tile.starts_with_stores().then(global_barrier));
    code.extend(own.iter().flat_map(|each| tile.fetch(each, values[&each.var].clone(), item.get(), tile.begin.get())));

    let slab = |var: &Var| group_array(format!("{}_slab", var.name), &var.ty, GROUP as u64);
    let slabs: Vec<Var> = common.iter().map(|operand| slab(&operand.var)).collect();
    let fetches = common.iter().zip(&slabs);
    let mut round: Vec<Stmt> = fetches
        .flat_map(|(each, slab)| tile.fetch(each, slab.get().index(&item), 0.into(), first.get() + &item))
        .collect();
    let walk = unrolled("step", least(tile.end.get() - &first, GROUP.into()), 4, |step| {
        let shared = common.iter().zip(&slabs).map(|(operand, slab)| (operand.var.clone(), slab.get().index(step)));
        let places = kept.clone().into_iter().chain(values.clone()).chain(shared).collect();
        tile.step(within(), first.get() + step, &places, false)
    });
    round.extend([barrier(), walk, barrier()]);
    code.extend([Stmt::count(&first, &tile.begin, &tile.end, GROUP, round), tile.finish(within(), &kept)]);
    code
}
