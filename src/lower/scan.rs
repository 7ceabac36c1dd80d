//! Running values, in two passes.
//!
//! The first finds each chunk's total. In the second, a group starts from the totals of the chunks before its own,
//! and takes its chunk a tile at a time: it finds what each iteration contributes, scans that in local memory, and
//! runs the user's code with the value that the iteration would have met. No group waits for another.

use super::accumulate::{Accumulators, LARGEST_GROUP};
use super::bind::how;
use super::chunks::{Chunk, Grid, Space, own_scratch};
use super::device::{barrier, group_array, iteration, unrolled_counter};
use super::launch::Builder;
use crate::analysis::{Fold, How};
use crate::ir::{Expr, Loop, Stmt, StmtKind, Type, Var, each_expr, jumps_out, rewrite_exprs};
use crate::normalise::copy::fresh_copy;
use crate::normalise::effects::unconditional_loads;
use crate::plan::{Kernel, Pointers, ScatterKind, member_name};

const MOST_KEPT: usize = 2;
pub const FIRST_PASS: &str = "sums";

/// The iterations of a tile for each item. An odd number keeps the items in different banks of local memory.
pub fn run_length(scans: &[Fold]) -> i32 {
    let bytes: u64 = scans.iter().filter_map(|scan| scan.var.ty.size()).sum();
    if scans.is_empty() { 1 } else { (48 / bytes.clamp(4, 48) as i32 - 1) | 1 }
}

pub struct Scanned {
    /// Host code for before and after the second pass.
    pub before: Vec<Stmt>,
    pub after: Vec<Stmt>,
    /// The second pass, for groups of several items and of one.
    pub tiles: Vec<Stmt>,
    pub alone: Vec<Stmt>,
}

pub fn lower(
    builder: &mut Builder,
    kernel: &Kernel,
    space: &Space,
    grid: &Grid,
    (chunk, position): (&Chunk, &Var),
    scans: &[Fold],
    mut code: Vec<Stmt>,
) -> Scanned {
    let accumulators = Accumulators::of_host(builder, scans);
    let parts = accumulators.parts(builder);
    let mut advance = kernel.advance.clone();
    let mut before = own_scratch(builder, kernel, &mut advance, grid.groups.get() * &grid.size);
    let mut advance = space.at(kernel, position, advance);
    let first_pass = [
        chunk.declarations.clone(),
        accumulators.start(),
        vec![chunk.each(position, advance.clone())],
        parts.store(&chunk.item, &chunk.size),
    ];
    let compiled =
        builder.compile(FIRST_PASS, "each group finds the total of its chunk", kernel.span, &[], first_pass.concat());
    let cells = accumulators.cells();
    let renamed = |prefix: &str| {
        cells.iter().map(|cell| Var::temporary(format!("{prefix}_{}", cell.name), cell.ty.clone())).collect::<Vec<_>>()
    };
    let finals = renamed("final");
    before.push(builder.launch_groups(compiled, grid.groups.get(), grid.size.get()));
    let mut after = Vec::new();
    if let Some(is_needed) = kernel.needs_totals.then(|| 1.into()).or(super::pieces::more_follow(builder, kernel)) {
        before.extend(declare(&finals, &values(&cells)));
        let total = parts.total(builder, "sums_total", kernel.span, &grid.groups, &finals);
        before.extend(if kernel.needs_totals { total } else { vec![Stmt::when(is_needed, total)] });
        after = assign(&values(&cells), &values(&finals));
    }
    for scatter in kernel
        .scatters
        .iter()
        .filter(|scatter| builder.nest.arrays.iter().any(|array| array.id == scatter.array && array.is_probed))
    {
        let ScatterKind::Append { count, bytes, is_dense } = &scatter.kind else { continue };
        let ends = [Some(count), cells.iter().position(|cell| cell == count).map(|at| &finals[at])];
        let ends = ends.into_iter().flatten().map(|end| end.get().cast(&Type::LONG) * Expr::number(*bytes, Type::INT));
        let args = [builder.handles[&scatter.array].get(), how(if *is_dense { How::Write } else { How::MayWrite })];
        before.push(builder.output.attempt("kernlift_extend", args.into_iter().chain(ends).collect()));
    }

    let run = run_length(scans);
    let shared = |suffix: &str, length: i32| {
        let arrays: Vec<Var> =
            cells.iter().map(|cell| group_array(format!("{}_{suffix}", cell.name), &cell.ty, length as u64)).collect();
        move |index: Expr| arrays.iter().map(|array| array.get().index(&index)).collect::<Vec<_>>()
    };
    let (terms, totals) = (shared("terms", run * LARGEST_GROUP as i32), shared("totals", 2 * LARGEST_GROUP as i32));
    let (carries, others) = (renamed("carried"), renamed("other"));
    let (tile, step, gap) = (
        Var::temporary("tile", Type::LONG),
        unrolled_counter("step", Type::INT, run as u32),
        Var::temporary("gap", Type::INT),
    );
    let (item, size) = (chunk.item.get(), chunk.size.get());
    let (striped, blocked) = (step.get() * &size + &item, item.clone() * run + &step);
    let each_step = |body| Stmt::count(&step, 0, run, 1, body);
    let at_striped = |before: Vec<Stmt>, code: Vec<Stmt>, after: Vec<Stmt>| {
        let steps = |code| {
            let inside = [before.clone(), vec![Stmt::declare(position, tile.get() + &striped)], code, after.clone()];
            fresh_copy(&[each_step(inside.concat())], Default::default())
        };
        // Without a test in each step, the loads of a whole tile can all be under way at once.
        let is_whole = (tile.get() + size.clone() * run).at_most(&chunk.end);
        vec![
            StmtKind::If(
                is_whole,
                steps(code.clone()),
                steps(vec![Stmt::when(position.get().below(&chunk.end), code)]),
            )
            .into(),
        ]
    };

    accumulators.instrument(builder, &mut code, position);
    let mut code = space.at(kernel, position, iteration(code, &mut || builder.raise_alarm()));
    let in_order = fresh_copy(&[chunk.each(position, code.clone())], Default::default());
    let mut round = keep_loads(&mut advance, &mut code, &step, run, &builder.nest.pointers);
    round.extend(at_striped(
        assign(&values(&cells), &accumulators.empty()),
        advance,
        assign(&terms(striped.clone()), &values(&cells)),
    ));
    round.push(barrier());
    round.extend(assign(&values(&cells), &accumulators.empty()));
    round.push(each_step(accumulators.absorb(&cells, &terms(blocked.clone()))));
    round.extend([assign(&totals(item.clone()), &values(&cells)), vec![barrier()]].concat());
    // Each doubling joins an item's total with the one `gap` before it, which comes first. It reads one half of the
    // totals and writes the other.
    let half = Var::temporary("half", Type::INT);
    let joined = [
        assign(&values(&others), &totals(half.get() + &item - &gap)),
        accumulators.absorb(&others, &values(&cells)),
        assign(&values(&cells), &values(&others)),
    ];
    let other_half = Stmt::assign(&half, Expr::from(LARGEST_GROUP as i32) - &half);
    let doubling = [
        vec![Stmt::when(item.clone().at_least(&gap), joined.concat()), other_half],
        assign(&totals(half.get() + &item), &values(&cells)),
        vec![barrier()],
    ];
    let doubling = Loop {
        test: Some(gap.get().below(&size)),
        body: doubling.concat(),
        step: vec![Stmt::assign(&gap, gap.get() * 2)],
        body_first: false,
    };
    round.extend(declare(&others, &values(&cells)));
    round.push(Stmt::declare(&half, 0));
    round.push(StmtKind::Block(None, vec![Stmt::declare(&gap, 1), StmtKind::Loop(doubling).into()]).into());
    // Each term gives way to the value before it.
    round.extend(assign(&values(&cells), &values(&carries)));
    round.push(Stmt::when(item.clone().above(0), accumulators.absorb(&cells, &totals(half.get() + &item - 1))));
    let exchange = [
        assign(&values(&others), &terms(blocked.clone())),
        assign(&terms(blocked), &values(&cells)),
        accumulators.absorb(&cells, &values(&others)),
    ];
    round.extend(fresh_copy(&[each_step(exchange.concat())], Default::default()));
    round.extend(accumulators.absorb(&carries, &totals(half.get() + &size - 1)));
    round.push(barrier());
    round.extend(at_striped(assign(&values(&cells), &terms(striped.clone())), code, Vec::new()));

    let earlier = super::device::id("group_id", 0, Type::INT);
    let mut tiles = parts.gather(&chunk.item, &chunk.size, earlier.clone(), true);
    tiles.extend(accumulators.include_initial());
    tiles.extend(declare(&carries, &values(&cells)));
    tiles.push(Stmt::count(&tile, &chunk.begin, &chunk.end, size.clone() * run, round));
    // A group of one, as on a CPU, has nothing to share and simply goes on from the chunks before it.
    let alone = [vec![parts.absorb(0.into(), earlier, 1.into())], accumulators.include_initial(), in_order].concat();
    let [tiles, alone] = [tiles, alone].map(|body| [accumulators.start(), body].concat());
    Scanned { before, after, tiles, alone }
}

