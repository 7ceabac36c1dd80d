//! Joins a run of short loops in which a reduction feeds later ones, as in a normalisation or a solver's step.
//!
//! Apart, each reduction takes two launches and a wait for its result. If the launcher finds all the loops short, one
//! group runs them and the scalar code between them, with barriers instead.

use std::collections::BTreeSet;

use super::nest::{Setting, plan_form};
use super::prepare::{Prepared, Scratch};
use super::schedule::fits_one_group;
use super::{GROUP_WORK, NEST, Nest, Step};
use crate::analysis::trip_count;
use crate::ir::{Expr, ExprKind, Stmt, StmtKind, Type, Var, jumps_out};
use crate::normalise::copy::{Values, fresh_copy, stand_in, substituted};
use crate::normalise::effects::{is_harmless, mentions_any};
use crate::normalise::{device_obstacle, liveness, zero};

const MOST_LOOPS: usize = 8;
/// No device's group takes more iterations.
const LONGEST: i128 = 1 << 16;

/// The loop that a nest was planned from, and the variables that are read after it.
pub struct Source {
    pub repeated: Stmt,
    pub live: BTreeSet<Var>,
}

pub struct Joiner<'j> {
    pub nests: &'j mut Vec<Nest>,
    /// One for each of the nests that there are at first.
    pub sources: &'j [Source],
    pub setting: &'j Setting<'j>,
}

fn nest_of(stmt: &Stmt) -> Option<usize> {
    let StmtKind::Run(Expr { kind: ExprKind::Intrinsic(NEST, args), .. }) = &stmt.kind else { return None };
    usize::try_from(args[0].as_int()?).ok()
}

/// Whether a statement only gives numbers to variables, or a name to a pointer.
fn is_scalar(stmt: &Stmt) -> bool {
    jumps_out(std::slice::from_ref(stmt)).is_empty()
        && !stmt.any(&|inner| match &inner.kind {
            StmtKind::Declare(var, value) => !(var.ty.is_arithmetic() || var.ty.is_pointer() && value.is_some()),
            StmtKind::Assign(place, _) => !place.as_var().is_some_and(|var| var.ty.is_arithmetic()),
            kind => !matches!(kind, StmtKind::If(..) | StmtKind::Block(..) | StmtKind::Leave(_)),
        })
}

