//! One tile of a contraction, in a kernel: where it lies, and its iterations' code before, during and after the walk.

use super::contraction::Contraction;
use super::device::{barrier, group_array, id, least};
use super::launch::size_of;
use crate::analysis::Operator;
use crate::ir::{Expr, ExprKind, Stmt, StmtKind, Type, Var};
use crate::normalise::copy::{Values, substitute};
use crate::plan::{Operand, Tiles, numbers_at, stores};

/// The tile that a group takes, in a kernel.
pub struct Tile<'t> {
    pub of: &'t Contraction<'t>,
    side: i32,
    corner: [Var; 2],
    plane: Var,
    part: Var,
    /// The positions of the walk that the group takes.
    pub begin: Var,
    pub end: Var,
    /// If it is ragged, the first and end position of each column, then each row.
    lines: [Var; 2],
    /// The positions that all its iterations take.
    common: [Var; 2],
}

impl<'t> Tile<'t> {
    /// The tile and its declarations, for a group of `team` items that walks `depth` positions at a time.
    pub fn new(of: &'t Contraction, side: i32, depth: i32, team: i32) -> (Tile<'t>, Vec<Stmt>) {
        let int = |name: &str| Var::temporary(name, Type::INT);
        let tile = Tile {
            of,
            side,
            corner: ["left", "top"].map(int),
            plane: int("plane"),
            part: int("part"),
            begin: int("begin"),
            end: int("end"),
            lines: ["line_begin", "line_end"].map(|name| group_array(name.into(), &Type::INT, 2 * side as u64)),
            common: ["common_begin", "common_end"].map(int),
        };
        let [across, down, group] = ["tiles_across", "tiles_down", "tile"].map(int);
        let mut code = vec![
            Stmt::declare(&across, of.tiles_along(0, side)),
            Stmt::declare(&down, of.tiles_along(1, side)),
            Stmt::declare(&group, id("group_id", 0, Type::INT)),
            Stmt::declare(&tile.corner[0], group.get() % &across * side),
            Stmt::declare(&tile.corner[1], group.get() / &across % &down * side),
        ];
        if !of.tiles.planes.is_empty() || !of.tiles.sums.is_empty() {
            code.push(Stmt::declare(&tile.plane, group.get() / &across / &down % of.count(2)));
        }
        if !of.tiles.sums.is_empty() {
            code.push(Stmt::declare(&tile.part, group.get() / &across / &down / of.count(2)));
        }
        code.extend(numbers_at(&of.tiles.planes, tile.plane.get()));
        code.extend(match of.tiles.is_ragged() {
            true => tile.find_ranges(team),
            false => vec![Stmt::declare(&tile.begin, 0), Stmt::declare(&tile.end, &of.steps)],
        });
        if !of.tiles.sums.is_empty() {
            let (share, slabs) = (int("share"), (tile.end.get() - &tile.begin + (depth - 1)) / depth);
            let parts = of.parts.get().cast(&Type::INT);
            code.extend([
                Stmt::declare(&share, (slabs + &parts - 1) / parts * depth),
                Stmt::assign(&tile.begin, tile.begin.get() + tile.part.get() * &share),
                Stmt::assign(&tile.end, least(tile.end.get(), tile.begin.get() + share.get())),
            ]);
        }
        (tile, code)
    }

