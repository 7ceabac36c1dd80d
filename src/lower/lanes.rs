//! One iteration's code as a team of lanes runs it.
//!
//! Code between the shared loops runs in every lane if it has no effects, and otherwise in lane 0, which hands its
//! results to the others. Lanes without a row stay in step, so every item reaches every barrier.

use super::accumulate::{Accumulators, Team};
use super::device::{global_barrier, strided, unrolled};
use super::launch::Builder;
use super::long_rows::Deferral;
use crate::ir::{Counted, Expr, ExprKind, Stmt, StmtKind, Type, Var, declared_vars, each_expr, replace_equal};
use crate::normalise::copy::fresh_copy;
use crate::normalise::{liveness, zero};
use crate::plan::{ONLY_IF, Pointers, Rows, SharedLoop, advanced, has_effect, stores};

pub const HELD_PER_LANE: i32 = 32;
/// Among rows of uneven length, one with more than this for each lane gets a whole group.
const MOST_PER_LANE: i32 = 32;
/// The iterations of a lane that are under way at once. Few lanes share a row, so each needs many.
const BATCH: i32 = 8;

pub struct Sharer<'s> {
    pub rows: &'s Rows,
    pub team: Team,
    pub row: &'s Var,
    pub is_active: &'s Var,
    pub holds: bool,
    pub deferral: Option<&'s Deferral>,
}

impl Sharer<'_> {
    fn shared(&self, stmt: &Stmt) -> Option<&SharedLoop> {
        self.rows.loops.iter().find(|each| stmt.declared() == Some(&each.counter))
    }

    pub fn share(&self, builder: &mut Builder, mut code: Vec<Stmt>) -> Vec<Stmt> {
        let slot = Var::temporary("slot", Type::INT);
        let mut shared = Vec::new();
        for &array in self.rows.held.iter().filter(|_| self.holds) {
            let loops = code.iter_mut().filter(|stmt| self.shared(stmt).is_some());
            shared.extend(hold(loops.collect(), array, &builder.nest.pointers, &slot));
        }
        let own = &declared_vars(&code) | &declared_vars(&shared);
        let (mut rest, mut has_read, mut has_written) = (&code[..], false, false);
        while let Some(first) = rest.first() {
            if let Some(condition) = only_if(first) {
                shared.push(Stmt::assign(self.is_active, self.is_active.get().and(condition)));
                rest = &rest[1..];
                continue;
            }
            let is_effect = has_effect(first, &own);
            let length = match self.shared(first) {
                Some(_) => 1,
                None => rest
                    .iter()
                    .take_while(|stmt| {
                        self.shared(stmt).is_none() && only_if(stmt).is_none() && (is_effect || !has_effect(stmt, &own))
                    })
                    .count(),
            };
            let (part, later) = rest.split_at(length);
            let (reads, writes) = (part.iter().any(|stmt| stmt.any_expr(&Expr::is_indirect)), stores(part));
            if (has_written && reads) || (has_read && writes) {
                shared.push(global_barrier());
                (has_read, has_written) = (false, false);
            }
            (has_read, has_written) = (has_read || reads, has_written || writes);
            match (self.shared(first), &first.kind) {
                (Some(each), StmtKind::Counted(counted)) => {
                    shared.extend(self.shared_loop(builder, counted, each, &slot))
                }
                _ if is_effect => {
                    shared.extend(guarded(self.is_active.get().and(self.team.lane.clone().equals(0)), part, later));
                    shared.extend(
                        self.team.hand_on(&(&liveness::assigned(part) & &own) & &liveness::exposed_reads(later)),
                    );
                }
                _ => shared.extend(guarded(self.is_active.get(), part, later)),
            }
            rest = later;
        }
        shared
    }

    fn shared_loop(&self, builder: &mut Builder, counted: &Counted, each: &SharedLoop, slot: &Var) -> Vec<Stmt> {
        let name = &counted.counter.name;
        let is_narrow =
            counted.counter.ty == Type::INT && !counted.down && counted.start.as_int().is_some_and(|start| start >= 0);
        let ty = if is_narrow { Type::INT } else { Type::LONG };
        let (number, count) =
            (Var::temporary(format!("{name}_number"), ty.clone()), Var::temporary(format!("{name}_count"), Type::LONG));
        let (mut code, accumulators) = Accumulators::of_kernel(&each.folds, ty.clone());
        code.push(Stmt::declare(&count, Expr::select(self.is_active.get(), each.trips.clone(), 0.into())));
        if let Some(deferral) = self.deferral.filter(|_| std::ptr::eq(each, &self.rows.loops[0])) {
            let mark = Stmt::when(self.team.lane.clone().equals(0), vec![deferral.mark(self.row)]);
            let leave = vec![mark, Stmt::assign(self.is_active, 0), Stmt::assign(&count, 0)];
            let is_long = count.get().above(self.team.count.clone() * MOST_PER_LANE);
            code.push(Stmt::when((!deferral.takes_long()).and(is_long), leave));
        }
        let (mut inside, mut start) = (Vec::new(), counted.start.clone());
        if !start.operands().is_empty() {
            let first = Var::temporary(format!("first_{name}"), start.ty.clone());
            inside.push(Stmt::declare(&first, std::mem::replace(&mut start, first.get())));
        }
        let mut body = counted.body.clone();
        accumulators.instrument(builder, &mut body, &number);
        body.insert(0, Stmt::declare(&counted.counter, advanced(counted, start, number.get())));
        let (lane, lanes, end) = (self.team.lane.clone(), self.team.count.clone(), count.get().cast(&ty));
        inside.push(match body.iter().any(|stmt| stmt.mentions(slot)) {
            true => held_loop(&number, slot, (lane, lanes), end, body),
            false => strided(&number, lane, end, lanes, BATCH as u32, body),
        });
        code.push(Stmt::when(count.get().above(0), inside));
        code.extend(accumulators.tree(&self.team, true));
        code.extend(accumulators.include_initial());
        code
    }
}

