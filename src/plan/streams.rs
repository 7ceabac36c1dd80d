//! Takes the loads and stores out of a loop's body, or an iteration, so that they can run earlier or later in batches.
//!
//! A load may run early if nothing before it writes its element. A store may run late if all that reads its element
//! afterwards can take the value from a variable instead, as `x[j - 1]` does in a recurrence.

use super::names::{Names, elements, is_element};
use super::schedule::Scheduler;
use crate::analysis::{Access, Array, Checks, LoopId, Order, Poly, loop_set};
use crate::ir::{Expr, ExprKind, Space, Stmt, StmtKind, Var};
use crate::normalise::effects::{address_loads, unconditional_loads};
use crate::normalise::{liveness, zero};

/// How many steps back a recurrence may reach.
const LONGEST_MEMORY: usize = 4;
/// No shape has room for more streams, and each pair of them takes a proof.
const MOST_STORES: usize = 36;
const MOST_ACCESSES: usize = 512;

/// An element that each step surely loads or stores.
#[derive(Clone)]
pub struct Stream {
    /// It has the value before the body if that is a load, and after it if a store.
    pub var: Var,
    pub place: Expr,
    /// The access's position in the trace.
    pub access: usize,
    /// Neighbouring steps touch neighbouring elements, and neighbouring work-items would not.
    pub is_crosswise: bool,
    /// Each iteration of the innermost level touches the element after that of the one before.
    pub is_dense: bool,
}

#[derive(Default)]
pub struct Streamed {
    /// Declarations that any work-item can repeat, which the places need.
    pub names: Vec<Stmt>,
    pub loads: Vec<Stream>,
    /// It declares the variables of those stores that are not also loads.
    pub body: Vec<Stmt>,
    pub stores: Vec<Stream>,
    /// Declarations in front of the loop, for what the body remembers of earlier steps.
    pub memory: Vec<Stmt>,
    pub checks: Checks,
}

/// The loop whose body it is, and the variable that counts its steps from 0.
pub type Steps<'v> = Option<(LoopId, &'v Var)>;

struct Finder<'f, 'p, 't, 'a> {
    scheduler: &'f Scheduler<'p, 't, 'a>,
    names: &'f Names,
    /// The loops around one run of all steps.
    outer: &'f [LoopId],
    steps: Steps<'f>,
    found: Streamed,
    replacements: Vec<(&'a Expr, Expr)>,
    shifts: Vec<Stmt>,
}

/// Whether a value reads only what the nest never writes.
pub fn is_steady(scheduler: &Scheduler, value: &Expr) -> bool {
    let (trace, pointers) = (scheduler.trace(), scheduler.judge.pointers);
    elements(value).into_iter().all(|place| pointers.around(place).into_iter().all(|array| !trace.is_written(array)))
}

/// `accesses` are the positions in the trace of those that `code` makes.
pub fn streams(
    scheduler: &Scheduler,
    names: &mut Names,
    code: &[Stmt],
    accesses: std::ops::Range<usize>,
    (outer, steps): (&[LoopId], Steps),
) -> Option<Streamed> {
    let trace = scheduler.trace();
    let (own_names, mut body) = names.take(code, &|_, value, _| value.ty.is_pointer() && is_steady(scheduler, value));
    let takes_address = |part: &Expr| matches!(&part.kind, ExprKind::AddressOf(place) if place.is_indirect());
    if accesses.len() > MOST_ACCESSES || body.iter().any(|stmt| stmt.any_expr(&takes_address)) {
        return None;
    }
    let found = Streamed { names: own_names, ..Streamed::default() };
    let mut finder = Finder { scheduler, names, outer, steps, found, replacements: Vec::new(), shifts: Vec::new() };
    let mut sure = Vec::new();
    body.iter()
        .filter(|stmt| !stmt.is_loop())
        .flat_map(Stmt::exprs)
        .for_each(|expr| unconditional_loads(expr, &mut sure));
    for array in (0..trace.arrays.len()).filter(|&array| trace.arrays[array].space() == Space::Global) {
        let own: Vec<usize> = accesses.clone().filter(|&at| trace.accesses[at].array == array).collect();
        finder.delay_stores(&own, &body);
        own.iter()
            .filter(|&&at| sure.contains(&trace.accesses[at].place))
            .for_each(|&at| finder.advance_load(at, &own));
    }
    let Finder { mut found, replacements, shifts, .. } = finder;
    replace_in(&mut body, &replacements);
    let exposed = liveness::exposed_reads(&body);
    let (updated, fresh): (Vec<_>, Vec<_>) = found.stores.iter().partition(|store| exposed.contains(&store.var));
    found.loads.extend(updated.into_iter().cloned());
    let fresh = fresh.into_iter();
    found.body =
        fresh.map(|store| StmtKind::Declare(store.var.clone(), None).into()).chain(body).chain(shifts).collect();
    Some(found)
}

fn replace_in(stmts: &mut [Stmt], replacements: &[(&Expr, Expr)]) {
    fn replace(expr: &mut Expr, replacements: &[(&Expr, Expr)]) {
        match replacements.iter().find(|(place, _)| *place == expr) {
            Some((_, value)) => *expr = value.clone(),
            None => expr.operands_mut().into_iter().for_each(|operand| replace(operand, replacements)),
        }
    }
    for stmt in stmts {
        stmt.exprs_mut().into_iter().for_each(|expr| replace(expr, replacements));
        stmt.bodies_mut().into_iter().for_each(|body| replace_in(body, replacements));
    }
}

impl<'t, 'a> Finder<'_, '_, 't, 'a> {
    fn access(&self, at: usize) -> &'t Access<'a> {
        &self.scheduler.trace().accesses[at]
    }