    fn find_ranges(&self, team: i32) -> Vec<Stmt> {
        let (of, side) = (self.of, self.side);
        let [line, other, first, count] =
            ["line", "other", "first", "count"].map(|name| Var::temporary(name, Type::INT));
        let fixed = [0.into(), of.steps.get().cast(&Type::INT)];
        let range = of.tiles.walk.range.as_ref().unwrap_or(&fixed);
        // The least start and greatest end, then the greatest start and least end.
        let wanted = if of.tiles.walk.range.is_some() { 4 } else { 2 };
        let commons =
            ["line_common_begin", "line_common_end"].map(|name| group_array(name.into(), &Type::INT, 2 * side as u64));
        let arrays: Vec<&Var> = self.lines.iter().chain(&commons).take(wanted).collect();
        let totals: Vec<&Var> = [&self.begin, &self.end].into_iter().chain(&self.common).take(wanted).collect();
        let own: Vec<Var> = totals.iter().map(|total| total.copy_as(Type::INT)).collect();
        let is_least = |at: usize| at == 0 || at == 3;
        let start = |(at, var): (usize, &Var)| Stmt::declare(var, if is_least(at) { i32::MAX } else { 0 });
        let meet = |at: usize, var: &Var, value: Expr| {
            let extreme = Expr::intrinsic(if is_least(at) { "min" } else { "max" }, vec![var.get(), value], Type::INT);
            Stmt::assign(var, extreme)
        };

        let ends = [first.get(), first.get() + &count];
        let meets: Vec<Stmt> = own.iter().enumerate().map(|(at, var)| meet(at, var, ends[at % 2].clone())).collect();
        let mut visit = vec![Stmt::declare(&first, &range[0]), Stmt::declare(&count, &range[1])];
        visit.push(Stmt::when(count.get().above(0), meets[..2].to_vec()));
        visit.extend(meets[2..].iter().cloned());
        let is_column = line.get().below(side);
        let within = [
            Expr::select(is_column.clone(), line.get(), other.get()),
            Expr::select(is_column, other.get(), line.get() - side),
        ];
        let mut each_line: Vec<Stmt> = own.iter().enumerate().map(start).collect();
        each_line.push(Stmt::count(&other, 0, side, 1, vec![self.cell(within, visit)]));
        each_line.extend(arrays.iter().zip(&own).map(|(array, var)| Stmt::assign(array.get().index(&line), var)));

        let column = Var::temporary("line", Type::INT);
        let gather = totals.iter().enumerate().map(|(at, total)| meet(at, total, arrays[at].get().index(&column)));
        let mut code = match team {
            1 => vec![Stmt::count(&line, 0, 2 * side, 1, each_line)],
            _ => vec![
                Stmt::declare(&line, id("local_id", 0, Type::INT)),
                Stmt::when(line.get().below(2 * side), each_line),
                barrier(),
            ],
        };
        code.extend(totals.iter().copied().enumerate().map(start));
        code.extend([Stmt::count(&column, 0, side, 1, gather.collect()), meet(0, &self.begin, self.end.get())]);
        code
    }

    /// The iterations from the tile's corner to the edge of all.
    pub fn room(&self, side: usize) -> Expr {
        self.of.count(side) - &self.corner[side]
    }

    fn is_inside(&self, side: usize, within: &Expr) -> Expr {
        within.clone().below(self.room(side))
    }

    fn positions(&self, within: [Expr; 2]) -> [Expr; 2] {
        let [x, y] = within;
        [self.corner[0].get() + x, self.corner[1].get() + y]
    }

    /// `code` for the iteration at this place within the tile, if there is one.
    fn cell(&self, within: [Expr; 2], code: Vec<Stmt>) -> Stmt {
        let is_inside = self.is_inside(0, &within[0]).and(self.is_inside(1, &within[1]));
        Stmt::when(is_inside, self.of.if_exists(self.positions(within), code))
    }

    /// The code before the walk. `each` repeats code for the item's iterations. Only the first part of a sum has any.
    pub fn start(&self, each: &dyn Fn(&CellCode) -> Stmt) -> [Stmt; 2] {
        let is_split = !self.of.tiles.sums.is_empty();
        let cleared = each(&|_, kept| {
            let empty = |var: &Var| Operator::Add.identity(&var.ty).unwrap_or(0.into());
            kept.iter().map(|(var, place)| Stmt::assign(place, empty(var))).collect()
        });
        let started = each(&|within, kept| {
            let keep = kept.iter().map(|(var, place)| Stmt::assign(place, var));
            vec![self.cell(within, self.of.before().into_iter().chain(keep).collect())]
        });
        [cleared, if is_split { Stmt::when(self.part.get().equals(0), vec![started]) } else { started }]
    }

