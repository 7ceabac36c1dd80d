//! A fixed number of groups, each walking its own chunk of the iterations.
//!
//! This is the shape of every kernel whose items keep something from one iteration to the next: partial results,
//! a group's own histogram, or scratch memory. The chunks depend only on the sizes and the device, so a
//! floating-point result is the same on each run.

use std::collections::BTreeSet;

use super::accumulate::{Accumulators, LARGEST_GROUP, MOST_GROUPS};
use super::device::{id, iteration, least, strided};
use super::launch::{Builder, host_max, host_min, size_of};
use super::{scan, scatter};
use crate::ir::{Expr, Stmt, StmtKind, Type, Var, rewrite_stmts};
use crate::plan::Kernel;

/// The most bytes of scratch memory that one array may take for all items together.
pub const SCRATCH_BUDGET: i32 = 1 << 30;
const MOST_UNROLLED: u32 = 4;

/// A kernel's iterations, in values that the host has and the device can be given.
pub struct Space {
    counts: Vec<Expr>,
    order: Vec<usize>,
}

/// Where a group's chunk lies, in a kernel.
pub struct Chunk {
    pub declarations: Vec<Stmt>,
    pub item: Var,
    pub size: Var,
    pub begin: Var,
    pub end: Var,
}

impl Space {
    pub fn of(kernel: &Kernel) -> (Vec<Stmt>, Space) {
        let (mut host, mut counts) = (Vec::new(), Vec::new());
        // Two negative counts must not make a positive product.
        let is_multiplied = kernel.band.len() > 3 || (kernel.band.len() > 1 && !kernel.is_map());
        for level in &kernel.band {
            let count = if is_multiplied && level.count.as_int().is_none_or(|count| count < 0) {
                host_max(&level.count, 0)
            } else {
                level.count.clone()
            };
            if count.without_casts().as_var().is_some() || count.as_int().is_some() {
                counts.push(count);
                continue;
            }
            let var = Var::temporary(format!("{}_count", level.name()), Type::LONG);
            host.push(Stmt::declare(&var, count));
            counts.push(var.get());
        }
        (host, Space { counts, order: kernel.order.clone() })
    }

    pub fn product(&self, levels: &[usize]) -> Expr {
        match levels {
            [only] => self.counts[*only].clone(),
            _ => levels.iter().fold(Expr::number(1, Type::LONG), |all, &level| all * &self.counts[level]),
        }
    }

    pub fn items(&self) -> Expr {
        self.product(&self.order)
    }

    /// Declares the numbers of these levels, the fastest first, from their position among all their iterations.
    pub fn numbers(&self, kernel: &Kernel, levels: &[usize], position: Expr) -> Vec<Stmt> {
        let number = |(at, &level): (usize, &usize)| {
            let whole = if at == 0 { position.clone() } else { position.clone() / self.product(&levels[..at]) };
            Stmt::declare(
                &kernel.band[level].number,
                if at + 1 == levels.len() { whole } else { whole % &self.counts[level] },
            )
        };
        levels.iter().enumerate().map(number).rev().collect()
    }

    /// The iteration at `position`.
    pub fn at(&self, kernel: &Kernel, position: &Var, code: Vec<Stmt>) -> Vec<Stmt> {
        [self.numbers(kernel, &self.order, position.get()), code].concat()
    }

    /// A long chunk is a whole number of `batch` rounds, so that unrolled loops leave nothing over.
    pub fn chunk(&self, batch: i32) -> Chunk {
        let [item, size] = ["item", "group_size"].map(|name| Var::temporary(name, Type::INT));
        let [length, begin, end] = ["chunk", "begin", "end"].map(|name| Var::temporary(name, Type::LONG));
        let rounds = Var::temporary("least_rounds", Type::LONG);
        let whole = Expr::select(rounds.get().below(batch), rounds.get(), (rounds.get() + (batch - 1)) / batch * batch);
        let declarations = vec![
            Stmt::declare(&item, id("local_id", 0, Type::INT)),
            Stmt::declare(&size, id("local_size", 0, Type::INT)),
            Stmt::declare(&rounds, (self.items().cast(&Type::LONG) - 1) / id("global_size", 0, Type::LONG) + 1),
            Stmt::declare(&length, whole * &size),
            Stmt::declare(&begin, id("group_id", 0, Type::LONG) * &length),
            Stmt::declare(&end, least(begin.get() + &length, self.items())),
        ];
        Chunk { declarations, item, size, begin, end }
    }
}

impl Chunk {
    pub fn each(&self, position: &Var, body: Vec<Stmt>) -> Stmt {
        strided(position, self.begin.get() + &self.item, self.end.get(), self.size.get(), MOST_UNROLLED, body)
    }
}

/// The host's variables for the number and size of groups.
pub struct Grid {
    pub groups: Var,
    pub size: Var,
}

impl Grid {
    /// `roles` are the kernels that must all run with this one shape.
    pub fn declare(builder: &Builder, kernel: &Kernel, roles: &[&str], items: Expr) -> (Vec<Stmt>, Grid) {
        let grid =
            Grid { groups: Var::temporary("groups", Type::LONG), size: Var::temporary("group_size", Type::LONG) };
        let wanted = kernel.group.iter().product::<u32>().min(LARGEST_GROUP) * u32::from(!kernel.group.is_empty());
        // A CPU device keeps its groups of one, whatever the mark says: PoCL miscompiles barriers in larger ones.
        let has_teams = builder.size("team").above(1);
        let wanted = if wanted == 0 { 0.into() } else { Expr::select(has_teams, (wanted as i32).into(), 0.into()) };
        let mut size = roles.iter().map(|role| builder.group_size(role, &wanted)).reduce(host_min).unwrap_or(1.into());
        let bytes =
            kernel.scratch.iter().map(|(var, length)| host_max(length, 1) * var.ty.element().map_or(1.into(), size_of));
        let room = bytes.reduce(|a, b| a + b).map(|bytes| Expr::from(SCRATCH_BUDGET) / bytes);
        if let Some(room) = &room {
            size = Expr::select(room.clone().below(LARGEST_GROUP as i32), 1.into(), size);
        }
        let groups = host_min(
            builder.output.runtime("kernlift_group_count", vec![items, grid.size.get()], Type::LONG),
            MOST_GROUPS,
        );
        let groups = room.map_or(groups.clone(), |room| host_min(groups, host_max(room / &grid.size, 1)));
        (vec![Stmt::declare(&grid.size, size), Stmt::declare(&grid.groups, groups)], grid)
    }
}

