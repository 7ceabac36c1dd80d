//! Partial results: how an item starts them, how two combine, and the tree by which a group combines all.
//!
//! An item runs the user's own update statements on its own copy of each variable. Where the order of candidates
//! matters, as for an arg-max's ties, it also keeps the position of the iteration that it took.

use std::collections::BTreeSet;

use super::device::{barrier, group_array, id};
use super::launch::Builder;
use crate::analysis::{Fold, Operator, Rule};
use crate::base::Span;
use crate::ir::{BinaryOp, Expr, ExprKind, Stmt, StmtKind, Type, Var, rewrite_stmts};

/// The length of each shared array, and so a limit on the group size.
pub const LARGEST_GROUP: u32 = 256;
const MOST_AT_ONCE: usize = 4;
pub const MOST_GROUPS: i32 = 4096;

#[derive(Clone)]
struct Accumulator {
    fold: Fold,
    /// The fold's variables, then the position of the iteration that set them, or -1.
    cells: Vec<Var>,
    /// The fold's variables as they were before the loop.
    initial: Vec<Var>,
}

#[derive(Clone)]
pub struct Accumulators(Vec<Accumulator>);

/// The items that combine their results: `count` of them, `step` apart, of which this is number `lane`.
pub struct Team {
    pub item: Expr,
    pub lane: Expr,
    pub count: Expr,
    pub step: Expr,
}

impl Team {
    /// The item that is this team's lane 0.
    pub fn first(&self) -> Expr {
        if self.item == self.lane { 0.into() } else { self.item.clone() - self.lane.clone() * &self.step }
    }

    pub fn whole_group(item: &Var, size: &Var) -> Team {
        Team { item: item.get(), lane: item.get(), count: size.get(), step: 1.into() }
    }

    /// Copies lane 0's values of these variables to the other lanes.
    pub fn hand_on(&self, vars: BTreeSet<Var>) -> Vec<Stmt> {
        let (mut stores, mut loads) = (Vec::new(), Vec::new());
        for var in vars {
            let shared = group_array(format!("{}_shared", var.name), &var.ty, LARGEST_GROUP.into());
            stores.push(Stmt::assign(shared.get().index(&self.item), &var));
            loads.push(Stmt::assign(&var, shared.get().index(self.first())));
        }
        if stores.is_empty() { stores } else { [stores, vec![barrier()], loads, vec![barrier()]].concat() }
    }
}

pub fn combined(op: Operator, a: Expr, b: Expr) -> Expr {
    let ty = a.ty.clone();
    // A partial sum may overflow where the whole does not.
    let wide = ty.as_int().map_or(ty.clone(), |int| Type::Int(int.promoted().to_unsigned()));
    let binary = |op, ty: &Type| Expr::binary(op, a.clone().cast(ty), b.clone().cast(ty));
    let extreme = |integer, float| match ty.is_float() {
        true => Expr::new(ExprKind::Math(float, vec![a.clone(), b.clone()]), ty.clone()),
        false => Expr::intrinsic(integer, vec![a.clone(), b.clone()], ty.clone()),
    };
    match op {
        Operator::Add => binary(BinaryOp::Add, &wide),
        Operator::Mul => binary(BinaryOp::Mul, &wide),
        Operator::BitAnd => binary(BinaryOp::BitAnd, &ty),
        Operator::BitOr => binary(BinaryOp::BitOr, &ty),
        Operator::BitXor => binary(BinaryOp::BitXor, &ty),
        Operator::And => binary(BinaryOp::And, &ty),
        Operator::Or => binary(BinaryOp::Or, &ty),
        Operator::Min => extreme("min", "fmin"),
        Operator::Max => extreme("max", "fmax"),
    }
    .cast(&ty)
}

impl Accumulator {
    fn identity(&self) -> Option<Expr> {
        if let Rule::Combine(op) = self.fold.rule { op.identity(&self.fold.var.ty) } else { None }
    }

    fn key(&self) -> Option<&Var> {
        self.cells.get(self.initial.len())
    }

