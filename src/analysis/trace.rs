//! What symbolic execution of a nest finds: its loops, its arrays and every access, in program order.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

use super::atom::{Atom, AtomKind, Loops, Symbols};
use super::cond::{Cond, Path};
use super::poly::{Poly, gcd};
use crate::base::{Diagnostic, Span};
use crate::ir::{Counted, Expr, Space, Stmt, StmtKind, Type, Var};

pub type LoopId = usize;
pub type ArrayId = usize;

#[derive(Default)]
pub struct Trace<'a> {
    pub symbols: Symbols,
    /// Outer loops come before those inside them.
    pub loops: Vec<LoopInfo<'a>>,
    pub arrays: Vec<Array>,
    pub accesses: Vec<Access<'a>>,
    /// Each subscript, bound and condition has its mathematical value if these hold.
    pub assumptions: Vec<Cond>,
    /// The arrays that each pointer variable may point into.
    pub pointees: BTreeMap<Var, BTreeSet<ArrayId>>,
    pub null_tested: BTreeSet<ArrayId>,
    /// The greatest length of each VLA, unless the data decides it.
    pub lengths: BTreeMap<Var, Poly>,
    /// If set, the rest is incomplete.
    pub problem: Option<Diagnostic>,
}

pub struct LoopInfo<'a> {
    pub stmt: &'a Stmt,
    /// The loops around it, outermost first.
    pub outer: Vec<LoopId>,
    pub counter: Atom,
    /// The first value of the user's counter, and its signed step.
    pub course: Option<(Poly, Poly)>,
    pub path: Path,
    /// What may end it before its count is reached.
    pub early_exit: Option<Span>,
    pub accesses: Range<usize>,
    /// The unknown that stands for each changing integer at the start of an iteration.
    pub entry_values: BTreeMap<Var, Poly>,
    /// Variables that each iteration advances by the same amount; pointers in bytes.
    pub inductions: Vec<(Var, Poly)>,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Array {
    /// What a pointer that the host passes in points to.
    Host(Var),
    /// What the pointers stored in another array, at `offset` plus any multiple of `stride`, point to.
    Rows { table: ArrayId, stride: i128, offset: i128, element: Type, name: String },
    /// A variable of the nest, or a constant table.
    Private(Var),
}

#[derive(Clone)]
pub struct Access<'a> {
    pub place: &'a Expr,
    pub array: ArrayId,
    /// For rows, the offset of the row's pointer in each table on the way.
    pub rows: Vec<Poly>,
    /// In bytes, like `size`.
    pub offset: Poly,
    pub size: i128,
    pub is_write: bool,
    pub loops: Vec<LoopId>,
    pub path: Path,
    /// The bytes per step of a subscript that is computed in 32 bits and makes up the offset.
    pub int_scale: Option<i128>,
}

pub fn loop_set(loops: &[LoopId]) -> Loops {
    loops.iter().fold(0, |set, id| set | 1 << id)
}

impl<'a> Trace<'a> {
    pub fn loop_of(&self, stmt: &Stmt) -> Option<LoopId> {
        self.loops.iter().position(|info| std::ptr::eq(info.stmt, stmt))
    }

    pub fn accesses_in(&self, id: LoopId) -> &[Access<'a>] {
        &self.accesses[self.loops[id].accesses.clone()]
    }

    /// The accesses that these statements make.
    pub fn accesses_of(&self, stmts: &[Stmt]) -> Vec<&Access<'a>> {
        self.accesses_by_part(&[stmts]).remove(0)
    }

    pub fn accesses_by_statement(&self, stmts: &[Stmt]) -> Vec<Vec<&Access<'a>>> {
        self.accesses_by_part(&Vec::from_iter(stmts.chunks(1)))
    }

    fn accesses_by_part(&self, parts: &[&[Stmt]]) -> Vec<Vec<&Access<'a>>> {
        let (mut places, mut found) = (BTreeMap::new(), vec![Vec::new(); parts.len()]);
        for (at, part) in parts.iter().enumerate() {
            crate::ir::each_expr(part, &mut |expr| _ = places.insert(std::ptr::from_ref(expr), at));
        }
        for access in &self.accesses {
            places.get(&std::ptr::from_ref(access.place)).into_iter().for_each(|&at| found[at].push(access));
        }
        found
    }

    /// The arrays in user memory.
    pub fn shared_arrays(&self) -> impl Iterator<Item = ArrayId> {
        (0..self.arrays.len()).filter(|&array| !matches!(self.arrays[array], Array::Private(_)))
    }

    pub fn is_written(&self, array: ArrayId) -> bool {
        self.accesses.iter().any(|access| access.array == array && access.is_write)
    }

    /// Whether a value read from the array decides an address or a trip count.
    pub fn steers(&self, array: ArrayId) -> bool {
        let addresses = self.accesses.iter().flat_map(|access| access.rows.iter().chain([&access.offset]));
        let steers = self.arrays.iter().any(|other| matches!(other, Array::Rows { table, .. } if *table == array));
        steers || reads_from(array, addresses.chain(self.loops.iter().filter_map(|info| info.counter.trips.get())))
    }

    /// Whether a value read from the array decides if some access happens.
    pub fn gates(&self, array: ArrayId) -> bool {
        reads_from(array, self.accesses.iter().flat_map(|access| &access.path).flat_map(Cond::polys))
    }

    /// The value in terms of the variables that are in scope within these loops.
    pub fn in_variables(&self, value: &Poly, loops: &[LoopId]) -> Option<Poly> {
        let mut value = value.clone();
        for info in loops.iter().rev().map(|&id| &self.loops[id]) {
            let (slope, rest) = value.linear_in(&info.counter)?;
            if !slope.is_zero() {
                let ((start, step), counter) = (info.course.as_ref()?, &info.counted()?.counter);
                let gone = self.symbols.host(counter.get(), counter.ty.as_int()?.range()) - start;
                value = rest + slope * self.symbols.quotient(&gone, step);
            }
        }
        value.is_invariant().then_some(value)
    }

    /// All that holds where the access happens: its path, and that each loop around it is running.
    pub fn domain(&self, access: &Access) -> Vec<Cond> {
        self.running(&access.loops).chain(access.path.iter().cloned()).collect()
    }

    /// That each of these loops is within its count.
    pub fn running(&self, loops: &[LoopId]) -> impl Iterator<Item = Cond> {
        loops.iter().filter_map(|&id| {
            let counter = &self.loops[id].counter;
            Some(is_below(&counter.into(), counter.trips.get()?))
        })
    }
}

