//! Contractions in tiles. A group of 16 by 16 items takes one tile of iterations, and walks the inner loop in slabs:
//! it puts a slab's loads in local memory, fetches the next into registers, and computes from the one at hand.

use std::collections::BTreeMap;

use super::chunks::Space;
use super::device::{barrier, group_array, id, least, unrolled};
use super::launch::Builder;
use crate::ir::{Expr, Stmt, StmtKind, Type, Var, rewrite_exprs};
use crate::normalise::copy::{fresh_copy, substitute};
use crate::normalise::{remove_dead_code, zero};
use crate::plan::{Kernel, Staged, Tiles, advanced};

const ROLE: &str = "tiles";
const SIDE: i32 = 16;
const GROUP: i32 = SIDE * SIDE;
/// With fewer tiles, or a narrower one, most of a device or of a tile would idle.
const FEWEST_TILES: i32 = 24;
const NARROWEST: i32 = 32;
/// Moves the slab's rows to different banks, and keeps them aligned.
const PADDING: i32 = 4;

/// Chooses between tiles and `otherwise`.
pub fn launch_or(builder: &mut Builder, kernel: &Kernel, space: &Space, otherwise: Vec<Stmt>) -> Vec<Stmt> {
    let Some(tiles) = &kernel.tiles else { return otherwise };
    let bytes = |types: &mut dyn Iterator<Item = &Type>| types.filter_map(Type::size).sum::<u64>() as i32;
    let widest = tiles.staged.iter().filter_map(|staged| staged.place.ty.size()).max().unwrap_or(4).max(4) as i32;
    let is_light = bytes(&mut tiles.carried.iter().map(|var| &var.ty)) <= 8
        && bytes(&mut tiles.staged.iter().map(|staged| &staged.place.ty)) <= 16;
    let block =
        kernel.tile.first().map_or(if is_light { 8 } else { 4 }, |side| if *side >= 128 && is_light { 8 } else { 4 });
    let tiler = Tiler { kernel, tiles, space, block, vector: 16 / widest, depth: 64 / widest };
    let [across, down] =
        [tiles.x, tiles.y].map(|level| (space.product(&[level]).cast(&Type::LONG) - 1) / tiler.side() + 1);
    let rest: Vec<usize> = kernel.order.iter().copied().filter(|level| ![tiles.x, tiles.y].contains(level)).collect();
    let (count, wish) = (Var::temporary("tiles", Type::LONG), Var::temporary("use_tiles", Type::LONG));
    let compiled = builder.compile(
        ROLE,
        "each group computes a tile of iterations from local memory",
        kernel.span,
        &[],
        tiler.body(&across, &down, &rest),
    );

    let is_large = [tiles.x, tiles.y]
        .iter()
        .fold(count.get().at_least(FEWEST_TILES), |all, &level| all.and(space.product(&[level]).at_least(NARROWEST)));
    let is_wanted = wish.get().above(1).or(wish.get().and(is_large));
    let fits = space.items().above(0).and(builder.group_size(ROLE, GROUP).equals(GROUP));
    vec![
        Stmt::declare(&wish, builder.output.runtime("kernlift_size", vec![Expr::text("tile")], Type::LONG)),
        Stmt::declare(&count, across * down * space.product(&rest)),
        StmtKind::If(is_wanted.and(fits), vec![builder.launch_groups(compiled, count.get(), GROUP.into())], otherwise)
            .into(),
    ]
}

/// The code for an item's iteration, given its place across and down the block, and where its variables are.
type CellCode<'c> = dyn Fn(&Var, &Var, BTreeMap<Var, Expr>) -> Vec<Stmt> + 'c;

struct Tiler<'t> {
    kernel: &'t Kernel,
    tiles: &'t Tiles,
    space: &'t Space,
    /// An item's iterations along each side, in runs of `vector` neighbours.
    block: i32,
    vector: i32,
    /// The inner iterations in a slab.
    depth: i32,
}

/// A load's slab in local memory, this item's part of the next one, and its values for one inner iteration.
struct Stage<'t> {
    load: &'t Staged,
    slab: Var,
    next: Var,
    values: Var,
}

