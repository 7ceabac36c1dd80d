//! Loops whose iterations depend on their neighbours, in skewed tiles.
//!
//! One launch runs the tiles of one diagonal. In a tile, each item walks one line along the innermost loop, a step
//! behind the lines that it depends on, with a barrier after each step.

use super::accumulate::{Accumulators, LARGEST_GROUP, MOST_GROUPS};
use super::chunks::Space;
use super::device::{global_barrier, id, iteration, least};
use super::launch::{Builder, host_max, host_min};
use crate::ir::{BinaryOp, Expr, Stmt, StmtKind, Type, Var};
use crate::plan::Kernel;

const TOGETHER: &str = "waves";
const ALONE: &str = "waves_alone";
/// Across a diagonal, where each tile has one work-item.
const FEWEST_TILES: i32 = 16;

pub fn launch(builder: &mut Builder, kernel: &Kernel, space: &Space, skews: &[Vec<i32>]) -> Vec<Stmt> {
    let last = skews.len() - 1;
    let [size, side, length] = ["group_size", "side", "length"].map(|name| Var::temporary(name, Type::INT));
    let [wave, waves, groups] = ["wave", "waves", "groups"].map(|name| Var::temporary(name, Type::LONG));
    let tiles: Vec<Var> =
        kernel.band[..last].iter().map(|level| Var::temporary(format!("{}_tiles", level.name()), Type::LONG)).collect();
    let (wanted, has_teams) = (builder.size("wave_side"), builder.size("team").above(1));
    // With two levels across the items, a tile is narrower, and longer to make up for their longer lag.
    let (narrowing, most) = if last == 1 { (1, wanted.clone()) } else { (4, wanted.clone() * &wanted / 16) };
    let allowed = builder.group_size(TOGETHER, host_min(host_max(most, 1), LARGEST_GROUP as i32));
    let root = [2, 4, 8, 16]
        .into_iter()
        .fold(1.into(), |less, root| Expr::select(size.get().at_least(root * root), root.into(), less));
    let alone_side = host_max(host_min(wanted / narrowing, space.product(&[0]) / FEWEST_TILES), 1);
    let mut host = vec![
        Stmt::declare(&size, Expr::select(has_teams, allowed, 1.into())),
        Stmt::declare(&side, Expr::select(size.get().equals(1), alone_side, if last == 1 { size.get() } else { root })),
        Stmt::declare(&length, host_max(builder.size("wave_length"), 1) * last as i32),
    ];
    if last == 2 {
        host.push(Stmt::when(size.get().above(1), vec![Stmt::assign(&size, side.get() * &side)]));
    }
    let highest = |level: usize| space.product(&[level]).cast(&Type::LONG) - 1;
    let last_tile = |level: usize, width: &Var| (highest(level) + shift(&skews[level], highest)) / width;
    host.extend(tiles.iter().enumerate().map(|(level, count)| Stmt::declare(count, last_tile(level, &side) + 1)));
    host.push(Stmt::declare(&waves, tiles.iter().fold(last_tile(last, &length) + 1, |sum, count| sum + count - 1)));
    host.push(Stmt::declare(&groups, tiles.iter().map(Var::get).reduce(|a, b| a * b).unwrap_or(1.into())));
    if !kernel.folds.is_empty() {
        host.push(
            builder.output.require(groups.get().at_most(MOST_GROUPS), "there are too many tiles for a reduction"),
        );
    }

    let accumulators = Accumulators::of_host(builder, &kernel.folds);
    let parts = accumulators.parts(builder);
    let tile = Tile {
        kernel,
        space,
        skews,
        side: &side,
        length: &length,
        corner: kernel
            .band
            .iter()
            .map(|level| Var::temporary(format!("{}_corner", level.name()), Type::LONG))
            .collect(),
        item: Var::temporary("item", Type::INT),
    };
    let position = Var::temporary("at", Type::LONG);
    let mut code = kernel.code.clone();
    accumulators.instrument(builder, &mut code, &position);
    let mut code = iteration(code, &mut || builder.raise_alarm());
    if code.iter().any(|stmt| stmt.mentions(&position)) {
        let levels = kernel.band.iter().enumerate();
        let place =
            levels.fold(Expr::number(0, Type::LONG), |outer, (at, level)| outer * space.product(&[at]) + &level.number);
        code.insert(0, Stmt::declare(&position, place));
    }
    let mut launch = |role, summary, walk: Vec<Stmt>| {
        let mut body = [tile.find(&wave, &tiles), accumulators.start(), walk].concat();
        if !kernel.folds.is_empty() {
            let group = id("group_id", 0, Type::INT);
            let earlier = parts.absorb(group.clone(), group + 1, 1.into());
            body.push(Stmt::when(tile.item.get().equals(0).and(wave.get().above(0)), vec![earlier]));
            body.extend(parts.store(&tile.item, &size));
        }
        let compiled = builder.compile(role, summary, kernel.span, &[], body);
        Stmt::count(&wave, 0, &waves, 1, vec![builder.launch_groups(compiled, groups.get(), size.get())])
    };
    let together = launch(
        TOGETHER,
        "each group takes one tile of a diagonal, and each work-item one line of it",
        tile.together(code.clone()),
    );
    let alone = launch(ALONE, "the same for groups of one work-item", tile.alone(code));
    let steps = builder.in_turn(waves.get() * (length.get() + side.get() * last as i32));
    host.push(StmtKind::If(size.get().equals(1), vec![alone], vec![steps, together]).into());
    host.extend(parts.total(builder, "total", kernel.span, &groups, &accumulators.host_vars()));
    vec![Stmt::when(space.items().above(0), host)]
}

