//! Several work-items for each iteration, sharing its inner loops. How many is chosen at run time from the sizes.

use super::accumulate::{Accumulators, LARGEST_GROUP, MOST_GROUPS, Parts, Team};
use super::chunks::Space;
use super::device::id;
use super::lanes::{HELD_PER_LANE, Sharer};
use super::launch::{Builder, Compiled, host_max, host_min, size_of};
use super::long_rows::{Deferral, WORD_BITS};
use crate::ir::{Stmt, StmtKind, Type, Var};
use crate::plan::{Kernel, RowLength, Rows, flattened, has_effect};

/// The groups that take the long rows, and the most that take the others.
const LONG_ROW_GROUPS: i32 = 1024;
const MOST_ROW_GROUPS: i32 = 1 << 22;
const SMALLEST_GROUP: i32 = 64;

/// Chooses between this shape and `one_each`, which gives each iteration one item.
pub fn launch_or(builder: &mut Builder, kernel: &Kernel, space: &Space, one_each: Vec<Stmt>) -> Vec<Stmt> {
    let Some(rows) = &kernel.rows else { return one_each };
    let length = match &rows.length {
        RowLength::Known(length) => length.clone(),
        RowLength::ShareOf(array) => {
            let [first, end] = builder.window(*array);
            (end - first) / size_of(builder.nest.pointers.arrays[*array].element()) / host_max(space.items(), 1)
        }
    };
    let lanes = Var::temporary("lanes", Type::LONG);
    let wanted = builder.output.runtime(
        "kernlift_lanes",
        vec![space.items(), length.clone(), i32::from(rows.is_contiguous).into()],
        Type::LONG,
    );
    let mut shared = Variant { kernel, rows, space, lanes: &lanes, role: "rows", holds: false }.launch(builder);
    if !rows.held.is_empty() {
        let held = Variant { kernel, rows, space, lanes: &lanes, role: "short_rows", holds: true }.launch(builder);
        let room = host_min(&lanes, builder.group_size("short_rows", LARGEST_GROUP as i32)) * HELD_PER_LANE;
        shared = vec![StmtKind::If(length.clone().at_most(room), held, shared).into()];
    }
    let choice = StmtKind::If(lanes.get().above(1).and(space.items().above(0)), shared, one_each);
    super::columns::launch_or(builder, kernel, space, &length, vec![Stmt::declare(&lanes, wanted), choice.into()])
}

struct Variant<'v> {
    kernel: &'v Kernel,
    rows: &'v Rows,
    space: &'v Space,
    lanes: &'v Var,
    role: &'static str,
    /// Each lane keeps its part of the row in registers.
    holds: bool,
}

