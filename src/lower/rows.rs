//! Several work-items for each iteration, sharing its inner loops.
//!
//! Code between the shared loops runs in every lane if it has no effects, and otherwise in lane 0, which hands its
//! results to the others. Items without a row stay in step, so every item reaches every barrier.

use std::collections::BTreeSet;

use super::accumulate::{Accumulators, LARGEST_GROUP, MOST_GROUPS, Team};
use super::chunks::Space;
use super::device::{barrier, group_array, id};
use super::launch::{Builder, host_max, host_min, size_of};
use crate::analysis::Fold;
use crate::ir::{Counted, Expr, Stmt, StmtKind, Type, Var, declared_vars};
use crate::normalise::{liveness, zero};
use crate::plan::{Kernel, RowLength, advanced, has_effect};

const ROLE: &str = "rows";

/// Chooses at run time between this shape and `one_each`, which gives each iteration one item.
pub fn launch_or(builder: &mut Builder, kernel: &Kernel, space: &Space, one_each: Vec<Stmt>) -> Vec<Stmt> {
    let Some(rows) = &kernel.rows else { return one_each };
    let [lanes, size, groups] = ["lanes", "group_size", "groups"].map(|name| Var::temporary(name, Type::LONG));
    let length = match &rows.length {
        RowLength::Known(length) => length.clone(),
        RowLength::ShareOf(array) => {
            let end = |name| Expr::intrinsic(name, vec![builder.handles[array].get()], Type::LONG);
            (end("kernlift_end") - end("kernlift_first"))
                / size_of(builder.nest.pointers.arrays[*array].element())
                / host_max(space.items(), 1)
        }
    };
    let wanted = builder.output.runtime(
        "kernlift_lanes",
        vec![space.items(), length, i32::from(rows.is_contiguous).into()],
        Type::LONG,
    );

    let [item, width, own_lanes, slots, lane] =
        ["item", "group_size", "lanes", "rows_per_group", "lane"].map(|name| Var::temporary(name, Type::INT));
    let (first, position, is_active) = (
        Var::temporary("first_row", Type::LONG),
        Var::temporary("row", Type::LONG),
        Var::temporary("has_row", Type::INT),
    );
    let (lane_number, slot, step) = match rows.is_contiguous {
        true => (item.get() % &own_lanes, item.get() / &own_lanes, 1.into()),
        false => (item.get() / &slots, item.get() % &slots, slots.get()),
    };
    let accumulators = Accumulators::of_host(builder, &kernel.folds);
    let mut code = kernel.code.clone();
    accumulators.instrument(builder, &mut code, &position);
    let team = Team { item: item.get(), lane: lane.get(), count: own_lanes.get(), step };
    let writes = code
        .iter()
        .any(|stmt| stmt.any(&|inner| matches!(&inner.kind, StmtKind::Assign(place, _) if place.is_indirect())));
    let sharer = Sharer { team, is_active: is_active.get(), own: declared_vars(&code), writes };
    let shared = sharer.share(builder, &code, &rows.loops);
    let row = [
        vec![
            Stmt::declare(&position, first.get() + slot),
            Stmt::declare(&is_active, position.get().below(space.items())),
        ],
        space.at(kernel, &position, shared),
    ];

    let mut body = vec![
        Stmt::declare(&item, id("local_id", 0, Type::INT)),
        Stmt::declare(&width, id("local_size", 0, Type::INT)),
        Stmt::declare(&own_lanes, &builder.value_of(&lanes, "lane_count".into())),
        Stmt::declare(&slots, width.get() / &own_lanes),
        Stmt::declare(&lane, lane_number),
    ];
    body.extend(accumulators.start());
    body.push(Stmt::count(
        &first,
        id("group_id", 0, Type::LONG) * &slots,
        space.items(),
        id("group_count", 0, Type::LONG) * &slots,
        row.concat(),
    ));
    let parts = accumulators.parts(builder);
    body.extend(parts.store(&item, &width));
    let compiled =
        builder.compile(ROLE, "several work-items share the inner loops of each iteration", kernel.span, &[], body);

    let most = if kernel.folds.is_empty() { 1 << 22 } else { MOST_GROUPS };
    let mut host = vec![
        Stmt::declare(&size, builder.group_size(ROLE, LARGEST_GROUP)),
        Stmt::assign(&lanes, host_min(&lanes, &size)),
        Stmt::declare(&groups, host_min((space.items().cast(&Type::LONG) - 1) / (size.get() / &lanes) + 1, most)),
        builder.launch_groups(compiled, groups.get(), size.get()),
    ];
    host.extend(parts.total(builder, "rows_total", kernel.span, &groups, &accumulators.host_vars()));
    vec![
        Stmt::declare(&lanes, wanted),
        StmtKind::If(lanes.get().above(1).and(space.items().above(0)), host, one_each).into(),
    ]
}

