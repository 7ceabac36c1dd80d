//! The plan of one mark.

use std::collections::{BTreeMap, BTreeSet};

use super::{Tiles, Traffic};
use crate::analysis::{Array, ArrayId, Check, Fold, How, LoopId, Operator, SparseWork};
use crate::base::{Diagnostic, Span};
use crate::ir::{Counted, Expr, ExprKind, Function, LoopReport, NestReport, Space, Stmt, StmtKind, Type, Var};

pub struct Plan {
    pub function: Function,
    /// The whole function as one region, or runs of its statements.
    pub regions: Vec<Region>,
    pub is_whole_function: bool,
    pub nests: Vec<Nest>,
    pub loops: Vec<LoopReport>,
    pub notes: Vec<Diagnostic>,
}

/// Statements that the launcher runs as one transaction.
pub struct Region {
    pub span: Span,
    /// Host code, in which [`NEST`] stands for each nest.
    pub body: Vec<Stmt>,
    /// The outer variables whose values it needs, and those that it hands on.
    pub inputs: BTreeSet<Var>,
    pub outputs: BTreeSet<Var>,
    /// The outer locals that other code can reach by address.
    pub in_memory: BTreeSet<Var>,
}

/// An intrinsic whose argument is a position in [`Plan::nests`].
pub const NEST: &str = "nest";
/// In host code, an intrinsic for the most iterations that one group should take.
pub const GROUP_WORK: &str = "group_work";
/// In [flattened](super::flattened) code, an intrinsic which says that the rest runs only if its argument holds.
pub const ONLY_IF: &str = "only_if";
/// In a probe, an intrinsic whose argument is the address of a place that the kernel would touch.
/// It is true if the place is on the device.
pub const TOUCH: &str = "touch";
/// In a probe, an intrinsic which says that code was skipped for want of a value.
pub const INCOMPLETE: &str = "incomplete";

pub const WRONG_GUESS: &str = "a step changes the row or column that its other iterations read";

/// Loops whose arrays are checked and bound together.
pub struct Nest {
    pub span: Span,
    /// Host code that moves cells into variables, and back.
    pub setup: Vec<Stmt>,
    pub finish: Vec<Stmt>,
    pub cells: Vec<Cell>,
    pub checks: Vec<Check>,
    /// False if nothing would run, so that nothing need be checked.
    pub runs: Expr,
    pub arrays: Vec<ArrayPlan>,
    /// Pointers to device memory that only this nest's kernels use, and their elements.
    pub temporaries: Vec<(Var, Expr)>,
    /// Pairs of positions in `arrays` that may be one array, and under what condition.
    pub coincidences: Vec<(usize, usize, Expr)>,
    pub pointers: Pointers,
    pub work: Expr,
    pub sparse_work: Option<SparseWork>,
    pub is_vectorisable: bool,
    /// Its assertions are tested once, after all its steps, and fail for [`WRONG_GUESS`].
    pub is_guessing: bool,
    pub steps: Vec<Step>,
    /// One group runs all the steps, in one launch.
    pub is_one_group: bool,
    pub pieces: Option<Pieces>,
    pub report: NestReport,
    /// Locals that the nest reaches by address, so that they must be the user's own and not a launcher's.
    pub addressed: BTreeSet<Var>,
}

impl Nest {
    pub fn any_scatter(&self, test: impl Fn(&Scatter) -> bool) -> bool {
        let mut found = false;
        Step::each_kernel(&self.steps, &mut |kernel| found |= kernel.scatters.iter().any(&test));
        found
    }

    pub fn has_atomic_updates(&self) -> bool {
        self.any_scatter(|scatter| matches!(scatter.kind, ScatterKind::Update(_)))
    }
}

/// How the nest's one kernel can run a part of its outermost level at a time.
pub struct Pieces {
    /// Otherwise the nest runs in another way.
    pub when: Expr,
    /// That level's number and count.
    pub number: Var,
    pub iterations: Expr,
    /// The kernel in its plain shape, for `count` iterations from `first`.
    pub piece: Box<Kernel>,
    pub first: Var,
    pub count: Var,
    /// The whole kernel has a much faster shape.
    pub is_last_resort: bool,
    /// The bytes by which an array's accesses move with each iteration, and a first and end byte for iteration 0.
    pub slices: Vec<(ArrayId, [Expr; 3])>,
}

/// User memory that the nest holds in a variable.
#[derive(Clone)]
pub struct Cell {
    pub place: Expr,
    pub when: Expr,
    pub is_written: bool,
}