impl Variant<'_> {
    fn launch(&self, builder: &mut Builder) -> Vec<Stmt> {
        let Variant { kernel, space, lanes, .. } = *self;
        let [size, groups] = ["group_size", "groups"].map(|name| Var::temporary(name, Type::LONG));
        let most = if kernel.folds.is_empty() { MOST_ROW_GROUPS } else { MOST_GROUPS - LONG_ROW_GROUPS };
        // The rows of a group wait for each other at each barrier, so there are few unless they share cache lines.
        let is_alone = self.rows.is_contiguous && !self.rows.loops.iter().any(|each| each.is_uneven);
        let wanted = if is_alone { host_max(lanes, SMALLEST_GROUP) } else { (LARGEST_GROUP as i32).into() };
        let mut host = vec![
            Stmt::declare(&size, builder.group_size(self.role, wanted)),
            Stmt::assign(lanes, host_min(lanes, &size)),
            Stmt::declare(&groups, host_min((space.items().cast(&Type::LONG) - 1) / (size.get() / lanes) + 1, most)),
        ];
        let deferral = self.deferral(builder, &mut host);
        let accumulators = Accumulators::of_host(builder, &kernel.folds);
        let parts = accumulators.parts(builder);
        let compiled = self.compile(builder, &accumulators, &parts, deferral.as_ref());
        host.push(builder.launch_groups(compiled.clone(), groups.get(), size.get()));
        if let Some(deferral) = deferral {
            let long_groups = host_min(&deferral.words, LONG_ROW_GROUPS);
            host.extend([Stmt::assign(&deferral.earlier_groups, &groups), Stmt::assign(lanes, &size)]);
            host.push(builder.launch_groups(compiled, long_groups.clone(), size.get()));
            host.extend((!kernel.folds.is_empty()).then(|| Stmt::assign(&groups, groups.get() + long_groups)));
        }
        host.extend(parts.total(
            builder,
            &format!("{}_total", self.role),
            kernel.span,
            &groups,
            &accumulators.host_vars(),
        ));
        host
    }

    /// Where the data decides the rows' lengths, a first launch marks the long ones, and a second takes those.
    fn deferral(&self, builder: &mut Builder, host: &mut Vec<Stmt>) -> Option<Deferral> {
        let first = self.rows.loops.first().filter(|first| first.is_uneven)?;
        let own = crate::ir::declared_vars(&self.kernel.code);
        let mut before = self.kernel.code.iter().take_while(|stmt| stmt.declared() != Some(&first.counter));
        if before.any(|stmt| has_effect(stmt, &own)) {
            return None;
        }
        let [words, earlier_groups] = ["words", "earlier_groups"].map(|name| Var::temporary(name, Type::LONG));
        host.extend([Stmt::declare(&words, self.space.items() / WORD_BITS + 1), Stmt::declare(&earlier_groups, 0)]);
        let marks = builder.room_of("long_rows", &Type::UINT, words.get(), true, host);
        Some(Deferral { marks, words, earlier_groups })
    }

    fn compile(
        &self,
        builder: &mut Builder,
        accumulators: &Accumulators,
        parts: &Parts,
        deferral: Option<&Deferral>,
    ) -> Compiled {
        let Variant { kernel, rows, space, .. } = *self;
        let [item, size, lanes, slots, lane, is_active] =
            ["item", "group_size", "lanes", "rows_per_group", "lane", "has_row"]
                .map(|name| Var::temporary(name, Type::INT));
        let [first, row, count] = ["first_row", "row", "row_count"].map(|name| Var::temporary(name, Type::LONG));
        let (lane_number, slot, step) = match rows.is_contiguous {
            true => (item.get() % &lanes, item.get() / &lanes, 1.into()),
            false => (item.get() / &slots, item.get() % &slots, slots.get()),
        };
        let mut code = flattened(kernel.code.clone());
        accumulators.instrument(builder, &mut code, &row);
        let team = Team { item: item.get(), lane: lane.get(), count: lanes.get(), step };
        let sharer = Sharer { rows, team, row: &row, is_active: &is_active, holds: self.holds, deferral };
        let each = [
            vec![Stmt::declare(&is_active, row.get().below(&count))],
            space.at(kernel, &row, sharer.share(builder, code)),
        ]
        .concat();
        let (group, groups) = (id("group_id", 0, Type::LONG), id("group_count", 0, Type::LONG));
        let walk = match deferral {
            Some(deferral) => deferral.walk(&row, slot, (&count, &slots), &item, each),
            None => {
                let each = [vec![Stmt::declare(&row, first.get() + slot)], each].concat();
                Stmt::count(&first, group * &slots, &count, groups * &slots, each)
            }
        };
        let mut body = vec![
            Stmt::declare(&item, id("local_id", 0, Type::INT)),
            Stmt::declare(&size, id("local_size", 0, Type::INT)),
            Stmt::declare(&lanes, &builder.value_of(self.lanes, "lane_count".into())),
            Stmt::declare(&slots, size.get() / &lanes),
            Stmt::declare(&lane, lane_number),
            Stmt::declare(&count, space.items()),
        ];
        body.extend(accumulators.start());
        body.push(walk);
        body.extend(parts.store_after(
            &item,
            &size,
            deferral.map_or(0.into(), |deferral| deferral.earlier_groups.get()),
        ));
        let summary = if self.holds {
            "the same for rows that fit the work-items' registers"
        } else {
            "several work-items share the inner loops of each iteration"
        };
        builder.compile(self.role, summary, kernel.span, &[], body)
    }
}
