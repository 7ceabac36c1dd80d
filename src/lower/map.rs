//! One work-item for each iteration.

use super::chunks::{Space, own_scratch};
use super::device::{id, iteration};
use super::launch::{Builder, list};
use crate::ir::{Expr, Stmt, StmtKind, Type, Var, rewrite_exprs};
use crate::plan::Kernel;

const DIMENSIONS: usize = 3;

/// The levels of each dimension of the grid. Those beyond its dimensions share the last one.
pub fn dimensions(kernel: &Kernel) -> Vec<&[usize]> {
    let mut dimensions: Vec<&[usize]> = kernel.order.chunks(1).take(DIMENSIONS - 1).collect();
    dimensions.extend(kernel.order.get(DIMENSIONS - 1..).filter(|rest| !rest.is_empty()));
    dimensions
}

/// Declares the numbers of one dimension's levels.
pub fn numbers_of(kernel: &Kernel, space: &Space, dimension: usize) -> Vec<Stmt> {
    match dimensions(kernel)[dimension] {
        [level] => {
            let number = &kernel.band[*level].number;
            vec![Stmt::declare(number, id("global_id", dimension, number.ty.clone()))]
        }
        levels => space.numbers(kernel, levels, id("global_id", dimension, Type::LONG)),
    }
}

pub fn launch(builder: &mut Builder, kernel: &Kernel, space: &Space) -> Vec<Stmt> {
    let counts: Vec<Expr> = dimensions(kernel).iter().map(|levels| space.product(levels)).collect();
    let mut body: Vec<Stmt> = (0..counts.len()).rev().flat_map(|at| numbers_of(kernel, space, at)).collect();
    let mut code = kernel.code.clone();
    super::records::widen_stores(builder.nest, &mut code);
    body.extend(iteration(code, &mut || builder.raise_alarm()));
    grid(builder, kernel, "", "one work-item for each iteration", &counts, body)
}

/// The launch of `body` for each point of a grid.
pub fn grid(
    builder: &mut Builder,
    kernel: &Kernel,
    role: &str,
    summary: &str,
    counts: &[Expr],
    mut body: Vec<Stmt>,
) -> Vec<Stmt> {
    let turn = alternate(builder, counts, &mut body);
    let is_past = |(dimension, count)| id("global_id", dimension, Type::LONG).at_least(count);
    let is_outside = counts.iter().enumerate().map(is_past).fold(0.into(), Expr::or);
    body.insert(0, Stmt::when(is_outside, vec![StmtKind::Return(None).into()]));
    let compiled = builder.compile(role, summary, kernel.span, &[], body);
    let integers = |values: Vec<Expr>| list(Type::Named("kernlift_int"), values);
    let group = (0..counts.len())
        .filter(|_| !kernel.group.is_empty())
        .map(|at| (kernel.group.get(at).copied().unwrap_or(1) as i32).into());
    let grid = vec![compiled.name, (counts.len() as i32).into(), integers(counts.to_vec()), integers(group.collect())];
    turn.into_iter().chain([builder.output.attempt("kernlift_map", [grid, compiled.args.to_vec()].concat())]).collect()
}

/// Every other grid of a host loop takes its rows backward, and so starts with those that are still in the cache.
fn alternate(builder: &mut Builder, counts: &[Expr], body: &mut Vec<Stmt>) -> Option<Stmt> {
    let slowest = Some(counts.len() - 1).filter(|&slowest| slowest > 0 && builder.is_repeated)?;
    let flag = builder.is_backward.clone().unwrap_or_else(|| {
        let flag = Var::temporary("is_backward", Type::INT);
        builder.allocations.push(Stmt::declare(&flag, 0));
        builder.is_backward.insert(flag).clone()
    });
    let (row, forward) = (Var::temporary("grid_row", Type::LONG), id("global_id", slowest, Type::LONG));
    rewrite_exprs(body, &mut |part| {
        if part.kind == forward.kind {
            *part = row.get().cast(&part.ty);
        }
    });
    body.insert(0, Stmt::declare(&row, Expr::select(flag.get(), counts[slowest].clone() - 1 - &forward, forward)));
    Some(Stmt::assign(&flag, (!flag.get()).and(builder.size("alternate"))))
}

/// One work-item for code that is not a loop.
pub fn single(builder: &mut Builder, kernel: &Kernel) -> Vec<Stmt> {
    let mut code = kernel.code.clone();
    let mut host = own_scratch(builder, kernel, &mut code, 1.into());
    let mut body = iteration(code, &mut || builder.raise_alarm());
    let (stores, fetches) = builder.results(kernel.folds.iter().map(|fold| &fold.var));
    body.extend(stores);
    let compiled = builder.compile("", "one work-item, between the parallel loops", kernel.span, &[], body);
    host.push(builder.launch_groups(compiled, 1.into(), 1.into()));
    [host, fetches].concat()
}