pub struct ArrayPlan {
    pub id: ArrayId,
    pub name: String,
    pub element: Type,
    /// Bytes per step of the touches.
    pub unit: i128,
    pub touches: Vec<TouchPlan>,
    pub is_probed: bool,
    /// What happens to the elements that only a probe finds.
    pub probed_how: How,
    /// For a probed array, the first and end byte of all that it could touch, if that is likely to be near.
    pub hull: Option<[Expr; 2]>,
    pub is_written: bool,
    pub is_null_tested: bool,
    /// Whether the original reads an element depends on a running value, so the kernel may read more.
    pub is_read_ahead: bool,
    /// The bytes per step of its 32-bit subscripts, if they could overflow.
    pub int_scale: Option<i128>,
}

pub struct TouchPlan {
    pub how: How,
    pub when: Expr,
    pub first: Expr,
    /// Each is a `kernlift_axis`.
    pub axes: Vec<Expr>,
}

pub enum Step {
    Launch(Box<Kernel>),
    /// Scalar code.
    Host(Stmt),
    /// A loop on the host; its own body is empty.
    Repeat(Counted, Vec<Step>),
    Choose(Expr, Vec<Step>, Vec<Step>),
    /// The same as `Repeat`, for a loop that one group can also run in one launch, and the work of one iteration.
    RepeatOrGroup(Counted, Vec<Step>, Expr),
    /// A kernel whose iterations depend on each other. No dependence runs backward along any level, once each number
    /// has had these multiples of the outer ones added.
    Waves(Box<Kernel>, Vec<Vec<i32>>),
}

/// Where in the nest's trace some of a kernel's code comes from.
#[derive(Clone, Default)]
pub struct Origin {
    /// The loops that the band's levels stand for.
    pub levels: Vec<LoopId>,
    pub accesses: Vec<usize>,
}

pub struct Kernel {
    pub span: Span,
    pub origin: Origin,
    /// The loops whose iterations are spread over work-items, outermost first. With none, one item runs the code.
    pub band: Vec<Level>,
    /// Positions in `band`, with the one that neighbouring items should differ in first.
    pub order: Vec<usize>,
    /// One iteration, in terms of the levels' numbers.
    pub code: Vec<Stmt>,
    pub folds: Vec<Fold>,
    /// For scans: the code that only advances them.
    pub advance: Vec<Stmt>,
    /// Later code reads what the scans end with.
    pub needs_totals: bool,
    pub scatters: Vec<Scatter>,
    pub rows: Option<Rows>,
    pub tiles: Option<Tiles>,
    pub traffic: Option<Traffic>,
    /// The code without side effects that finds the windows of probed arrays.
    pub probe: Option<Vec<Stmt>>,
    /// For arrays whose writers must be found beforehand.
    pub claims: BTreeMap<ArrayId, Claims>,
    /// The greatest length of each array that the code declares and that is too large to be private.
    pub scratch: Vec<(Var, Expr)>,
    /// What the levels' counts need at the launch, beyond the nest's checks.
    pub checks: Vec<Check>,
    /// The group and tile sizes that the mark asks for.
    pub group: Vec<u32>,
    pub tile: Vec<u32>,
}

/// An iteration's code reduced to a [`TOUCH`] for each write of one array, and for each access.
pub struct Claims {
    pub writes: Vec<Stmt>,
    pub all: Vec<Stmt>,
}

impl Kernel {
    /// Whether it has a shape that a piece of it lacks.
    pub fn has_special_shape(&self) -> bool {
        self.tiles.is_some() || self.traffic.is_some()
    }

    /// Whether it is only ever run with one work-item for each iteration.
    pub fn is_map(&self) -> bool {
        self.folds.is_empty()
            && self.scatters.is_empty()
            && self.scratch.is_empty()
            && self.rows.is_none()
            && self.tiles.is_none()
            && self.probe.is_none()
    }
}

#[derive(Clone)]
pub struct Level {
    /// The iteration number, from 0.
    pub number: Var,
    /// On the host: the most iterations.
    pub count: Expr,
}

impl Level {
    /// The user's name for its counter.
    pub fn name(&self) -> &str {
        self.number.name.trim_end_matches("_number")
    }
}

/// An array that several iterations may write.
#[derive(Clone, PartialEq)]
pub struct Scatter {
    pub array: ArrayId,
    pub kind: ScatterKind,
    /// What each write stores.
    pub cell: Type,
}

#[derive(Clone, PartialEq)]
pub enum ScatterKind {
    Update(Operator),
    LastWriter,
    /// Written at a count that rises with each write: the count, the bytes per step of it, and whether all are written.
    Append {
        count: Var,
        bytes: i128,
        is_dense: bool,
    },
    /// The user says that none do.
    Trusted,
}

