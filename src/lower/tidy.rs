//! Takes the scaffolding out of finished code, for its readers: variables that only pass a value on, declarations far
//! from their first value, and tests that an enclosing one has made. The user's own variables all stay.

use std::collections::{BTreeMap, BTreeSet};

use crate::ir::{Expr, ExprKind, Module, Stmt, StmtKind, Storage, Var, each_expr, rewrite_exprs};

/// The intrinsics whose value depends only on their arguments and the work-item.
const PURE: [&str; 8] =
    ["global_id", "local_id", "group_id", "local_size", "global_size", "group_count", "kernlift_min", "kernlift_max"];

pub fn tidy(module: &mut Module) {
    for routine in &mut module.routines {
        let mut facts = Facts::default();
        facts.note(&routine.body, &mut routine.params.iter().cloned().collect());
        facts.tidy(&mut routine.body, &mut Vec::new());
    }
}

/// Of one routine's variables.
#[derive(Default)]
struct Facts {
    changed: BTreeSet<Var>,
    /// Their declarations cannot move or go: they have an address, or are used outside the list that declares them.
    pinned: BTreeSet<Var>,
}

impl Facts {
    fn note(&mut self, stmts: &[Stmt], visible: &mut BTreeSet<Var>) {
        for stmt in stmts {
            // Copies of one body may declare a variable again, with another value.
            if let Some(again) = stmt.declared().filter(|&var| !visible.insert(var.clone())) {
                self.changed.insert(again.clone());
                self.pinned.insert(again.clone());
            }
            match &stmt.kind {
                StmtKind::Assign(place, _) => self.changed.extend(place.root_var().cloned()),
                StmtKind::Call { result: Some(var), .. } => {
                    self.changed.insert(var.clone());
                    self.pinned.insert(var.clone());
                }
                _ => {}
            }
            stmt.exprs().into_iter().for_each(|expr| self.note_expr(expr, visible, false));
            stmt.bodies().into_iter().for_each(|body| self.note(body, visible));
        }
        stmts.iter().filter_map(Stmt::declared).for_each(|var| _ = visible.remove(var));
    }

    fn note_expr(&mut self, expr: &Expr, visible: &BTreeSet<Var>, is_only_read: bool) {
        match &expr.kind {
            ExprKind::Var(var) if !visible.contains(var) => _ = self.pinned.insert(var.clone()),
            ExprKind::AddressOf(place) => {
                self.pinned.extend(place.root_var().cloned());
                self.changed.extend(place.root_var().filter(|_| !is_only_read).cloned());
            }
            _ => {}
        }
        let only_reads = matches!(expr.kind, ExprKind::Intrinsic("kernlift_value", _));
        expr.operands().into_iter().for_each(|operand| self.note_expr(operand, visible, only_reads));
    }

    /// Whether it has one value wherever its variables are in scope.
    fn is_steady(&self, expr: &Expr) -> bool {
        !expr.any(&|part| match &part.kind {
            ExprKind::Var(var) => self.changed.contains(var) || var.is_static(),
            ExprKind::Intrinsic(name, _) => !PURE.contains(name),
            ExprKind::Int(_) | ExprKind::Cast(_) | ExprKind::Unary(..) | ExprKind::Binary(..) => false,
            _ => true,
        })
    }

    /// `known` are the conditions that hold here.
    fn tidy(&self, stmts: &mut Vec<Stmt>, known: &mut Vec<Expr>) {
        let users = users(stmts);
        let mut gone = BTreeSet::new();
        for at in 0..stmts.len() {
            let StmtKind::Declare(var, value) = stmts[at].kind.clone() else { continue };
            let users = users.get(&var).map_or(&[][..], Vec::as_slice);
            let is_free = var.ty.is_scalar() && !self.pinned.contains(&var) && users.iter().all(|&user| user > at);
            let goes = is_free
                && match value {
                    Some(value) => self.substitute(&var, &value, users, stmts),
                    None => declare_late(&var, users, stmts),
                };
            gone.extend(goes.then_some(at));
        }
        for (_, mut stmt) in std::mem::take(stmts).into_iter().enumerate().filter(|(at, _)| !gone.contains(at)) {
            match &mut stmt.kind {
                StmtKind::If(test, yes, no) if self.is_steady(test) => {
                    let is_known = known.contains(test);
                    known.push(test.clone());
                    self.tidy(yes, known);
                    known.pop();
                    self.tidy(no, known);
                    if is_known {
                        stmt.kind = StmtKind::Block(None, std::mem::take(yes));
                    }
                }
                _ => stmt.bodies_mut().into_iter().for_each(|body| self.tidy(body, known)),
            }
            stmts.push(stmt);
        }
    }

    /// Puts a generated integer's value in its place, if its name explains nothing: it is unused, another name for a
    /// variable, or a short step on the way to one other declaration.
    fn substitute(&self, var: &Var, value: &Expr, users: &[usize], stmts: &mut [Stmt]) -> bool {
        let is_generated = var.storage == Storage::Temporary && var.span.is_none() && var.ty.is_int();
        let mut operations = 0;
        value.each(&mut |part| operations += usize::from(part.operands().len() > 1));
        let is_needless = match users {
            [] => true,
            [only] if matches!(&stmts[*only].kind, StmtKind::Declare(_, Some(next)) if operations <= 1 || next.as_var().is_some()) => {
                true
            }
            _ => value.as_var().is_some_and(|other| other.span.is_none()),
        };
        let goes = is_generated && is_needless && !self.changed.contains(var) && self.is_steady(value);
        for users in users.chunk_by(PartialEq::eq).filter(|_| goes) {
            rewrite_exprs(&mut stmts[users[0]..=users[0]], &mut |part| {
                if part.as_var() == Some(var) {
                    *part = value.clone();
                }
            });
        }
        goes
    }
}

/// For each variable, the position of the statement that holds each mention.
fn users(stmts: &[Stmt]) -> BTreeMap<Var, Vec<usize>> {
    let mut users: BTreeMap<Var, Vec<usize>> = BTreeMap::new();
    for at in 0..stmts.len() {
        let mut note =
            |part: &Expr| part.as_var().into_iter().for_each(|var| users.entry(var.clone()).or_default().push(at));
        each_expr(&stmts[at..=at], &mut note);
    }
    users
}

/// Makes a variable's first assignment its declaration.
fn declare_late(var: &Var, users: &[usize], stmts: &mut [Stmt]) -> bool {
    let Some(first) = users.first().map(|&first| &mut stmts[first]) else { return false };
    let StmtKind::Assign(place, value) = &first.kind else { return false };
    let is_first_value = place.as_var() == Some(var) && !value.mentions(var);
    if is_first_value {
        first.kind = StmtKind::Declare(var.clone(), Some(value.clone()));
    }
    is_first_value
}
