//! Contractions on a GPU. A group of 16 by 16 items takes one tile of iterations, and walks the inner loop in slabs:
//! it computes from the slab in one half of its local memory, while it fetches the next for the other half.

use super::contraction::Contraction;
use super::device::{barrier, global_barrier, group_array, id, least, unrolled};
use super::launch::Builder;
use super::private::{Arrays, LOCAL_BYTES, bytes, each, for_iteration};
use super::tile::{CellCode, Tile};
use crate::ir::{Expr, Stmt, StmtKind, Type, Var};
use crate::plan::{Kernel, Operand, Tiles};

const ITEMS_ALONG: i32 = 16;
const GROUP: i32 = ITEMS_ALONG * ITEMS_ALONG;
const SMALL: i32 = 64;
const LARGE: i32 = 128;
/// Moves the slab's rows to different banks, and keeps them aligned.
const PADDING: i32 = 4;

/// The runtime chooses large tiles only on a device that has more local memory than this.
const LARGE_BYTES: i32 = 35 << 10;

fn operand_vars(tiles: &Tiles) -> impl Iterator<Item = &Var> {
    tiles.operands.iter().map(|operand| &operand.var)
}

/// The sides that there are kernels for, the smallest first. A large tile needs four times the registers.
pub fn sides(kernel: &Kernel, tiles: &Tiles) -> Vec<i32> {
    let is_light = bytes(&tiles.carried) <= 8 && bytes(operand_vars(tiles)) <= 16;
    match kernel.tile.first() {
        None if is_light => vec![SMALL, LARGE],
        Some(side) if is_light && *side >= LARGE as u32 => vec![LARGE],
        _ => vec![SMALL],
    }
}

/// Whether the device can run the kernel, and its launch.
pub fn launch(builder: &mut Builder, kernel: &Kernel, contraction: &Contraction, side: i32) -> (Expr, Stmt) {
    let role = if side == LARGE { "tiles" } else { "small_tiles" };
    let summary = format!("each group computes {side} by {side} iterations from local memory");
    let compiled = builder.compile(role, &summary, kernel.span, &[], body(contraction, side));
    (
        builder.group_size(role, GROUP).equals(GROUP),
        builder.launch_groups(compiled, contraction.groups(side), GROUP.into()),
    )
}