    /// What each cell holds before any iteration.
    fn empty(&self) -> Vec<Expr> {
        let values = self.initial.iter().map(|initial| self.identity().unwrap_or_else(|| initial.get()));
        values.chain(self.key().map(|_| (-1).into())).collect()
    }

    /// Makes `own` the result of its iterations followed by those of `other`.
    fn absorb(&self, own: &[Var], other: &[Expr]) -> Stmt {
        let (mine, theirs) = (own[0].get(), other[0].clone());
        let take = || own.iter().zip(other).map(|(cell, value)| Stmt::assign(cell, value)).collect();
        let keys = self.key().map(|_| (own[own.len() - 1].get(), other[other.len() - 1].clone()));
        match (&self.fold.rule, keys) {
            (Rule::Combine(op @ (Operator::And | Operator::Or)), _) if mine.ty != Type::BOOL => {
                // An untouched value keeps its bits; only an update makes it 0 or 1.
                let both = Expr::select(
                    mine.clone().equals(&self.initial[0]),
                    theirs.clone(),
                    combined(*op, mine, theirs.clone()),
                );
                Stmt::when(theirs.differs(&self.initial[0]), vec![Stmt::assign(&own[0], both)])
            }
            (Rule::Combine(op), _) => Stmt::assign(&own[0], combined(*op, mine, theirs)),
            (Rule::Best { prefers_greater, takes_ties, .. }, keys) => {
                let op = if *prefers_greater { BinaryOp::Gt } else { BinaryOp::Lt };
                let (is_better, is_tied) = (theirs.clone().apply(op, &mine), theirs.equals(mine));
                Stmt::when(
                    match keys {
                        Some((mine, theirs)) => {
                            let wins_tie =
                                if *takes_ties { theirs.clone().above(&mine) } else { theirs.clone().below(&mine) };
                            theirs.at_least(0).and(mine.below(0).or(is_better).or(is_tied.and(wins_tie)))
                        }
                        None if *takes_ties => is_better.or(is_tied),
                        None => is_better,
                    },
                    take(),
                )
            }
            (Rule::Last, keys) => Stmt::when(keys.map_or(1.into(), |(mine, theirs)| theirs.above(mine)), take()),
        }
    }
}

impl Accumulators {
    /// For variables of the host.
    pub fn of_host(builder: &mut Builder, folds: &[Fold]) -> Accumulators {
        Accumulators::new(folds, Type::LONG, |var| builder.value_of(var, format!("initial_{}", var.name)))
    }

    /// For variables of the kernel itself; the statements save their values so far.
    pub fn of_kernel(folds: &[Fold], position: Type) -> (Vec<Stmt>, Accumulators) {
        let mut saves = Vec::new();
        let accumulators = Accumulators::new(folds, position, |var| {
            let initial = Var::temporary(format!("initial_{}", var.name), var.ty.clone());
            saves.push(Stmt::declare(&initial, var));
            initial
        });
        for own in &accumulators.0 {
            saves.extend(own.identity().map(|identity| Stmt::assign(&own.fold.var, identity)));
            saves.extend(own.key().map(|key| Stmt::declare(key, -1)));
        }
        (saves, accumulators)
    }

    fn new(folds: &[Fold], position: Type, mut initial: impl FnMut(&Var) -> Var) -> Accumulators {
        let accumulator = |fold: &Fold| {
            let is_ordered = !fold.is_scan && !matches!(fold.rule, Rule::Combine(_));
            let key = is_ordered.then(|| Var::temporary(format!("{}_at", fold.var.name), position.clone()));
            Accumulator {
                fold: fold.clone(),
                cells: fold.vars().into_iter().cloned().chain(key).collect(),
                initial: fold.vars().into_iter().map(&mut initial).collect(),
            }
        };
        Accumulators(folds.iter().map(accumulator).collect())
    }

    pub fn cells(&self) -> Vec<Var> {
        self.0.iter().flat_map(|own| own.cells.iter().cloned()).collect()
    }

    pub fn empty(&self) -> Vec<Expr> {
        self.0.iter().flat_map(Accumulator::empty).collect()
    }

    /// The cells that are the user's variables, in order.
    pub fn host_vars(&self) -> Vec<Var> {
        self.0.iter().flat_map(|own| own.fold.vars()).cloned().collect()
    }

