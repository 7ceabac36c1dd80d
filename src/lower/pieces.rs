//! The host's loop over the pieces of a nest. The runtime chooses their length, which is usually all iterations.

use super::chunks::Space;
use super::launch::{Builder, or_give_up};
use crate::ir::{Expr, ExprKind, Loop, Stmt, StmtKind, Type, Var};
use crate::plan::{Kernel, Pieces};

const PIECE: &str = "kernlift_next_piece";

/// What the runtime must know before it binds the arrays.
pub fn describe(builder: &Builder, pieces: &Pieces) -> Vec<Stmt> {
    let steps = pieces.slices.iter().map(|(array, slice)| {
        Stmt::run("kernlift_steps", [vec![builder.handles[array].get()], slice.to_vec()].concat())
    });
    let args = vec![pieces.iterations.clone(), i32::from(pieces.is_last_resort).into()];
    let divisible = builder.output.runtime("kernlift_divisible", args, Type::Void);
    steps.chain([super::bind::only(&pieces.when, StmtKind::Run(divisible).into())]).collect()
}

pub fn of<'b>(builder: &Builder<'b>, kernel: &Kernel) -> Option<&'b Pieces> {
    let is_ours = |pieces: &&Pieces| kernel.band.first().is_some_and(|level| level.number == pieces.number);
    builder.nest.pieces.as_ref().filter(|_| !builder.is_repeated).filter(is_ours)
}

/// If the kernel is that of a piece: true in all pieces but the last.
pub fn more_follow(builder: &Builder, kernel: &Kernel) -> Option<Expr> {
    let pieces = builder.nest.pieces.as_ref().filter(|pieces| std::ptr::eq(&*pieces.piece, kernel))?;
    Some((pieces.first.get() + &pieces.count).below(&pieces.iterations))
}

pub fn launch(builder: &mut Builder, kernel: &Kernel, pieces: &Pieces) -> Vec<Stmt> {
    let Pieces { iterations, first, count, .. } = pieces;
    let next = builder.output.runtime(PIECE, vec![first.get(), iterations.clone()], Type::LONG);
    let each = Loop {
        test: Some(first.get().below(iterations)),
        body: [vec![Stmt::assign(count, next), or_give_up(count.get())], builder.in_any_shape(&pieces.piece, None)]
            .concat(),
        step: vec![Stmt::assign(first, first.get() + count)],
        body_first: false,
    };
    let each = StmtKind::Block(None, vec![Stmt::declare(first, 0), StmtKind::Loop(each).into()]);
    let plain = vec![Stmt::declare(count, 0), each.into()];
    if !kernel.has_special_shape() {
        return plain;
    }
    let is_plain = Var::temporary("takes_plain_shape", Type::INT);
    let (mut special, space) = Space::of(kernel);
    special.extend(super::shapes::launch_or(builder, kernel, &space, vec![Stmt::assign(&is_plain, 1)]));
    vec![
        Stmt::declare(&is_plain, builder.output.runtime("kernlift_is_divided", Vec::new(), Type::INT)),
        Stmt::when(!is_plain.get(), special),
        Stmt::when(is_plain.get(), plain),
    ]
}

pub fn is_loop_over_pieces(stmt: &Stmt) -> bool {
    let asks = |first: &Stmt| first.any_expr(&|part| matches!(part.kind, ExprKind::Intrinsic(PIECE, _)));
    matches!(&stmt.kind, StmtKind::Loop(each) if each.body.first().is_some_and(|first| first.bodies().is_empty() && asks(first)))
}
