//! Contractions on a CPU device. One work-item takes a whole tile, without barriers. It packs a slab of each operand,
//! so that the layout of the user's arrays does not matter, and walks it once for each block that fits the registers.

use super::contraction::Contraction;
use super::device::least;
use super::launch::Builder;
use super::private::{Arrays, each};
use super::tile::{CellCode, Tile};
use crate::ir::{Expr, Stmt, StmtKind, Type, Var};
use crate::plan::{Kernel, Operand};

/// The runtime counts tiles of this side too.
const SIDE: i32 = 96;
const DEPTH: i32 = 64;
/// A block has this many rows, each of two 32-byte vectors.
const ROWS: i32 = 4;
const ROW_BYTES: i32 = 64;

pub fn launch(builder: &mut Builder, kernel: &Kernel, contraction: &Contraction) -> Stmt {
    let summary = format!("on a CPU, each work-item computes {SIDE} by {SIDE} iterations");
    let compiled = builder.compile("blocks", &summary, kernel.span, &[], body(contraction));
    builder.launch_groups(compiled, contraction.groups(SIDE), 1.into())
}

fn repeat(name: &str, end: impl Into<Expr>, step: i32, body: impl FnOnce(&Var) -> Vec<Stmt>) -> Stmt {
    let counter = Var::temporary(name, Type::INT);
    Stmt::count(&counter, 0, end, step, body(&counter))
}

fn body(contraction: &Contraction) -> Vec<Stmt> {
    let tiles = contraction.tiles;
    let widest = tiles.carried.iter().filter_map(|var| var.ty.size()).max().unwrap_or(4).max(4) as i32;
    let columns = ROW_BYTES / widest;
    let (tile, mut code) = Tile::new(contraction, SIDE, DEPTH, 1);
    let kept = Arrays::new(&tiles.carried, "tile", SIDE * SIDE, &mut code);
    let slabs = Arrays::new(tiles.operands.iter().map(|operand| &operand.var), "slab", DEPTH * SIDE, &mut code);
    let each_cell = |code: &CellCode| {
        repeat("row", SIDE, 1, |y| {
            vec![repeat("column", SIDE, 1, |x| code([x.get(), y.get()], &kept.at(y.get() * SIDE + x)))]
        })
    };
    code.extend(tile.start(&each_cell));

    let [first, filled] = ["first", "filled"].map(|name| Var::temporary(name, Type::INT));
    let pack = |operand: &Operand| {
        let one = |step: &Var, line: &Var| {
            tile.fetch(operand, slabs.of(&operand.var, step.get() * SIDE + line), line.get(), first.get() + step)
        };
        match operand.runs_along_loop {
            true => repeat("line", SIDE, 1, |line| vec![repeat("step", &filled, 1, |step| one(step, line))]),
            false => repeat("step", &filled, 1, |step| vec![repeat("line", SIDE, 1, |line| one(step, line))]),
        }
    };
    let walk_block = |left: &Var, top: &Var, is_masked: bool| {
        let mut code = Vec::new();
        let block = Arrays::new(&tiles.carried, "block", ROWS * columns, &mut code);
        let each_pair = |code: &dyn Fn([Expr; 2], Expr) -> Vec<Stmt>| {
            let pair = |i: &Var, j: &Var| code([left.get() + j, top.get() + i], i.get() * columns + j);
            each("down", ROWS, |i| vec![each("across", columns, |j| pair(i, j))])
        };
        let copy = |is_back: bool| {
            each_pair(&|[x, y], at| {
                let places = block.at(at).into_values().zip(kept.at(y * SIDE + x).into_values());
                places
                    .map(|(near, far)| if is_back { Stmt::assign(far, near) } else { Stmt::assign(near, far) })
                    .collect()
            })
        };
        let walk = repeat("step", &filled, 1, |step| {
            vec![each_pair(&|within, at| {
                let mut places = block.at(at);
                let value = |operand: &Operand| slabs.of(&operand.var, step.get() * SIDE + &within[operand.side]);
                places.extend(tiles.operands.iter().map(|operand| (operand.var.clone(), value(operand))));
                tile.step(within, first.get() + step, &places, is_masked)
            })]
        });
        code.extend([copy(false), walk, copy(true)]);
        code
    };
    let mut round = vec![Stmt::declare(&filled, least(tile.end.get() - &first, DEPTH.into()))];
    round.extend(tiles.operands.iter().map(pack));
    let walk = |is_masked| {
        let [across, down] = [0, 1].map(|side| least(tile.room(side), SIDE.into()));
        repeat("column", across, columns, |left| {
            vec![repeat("row", down, ROWS, |top| walk_block(left, top, is_masked))]
        })
    };
    round.push(match tiles.walk.range {
        Some(_) => StmtKind::If(tile.is_common(&first, &filled.get()), vec![walk(false)], vec![walk(true)]).into(),
        None => walk(false),
    });
    code.extend([
        Stmt::count(&first, &tile.begin, &tile.end, DEPTH, round),
        each_cell(&|within, kept| vec![tile.finish(within, kept)]),
    ]);
    code
}