    pub fn start(&self) -> Vec<Stmt> {
        self.cells().iter().zip(self.empty()).map(|(cell, value)| Stmt::declare(cell, value)).collect()
    }

    /// `own` and `other` are in the order of [`Accumulators::cells`].
    pub fn absorb(&self, own: &[Var], other: &[Expr]) -> Vec<Stmt> {
        let mut at = 0;
        let absorb = |accumulator: &Accumulator| {
            let range = at..at + accumulator.cells.len();
            at = range.end;
            accumulator.absorb(&own[range.clone()], &other[range])
        };
        self.0.iter().map(absorb).collect()
    }

    /// Adds the values from before the loop to sums and products, which started without them.
    pub fn include_initial(&self) -> Vec<Stmt> {
        self.0
            .iter()
            .filter(|own| own.identity().is_some())
            .map(|own| own.absorb(&own.cells, &[own.initial[0].get()]))
            .collect()
    }

    /// Notes the position of each candidate taken, and watches for the NaNs that make order matter.
    pub fn instrument(&self, builder: &mut Builder, code: &mut Vec<Stmt>, position: &Var) {
        for own in &self.0 {
            let is_nan = |var: &Var| Expr::new(ExprKind::Math("isnan", vec![var.get()]), Type::INT);
            let mut extra: Vec<Stmt> = own.key().map(|key| Stmt::assign(key, position)).into_iter().collect();
            if let Rule::Best { takes_nan: true, .. } = own.fold.rule {
                extra.push(Stmt::when(is_nan(&own.fold.var).or(is_nan(&own.initial[0])), vec![builder.raise_alarm()]));
            }
            rewrite_stmts(code, &mut |stmt| match &stmt.kind {
                StmtKind::Assign(place, _) if place.as_var() == Some(&own.fold.var) => {
                    [vec![stmt], extra.clone()].concat()
                }
                _ => vec![stmt],
            });
        }
    }

    /// Combines a team's cells. Afterwards lane 0 has the result, or with `tell_all` every lane.
    pub fn tree(&self, team: &Team, tell_all: bool) -> Vec<Stmt> {
        // Many cells take turns in the same local memory.
        let (mut arrays, mut code) = (Vec::<Var>::new(), Vec::new());
        for some in self.0.chunks(MOST_AT_ONCE).map(|some| Accumulators(some.to_vec())) {
            let mut shared = Vec::new();
            for cell in some.cells() {
                let free = arrays
                    .iter()
                    .find(|array| array.ty.element() == Some(&cell.ty) && !shared.contains(*array))
                    .cloned();
                shared.push(
                    free.unwrap_or_else(|| {
                        group_array(format!("{}_shared", cell.name), &cell.ty, LARGEST_GROUP.into())
                    }),
                );
                arrays.extend(shared.last().cloned());
            }
            code.extend(some.tree_in(&shared, team, tell_all));
        }
        code
    }

    fn tree_in(&self, shared: &[Var], team: &Team, tell_all: bool) -> Vec<Stmt> {
        let cells = self.cells();
        let slots = |index: Expr| shared.iter().map(|array| array.get().index(&index)).collect::<Vec<_>>();
        let publish: Vec<Stmt> =
            slots(team.item.clone()).into_iter().zip(&cells).map(|(slot, cell)| Stmt::assign(slot, cell)).collect();
        let gap = Var::temporary("gap", Type::INT);
        let merge = [self.absorb(&cells, &slots(team.item.clone() + gap.get() * &team.step)), publish.clone()].concat();
        let round = vec![Stmt::when(team.lane.clone().below(&gap), merge), barrier()];
        let halving = crate::ir::Loop {
            test: Some(gap.get().above(0)),
            body: round,
            step: vec![Stmt::assign(&gap, gap.get() / 2)],
            body_first: false,
        };
        let halving =
            StmtKind::Block(None, vec![Stmt::declare(&gap, team.count.clone() / 2), StmtKind::Loop(halving).into()]);
        let mut code = [publish, vec![barrier(), halving.into()]].concat();
        if tell_all {
            let first = slots(team.first());
            code.extend(cells.iter().zip(first).map(|(cell, slot)| Stmt::assign(cell, slot)));
            code.push(barrier());
        }
        code
    }

