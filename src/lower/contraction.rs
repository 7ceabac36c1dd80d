//! The host's side of a contraction. It chooses a kernel from the sizes, and may split the walk into parts that a second
//! kernel adds up.

use std::collections::BTreeMap;

use super::accumulate::combined;
use super::device::id;
use super::launch::{Builder, host_max, list};
use super::private::for_iteration;
use super::{blocks, pairs, tiles};
use crate::analysis::{Array, Operator};
use crate::ir::{Expr, Stmt, StmtKind, Type, Var};
use crate::normalise::zero;
use crate::plan::{Kernel, Level, Operand, Tiles, numbers_at};

/// What `kernlift_tile_side` gives where one work-item takes a whole tile.
const BLOCKS: i32 = 1;

pub struct Contraction<'t> {
    pub tiles: &'t Tiles,
    /// The iterations across, down, and in other planes.
    pub counts: [Var; 3],
    pub steps: Var,
    /// The host's count of the walk's parts, and where each part leaves each sum.
    pub parts: Var,
    partial_sums: Vec<Var>,
    /// For each speculative operand, its array with the first and the end byte that the device has.
    pub windows: BTreeMap<Var, [Var; 3]>,
}

/// Chooses between tiles and `otherwise`.
pub fn launch_or(builder: &mut Builder, kernel: &Kernel, otherwise: Vec<Stmt>) -> Vec<Stmt> {
    let Some(tiles) = &kernel.tiles else { return otherwise };
    let mut chosen = Vec::new();
    let Some(windows) = windows(builder, tiles, &mut chosen) else { return otherwise };
    let counts = ["columns", "rows", "planes"].map(|name| Var::temporary(name, Type::LONG));
    let [steps, parts] = ["steps", "parts"].map(|name| Var::temporary(name, Type::LONG));
    let product = |levels: &[Level]| match levels {
        [only] => only.count.clone(),
        _ => levels.iter().fold(Expr::from(1), |all, level| all * host_max(&level.count, 0)),
    };
    let levels = [&tiles.sides[0], &tiles.sides[1], &tiles.planes];
    let mut host: Vec<Stmt> =
        counts.iter().zip(levels).map(|(count, levels)| Stmt::declare(count, product(levels))).collect();
    let cells = counts.iter().fold(parts.get(), |all, count| all * count);
    let cells = Expr::select(parts.get().above(1), cells, 1.into());
    let room = |sum: &Var| builder.room(&format!("{}_parts", sum.name), &sum.ty, cells.clone(), &mut chosen);
    let partial_sums = tiles.sums.iter().map(room).collect();
    let contraction = Contraction { tiles, counts, steps, parts, partial_sums, windows };

    host.extend([Stmt::declare(&contraction.steps, &tiles.walk.length), Stmt::declare(&contraction.parts, 1)]);
    let choose = if tiles.is_pairs() { pairs::choose } else { choose_tiles };
    let Choice { declarations, is_made, launch } = choose(builder, kernel, &contraction);
    chosen.extend(launch);
    chosen.extend(contraction.add_parts(builder, kernel));
    host.extend(declarations);
    host.push(StmtKind::If(is_made, chosen, otherwise).into());
    host
}

/// Host code that may set the number of parts, the condition under which a kernel suits, and its launch.
pub struct Choice {
    pub declarations: Vec<Stmt>,
    pub is_made: Expr,
    pub launch: Vec<Stmt>,
}

fn choose_tiles(builder: &mut Builder, kernel: &Kernel, contraction: &Contraction) -> Choice {
    let Contraction { tiles, counts, steps, parts, .. } = contraction;
    let (side, sides) = (Var::temporary("tile_side", Type::LONG), tiles::sides(kernel, tiles));
    let mut launch = vec![blocks::launch(builder, kernel, contraction)];
    let mut is_made = side.get().equals(BLOCKS);
    for &each in &sides {
        let (has_room, tiled) = tiles::launch(builder, kernel, contraction, each);
        is_made = is_made.or(side.get().equals(each).and(has_room));
        launch = vec![StmtKind::If(side.get().equals(each), vec![tiled], launch).into()];
    }
    let shape = counts.iter().chain([steps]).map(Var::get).collect();
    let limits = [sides[0], sides[sides.len() - 1], i32::from(!tiles.sums.is_empty())].map(Expr::from);
    let args = [vec![list(Type::Named("kernlift_int"), shape)], limits.to_vec(), vec![parts.get().address()]].concat();
    let wanted = builder.output.runtime("kernlift_tile_side", args, Type::LONG);
    let wanted =
        if tiles.holds.as_int() == Some(1) { wanted } else { Expr::select(tiles.holds.clone(), wanted, 0.into()) };
    Choice { declarations: vec![Stmt::declare(&side, wanted)], is_made, launch }
}

