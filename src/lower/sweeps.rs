//! Rows that are walked in order. The first items of a group walk one row each, from local memory. The others fetch the
//! next slab meanwhile, and store the last, in whichever direction the array lies. A walker that fetched too would wait
//! for those loads whenever it needs one of its own.

use std::collections::HashMap;

use super::chunks::{SCRATCH_BUDGET, Space};
use super::device::{global_barrier, group_array, id, least, unrolled};
use super::lanes::guarded;
use super::launch::{Builder, host_max, size_of};
use super::private::{Arrays, LOCAL_BYTES, bytes, each, for_iteration};
use crate::ir::{Expr, Stmt, StmtKind, Type, Var};
use crate::plan::{Kernel, Stream, Sweep, Sweeps};

const ROLE: &str = "sweeps";
const ROWS: i32 = 32;
const MOVERS: i32 = 128;
const GROUP: i32 = ROWS + MOVERS;
/// A slab's steps start in different banks.
const WIDTH: i32 = ROWS + 1;

/// Chooses between this shape and `otherwise`.
pub fn launch_or(
    builder: &mut Builder,
    kernel: &Kernel,
    space: &Space,
    sweeps: &Sweeps,
    otherwise: Vec<Stmt>,
) -> Vec<Stmt> {
    let (rows, mut launch, mut slices) = (space.items(), Vec::new(), Vec::new());
    let mut scratch_bytes = Expr::from(0);
    for (var, length) in &kernel.scratch {
        let (element, length) = (var.ty.element().cloned().unwrap_or(Type::UCHAR), host_max(length, 1));
        let each = Var::temporary(format!("{}_length", var.name), Type::LONG);
        scratch_bytes = scratch_bytes + length.clone() * size_of(&element);
        launch.push(Stmt::declare(&each, length));
        let pool = builder.room(&format!("{}_pool", var.name), &element, each.get() * &rows, &mut launch);
        slices.push([var.clone(), pool, each]);
    }
    let summary = "each group walks a few rows, in slabs through local memory";
    let compiled = builder.compile(ROLE, summary, kernel.span, &[], Sweeper::new(kernel, space, sweeps, slices).body());
    let mut suits = sweeps.loops[0].1.trips.clone().at_least(builder.size("sweep_shortest"));
    if !sweeps.is_scattered {
        suits = suits.and(rows.clone().at_most(builder.size("sweep_rows")));
    }
    let counts = sweeps.loops.iter().map(|(_, sweep)| &sweep.trips).chain([&rows]);
    let mut fits = counts.fold(rows.clone().above(0), |all, count| all.and(count.clone().below(1 << 30)));
    if !kernel.scratch.is_empty() {
        fits = fits.and(scratch_bytes.at_most(Expr::from(SCRATCH_BUDGET) / &rows));
    }
    let chosen = builder.wants(ROLE, suits).and(fits).and(builder.group_size(ROLE, 2 * MOVERS).at_least(GROUP));
    launch.push(builder.launch_groups(compiled, (rows - 1) / ROWS + 1, GROUP.into()));
    vec![StmtKind::If(chosen, launch, otherwise).into()]
}

fn depth(sweep: &Sweep, room: i32) -> i32 {
    let step = WIDTH * bytes(sweep.streamed.all().map(|stream| &stream.var));
    [32, 16, 8].into_iter().find(|depth| depth * step <= room).unwrap_or(MOVERS / ROWS)
}

/// The elements of local memory that the loops need for each type, if each may take so many bytes.
fn lengths(sweeps: &Sweeps, room: i32) -> HashMap<&Type, i32> {
    let mut lengths = HashMap::new();
    for (_, sweep) in &sweeps.loops {
        for stream in sweep.streamed.all() {
            let alike = sweep.streamed.all().filter(|other| other.var.ty == stream.var.ty).count() as i32;
            let length = lengths.entry(&stream.var.ty).or_insert(0);
            *length = (alike * depth(sweep, room) * WIDTH).max(*length);
        }
    }
    lengths
}

struct Sweeper<'s> {
    kernel: &'s Kernel,
    space: &'s Space,
    sweeps: &'s Sweeps,
    /// The loops take turns with one array for each type.
    slabs: HashMap<&'s Type, Var>,
    room: i32,
    /// Each scratch array, the memory that holds it for all rows, and its length.
    slices: Vec<[Var; 3]>,
    item: Var,
    first_row: Var,
    rows: Var,
}

impl<'s> Sweeper<'s> {
    fn new(kernel: &'s Kernel, space: &'s Space, sweeps: &'s Sweeps, slices: Vec<[Var; 3]>) -> Self {
        let total =
            |room| lengths(sweeps, room).iter().map(|(ty, length)| ty.size().unwrap_or(8) as i32 * length).sum::<i32>();
        let room = [1, 2, 4]
            .map(|share| LOCAL_BYTES / share)
            .into_iter()
            .find(|&room| total(room) <= LOCAL_BYTES)
            .unwrap_or(0);
        let (lengths, mut slabs) = (lengths(sweeps, room), HashMap::new());
        for ty in sweeps.loops.iter().flat_map(|(_, sweep)| sweep.streamed.all()).map(|stream| &stream.var.ty) {
            slabs.entry(ty).or_insert_with(|| group_array("slabs".into(), ty, lengths[ty] as u64));
        }
        let [item, first_row, rows] = ["item", "first_row", "group_rows"].map(|name| Var::temporary(name, Type::INT));
        Sweeper { kernel, space, sweeps, slabs, room, slices, item, first_row, rows }
    }

