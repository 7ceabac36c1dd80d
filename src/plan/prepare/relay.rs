//! Parts a loop whose iterations each find a few numbers, and then add a multiple of something to the same array.
//!
//! The numbers go to temporary arrays. The first part is then parallel as it stands, and the second across that array.

use std::collections::BTreeMap;

use super::accumulators::base_of;
use super::expand::Pool;
use super::restructure::Body;
use super::{Prepared, Rewrite, with_body};
use crate::analysis::{LoopId, Prover, Trace};
use crate::ir::{Stmt, StmtKind, Var, declared_vars, free_vars, jumps_out};
use crate::normalise::copy::fresh_copy;
use crate::normalise::liveness;
use crate::plan::verdict::is_short;

const MOST_RELAYED: usize = 8;

pub fn relay_one(prepared: &Prepared, trace: &Trace) -> Option<Rewrite> {
    let prover = Prover::new(trace);
    (0..trace.loops.len()).find_map(|id| {
        let info = &trace.loops[id];
        let counted = info.counted().filter(|counted| !is_short(info) && jumps_out(&counted.body).is_empty())?;
        let reads_bounds = info.stmt.exprs().iter().any(|expr| expr.any(&|part| part.is_indirect()));
        (!reads_bounds && counted.body.iter().any(|stmt| accumulates(trace, id, stmt))).then_some(())?;
        let body = Body::new(&prover, id, &counted.body);
        let cut = body.items.iter().position(|&at| accumulates(trace, id, &counted.body[at]))?;
        let (mut early, late) = (body.piece(&body.items[..cut]), body.piece(&body.items[cut..]));
        let relayed = &declared_vars(&early) & &free_vars(&late);
        let in_memory = liveness::address_taken(&counted.body);
        let is_number = |var: &Var| var.ty.is_arithmetic() && !in_memory.contains(var);
        ((1..=MOST_RELAYED).contains(&relayed.len()) && relayed.iter().all(is_number)).then_some(())?;

        let mut checks = body.can_cut(cut, &relayed)?;
        let (mut temporaries, mut received) = (Vec::new(), Vec::new());
        let loops = [&info.outer[..], &[id]].concat();
        for var in &relayed {
            let pool = Pool::new(prepared, trace, &loops, (&var.name, &var.ty), &1.into(), &mut checks)?;
            early.push(Stmt::assign(pool.cell(), var));
            received.push(Stmt::declare(var, pool.cell()));
            temporaries.push((pool.var, pool.length));
        }
        let part = |stmts| Stmt::from(StmtKind::Counted(with_body(counted, stmts))).at(info.stmt.span);
        let new = [early, [received, late].concat()].map(|stmts| fresh_copy(&[part(stmts)], BTreeMap::new()));
        let reordered = trace.accesses_in(id).iter().flat_map(|access| base_of(trace, access)).collect();
        Some(Rewrite { checks, reordered, temporaries, ..Rewrite::of(info.stmt, new.concat()) })
    })
}

/// Whether the statement is a long loop that writes the same elements in each iteration of the loop `around` it.
fn accumulates(trace: &Trace, around: LoopId, stmt: &Stmt) -> bool {
    trace.loop_of(stmt).is_some_and(|id| {
        let mut writes = trace.accesses_in(id).iter().filter(|access| access.is_write);
        !is_short(&trace.loops[id]) && writes.any(|write| write.address_varies() >> around & 1 == 0)
    })
}