fn windows(builder: &Builder, tiles: &Tiles, host: &mut Vec<Stmt>) -> Option<BTreeMap<Var, [Var; 3]>> {
    let pointers = &builder.nest.pointers;
    let window = |operand: &Operand| {
        let array = pointers.around(&operand.source).pop_first().filter(|array| builder.handles.contains_key(array))?;
        let Array::Host(base) = &pointers.arrays[array] else { return None };
        let [first, end] = ["first", "end"].map(|part| Var::temporary(format!("{}_{part}", base.name), Type::LONG));
        host.extend([&first, &end].into_iter().zip(builder.window(array)).map(|(var, byte)| Stmt::declare(var, byte)));
        Some((operand.var.clone(), [base.clone(), first, end]))
    };
    tiles.operands.iter().filter(|operand| operand.is_speculative).map(window).collect()
}

impl Contraction<'_> {
    pub fn tiles_along(&self, side: usize, length: i32) -> Expr {
        (self.counts[side].get() - 1) / length + 1
    }

    pub fn groups(&self, side: i32) -> Expr {
        self.tiles_along(0, side) * self.tiles_along(1, side) * &self.counts[2] * &self.parts
    }

    /// `code` for the iteration at these positions across and down, after the names that it needs.
    pub fn at(&self, positions: [Expr; 2], code: Vec<Stmt>) -> Vec<Stmt> {
        let [x, y] = positions;
        let numbers = [numbers_at(&self.tiles.sides[1], y), numbers_at(&self.tiles.sides[0], x)];
        for_iteration([numbers.concat(), self.tiles.names.clone(), code].concat())
    }

    /// The same if that iteration exists.
    pub fn if_exists(&self, positions: [Expr; 2], code: Vec<Stmt>) -> Vec<Stmt> {
        let mut code = [self.tiles.loaded_names.clone(), code].concat();
        if let Some(guard) = &self.tiles.guard {
            code = vec![Stmt::when(guard.clone(), code)];
        }
        self.at(positions, code)
    }

    pub fn count(&self, at: usize) -> Expr {
        self.counts[at].get().cast(&Type::INT)
    }

    pub fn partial_sum(&self, at: usize, part: Expr, plane: Expr, [x, y]: [Expr; 2]) -> Expr {
        self.partial_sums[at].get().index(((part * self.count(2) + plane) * self.count(1) + y) * self.count(0) + x)
    }

    pub fn before(&self) -> Vec<Stmt> {
        let initialised = |stmt: &Stmt| match &stmt.kind {
            StmtKind::Declare(var, None) => Stmt::declare(var, zero(&var.ty)),
            _ => stmt.clone(),
        };
        self.tiles.before.iter().map(initialised).collect()
    }

    fn add_parts(&self, builder: &mut Builder, kernel: &Kernel) -> Option<Stmt> {
        let tiles = Some(self.tiles).filter(|tiles| !tiles.sums.is_empty())?;
        let [x, y, plane] = [0, 1, 2].map(|dimension| id("global_id", dimension, Type::INT));
        let of_part = |at: usize, part: Expr| self.partial_sum(at, part, plane.clone(), [x.clone(), y.clone()]);
        let part = Var::temporary("part", Type::INT);
        let mut code: Vec<Stmt> =
            tiles.sums.iter().enumerate().map(|(at, sum)| Stmt::declare(sum, of_part(at, 0.into()))).collect();
        let additions = tiles
            .sums
            .iter()
            .enumerate()
            .map(|(at, sum)| Stmt::assign(sum, combined(Operator::Add, sum.get(), of_part(at, part.get()))));
        code.push(Stmt::count(&part, 1, &self.parts, 1, additions.collect()));
        code.extend(tiles.after.iter().cloned());
        let counts: Vec<Expr> = self.counts.iter().map(Var::get).collect();
        let body = [numbers_at(&tiles.planes, plane.clone()), self.if_exists([x.clone(), y.clone()], code)].concat();
        let summary = "adds up the parts of a tiled sum, in order";
        Some(Stmt::when(
            self.parts.get().above(1),
            super::map::grid(builder, kernel, "tile_sums", summary, &counts, body),
        ))
    }
}