    fn numbers(&self, row: Expr) -> Vec<Stmt> {
        let row = self.first_row.get() + row;
        let slices =
            self.slices.iter().map(|[var, pool, each]| Stmt::declare(var, pool.get().offset(each.get() * &row)));
        self.space.numbers(self.kernel, &self.kernel.order, row.clone()).into_iter().chain(slices).collect()
    }

    fn has_row(&self) -> Expr {
        self.item.get().below(&self.rows)
    }

    fn body(&self) -> Vec<Stmt> {
        let mut body = vec![
            Stmt::declare(&self.item, id("local_id", 0, Type::INT)),
            Stmt::declare(&self.first_row, id("group_id", 0, Type::INT) * ROWS),
            Stmt::declare(&self.rows, least(self.space.items().cast(&Type::INT) - &self.first_row, ROWS.into())),
        ];
        body.extend(self.numbers(self.item.get()));
        let (code, mut done) = (&self.kernel.code, 0);
        let alone = |part: &[Stmt], later: &[Stmt]| {
            let part: Vec<Stmt> =
                part.iter().filter(|stmt| !matches!(stmt.kind, StmtKind::DeclareArray(..))).cloned().collect();
            guarded(self.has_row(), &part, later)
        };
        for (at, sweep) in &self.sweeps.loops {
            body.extend(alone(&code[done..*at], &code[*at..]));
            body.extend([global_barrier(), StmtKind::Block(None, self.sweep(sweep)).into(), global_barrier()]);
            done = at + 1;
        }
        body.extend(alone(&code[done..], &[]));
        body
    }

    fn sweep(&self, sweep: &Sweep) -> Vec<Stmt> {
        let (streamed, depth) = (&sweep.streamed, depth(sweep, self.room));
        let shares = ROWS * depth / MOVERS;
        let [steps, first, filled, mover] =
            ["steps", "first", "filled", "mover"].map(|name| Var::temporary(name, Type::INT));
        let trips = Expr::select(sweep.trips.clone().above(0), sweep.trips.clone(), 0.into());
        let mut code = vec![Stmt::declare(&steps, trips), Stmt::declare(&mover, self.item.get() % MOVERS)];
        code.extend(streamed.memory.iter().cloned());
        let for_movers = |code: Vec<Stmt>| (!code.is_empty()).then(|| Stmt::when(self.item.get().at_least(ROWS), code));
        let next = Arrays::new(streamed.loads.iter().map(|load| &load.var), "next", shares, &mut code);
        let cell = |stream: &Stream, step: Expr, row: Expr| {
            let earlier = streamed.all().take_while(|other| !std::ptr::eq(*other, stream));
            let start = earlier.filter(|other| other.var.ty == stream.var.ty).count() as i32 * depth * WIDTH;
            self.slabs[&stream.var.ty].get().index(step * WIDTH + row + start)
        };
        let each_share = |stream: &Stream, code: &dyn Fn(&Var, Expr, Expr) -> Stmt| {
            let item = mover.get();
            each("nth", shares, |nth| {
                vec![match stream.is_crosswise {
                    true => code(nth, item.clone() % depth, item / depth + nth.get() * (MOVERS / depth)),
                    false => code(nth, item.clone() / ROWS + nth.get() * (MOVERS / ROWS), item % ROWS),
                }]
            })
        };
        let on_behalf = |step: Expr, row: Expr, access: Stmt| {
            let number = [Stmt::declare(&sweep.step, step)];
            for_iteration([&self.numbers(row), &self.sweeps.names, &number[..], &streamed.names, &[access]].concat())
        };

        // The first round only fetches.
        let left = steps.get() - &first;
        let mut round = vec![Stmt::declare(
            &filled,
            Expr::select(first.get().below(0), 0.into(), least(left.clone(), depth.into())),
        )];
        let fetches = streamed.loads.iter().map(|load| {
            each_share(load, &|nth, step, row| {
                let exists = row.clone().below(&self.rows).and(step.clone().below(left.clone() - depth));
                let into = next.of(&load.var, nth);
                let fetch = on_behalf(first.get() + depth + step, row, Stmt::assign(&into, &load.place));
                StmtKind::If(exists, fetch, vec![Stmt::assign(into, 0)]).into()
            })
        });
        round.extend(for_movers(fetches.collect()));
        let walk = unrolled("step", filled.get(), 4, |step| {
            let own = |stream: &Stream| cell(stream, step.get(), self.item.get());
            let mut code = [&[Stmt::declare(&sweep.step, first.get() + step)], &streamed.names[..]].concat();
            code.extend(streamed.loads.iter().map(|load| Stmt::declare(&load.var, own(load))));
            code.extend(streamed.body.iter().cloned());
            code.extend(streamed.stores.iter().map(|store| Stmt::assign(own(store), &store.var)));
            for_iteration(code)
        });
        round.extend([Stmt::when(self.has_row(), vec![walk]), global_barrier()]);
        let stores = streamed.stores.iter().map(|store| {
            each_share(store, &|_, step, row| {
                let exists = row.clone().below(&self.rows).and(step.clone().below(&filled));
                let value = cell(store, step.clone(), row.clone());
                Stmt::when(exists, on_behalf(first.get() + step, row, Stmt::assign(&store.place, value)))
            })
        });
        let puts = streamed.loads.iter().map(|load| {
            each_share(load, &|nth, step, row| Stmt::assign(cell(load, step, row), next.of(&load.var, nth)))
        });
        round.extend(for_movers(stores.chain(puts).collect()));
        round.push(global_barrier());
        code.push(Stmt::count(&first, -depth, &steps, depth, round));
        code
    }
}