struct Sharer {
    team: Team,
    is_active: Expr,
    own: BTreeSet<Var>,
    /// The code stores to user memory, so lanes must wait for each other between its parts.
    writes: bool,
}

impl Sharer {
    fn share(&self, builder: &mut Builder, code: &[Stmt], loops: &[(Var, Expr, Vec<Fold>)]) -> Vec<Stmt> {
        let shared_loop =
            |stmt: &Stmt| loops.iter().find(|(counter, ..)| stmt.is_loop() && stmt.declared() == Some(counter));
        let (mut shared, mut rest) = (Vec::new(), code);
        let mut has_written = false;
        while let Some(first) = rest.first() {
            let is_effect = has_effect(first, &self.own);
            let length = match shared_loop(first) {
                Some(_) => 1,
                None => rest
                    .iter()
                    .take_while(|stmt| shared_loop(stmt).is_none() && (is_effect || !has_effect(stmt, &self.own)))
                    .count(),
            };
            let (part, later) = rest.split_at(length);
            let touches_memory = part.iter().any(|stmt| stmt.any_expr(&Expr::is_indirect));
            if self.writes && touches_memory && (has_written || is_effect) && !shared.is_empty() {
                shared.push(Stmt::run("global_barrier", Vec::new()));
                has_written = false;
            }
            has_written |= is_effect;
            match (shared_loop(first), &first.kind) {
                (Some((_, trips, folds)), StmtKind::Counted(counted)) => {
                    shared.extend(self.shared_loop(builder, counted, trips, folds))
                }
                _ if is_effect => {
                    shared.extend(guarded(self.is_active.clone().and(self.team.lane.clone().equals(0)), part, later));
                    shared.extend(self.hand_on(part, later));
                }
                _ => shared.extend(guarded(self.is_active.clone(), part, later)),
            }
            rest = later;
        }
        shared
    }

    fn shared_loop(&self, builder: &mut Builder, counted: &Counted, trips: &Expr, folds: &[Fold]) -> Vec<Stmt> {
        let name = &counted.counter.name;
        // An unsigned step cannot overflow on its way past an `int` count.
        let ty = if trips.ty == Type::INT { Type::UINT } else { Type::LONG };
        let (step, count) = (
            Var::temporary(format!("{name}_number"), ty.clone()),
            Var::temporary(format!("{name}_count"), trips.ty.clone()),
        );
        let (mut code, accumulators) = Accumulators::of_kernel(folds);
        let mut inside = vec![Stmt::declare(&count, trips)];
        let mut start = counted.start.clone();
        if !start.operands().is_empty() {
            let first = Var::temporary(format!("first_{name}"), start.ty.clone());
            inside.push(Stmt::declare(&first, std::mem::replace(&mut start, first.get())));
        }
        let mut body = counted.body.clone();
        accumulators.instrument(builder, &mut body, &step);
        let steps = if ty == Type::UINT { step.get().cast(&Type::INT) } else { step.get() };
        body.insert(0, Stmt::declare(&counted.counter, advanced(counted, start, steps)));
        inside.push(Stmt::when(
            count.get().above(0),
            vec![Stmt::count(&step, &self.team.lane, count.get().cast(&ty), &self.team.count, body)],
        ));
        code.push(Stmt::when(self.is_active.clone(), inside));
        code.extend(accumulators.tree(&self.team, true));
        code.extend(accumulators.include_initial());
        code
    }

    /// Copies what lane 0 assigned in `part`, and `later` code uses, to the other lanes.
    fn hand_on(&self, part: &[Stmt], later: &[Stmt]) -> Vec<Stmt> {
        let needed = &(&liveness::assigned(part) & &self.own) & &liveness::exposed_reads(later);
        let (mut stores, mut loads) = (Vec::new(), Vec::new());
        for var in needed {
            let shared = group_array(format!("{}_shared", var.name), &var.ty, LARGEST_GROUP.into());
            stores.push(Stmt::assign(shared.get().index(&self.team.item), &var));
            loads.push(Stmt::assign(&var, shared.get().index(self.team.first())));
        }
        if stores.is_empty() { stores } else { [stores, vec![barrier()], loads, vec![barrier()]].concat() }
    }
}

/// `part` under a condition, with the variables that `later` needs declared outside it.
fn guarded(condition: Expr, part: &[Stmt], later: &[Stmt]) -> Vec<Stmt> {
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
