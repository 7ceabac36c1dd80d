//! A few iterations that each reduce a long column. Rows of lanes would leave most of a device idle, so one kernel
//! reduces parts of every column, and a second combines each column's parts in a fixed order.

use super::accumulate::{Accumulators, Team};
use super::chunks::Space;
use super::device::{global_barrier, id, least, strided};
use super::launch::{Builder, host_max, host_min};
use super::map;
use crate::ir::{Expr, Stmt, StmtKind, Type, Var};
use crate::plan::{Kernel, advanced};

const ROLE: &str = "columns";
const TOTALS: &str = "column_totals";
/// The work-items that fill a large device.
const ITEMS: i32 = 1 << 18;
const MOST_COLUMNS: i32 = 4096;
const SHORTEST_COLUMN: i32 = 4096;
const SHORTEST_PART: i32 = 32;

/// Chooses between this shape and `otherwise`. No column is longer than `length`.
pub fn launch_or(
    builder: &mut Builder,
    kernel: &Kernel,
    space: &Space,
    length: &Expr,
    otherwise: Vec<Stmt>,
) -> Vec<Stmt> {
    let Some((at, shared)) = kernel.column_loop() else { return otherwise };
    let (before, StmtKind::Counted(counted), after) =
        (&kernel.code[..at], &kernel.code[at].kind, &kernel.code[at + 1..])
    else {
        return otherwise;
    };
    let [parts, each, column, part, number] =
        ["parts", "part_length", "column", "part", "number"].map(|name| Var::temporary(name, Type::LONG));
    let columns = space.items().cast(&Type::LONG);
    let mut host = vec![
        Stmt::declare(&parts, host_max(host_min(Expr::from(ITEMS) / &columns, length.clone() / SHORTEST_PART), 1)),
        Stmt::declare(&each, host_max(length, 0) / &parts + 1),
    ];
    let (start, accumulators) = Accumulators::of_kernel(&shared.folds, Type::LONG);
    let cells = accumulators.cells();
    let mut slot_of = |cell: &Var| {
        let all = builder.room(&format!("{}_parts", cell.name), &cell.ty, columns.clone() * &parts, &mut host);
        all.get().index(column.get() * &parts + &part)
    };
    let slots: Vec<Expr> = cells.iter().map(&mut slot_of).collect();
    let in_column = |code: Vec<Stmt>| space.at(kernel, &column, [before, &start, &code].concat());

    let mut body = counted.body.clone();
    accumulators.instrument(builder, &mut body, &number);
    body.insert(0, Stmt::declare(&counted.counter, advanced(counted, counted.start.clone(), number.get())));
    let end = least((part.get() + 1) * &each, shared.trips.clone());
    let mut walk = vec![strided(&number, part.get() * &each, end, 1.into(), 8, body)];
    walk.extend(slots.iter().zip(&cells).map(|(slot, cell)| Stmt::assign(slot, cell)));
    let item = id("global_id", 0, Type::LONG);
    let place = vec![Stmt::declare(&column, item.clone() % &columns), Stmt::declare(&part, item / &columns)];
    let summary = "one work-item for each part of each iteration's inner loop";
    let (count, code) = ([columns.clone() * &parts], [place, in_column(walk)].concat());
    host.extend(map::grid(builder, kernel, ROLE, summary, &count, code));

    let [item, size] = ["item", "group_size"].map(|name| Var::temporary(name, Type::INT));
    let mut total = vec![Stmt::count(&part, &item, &parts, &size, accumulators.absorb(&cells, &slots))];
    total.extend(accumulators.tree(&Team::whole_group(&item, &size), false));
    total.push(global_barrier());
    total.push(Stmt::when(item.get().equals(0), [&accumulators.include_initial(), after].concat()));
    let place = vec![
        Stmt::declare(&item, id("local_id", 0, Type::INT)),
        Stmt::declare(&size, id("local_size", 0, Type::INT)),
        Stmt::declare(&column, id("group_id", 0, Type::LONG)),
    ];
    let summary = "a group combines the parts of each iteration, and ends it";
    let compiled = builder.compile(TOTALS, summary, kernel.span, &[], [place, in_column(total)].concat());
    host.push(builder.launch_groups(compiled, columns.clone(), builder.group_size(TOTALS, 0)));

    let is_long = length.clone().at_least(host_max(columns.clone() * 8, SHORTEST_COLUMN));
    let is_made = columns.clone().above(0).and(builder.wants(ROLE, columns.at_most(MOST_COLUMNS).and(is_long)));
    vec![StmtKind::If(is_made, host, otherwise).into()]
}