fn only_if(stmt: &Stmt) -> Option<&Expr> {
    if let StmtKind::Run(Expr { kind: ExprKind::Intrinsic(ONLY_IF, args), .. }) = &stmt.kind {
        args.first()
    } else {
        None
    }
}

/// A lane's iterations with constant slots. Whole batches run without a test between them, so their loads overlap.
fn held_loop(number: &Var, slot: &Var, (lane, lanes): (Expr, Expr), end: Expr, body: Vec<Stmt>) -> Stmt {
    let number_of = |slot: Expr| lane.clone() + slot * &lanes;
    unrolled("batch", (HELD_PER_LANE / BATCH).into(), (HELD_PER_LANE / BATCH) as u32, |batch| {
        let first = batch.get() * BATCH;
        let run = |body: Vec<Stmt>| {
            let each = unrolled("nth", BATCH.into(), BATCH as u32, |nth| {
                [vec![Stmt::declare(slot, first.clone() + nth), Stmt::declare(number, number_of(slot.get()))], body]
                    .concat()
            });
            fresh_copy(&[each], Default::default())
        };
        let partly = Stmt::when(
            number_of(first.clone()).below(&end),
            run(vec![Stmt::when(number.get().below(&end), body.clone())]),
        );
        vec![StmtKind::If(number_of(first.clone() + (BATCH - 1)).below(&end), run(body), vec![partly]).into()]
    })
}

/// Keeps a lane's elements of one array in a private array, from the first loop that touches them to the last.
fn hold(shared_loops: Vec<&mut Stmt>, array: usize, pointers: &Pointers, slot: &Var) -> Option<Stmt> {
    let place_in = |stmts: &[Stmt]| {
        let mut found = None;
        each_expr(stmts, &mut |part| {
            found = found
                .take()
                .or_else(|| (part.ty.is_arithmetic() && pointers.around(part).contains(&array)).then(|| part.clone()))
        });
        found
    };
    let mut loops: Vec<(&mut Vec<Stmt>, Expr)> = shared_loops
        .into_iter()
        .flat_map(Stmt::bodies_mut)
        .filter_map(|body| place_in(body).map(|place| (body, place)))
        .collect();
    let held = Var::temporary(
        format!("held_{}", pointers.arrays[array].name()),
        loops.first()?.1.ty.clone().array(HELD_PER_LANE as u64),
    );
    let (cell, last) = (held.get().index(slot), loops.len() - 1);
    for (at, (body, place)) in loops.iter_mut().enumerate() {
        let first_use = body.iter().position(|stmt| stmt.any_expr(&|part| part == place))?;
        let is_overwritten = matches!(&body[first_use].kind, StmtKind::Assign(target, value) if target == place && !value.any(&|part| part == place));
        replace_equal(body, place, &cell);
        if at == 0 && !is_overwritten {
            body.insert(first_use, Stmt::assign(&cell, &*place));
        }
        body.extend((at == last).then(|| Stmt::assign(&*place, &cell)));
    }
    Some(StmtKind::Declare(held, None).into())
}

/// `part` under a condition, with the variables that `later` needs declared outside it.
pub fn guarded(condition: Expr, part: &[Stmt], later: &[Stmt]) -> Vec<Stmt> {
    let (mut outside, mut inside) = (Vec::new(), Vec::new());
    for stmt in part {
        match &stmt.kind {
            StmtKind::Declare(var, value) if later.iter().any(|stmt| stmt.mentions(var)) => {
                let is_literal = value.as_ref().is_some_and(|value| !value.any(&|part| part.as_var().is_some()));
                outside.push(if is_literal { stmt.clone() } else { Stmt::declare(var, zero(&var.ty)) });
                inside.extend(value.iter().filter(|_| !is_literal).map(|value| Stmt::assign(var, value)));
            }
            _ => inside.push(stmt.clone()),
        }
    }
    outside.extend((!inside.is_empty()).then(|| Stmt::when(condition, inside)));
    outside
}