impl Joiner<'_> {
    pub fn join(&mut self, stmts: &mut Vec<Stmt>) {
        self.join_inside(stmts);
        let (mut flat, known) =
            (super::rows::without_blocks(stmts.clone(), &|stmt| nest_of(stmt).is_some()), self.nests.len());
        let mut first = 0;
        while first < flat.len() {
            if let Some((length, joined)) = self.run_at(&flat[first..]) {
                let added = joined.len();
                flat.splice(first..first + length, joined);
                first += added - 1;
            }
            first += 1;
        }
        if self.nests.len() > known {
            *stmts = flat;
        }
    }

    fn join_inside(&mut self, stmts: &mut [Stmt]) {
        for stmt in stmts {
            match &mut stmt.kind {
                StmtKind::Block(None, inner) => self.join_inside(inner),
                _ => stmt.bodies_mut().into_iter().for_each(|body| self.join(body)),
            }
        }
    }

    /// Whether the nest is one plain loop, and if so whether it reduces.
    fn reduces(&self, stmt: &Stmt) -> Option<bool> {
        let at = nest_of(stmt).filter(|&at| at < self.sources.len())?;
        let steps = &self.nests[at].steps;
        match &steps.iter().filter(|step| !matches!(step, Step::Host(_))).collect::<Vec<_>>()[..] {
            [Step::Launch(kernel)] if kernel.band.len() == 1 && fits_one_group(steps) => Some(!kernel.folds.is_empty()),
            _ => None,
        }
    }

    /// The length of the run that starts here, and what takes its place.
    fn run_at(&mut self, stmts: &[Stmt]) -> Option<(usize, Vec<Stmt>)> {
        self.reduces(&stmts[0])?;
        let run = stmts.iter().take_while(|stmt| self.reduces(stmt).is_some() || is_scalar(stmt));
        let loops: Vec<usize> =
            run.enumerate().filter(|(_, stmt)| nest_of(stmt).is_some()).map(|(at, _)| at).take(MOST_LOOPS).collect();
        let (last, earlier) = loops.split_last()?;
        earlier.iter().any(|&at| self.reduces(&stmts[at]) == Some(true)).then_some(())?;
        let (run, later) = stmts.split_at(last + 1);
        Some((run.len(), self.either_way(run, later)?))
    }

    fn either_way(&mut self, run: &[Stmt], later: &[Stmt]) -> Option<Vec<Stmt>> {
        let is_short = self.is_short(run)?;
        let (mut code, mut apart) = (Vec::new(), Vec::new());
        let needs = |stmt: &Stmt, var: &Var| {
            let source = |inner: &Stmt| self.sources.get(nest_of(inner)?);
            stmt.mentions(var) || stmt.any(&|inner| source(inner).is_some_and(|source| source.repeated.mentions(var)))
        };
        for stmt in run {
            match &stmt.kind {
                StmtKind::Declare(var, value) if later.iter().any(|stmt| needs(stmt, var)) => {
                    (var.ty.is_arithmetic() && !var.is_const).then_some(())?;
                    code.push(Stmt::declare(var, zero(&var.ty)));
                    apart.extend(value.iter().map(|value| Stmt::assign(var, value).at(stmt.span)));
                }
                _ => apart.push(stmt.clone()),
            }
        }
        let nest = self.plan(&apart)?;
        let together = Stmt::run(NEST, vec![(self.nests.len() as i32).into()]);
        self.nests.push(nest);
        code.push(StmtKind::If(is_short, vec![together], apart).into());
        Some(code)
    }

    /// That each loop has a few iterations, in values from before the run.
    fn is_short(&self, run: &[Stmt]) -> Option<Expr> {
        let loops = self.with_loops(run);
        let (changing, mut values) = (liveness::assigned(&loops), Values::new());
        let mut counts: Vec<Expr> = Vec::new();
        for stmt in &loops {
            match &stmt.kind {
                StmtKind::Declare(var, Some(value)) => _ = values.insert(var.clone(), substituted(value, &values)),
                StmtKind::Counted(counted) => {
                    let count = substituted(&trip_count(counted)?, &values);
                    // A member that the first loop's test reads is there for the others.
                    let is_safe = is_harmless(&count) || counts.is_empty() || counts.contains(&count);
                    let is_steady = !mentions_any(&count, &changing);
                    (is_safe && is_steady && count.as_int() <= Some(LONGEST)).then_some(())?;
                    counts.extend((!counts.contains(&count)).then_some(count));
                }
                _ => {}
            }
        }
        let most = Expr::intrinsic(GROUP_WORK, Vec::new(), Type::LONG);
        let is_few = |count: Expr| count.clone().above(0).and(count.cast(&Type::LONG).at_most(&most));
        counts.into_iter().map(is_few).reduce(Expr::and)
    }

    fn with_loops(&self, run: &[Stmt]) -> Vec<Stmt> {
        run.iter().map(|stmt| nest_of(stmt).map_or(stmt, |at| &self.sources[at].repeated).clone()).collect()
    }

    fn plan(&self, run: &[Stmt]) -> Option<Nest> {
        let (first, last) = (&self.sources[nest_of(run.first()?)?], &self.sources[nest_of(run.last()?)?]);
        let loops = self.with_loops(run);
        // A nest may have been planned without the branches that only the host can take.
        device_obstacle(&loops).is_none().then_some(())?;
        // The kernel has its own copy of what nothing reads afterwards, so that the host need not wait for it.
        let is_unread =
            |var: &&Var| !last.live.contains(var) && !var.is_static() && !self.setting.in_memory.contains(var);
        let (changed, read) = (liveness::assigned_outer(&loops), liveness::exposed_reads(&loops));
        // A pointer that a kernel has moved means nothing to the host.
        changed.iter().all(|var| !var.ty.is_pointer() || is_unread(&var)).then_some(())?;
        let (mut body, mut own) = (Vec::new(), Values::new());
        for var in changed.iter().filter(is_unread) {
            let copy = stand_in(var);
            body.push(Stmt::declare(&copy, if read.contains(var) { var.get() } else { zero(&var.ty) }));
            own.insert(var.clone(), copy.get());
        }
        body.extend(fresh_copy(&loops, own));
        let span = first.repeated.span;
        let block = Stmt::from(StmtKind::Block(None, body)).at(span);
        let prepared = Prepared::new(&block, last.live.clone(), &self.setting.in_memory, self.setting.overflow())
            .with_scratch(Scratch::Private);
        let nest = plan_form(prepared.ok()?, None, span, self.setting).ok()?.nest;
        let is_plain = nest.addressed.is_empty() && nest.arrays.iter().all(|array| !array.is_probed);
        (is_plain && fits_one_group(&nest.steps)).then_some(Nest { is_one_group: true, pieces: None, ..nest })
    }
}