    /// Device memory for each group's results.
    pub fn parts(&self, builder: &mut Builder) -> Parts {
        let buffer = |cell: &Var| {
            let (pointer, allocation, handle) =
                builder.scratch(&format!("{}_parts", cell.name), cell.ty.clone(), (MOST_GROUPS + 1).into(), false);
            builder.allocations.push(allocation);
            (pointer, handle)
        };
        Parts { buffers: self.cells().iter().map(buffer).collect(), accumulators: self.clone() }
    }
}

pub struct Parts {
    accumulators: Accumulators,
    /// For each cell, the kernels' pointer and the host's handle. The total goes after the groups' parts.
    buffers: Vec<(Var, Var)>,
}

impl Parts {
    fn slots(&self, index: Expr) -> Vec<Expr> {
        self.buffers.iter().map(|(pointer, _)| pointer.get().index(&index)).collect()
    }

    fn write(&self, item: &Var, before: Vec<Stmt>, index: Expr) -> Option<Stmt> {
        let stores =
            self.slots(index).into_iter().zip(self.accumulators.cells()).map(|(slot, cell)| Stmt::assign(slot, &cell));
        (!self.buffers.is_empty()).then(|| Stmt::when(item.get().equals(0), before.into_iter().chain(stores).collect()))
    }

    /// Ends a kernel: combines the group's cells and stores them as its part.
    pub fn store(&self, item: &Var, size: &Var) -> Vec<Stmt> {
        self.store_after(item, size, 0.into())
    }

    /// The same where an earlier launch has stored this many parts.
    pub fn store_after(&self, item: &Var, size: &Var, earlier: Expr) -> Vec<Stmt> {
        let mut code = self.accumulators.tree(&Team::whole_group(item, size), false);
        code.extend(self.write(item, Vec::new(), id("group_id", 0, Type::INT) + earlier));
        code
    }

    /// Combines some of the parts into the cells.
    pub fn absorb(&self, first: Expr, end: Expr, step: Expr) -> Stmt {
        let (accumulators, part) = (&self.accumulators, Var::temporary("part", Type::INT));
        Stmt::count(&part, first, end, step, accumulators.absorb(&accumulators.cells(), &self.slots(part.get())))
    }

    /// Has a group combine the first `count` parts.
    pub fn gather(&self, item: &Var, size: &Var, count: Expr, tell_all: bool) -> Vec<Stmt> {
        let tree = self.accumulators.tree(&Team::whole_group(item, size), tell_all);
        [vec![self.absorb(item.get(), count, size.get())], tree].concat()
    }

    /// Host code that has one group combine all parts, and fetches the user's variables `into` these.
    pub fn total(&self, builder: &mut Builder, role: &str, span: Span, groups: &Var, into: &[Var]) -> Vec<Stmt> {
        if self.buffers.is_empty() {
            return Vec::new();
        }
        let [item, size] = ["item", "group_size"].map(|name| Var::temporary(name, Type::INT));
        let mut body = vec![
            Stmt::declare(&item, id("local_id", 0, Type::INT)),
            Stmt::declare(&size, id("local_size", 0, Type::INT)),
        ];
        body.extend(self.accumulators.start());
        body.extend(self.gather(&item, &size, groups.get(), false));
        body.extend(self.write(&item, self.accumulators.include_initial(), groups.get()));
        let compiled = builder.compile(role, "one group combines the parts of all", span, &[], body);
        let mut host = vec![builder.launch_groups(compiled, 1.into(), builder.group_size(role, 0))];
        let cells = self.accumulators.cells();
        for (var, target) in self.accumulators.host_vars().iter().zip(into) {
            let handle = cells.iter().zip(&self.buffers).find(|(cell, _)| *cell == var).map(|(_, (_, handle))| handle);
            host.extend(handle.map(|handle| builder.fetch(target, handle, groups.get(), "KERNLIFT_RESULT")));
        }
        host
    }
}