/// What skewing adds to a level's number, given those of the levels outside it.
fn shift(skew: &[i32], outer: impl Fn(usize) -> Expr) -> Expr {
    let terms = skew.iter().enumerate().filter(|(_, times)| **times != 0);
    terms.fold(0.into(), |sum, (level, times)| sum + outer(level).cast(&Type::LONG) * *times)
}

fn greatest(a: Expr, b: Expr) -> Expr {
    Expr::intrinsic("max", vec![a.cast(&Type::LONG), b.cast(&Type::LONG)], Type::LONG)
}

struct Tile<'t> {
    kernel: &'t Kernel,
    space: &'t Space,
    skews: &'t [Vec<i32>],
    side: &'t Var,
    length: &'t Var,
    /// The tile's first skewed number along each level.
    corner: Vec<Var>,
    item: Var,
}

impl Tile<'_> {
    fn width(&self, level: usize) -> Expr {
        if level + 1 == self.skews.len() { self.length.get() } else { self.side.get() }
    }

    /// The level's first number in the tile, for the outer levels' current numbers.
    fn first(&self, level: usize) -> Expr {
        self.corner[level].get() - shift(&self.skews[level], |outer| self.kernel.band[outer].number.get())
    }

    fn find(&self, wave: &Var, tiles: &[Var]) -> Vec<Stmt> {
        let group = id("group_id", 0, Type::LONG);
        let mut places = if let [first, _] = tiles { vec![group.clone() % first, group / first] } else { vec![group] };
        places.push(places.iter().fold(wave.get(), |rest, place| rest - place));
        let corners = places
            .into_iter()
            .enumerate()
            .map(|(level, place)| Stmt::declare(&self.corner[level], place * self.width(level)));
        [Stmt::declare(&self.item, id("local_id", 0, Type::INT))].into_iter().chain(corners).collect()
    }

    /// False if the tile surely lies outside the loops. It is the same for all items.
    fn is_occupied(&self) -> Expr {
        let (mut ends, mut all): (Vec<[Expr; 2]>, Expr) = (Vec::new(), 1.into());
        for (level, skew) in self.skews.iter().enumerate() {
            let low = self.corner[level].get() - shift(skew, |outer| ends[outer][1].clone());
            let high = self.corner[level].get() + self.width(level) - 1 - shift(skew, |outer| ends[outer][0].clone());
            if level > 0 {
                all = all.and(high.clone().at_least(0)).and(low.clone().below(self.space.product(&[level])));
            }
            ends.push([low, high]);
        }
        all
    }

    fn alone(&self, code: Vec<Stmt>) -> Vec<Stmt> {
        self.kernel.band.iter().enumerate().rev().fold(code, |code, (at, level)| {
            let (count, end) =
                (self.space.product(&[at]), Var::temporary(format!("{}_end", level.name()), level.number.ty.clone()));
            let clamped = |number: Expr| least(greatest(number, 0.into()), count.clone());
            vec![
                Stmt::declare(&end, clamped(self.first(at) + self.width(at))),
                Stmt::count(&level.number, clamped(self.first(at)), &end, 1, code),
            ]
        })
    }

    fn together(&self, code: Vec<Stmt>) -> Vec<Stmt> {
        let last = self.skews.len() - 1;
        let [lag, has_line, first_step, end_step, step] =
            ["lag", "has_line", "first_step", "end_step", "step"].map(|name| Var::temporary(name, Type::INT));
        let mut body = vec![Stmt::declare(&lag, 0), Stmt::declare(&has_line, 1)];
        for (at, level) in self.kernel.band[..last].iter().enumerate() {
            let number = Var::temporary(format!("{}_line", level.name()), Type::LONG);
            // Neighbouring items keep to the same inner line, which holds their elements close.
            let within =
                if at == 0 { self.item.get().cast(&Type::LONG) } else { self.item.get() / self.side - self.first(at) };
            body.extend([
                Stmt::declare(&number, self.first(at) + within.apply(BinaryOp::BitAnd, self.side.get() - 1)),
                Stmt::assign(&lag, lag.get() + (number.get() - self.first(at))),
                Stmt::assign(
                    &has_line,
                    has_line.get().and(number.get().at_least(0)).and(number.get().below(self.space.product(&[at]))),
                ),
                Stmt::declare(&level.number, &number),
            ]);
        }
        let (number, start) = (&self.kernel.band[last].number, Var::temporary("start", Type::LONG));
        let step_at = |number: Expr| lag.get() + least(greatest(number - &start, 0.into()), self.length.get());
        let walked = Stmt::declare(number, start.get() + (step.get() - &lag));
        let is_due = step.get().at_least(&first_step).and(step.get().below(&end_step));
        let each = vec![Stmt::when(is_due, [vec![walked], code].concat()), global_barrier()];
        let steps = Var::temporary("steps", Type::INT);
        body.extend([
            Stmt::declare(&start, self.first(last)),
            Stmt::declare(&first_step, step_at(0.into())),
            Stmt::declare(&end_step, Expr::select(has_line.get(), step_at(self.space.product(&[last])), 0.into())),
            Stmt::declare(
                &steps,
                Expr::select(self.is_occupied(), self.length.get() + (self.side.get() - 1) * last as i32, 0.into()),
            ),
            Stmt::count(&step, 0, &steps, 1, each),
        ]);
        body
    }
}
