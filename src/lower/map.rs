//! One work-item for each iteration.

use super::chunks::{Space, own_scratch};
use super::device::{id, iteration};
use super::launch::{Builder, list};
use crate::ir::{Expr, Stmt, StmtKind, Type};
use crate::plan::Kernel;

const DIMENSIONS: usize = 3;

pub fn launch(builder: &mut Builder, kernel: &Kernel, space: &Space) -> Vec<Stmt> {
    // Levels beyond the grid's dimensions share its last one.
    let mut dimensions: Vec<&[usize]> = kernel.order.chunks(1).take(DIMENSIONS - 1).collect();
    dimensions.extend(kernel.order.get(DIMENSIONS - 1..).filter(|rest| !rest.is_empty()));
    let counts: Vec<Expr> = dimensions.iter().map(|levels| space.product(levels)).collect();
    let global = |dimension| id("global_id", dimension, Type::LONG);
    let is_outside = counts
        .iter()
        .enumerate()
        .fold(Expr::from(0), |any, (dimension, count)| any.or(global(dimension).at_least(count)));
    let mut body = vec![Stmt::when(is_outside, vec![StmtKind::Return(None).into()])];
    for (dimension, levels) in dimensions.iter().enumerate().rev() {
        body.extend(match levels {
            [level] => {
                let number = &kernel.band[*level].number;
                vec![Stmt::declare(number, id("global_id", dimension, number.ty.clone()))]
            }
            _ => space.numbers(kernel, levels, global(dimension)),
        });
    }
    body.extend(iteration(kernel.code.clone(), &mut || builder.raise_alarm()));

    let compiled = builder.compile("", "one work-item for each iteration", kernel.span, &[], body);
    let integers = |values: Vec<Expr>| list(Type::Named("kernlift_int"), values);
    let group = (0..counts.len())
        .filter(|_| !kernel.group.is_empty())
        .map(|at| (kernel.group.get(at).copied().unwrap_or(1) as i32).into());
    let grid = vec![compiled.name, (counts.len() as i32).into(), integers(counts.clone()), integers(group.collect())];
    vec![builder.output.attempt("kernlift_map", [grid, compiled.args.to_vec()].concat())]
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