    /// Whether what runs before the walk may write what another item loads for it.
    pub fn starts_with_stores(&self) -> bool {
        stores(&self.of.tiles.before)
    }

    /// `into` gets an operand's value for one line of the tile, or 0 where no iteration needs it.
    pub fn fetch(&self, operand: &Operand, into: Expr, line: Expr, position: Expr) -> Vec<Stmt> {
        let Tiles { walk, loaded_names, .. } = self.of.tiles;
        let mut load = Stmt::assign(&into, &operand.source);
        if let Some([base, first, end]) = self.of.windows.get(&operand.var) {
            let [place, start] =
                [operand.source.clone().address(), base.get()].map(|to| Box::new(to.cast(&Type::UCHAR.pointer())));
            let byte = Expr::new(ExprKind::Distance(place, start), Type::LONG);
            let is_there = byte.clone().at_least(first).and(byte.at_most(end.get() - size_of(&operand.source.ty)));
            load = Stmt::when(is_there, vec![load]);
        }
        let code = [loaded_names, &[Stmt::declare(&walk.position, &position)][..], &walk.names, &[load]].concat();
        let mut positions = [0.into(), 0.into()];
        positions[operand.side] = self.corner[operand.side].get() + &line;
        let [begin, end] =
            self.lines.clone().map(|ends| ends.get().index(line.clone() + operand.side as i32 * self.side));
        let is_needed = match self.of.tiles.is_ragged() {
            true => position.clone().at_least(begin).and(position.below(end)),
            false => self.is_inside(operand.side, &line).and(position.below(&self.end)),
        };
        vec![Stmt::assign(into, 0), Stmt::when(is_needed, self.of.at(positions, code))]
    }

    /// Whether all iterations take `count` positions from `first`, so that they need no masks.
    pub fn is_common(&self, first: &Var, count: &Expr) -> Expr {
        match self.of.tiles.walk.range {
            Some(_) => first.get().at_least(&self.common[0]).and((first.get() + count).at_most(&self.common[1])),
            None => 1.into(),
        }
    }

    /// An iteration's body at one position. `values` says where its carried variables and the operands are.
    pub fn step(&self, within: [Expr; 2], position: Expr, values: &Values, is_masked: bool) -> Vec<Stmt> {
        let Tiles { walk, body, loaded_names, .. } = self.of.tiles;
        let mut body = body.clone();
        substitute(&mut body, values);
        if let Some([first, count]) = walk.range.clone().filter(|_| is_masked) {
            let number = walk.position.get().cast(&Type::UINT) - first.cast(&Type::UINT);
            body = vec![Stmt::when(number.below(count.cast(&Type::UINT)), body)];
        }
        let code = [loaded_names, &[Stmt::declare(&walk.position, position)][..], &walk.names, &body].concat();
        self.of.at(self.positions(within), code)
    }

    /// An iteration's code after the walk, or if the walk is in parts, the stores of this part's sums.
    pub fn finish(&self, within: [Expr; 2], kept: &Values) -> Stmt {
        let tiles = self.of.tiles;
        let restored = kept.iter().map(|(var, place)| Stmt::declare(var, place));
        let place = |at| self.of.partial_sum(at, self.part.get(), self.plane.get(), self.positions(within.clone()));
        let stores: Vec<Stmt> = tiles.sums.iter().enumerate().map(|(at, sum)| Stmt::assign(place(at), sum)).collect();
        let rest = match stores.is_empty() {
            true => tiles.after.clone(),
            false => vec![StmtKind::If(self.of.parts.get().above(1), stores, tiles.after.clone()).into()],
        };
        self.cell(within, restored.chain(rest).collect())
    }
}

/// The code for an iteration, given its place within the tile and where its carried variables are.
pub type CellCode<'c> = dyn Fn([Expr; 2], &Values) -> Vec<Stmt> + 'c;