/// Keeps what `advance` loads in private arrays, so that `code` need not load it again between its stores.
fn keep_loads(advance: &mut Vec<Stmt>, code: &mut [Stmt], step: &Var, run: i32, pointers: &Pointers) -> Vec<Stmt> {
    let mut arrays: Vec<Stmt> = Vec::new();
    for at in (0..advance.len()).rev() {
        let mut places = Vec::new();
        let is_plain = matches!(advance[at].kind, StmtKind::Declare(..) | StmtKind::If(..))
            || matches!(&advance[at].kind, StmtKind::Assign(place, _) if place.as_var().is_some());
        let stmt = advance[at].clone();
        stmt.exprs()
            .into_iter()
            .filter(|_| is_plain && jumps_out(&advance[..at]).is_empty())
            .for_each(|expr| unconditional_loads(expr, &mut places));
        // One place in the source can stand twice in the code, as the body of a helper does.
        let is_single = |place: &&Expr| {
            let mut count = 0;
            each_expr(code, &mut |part| count += i32::from(part == *place && part.span == place.span));
            count == 1 && place.ty.is_arithmetic() && pointers.is_shared(place)
        };
        for place in places.into_iter().filter(is_single).take(MOST_KEPT - arrays.len()).collect::<Vec<_>>() {
            let kept = Var::temporary(format!("kept_{}", member_name(place)), place.ty.clone().array(run as u64));
            let cell = kept.get().index(step);
            for stmts in [&mut advance[at..], code] {
                rewrite_exprs(stmts, &mut |part| {
                    *part = if part == place && part.span == place.span { cell.clone() } else { part.clone() }
                });
            }
            advance.insert(at, Stmt::assign(cell, place));
            arrays.push(StmtKind::Declare(kept, None).into());
        }
    }
    arrays
}

fn values(vars: &[Var]) -> Vec<Expr> {
    vars.iter().map(Var::get).collect()
}

fn declare(vars: &[Var], values: &[Expr]) -> Vec<Stmt> {
    vars.iter().zip(values).map(|(var, value)| Stmt::declare(var, value)).collect()
}

fn assign(places: &[Expr], values: &[Expr]) -> Vec<Stmt> {
    places.iter().zip(values).map(|(place, value)| Stmt::assign(place, value)).collect()
}