    /// Whether another work-item can find the element at any time.
    fn is_addressable(&self, access: &Access) -> bool {
        let steers = address_loads(access.place).into_iter().filter(|part| is_element(part));
        access.place.ty.is_arithmetic()
            && self.names.roots(access.place).is_some()
            && self.scheduler.judge.pointers.around(access.place).len() == 1
            && steers.into_iter().all(|part| is_steady(self.scheduler, part))
    }

    fn stream(&self, at: usize) -> Stream {
        let Access { place, offset, size, rows, .. } = self.access(at);
        let counter = self.outer.last().map(|&id| &self.scheduler.trace().loops[id].counter);
        let slope = counter.and_then(|counter| offset.linear_in(counter)?.0.as_constant());
        let var = Var::temporary(super::member_name(place), place.ty.clone());
        Stream {
            var,
            place: (*place).clone(),
            access: at,
            is_crosswise: false,
            is_dense: rows.is_empty() && slope == Some(*size),
        }
    }

    fn precedes(&self, read: usize, write: usize, checks: &mut Checks) -> bool {
        self.scheduler.judge.prover.never_sees(
            self.access(read),
            self.access(write),
            write < read,
            self.outer.len(),
            checks,
        )
    }

    fn advance_load(&mut self, at: usize, all: &[usize]) {
        let (read, mut checks) = (self.access(at), Checks::default());
        if self.replacements.iter().any(|(place, _)| *place == read.place) || !self.is_addressable(read) {
            return;
        }
        // Equal places are replaced together.
        let (alike, others): (Vec<usize>, Vec<usize>) =
            all.iter().partition(|&&other| self.access(other).place == read.place);
        let mut writes = others.into_iter().filter(|&other| self.access(other).is_write);
        let Some(&last) = alike.iter().rev().find(|&&other| !self.access(other).is_write) else { return };
        let own_writes: Vec<usize> = alike.into_iter().filter(|&other| self.access(other).is_write).collect();
        if own_writes.is_empty() && writes.all(|write| self.precedes(last, write, &mut checks)) {
            let load = self.stream(at);
            self.replacements.push((read.place, load.var.get()));
            self.found.loads.push(load);
            self.found.checks.extend(checks);
        }
    }

    /// How many steps ago `write` wrote the element that `other` touches.
    fn distance(&self, write: &Access, other: &Access) -> Option<usize> {
        let parts = |access: &Access| access.rows.iter().chain([&access.offset]).cloned().collect::<Vec<Poly>>();
        let earlier = |by: usize| {
            let counter = &self.scheduler.trace().loops[self.steps?.0].counter;
            let shifted = |part: Poly| Some(&part - part.linear_in(counter)?.0 * by as i128);
            parts(write).into_iter().map(shifted).collect::<Option<Vec<Poly>>>()
        };
        if other.place.ty != write.place.ty || !self.is_addressable(other) {
            return None;
        }
        (0..=LONGEST_MEMORY)
            .find(|&by| if by == 0 { other.same_cell(write) } else { earlier(by) == Some(parts(other)) })
    }

