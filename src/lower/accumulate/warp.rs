//! A team's tree for a device whose items can read their neighbours' variables. The rounds within a warp then need
//! neither local memory nor barriers. Each round combines the same pairs, so the results keep their bits.

use super::{Accumulators, Team, halving};
use crate::ir::{Expr, Stmt, StmtKind, Type, Var};
use crate::lower::device::{barrier, least};

const WARP: i32 = 32;

impl Accumulators {
    /// `plain`, or the same with shuffles on a target that has them.
    pub(super) fn or_shuffled(&self, plain: Vec<Stmt>, shared: &[Var], team: &Team, tell_all: bool) -> Vec<Stmt> {
        let cells = self.cells();
        if team.step.as_int() != Some(1) || !cells.iter().all(|cell| cell.ty.is_arithmetic()) {
            return plain;
        }
        let shuffled = |name, cell: &Var, from: Expr| {
            let ty = cell.ty.promoted();
            Expr::intrinsic(name, vec![cell.get().cast(&ty), from], ty).cast(&cell.ty)
        };
        let is_wide = team.count.clone().above(WARP);
        let within = halving(least(team.count.clone(), WARP.into()), 1, |gap| {
            let others: Vec<Var> =
                cells.iter().map(|cell| Var::temporary(format!("other_{}", cell.name), cell.ty.clone())).collect();
            let fetch = |(other, cell)| Stmt::declare(other, shuffled("shuffle_down", cell, gap.get()));
            let merge = self.absorb(&cells, &others.iter().map(Var::get).collect::<Vec<_>>());
            others.iter().zip(&cells).map(fetch).chain([Stmt::when(team.lane.clone().below(gap), merge)]).collect()
        });
        // Other code may count on a tree to order the team's use of local memory.
        let mut code = vec![
            StmtKind::If(is_wide.clone(), self.rounds(shared, team, WARP), vec![Stmt::run("warp_barrier", Vec::new())])
                .into(),
            within,
        ];
        if tell_all {
            let across = [self.publish(shared, team), vec![barrier()], self.take_first(shared, team)].concat();
            let direct = cells.iter().map(|cell| Stmt::assign(cell, shuffled("shuffle", cell, team.first())));
            code.push(StmtKind::If(is_wide, across, direct.collect()).into());
        }
        vec![StmtKind::If(Expr::intrinsic("has_shuffles", Vec::new(), Type::INT), code, plain).into()]
    }
}