/// Inner loops that the items of a group can share.
#[derive(Clone)]
pub struct Rows {
    pub loops: Vec<SharedLoop>,
    /// The arrays whose row, if it is short enough, the items can keep in registers from one loop to the next.
    pub held: Vec<ArrayId>,
    pub length: RowLength,
    /// Neighbouring iterations of those loops touch neighbouring elements.
    pub is_contiguous: bool,
}

#[derive(Clone)]
pub struct SharedLoop {
    pub counter: Var,
    pub trips: Expr,
    /// Those of the iteration's own variables.
    pub folds: Vec<Fold>,
    /// The data decides its length.
    pub is_uneven: bool,
}

#[derive(Clone)]
pub enum RowLength {
    Known(Expr),
    /// The rows divide this array among them.
    ShareOf(ArrayId),
}

/// Where the nest's pointers point.
#[derive(Clone, Default)]
pub struct Pointers {
    pub arrays: Vec<Array>,
    pub pointees: BTreeMap<Var, BTreeSet<ArrayId>>,
}

impl Pointers {
    /// The arrays that a place may lie in.
    pub fn around(&self, place: &Expr) -> BTreeSet<ArrayId> {
        match &place.kind {
            ExprKind::Index(base, _) if base.ty.is_pointer() => self.behind(base),
            ExprKind::Index(base, _) | ExprKind::Field(base, _) => self.around(base),
            ExprKind::Var(var) => {
                self.matching(|array| matches!(array, Array::Private(own) if own == var && !var.ty.is_pointer()))
            }
            _ => BTreeSet::new(),
        }
    }

    /// The arrays that a pointer may point into.
    pub fn behind(&self, pointer: &Expr) -> BTreeSet<ArrayId> {
        match &pointer.kind {
            ExprKind::Var(var) => self.pointees.get(var).cloned().unwrap_or_default(),
            ExprKind::AddressOf(place) => self.around(place),
            ExprKind::Cast(inner) => self.behind(inner),
            ExprKind::Select(_, a, b) => &self.behind(a) | &self.behind(b),
            ExprKind::Index(..) | ExprKind::Field(..) => {
                let tables = self.around(pointer);
                self.matching(|array| matches!(array, Array::Rows { table, .. } if tables.contains(table)))
            }
            _ => BTreeSet::new(),
        }
    }

    /// Whether a place may be in user memory.
    pub fn is_shared(&self, place: &Expr) -> bool {
        self.around(place).iter().any(|&array| !matches!(self.arrays[array], Array::Private(_)))
    }

    pub fn space(&self, arrays: &BTreeSet<ArrayId>) -> Space {
        arrays.first().map_or(Space::Global, |&array| self.arrays[array].space())
    }

    /// The outermost table that holds an array's rows, or the array itself.
    pub fn root(&self, array: ArrayId) -> ArrayId {
        if let Array::Rows { table, .. } = self.arrays[array] { self.root(table) } else { array }
    }

    fn matching(&self, test: impl Fn(&Array) -> bool) -> BTreeSet<ArrayId> {
        (0..self.arrays.len()).filter(|&array| test(&self.arrays[array])).collect()
    }
}

impl Step {
    pub fn each_kernel<'s>(steps: &'s [Step], visit: &mut impl FnMut(&'s Kernel)) {
        for step in steps {
            match step {
                Step::Launch(kernel) | Step::Waves(kernel, _) => visit(kernel),
                Step::Host(_) => {}
                Step::Repeat(_, inner) | Step::RepeatOrGroup(_, inner, _) => Step::each_kernel(inner, visit),
                Step::Choose(_, yes, no) => [yes, no].into_iter().for_each(|inner| Step::each_kernel(inner, visit)),
            }
        }
    }
}

impl Scatter {
    pub fn describe(&self, array: &str) -> String {
        match &self.kind {
            ScatterKind::Update(op) => format!("an atomic {} into `{array}`", op.noun()),
            ScatterKind::LastWriter => format!("the last writer of each element of `{array}`"),
            ScatterKind::Append { .. } => format!("`{array}` filled in order"),
            ScatterKind::Trusted => format!("the mark's word that iterations do not meet in `{array}`"),
        }
    }
}

/// Whether a statement changes anything but the iteration's `own` variables.
pub fn has_effect(stmt: &Stmt, own: &BTreeSet<Var>) -> bool {
    stmt.any(&|inner| matches!(&inner.kind, StmtKind::Assign(place, _) if place.root_var().is_none_or(|var| !own.contains(var))))
}