    /// Makes streams of all stores into one array, or of none.
    fn delay_stores(&mut self, all: &[usize], body: &[Stmt]) -> Option<()> {
        let (prover, same, mut checks) = (self.scheduler.judge.prover, loop_set(self.outer), Checks::default());
        let is_sure =
            |place: &Expr| body.iter().any(|stmt| matches!(&stmt.kind, StmtKind::Assign(own, _) if own == place));
        let mut cells: Vec<usize> = Vec::new();
        for &at in all.iter().filter(|&&at| self.access(at).is_write) {
            let write = self.access(at);
            if is_sure(write.place)
                && self.is_addressable(write)
                && !cells.iter().any(|&cell| self.access(cell).same_cell(write))
            {
                cells.push(at);
            }
        }
        if cells.len() > MOST_STORES {
            return None;
        }
        // For each access, the cell that it is, and how many steps ago.
        let mut uses: Vec<(usize, usize, usize)> = Vec::new();
        for &at in all {
            let access = self.access(at);
            let known = cells.iter().find_map(|&cell| Some((cell, self.distance(self.access(cell), access)?)));
            if access.is_write && known.is_none_or(|(_, distance)| distance > 0) {
                return None;
            }
            for &cell in cells.iter().filter(|&&cell| known.is_none_or(|(own, _)| own != cell)) {
                match known {
                    Some(_) => {
                        checks.extend(prover.prove_apart(&[access], &[self.access(cell)], same, Order::Any).ok()?)
                    }
                    None => {
                        let mut writes = all.iter().filter(|&&write| self.access(write).is_write);
                        writes.all(|&write| self.precedes(at, write, &mut checks)).then_some(())?
                    }
                }
            }
            uses.extend(known.map(|(cell, distance)| (at, cell, distance)));
        }
        for (&cell, (id, _)) in cells.iter().flat_map(|cell| Some(cell).zip(self.steps)) {
            let write = [self.access(cell)];
            checks.extend(prover.prove_apart(&write, &write, same, Order::Differ(id)).ok()?);
        }
        self.found.checks.extend(checks);
        for cell in cells {
            let own: Vec<(usize, usize)> =
                uses.iter().filter(|each| each.1 == cell).map(|each| (each.0, each.2)).collect();
            self.hold(cell, &own);
        }
        Some(())
    }

    /// Keeps a stored element in a variable, for the accesses that use it so many steps later.
    fn hold(&mut self, cell: usize, uses: &[(usize, usize)]) {
        let store = self.stream(cell);
        let mut values = vec![store.var.clone()];
        for _ in 0..uses.iter().map(|(_, distance)| *distance).max().unwrap_or(0) {
            let earlier = Var::temporary(store.var.name.replace("_value", "_before"), store.var.ty.clone());
            self.found.memory.push(Stmt::declare(&earlier, zero(&earlier.ty)));
            self.shifts.insert(0, Stmt::assign(&earlier, &values[values.len() - 1]));
            values.push(earlier);
        }
        for &(at, distance) in uses {
            let (place, value) = (self.access(at).place, values[distance].get());
            self.replacements.push(match self.steps.filter(|_| distance > 0) {
                Some((_, step)) => (place, Expr::select(step.get().below(distance as i32), place.clone(), value)),
                None => (place, value),
            });
        }
        self.found.stores.push(store);
    }
}

impl Streamed {
    pub fn all(&self) -> impl Iterator<Item = &Stream> {
        self.loads.iter().chain(&self.stores)
    }

    /// Marks the streams that lie better along one loop than along the `fastest`.
    pub fn orient(&mut self, scheduler: &Scheduler, along: LoopId, fastest: LoopId) {
        for stream in self.loads.iter_mut().chain(&mut self.stores) {
            let access = &scheduler.trace().accesses[stream.access..=stream.access];
            let [along, across] = [along, fastest].map(|id| super::band::stride_cost(scheduler, access, id));
            stream.is_crosswise = is_private(scheduler, &access[0]) || (along > 0 && along * 4 <= across);
        }
    }
}

pub fn is_private(scheduler: &Scheduler, access: &Access) -> bool {
    matches!(scheduler.trace().arrays[access.array], Array::Private(_))
}