fn body(contraction: &Contraction, side: i32) -> Vec<Stmt> {
    let tiles = contraction.tiles;
    let (block, width) = (side / ITEMS_ALONG, side + PADDING);
    let widest = operand_vars(tiles).map(|var| bytes([var])).max().unwrap_or(4).max(4);
    let room = if side == LARGE { LARGE_BYTES } else { LOCAL_BYTES };
    let fits = |depth: &i32| 2 * depth * width * bytes(operand_vars(tiles)) <= room;
    let depth = [8 * LARGE / side, 8].into_iter().find(fits).unwrap_or(4);
    let (run, shares) = (16 / widest, side * depth / GROUP);

    let [item, column, row, first, half] =
        ["item", "column", "row", "first", "at_hand"].map(|name| Var::temporary(name, Type::INT));
    let (tile, mut code) = Tile::new(contraction, side, depth, GROUP);
    code.extend([
        Stmt::declare(&item, id("local_id", 0, Type::INT)),
        Stmt::declare(&column, item.get() % ITEMS_ALONG),
        Stmt::declare(&row, item.get() / ITEMS_ALONG),
        Stmt::declare(&half, 0),
    ]);
    let kept = Arrays::new(&tiles.carried, "block", block * block, &mut code);
    let next = Arrays::new(operand_vars(tiles), "next", shares, &mut code);
    let values = Arrays::new(operand_vars(tiles), "values", block, &mut code);
    let slab = |var: &Var| group_array(format!("{}_slab", var.name), &var.ty, (2 * depth * width) as u64);
    let operands: Vec<(&Operand, Var)> = tiles.operands.iter().zip(operand_vars(tiles).map(slab)).collect();

    // Neighbouring items take neighbouring lines. In a slab, each item's lines lie in runs that it can read at once.
    let line = |side: usize, nth: &Var| [&column, &row][side].get() + nth.get() * ITEMS_ALONG;
    let within_runs = |nth: Expr| if block > run { nth.clone() / run * (ITEMS_ALONG * run) + nth % run } else { nth };
    let slot = |owner: Expr, nth: Expr| owner * run + within_runs(nth);
    let each_pair = |code: &dyn Fn([&Var; 2], Expr) -> Vec<Stmt>| {
        each("down", block, |i| vec![each("across", block, |j| code([j, i], i.get() * block + j))])
    };
    let each_cell = |code: &CellCode| {
        each_pair(&|[j, i], at| {
            let [x, y] = ["x", "y"].map(|name| Var::temporary(format!("tile_{name}"), Type::INT));
            let place = vec![Stmt::declare(&x, line(0, j)), Stmt::declare(&y, line(1, i))];
            for_iteration([place, code([x.get(), y.get()], &kept.at(at))].concat())
        })
    };
    code.extend(tile.start(&each_cell));
    if tiles.before.iter().chain(&tiles.loaded_names).any(|stmt| stmt.any_expr(&Expr::is_indirect)) {
        code.push(Stmt::comment(
            "This changes nothing, but awaits the loads here. In the walk, a wait would cover its fetches too.",
        ));
        let awaited = |place: &Expr| Expr::select(contraction.steps.get().below(0), 0.into(), place.clone());
        code.push(each_cell(&|_, kept| kept.values().map(|place| Stmt::assign(place, awaited(place))).collect()));
    }
    code.extend(tile.starts_with_stores().then(global_barrier));

    // Neighbouring items fetch neighbouring elements, whichever way the array lies. Each keeps to one step of the slab.
    let lines = GROUP / depth;
    let spot = |operand: &Operand| match operand.runs_along_loop {
        true => (item.get() % depth, item.get() / depth),
        false => (item.get() / lines, item.get() % lines),
    };
    let fetch = |operand: &Operand| {
        let (step, line) = spot(operand);
        each("nth", shares, |nth| {
            tile.fetch(operand, next.of(&operand.var, nth), line + nth.get() * lines, first.get() + depth + step)
        })
    };
    let mut puts = Vec::new();
    for (operand, slab) in &operands {
        let (start, (step, line)) = (Var::temporary(format!("{}_slot", operand.var.name), Type::INT), spot(operand));
        code.push(Stmt::declare(&start, step * width + slot(line.clone() % ITEMS_ALONG, line / ITEMS_ALONG)));
        puts.push(each("nth", shares, |nth| {
            let at = half.get() + &start + within_runs(nth.get() * (lines / ITEMS_ALONG));
            vec![Stmt::assign(slab.get().index(at), next.of(&operand.var, nth))]
        }));
    }
    // The first round only fetches.
    let filled = Var::temporary("filled", Type::INT);
    let left = tile.end.get() - &first;
    let mut round = vec![
        Stmt::declare(
            &filled,
            Expr::select(first.get().below(&tile.begin), 0.into(), least(left.clone(), depth.into())),
        ),
        Stmt::when(left.above(depth), tiles.operands.iter().map(fetch).collect()),
    ];
    let walk = |count: Expr, times: u32, is_masked: bool| {
        unrolled("step", count, times, |step| {
            let read = |(operand, slab): &(&Operand, Var)| {
                let source = |nth: &Var| {
                    slab.get()
                        .index(half.get() + step.get() * width + slot([&column, &row][operand.side].get(), nth.get()))
                };
                each("nth", block, |nth| vec![Stmt::assign(values.of(&operand.var, nth), source(nth))])
            };
            let compute = each_pair(&|nths, at| {
                let mut places = kept.at(at);
                places.extend(
                    tiles.operands.iter().map(|each| (each.var.clone(), values.of(&each.var, nths[each.side]))),
                );
                tile.step([line(0, nths[0]), line(1, nths[1])], first.get() + step, &places, is_masked)
            });
            operands.iter().map(read).chain([compute]).collect()
        })
    };
    let is_whole = filled.get().equals(depth).and(tile.is_common(&first, &filled.get()));
    let (whole, partial) = (walk(depth.into(), depth as u32, false), walk(filled.get(), 1, true));
    round.push(StmtKind::If(is_whole, vec![whole], vec![partial]).into());
    round.push(Stmt::assign(&half, Expr::from(depth * width) - &half));
    round.extend(puts);
    round.push(barrier());
    code.push(Stmt::count(&first, tile.begin.get() - depth, &tile.end, depth, round));
    code.push(each_cell(&|within, kept| vec![tile.finish(within, kept)]));
    code
}