pub fn launch(builder: &mut Builder, kernel: &Kernel, space: &Space) -> Vec<Stmt> {
    let (scans, folds): (Vec<_>, Vec<_>) = kernel.folds.iter().cloned().partition(|fold| fold.is_scan);
    let roles: &[&str] = if scans.is_empty() { &[""] } else { &["", scan::FIRST_PASS] };
    let (mut host, grid) = Grid::declare(builder, kernel, roles, space.items());
    let (chunk, position) =
        (space.chunk(MOST_UNROLLED as i32 * scan::run_length(&scans)), Var::temporary("at", Type::LONG));
    let mut code = kernel.code.clone();
    host.extend(own_scratch(builder, kernel, &mut code, grid.groups.get() * &grid.size));
    let scattered = scatter::prepare(builder, kernel, space, &grid, (&chunk, &position), &mut code);
    host.extend(scattered.host);

    let accumulators = Accumulators::of_host(builder, &folds);
    accumulators.instrument(builder, &mut code, &position);
    let (walk, alone, after) = if scans.is_empty() {
        let code = iteration(code, &mut || builder.raise_alarm());
        (vec![chunk.each(&position, space.at(kernel, &position, code))], None, Vec::new())
    } else {
        let scanned = scan::lower(builder, kernel, space, &grid, (&chunk, &position), &scans, code);
        host.extend(scanned.before);
        (scanned.tiles, Some(scanned.alone), scanned.after)
    };
    let parts = accumulators.parts(builder);
    let mut launch = |role, summary, walk| {
        let start = [chunk.declarations.clone(), accumulators.start(), scattered.prologue.clone()].concat();
        let body = [start, walk, scattered.epilogue.clone(), parts.store(&chunk.item, &chunk.size)].concat();
        let compiled = builder.compile(role, summary, kernel.span, &[], body);
        builder.launch_groups(compiled, grid.groups.get(), grid.size.get())
    };
    let together = launch("", "each group walks one chunk of the iterations", walk);
    host.push(match alone.map(|walk| launch("alone", "the same for groups of one work-item", walk)) {
        Some(alone) => StmtKind::If(grid.size.get().equals(1), vec![alone], vec![together]).into(),
        None => together,
    });
    host.extend(parts.total(builder, "total", kernel.span, &grid.groups, &accumulators.host_vars()));
    host.extend(after);
    vec![Stmt::when(space.items().above(0), host)]
}

/// Gives each of `items` work-items its own slice of device memory for each large array that the code declares.
pub fn own_scratch(builder: &mut Builder, kernel: &Kernel, code: &mut Vec<Stmt>, items: Expr) -> Vec<Stmt> {
    let declared: BTreeSet<Var> = crate::ir::declared_vars(code);
    let mut host = Vec::new();
    for (var, length) in kernel.scratch.iter().filter(|(var, _)| declared.contains(var)) {
        let element = var.ty.element().cloned().unwrap_or(Type::UCHAR);
        let each = Var::temporary(format!("{}_length", var.name), Type::LONG);
        host.push(Stmt::declare(&each, host_max(length, 1)));
        let pool = builder.room(&format!("{}_pool", var.name), &element, items.clone() * &each, &mut host);
        rewrite_stmts(code, &mut |stmt| match &stmt.kind {
            StmtKind::DeclareArray(own, _) if own == var => {
                vec![Stmt::declare(var, pool.get().offset(id("global_id", 0, Type::LONG) * &each))]
            }
            _ => vec![stmt],
        });
    }
    host
}

impl Builder<'_> {
    /// Device memory that one launch needs. It lasts as long as the nest, so the launches of a host loop share it, and
    /// it grows by doubling.
    pub fn room(&mut self, name: &str, element: &Type, count: Expr, host: &mut Vec<Stmt>) -> Var {
        self.room_of(name, element, count, false, host)
    }

    /// A launch must leave `zeroed` room as it found it.
    pub fn room_of(&mut self, name: &str, element: &Type, count: Expr, zeroed: bool, host: &mut Vec<Stmt>) -> Var {
        let first = if self.is_repeated { 1.into() } else { count.clone() };
        let (pointer, allocation, handle) = self.scratch(name, element.clone(), first, zeroed);
        if !self.is_repeated {
            host.push(allocation);
            return pointer;
        }
        let held = Var::temporary(format!("{name}_held"), Type::LONG);
        self.allocations.extend([allocation, Stmt::declare(&held, 1)]);
        let larger = self.output.runtime(
            "kernlift_scratch_of",
            vec![held.get() * size_of(element), i32::from(zeroed).into()],
            handle.ty.clone(),
        );
        let grow = vec![Stmt::assign(&held, host_max(&count, held.get() * 2)), Stmt::assign(&handle, larger)];
        host.push(Stmt::when(count.above(&held), grow));
        pointer
    }
}