fn reads_from<'p>(array: ArrayId, values: impl Iterator<Item = &'p Poly>) -> bool {
    let mut found = false;
    for atom in values.flat_map(Poly::atoms) {
        atom.each(&mut |atom| found |= matches!(atom.kind, AtomKind::Load(from, ..) if from == array));
    }
    found
}

/// `value < limit`, with a limit that is a minimum or a quotient taken apart, which keeps it affine and convex.
fn is_below(value: &Poly, limit: &Poly) -> Cond {
    let shift = limit.constant_part();
    match limit.atoms().next().filter(|atom| limit - shift == Poly::from(*atom)).map(|atom| &atom.kind) {
        Some(AtomKind::Min(a, b)) => Cond::all([is_below(value, &(a + shift)), is_below(value, &(b + shift))]),
        Some(AtomKind::Floor(whole, by)) if by.as_constant().is_some() => {
            is_below(&((value - shift + 1) * by - 1), whole)
        }
        _ => Cond::NonNegative(limit - value - 1),
    }
}

impl<'a> LoopInfo<'a> {
    pub fn counted(&self) -> Option<&'a Counted> {
        if let StmtKind::Counted(counted) = &self.stmt.kind { Some(counted) } else { None }
    }

    /// The course of a loop that counts by one, up or down.
    pub fn unit_count(&self) -> Option<(&Poly, i128)> {
        let (start, step) = self.course.as_ref()?;
        Some((start, step.as_constant().filter(|step| step.abs() == 1)?))
    }

    /// How many iterations run, if that is fixed when the loop starts. Below 1 means none.
    pub fn trips(&self) -> Option<&Poly> {
        self.counter.trips.get().filter(|_| self.early_exit.is_none())
    }
}

impl Array {
    pub fn name(&self) -> &str {
        match self {
            Array::Host(var) | Array::Private(var) => &var.name,
            Array::Rows { name, .. } => name,
        }
    }

    pub fn element(&self) -> &Type {
        match self {
            Array::Host(var) => var.ty.element().unwrap_or(&var.ty).innermost(),
            Array::Private(var) if var.ty.is_pointer() => var.ty.element().unwrap_or(&var.ty).innermost(),
            Array::Private(var) => var.ty.innermost(),
            Array::Rows { element, .. } => element.innermost(),
        }
    }

    pub fn space(&self) -> Space {
        match self {
            Array::Private(var) if var.constant.is_some() => Space::Constant,
            Array::Private(var) if !var.ty.is_pointer() => Space::Private,
            _ => Space::Global,
        }
    }
}

/// The bytes that an access can reach whatever its variables are: `size` of them from `start`, every `period`, and at
/// offsets within `range`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Residue {
    start: i128,
    size: i128,
    period: i128,
    range: (i128, i128),
}

impl Residue {
    pub fn of(offset: &Poly, size: i128) -> Residue {
        let start = offset.constant_part();
        Residue { start, size, period: (offset - start).content(), range: offset.range() }
    }

    /// False for two members of a struct, for a place before all that a loop walks, and for constant places apart.
    pub fn may_meet(self, other: Residue) -> bool {
        let gap = other.start - self.start;
        match gcd(self.period, other.period) {
            _ if self.range.1 + self.size <= other.range.0 || other.range.1 + other.size <= self.range.0 => false,
            0 => true,
            period => gap.rem_euclid(period) < self.size || (-gap).rem_euclid(period) < other.size,
        }
    }
}

impl Access<'_> {
    pub fn may_meet(&self, other: &Access) -> bool {
        self.array == other.array && self.residue().may_meet(other.residue())
    }

    pub fn residue(&self) -> Residue {
        Residue::of(&self.offset, self.size)
    }

    pub fn same_cell(&self, other: &Access) -> bool {
        (self.array, &self.rows, &self.offset, self.size) == (other.array, &other.rows, &other.offset, other.size)
    }

    pub fn address_varies(&self) -> Loops {
        self.rows.iter().fold(self.offset.varies(), |loops, row| loops | row.varies())
    }

    pub fn address_is_known(&self) -> bool {
        self.offset.is_known() && self.rows.iter().all(Poly::is_known)
    }

    /// Whether `later`, which follows in program order, runs only after this has, in the same iteration.
    pub fn dominates(&self, later: &Access) -> bool {
        later.loops.starts_with(&self.loops)
            && self.path.len() <= later.path.len()
            && self.path.iter().zip(&later.path).all(|(own, other)| own == other || other.implies(own))
    }
}