impl Tiler<'_> {
    fn side(&self) -> i32 {
        SIDE * self.block
    }

    fn each(&self, name: &str, count: i32, body: impl FnOnce(&Var) -> Vec<Stmt>) -> Stmt {
        unrolled(name, count.into(), count as u32, body)
    }

    /// Where an item's `nth` iteration lies within the tile.
    fn within(&self, item: &Var, nth: &Var) -> Expr {
        nth.get() / self.vector * (SIDE * self.vector) + item.get() * self.vector + nth.get() % self.vector
    }

    /// `code` for the iteration with these numbers, after those of the kernel's names that it needs.
    fn at(&self, x: Expr, y: Expr, code: Vec<Stmt>) -> Vec<Stmt> {
        let [x, y] = [(self.tiles.x, x), (self.tiles.y, y)]
            .map(|(level, value)| Stmt::declare(&self.kernel.band[level].number, value));
        let mut all = [vec![y, x], self.tiles.names.clone(), code].concat();
        let results = &crate::normalise::liveness::assigned(&all) - &crate::ir::declared_vars(&all);
        remove_dead_code(&mut all, &results);
        fresh_copy(&all, BTreeMap::new())
    }

    /// `code` for inner iteration `number`.
    fn at_step(&self, number: Expr, code: Vec<Stmt>) -> Vec<Stmt> {
        let header = &self.tiles.header;
        [
            vec![Stmt::declare(&header.counter, advanced(header, header.start.clone(), number))],
            header.body.clone(),
            code,
        ]
        .concat()
    }

    fn body(&self, across: &Expr, down: &Expr, rest: &[usize]) -> Vec<Stmt> {
        let Tiler { kernel, tiles, space, .. } = *self;
        let [item, column, row] = ["item", "column", "row"].map(|name| Var::temporary(name, Type::INT));
        let [left, top] = [(tiles.x, "left"), (tiles.y, "top")]
            .map(|(level, name)| Var::temporary(name, kernel.band[level].number.ty.clone()));
        let steps = Var::temporary(
            "steps",
            if tiles.header.counter.ty == Type::INT && tiles.trips.ty == Type::INT { Type::INT } else { Type::LONG },
        );
        let group = id("group_id", 0, Type::LONG);
        let mut body = vec![
            Stmt::declare(&item, id("local_id", 0, Type::INT)),
            Stmt::declare(&column, item.get() % SIDE),
            Stmt::declare(&row, item.get() / SIDE),
            Stmt::declare(&left, group.clone() % across * self.side()),
            Stmt::declare(&top, group.clone() / across % down * self.side()),
            Stmt::declare(&steps, &tiles.trips),
        ];
        body.extend(space.numbers(kernel, rest, group / across / down));
        let is_inside =
            |origin: &Var, level: usize, within: &Expr| within.clone().below(space.product(&[level]) - origin);

        let blocks: Vec<Var> = tiles
            .carried
            .iter()
            .map(|var| {
                Var::temporary(format!("{}_block", var.name), var.ty.clone().array((self.block * self.block) as u64))
            })
            .collect();
        body.extend(blocks.iter().map(|block| Stmt::from(StmtKind::Declare(block.clone(), None))));
        let each_cell = |code: &CellCode| {
            self.each("down", self.block, |i| {
                vec![self.each("across", self.block, |j| {
                    code(
                        j,
                        i,
                        tiles
                            .carried
                            .iter()
                            .cloned()
                            .zip(blocks.iter().map(|block| block.get().index(i.get() * self.block + j)))
                            .collect(),
                    )
                })]
            })
        };
        let own_iteration = |j: &Var, i: &Var, code: Vec<Stmt>| {
            let (x, y) = (self.within(&column, j), self.within(&row, i));
            let code = tiles.guard.clone().map_or(code.clone(), |guard| vec![Stmt::when(guard, code)]);
            Stmt::when(
                is_inside(&left, tiles.x, &x).and(is_inside(&top, tiles.y, &y)),
                self.at(left.get() + x, top.get() + y, code),
            )
        };
        body.push(each_cell(&|j, i, cells| {
            let keep = cells.iter().map(|(var, cell)| Stmt::assign(cell, var));
            let before = tiles.before.iter().cloned().map(|stmt| match &stmt.kind {
                StmtKind::Declare(var, None) => Stmt::declare(var, zero(&var.ty)),
                _ => stmt,
            });
            cells
                .values()
                .map(|cell| Stmt::assign(cell, 0))
                .chain([own_iteration(j, i, before.chain(keep).collect())])
                .collect()
        }));

        let (parts, width) = (self.side() * self.depth / GROUP, self.side() + PADDING);
        let stages: Vec<Stage> = tiles
            .staged
            .iter()
            .map(|load| {
                let (name, ty) = (crate::plan::member_name(&load.place).replace("_value", ""), &load.place.ty);
                let private = |suffix: &str, length: i32| {
                    Var::temporary(format!("{name}_{suffix}"), ty.clone().array(length as u64))
                };
                Stage {
                    load,
                    slab: group_array(format!("{name}_slab"), ty, (self.depth * width) as u64),
                    next: private("next", parts),
                    values: private("values", self.block),
                }
            })
            .collect();
        body.extend(
            stages
                .iter()
                .flat_map(|stage| [&stage.next, &stage.values])
                .map(|array| Stmt::from(StmtKind::Declare(array.clone(), None))),
        );
        // Neighbouring items fetch neighbouring elements, whichever way the array lies.
        let spot = |stage: &Stage, part: &Var| match stage.load.runs_along_loop {
            true => (item.get() % self.depth, item.get() / self.depth + part.get() * (GROUP / self.depth)),
            false => (item.get() / self.side() + part.get() * (GROUP / self.side()), item.get() % self.side()),
        };
        let fetch = |first: Expr| -> Vec<Stmt> {
            let one = |stage: &Stage| {
                self.each("part", parts, |part| {
                    let ((step, within), cell) = (spot(stage, part), stage.next.get().index(part));
                    let (origin, level) = if stage.load.is_column { (&left, tiles.x) } else { (&top, tiles.y) };
                    let mut load = self.at_step(first.clone() + &step, vec![Stmt::assign(&cell, &stage.load.place)]);
                    // In a triangle, an outer iteration loads something only if its first inner one runs.
                    if let Some(guard) = tiles.guard.clone().filter(|_| level == 0) {
                        load = vec![Stmt::when(guard, load)];
                    }
                    let number = origin.get() + &within;
                    let load = if stage.load.is_column {
                        self.at(number, 0.into(), load)
                    } else {
                        self.at(0.into(), number, load)
                    };
                    vec![
                        Stmt::assign(&cell, 0),
                        Stmt::when(is_inside(origin, level, &within).and(step.below(steps.get() - &first)), load),
                    ]
                })
            };
            stages.iter().map(one).collect()
        };
        body.extend(fetch(0.into()));

        let (slab, first) = (Var::temporary("slab", steps.ty.clone()), Var::temporary("first", steps.ty.clone()));
        let mut round = vec![Stmt::declare(&first, slab.get() * self.depth), barrier()];
        round.extend(stages.iter().map(|stage| {
            self.each("part", parts, |part| {
                let (step, within) = spot(stage, part);
                vec![Stmt::assign(stage.slab.get().index(step * width + within), stage.next.get().index(part))]
            })
        }));
        round
            .extend([barrier(), Stmt::when((steps.get() - &first).above(self.depth), fetch(first.get() + self.depth))]);
        let filled = least(steps.get() - &first, self.depth.into()).cast(&Type::INT);
        round.push(unrolled("step", filled, 8, |step| {
            let read = |stage: &Stage| {
                self.each("nth", self.block, |nth| {
                    let within = self.within(if stage.load.is_column { &column } else { &row }, nth);
                    vec![Stmt::assign(
                        stage.values.get().index(nth),
                        stage.slab.get().index(step.get() * width + within),
                    )]
                })
            };
            let compute = each_cell(&|j, i, cells| {
                let mut code = tiles.body.clone();
                for stage in &stages {
                    let value = stage.values.get().index(if stage.load.is_column { j } else { i });
                    rewrite_exprs(&mut code, &mut |part| {
                        *part = if *part == stage.load.place { value.clone() } else { part.clone() }
                    });
                }
                substitute(&mut code, &cells);
                self.at(
                    left.get() + self.within(&column, j),
                    top.get() + self.within(&row, i),
                    self.at_step(first.get() + step, code),
                )
            });
            stages.iter().map(read).chain([compute]).collect()
        }));
        body.push(Stmt::count(
            &slab,
            0,
            Expr::select(steps.get().above(0), (steps.get() - 1) / self.depth + 1, 0.into()),
            1,
            round,
        ));
        body.push(each_cell(&|j, i, cells| {
            let restore = cells.iter().map(|(var, cell)| Stmt::declare(var, cell));
            vec![own_iteration(j, i, restore.chain(tiles.after.iter().cloned()).collect())]
        }));
        body
    }
}
