//! The backward walk behind liveness and dead code. It repeats over the whole tree until nothing grows.
//!
//! When slicing, a statement counts only once it is needed, so values that feed only themselves stay dead. A jump is
//! needed when a needed statement lies between it and its target.

use std::collections::{BTreeMap, BTreeSet};

use super::liveness::{address_taken_by, assigned_by};
use crate::ir::{Expr, ExprKind, Jump, Stmt, StmtKind, Var, escaping_jumps};

pub type Vars = BTreeSet<Var>;

#[derive(Default)]
pub struct Flow {
    /// When slicing, the variables whose every assignment is needed.
    pinned: Option<Vars>,
    needed: BTreeSet<*const Stmt>,
    /// How many needed statements this walk has passed.
    passed: usize,
    /// For each enclosing jump target, what is live there and how many needed statements follow it.
    targets: Vec<(Jump, Vars, usize)>,
    loop_heads: BTreeMap<*const Stmt, Vars>,
    /// For the watched statements, what is live wherever control goes when they end.
    exits: BTreeMap<*const Stmt, Vars>,
    has_grown: bool,
}

impl Flow {
    pub fn watching<'a>(watched: impl IntoIterator<Item = &'a Stmt>) -> Flow {
        Flow { exits: watched.into_iter().map(|stmt| (stmt as _, Vars::new())).collect(), ..Flow::default() }
    }

    pub fn slicing(keep: &Vars) -> Flow {
        Flow { pinned: Some(keep.clone()), ..Flow::default() }
    }

    /// What is live before `stmts`.
    pub fn solve(&mut self, stmts: &[Stmt]) -> Vars {
        loop {
            self.has_grown = false;
            let live = self.list(stmts, Vars::new());
            if !self.has_grown {
                return live;
            }
        }
    }

    pub fn live_after(&self, stmt: &Stmt) -> Option<&Vars> {
        self.exits.get(&(stmt as _))
    }

    pub fn is_needed(&self, stmt: &Stmt) -> bool {
        self.pinned.is_none() || self.needed.contains(&(stmt as _))
    }

    fn list(&mut self, stmts: &[Stmt], after: Vars) -> Vars {
        stmts.iter().rev().fold(after, |live, stmt| self.statement(stmt, live))
    }

    fn target(&self, jump: &Jump) -> Option<&(Jump, Vars, usize)> {
        self.targets.iter().rev().find(|target| target.0 == *jump)
    }

    fn statement(&mut self, stmt: &Stmt, mut live: Vars) -> Vars {
        if self.live_after(stmt).is_some() {
            let jumps = escaping_jumps(std::slice::from_ref(stmt));
            let exits = jumps.iter().filter_map(|jump| self.target(jump)).flat_map(|target| &target.1);
            self.exits.insert(stmt, exits.chain(&live).cloned().collect());
        }
        if self.matters(stmt, &live) {
            self.need(stmt);
        }
        let outer_targets = self.targets.len();
        if let Some(jump) = stmt.catches().first() {
            self.targets.push((jump.clone(), live.clone(), self.passed));
        }
        let is_needed = self.is_needed(stmt);
        let passed_before = self.passed;
        // A jump inside an `if` or a block cannot skip its head, but one inside a loop skips the coming iterations.
        self.passed += usize::from(is_needed && stmt.is_loop());
        live = match &stmt.kind {
            StmtKind::If(_, yes, no) => &self.list(no, live.clone()) | &self.list(yes, live),
            StmtKind::Block(_, body) => self.list(body, live),
            StmtKind::Loop(looped) => {
                // Control passes over a loop that the slice drops, even one that only a `break` ends.
                let ends = looped.test.is_some() || !is_needed;
                let (tested, entered) = self.repeat(stmt, &looped.body, &looped.step, ends.then_some(live));
                if looped.body_first { entered } else { tested }
            }
            StmtKind::Counted(counted) => self.repeat(stmt, &counted.body, &[], Some(live)).0,
            StmtKind::Switch(_, cases) => {
                let mut entries = if cases.iter().any(|case| case.is_default) { Vars::new() } else { live.clone() };
                for case in cases.iter().rev() {
                    live = self.list(&case.body, live);
                    entries.extend(live.iter().cloned());
                }
                entries
            }
            _ => match stmt.as_jump() {
                Some(jump) if is_needed => self.target(&jump).map(|target| target.1.clone()).unwrap_or_default(),
                _ => live,
            },
        };
        self.targets.truncate(outer_targets);
        if self.passed > passed_before {
            self.need(stmt);
        }
        let whole = wholly_assigned(stmt);
        if let Some(var) = whole {
            live.remove(var);
        }
        if is_needed {
            self.passed += 1;
            live.extend(reads(stmt).into_iter().filter(|var| !stmt.is_loop() || Some(var) != whole));
        }
        live
    }

    /// What is live before the test, and before the body.
    fn repeat(&mut self, stmt: &Stmt, body: &[Stmt], step: &[Stmt], after: Option<Vars>) -> (Vars, Vars) {
        let mut head = self.loop_heads.remove(&(stmt as _)).unwrap_or_default();
        head.extend(after.into_iter().flatten());
        if self.is_needed(stmt) {
            let each_time = stmt.exprs().into_iter().skip(usize::from(matches!(stmt.kind, StmtKind::Counted(_))));
            head.extend(each_time.flat_map(mentioned));
        }
        let before_step = self.list(step, head.clone());
        self.targets.push((Jump::Continue, before_step.clone(), self.passed));
        let entered = self.list(body, before_step);
        self.has_grown |= !entered.is_subset(&head);
        head.extend(entered.iter().cloned());
        self.loop_heads.insert(stmt, head.clone());
        (head, entered)
    }

    /// Whether the slice needs this statement for its own sake.
    fn matters(&self, stmt: &Stmt, live: &Vars) -> bool {
        let Some(pinned) = &self.pinned else { return false };
        let is_atomic = |expr: &Expr| matches!(expr.kind, ExprKind::Intrinsic(name, _) if name.starts_with("atomic_"));
        let is_wanted = |var: &Var| var.is_static() || live.contains(var) || pinned.contains(var);
        match &stmt.kind {
            StmtKind::Run(_) | StmtKind::Call { .. } | StmtKind::Assert(_) | StmtKind::Unsupported(..) => true,
            _ if stmt.exprs().iter().any(|expr| expr.any(&is_atomic)) => true,
            StmtKind::Assign(place, _) if place.root_var().is_none() => true,
            StmtKind::Assign(..) | StmtKind::Declare(_, Some(_)) | StmtKind::DeclareArray(..) => {
                assigned_by(stmt).into_iter().any(is_wanted)
            }
            _ => stmt.as_jump().is_some_and(|jump| self.target(&jump).is_none_or(|target| target.2 != self.passed)),
        }
    }

    fn need(&mut self, stmt: &Stmt) {
        if let Some(pinned) = &mut self.pinned
            && self.needed.insert(stmt)
        {
            pinned.extend(address_taken_by(stmt));
            self.has_grown = true;
        }
    }
}

fn wholly_assigned(stmt: &Stmt) -> Option<&Var> {
    match &stmt.kind {
        StmtKind::Assign(place, _) => place.as_var(),
        StmtKind::Call { result, .. } => result.as_ref(),
        _ => stmt.declared(),
    }
}

pub fn mentioned(expr: &Expr) -> Vec<Var> {
    let mut vars = Vec::new();
    expr.each(&mut |part| vars.extend(part.as_var().cloned()));
    vars
}

/// The variables that this statement itself reads on entry. Taking an address counts.
fn reads(stmt: &Stmt) -> Vec<Var> {
    match &stmt.kind {
        StmtKind::Assign(place, value) => {
            // The variable that holds the place is the first to be mentioned.
            let subscripts = mentioned(place).into_iter().skip(usize::from(place.root_var().is_some()));
            subscripts.chain(mentioned(value)).collect()
        }
        StmtKind::Loop(_) => Vec::new(),
        _ => stmt.exprs().into_iter().flat_map(mentioned).collect(),
    }
}
