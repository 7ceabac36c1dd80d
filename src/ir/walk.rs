//! Traversal of expressions and statements.

use std::collections::{BTreeMap, BTreeSet};

use smallvec::{SmallVec, smallvec};

use super::{Expr, ExprKind, Stmt, StmtKind, Var};

/// Every walk asks each node for its parts, so that must not allocate.
type Parts<T> = SmallVec<[T; 3]>;

// Each macro serves the shared and the mutable accessor.
macro_rules! operands {
    ($kind:expr, $iter:ident, $open:ident) => {{
        use ExprKind::*;
        match $kind {
            Int(_) | Float(_) | Var(_) | Symbol(_) | Text(_) => smallvec![],
            Unary(_, a) | Cast(a) | Field(a, _) | AddressOf(a) => smallvec![a.$open()],
            Binary(_, a, b) | Index(a, b) | Distance(a, b) => smallvec![a.$open(), b.$open()],
            Select(a, b, c) => smallvec![a.$open(), b.$open(), c.$open()],
            Aggregate(all) | Math(_, all) | Call(_, all) | Unsupported(_, all) | Intrinsic(_, all) => {
                all.$iter().collect()
            }
        }
    }};
}

macro_rules! own_exprs {
    ($kind:expr, $iter:ident) => {{
        use StmtKind::*;
        match $kind {
            Declare(_, value) | Return(value) | Loop(super::Loop { test: value, .. }) => value.$iter().collect(),
            DeclareArray(_, a) | If(a, ..) | Switch(a, _) | Assert(a) | Run(a) => smallvec![a],
            Assign(place, value) => smallvec![place, value],
            Call { args: all, .. } | Unsupported(_, all) => all.$iter().collect(),
            Counted(super::Counted { start, test, step, .. }) => smallvec![start, test, step],
            Block(..) | Leave(_) | Break | Continue | Comment(_) => smallvec![],
        }
    }};
}

macro_rules! bodies {
    ($kind:expr, $iter:ident) => {{
        use StmtKind::*;
        match $kind {
            If(_, a, b) | Loop(super::Loop { body: a, step: b, .. }) => smallvec![a, b],
            Counted(super::Counted { body, .. }) | Block(_, body) => smallvec![body],
            Switch(_, cases) => cases.$iter().map(|super::Case { body, .. }| body).collect(),
            _ => smallvec![],
        }
    }};
}

impl Expr {
    pub fn operands(&self) -> Parts<&Expr> {
        operands!(&self.kind, iter, as_ref)
    }

    pub fn operands_mut(&mut self) -> Parts<&mut Expr> {
        operands!(&mut self.kind, iter_mut, as_mut)
    }

    /// Visits this expression, then all inside it.
    pub fn each<'a>(&'a self, visit: &mut impl FnMut(&'a Expr)) {
        visit(self);
        for operand in self.operands() {
            operand.each(visit);
        }
    }

    pub fn any(&self, test: &impl Fn(&Expr) -> bool) -> bool {
        test(self) || self.operands().into_iter().any(|operand| operand.any(test))
    }

    pub fn mentions(&self, var: &Var) -> bool {
        self.any(&|expr| expr.as_var() == Some(var))
    }

    /// Lets `change` replace each expression, operands first.
    pub fn rewrite(&mut self, change: &mut impl FnMut(&mut Expr)) {
        for operand in self.operands_mut() {
            operand.rewrite(change);
        }
        change(self);
    }
}

impl Stmt {
    /// The expressions of this statement, without those of the statements inside it.
    pub fn exprs(&self) -> Parts<&Expr> {
        own_exprs!(&self.kind, iter)
    }

    pub fn exprs_mut(&mut self) -> Parts<&mut Expr> {
        own_exprs!(&mut self.kind, iter_mut)
    }

    /// The statement lists directly inside this statement.
    pub fn bodies(&self) -> Parts<&Vec<Stmt>> {
        bodies!(&self.kind, iter)
    }

    pub fn bodies_mut(&mut self) -> Parts<&mut Vec<Stmt>> {
        bodies!(&mut self.kind, iter_mut)
    }

    /// Whether this statement or one inside it passes `test`.
    pub fn any(&self, test: &impl Fn(&Stmt) -> bool) -> bool {
        test(self) || self.bodies().into_iter().flatten().any(|inner| inner.any(test))
    }

    pub fn any_expr(&self, test: &impl Fn(&Expr) -> bool) -> bool {
        self.any(&|stmt| stmt.exprs().into_iter().any(|expr| expr.any(test)))
    }

    pub fn mentions(&self, var: &Var) -> bool {
        self.any_expr(&|expr| expr.as_var() == Some(var))
    }
}

/// Visits each statement, then those inside it. Called functions are not entered.
pub fn each_stmt<'a>(stmts: &'a [Stmt], visit: &mut impl FnMut(&'a Stmt)) {
    for stmt in stmts {
        visit(stmt);
        for body in stmt.bodies() {
            each_stmt(body, visit);
        }
    }
}

pub fn each_expr<'a>(stmts: &'a [Stmt], visit: &mut impl FnMut(&'a Expr)) {
    each_stmt(stmts, &mut |stmt| stmt.exprs().into_iter().for_each(|expr| expr.each(visit)));
}

/// Replaces each statement with what `change` makes of it, inner ones first.
pub fn rewrite_stmts(stmts: &mut Vec<Stmt>, change: &mut impl FnMut(Stmt) -> Vec<Stmt>) {
    for mut stmt in std::mem::take(stmts) {
        for body in stmt.bodies_mut() {
            rewrite_stmts(body, change);
        }
        stmts.extend(change(stmt));
    }
}

/// Lets `change` replace each expression, operands first.
pub fn rewrite_exprs(stmts: &mut [Stmt], change: &mut impl FnMut(&mut Expr)) {
    for stmt in stmts {
        for expr in stmt.exprs_mut() {
            expr.rewrite(change);
        }
        for body in stmt.bodies_mut() {
            rewrite_exprs(body, change);
        }
    }
}

pub fn declared_vars(stmts: &[Stmt]) -> BTreeSet<Var> {
    let mut vars = BTreeSet::new();
    each_stmt(stmts, &mut |stmt| vars.extend(stmt.declared().cloned()));
    vars
}

/// The variables that `stmts` mention and do not declare.
pub fn free_vars(stmts: &[Stmt]) -> BTreeSet<Var> {
    let mut vars = BTreeSet::new();
    each_expr(stmts, &mut |expr| vars.extend(expr.as_var().cloned()));
    &vars - &declared_vars(stmts)
}

pub fn replace_equal(stmts: &mut [Stmt], old: &Expr, new: &Expr) {
    rewrite_exprs(stmts, &mut |expr| {
        if expr == old {
            *expr = new.clone().at(expr.span);
        }
    });
}

/// Replaces expressions that are known by their addresses.
pub fn replace_exprs(stmts: &mut [Stmt], replacements: &BTreeMap<*const Expr, Expr>) {
    // Replacing allocates, which could reuse a freed address, so what is taken out is kept until the end.
    let mut removed = Vec::new();
    rewrite_exprs(stmts, &mut |expr| {
        if let Some(new) = replacements.get(&std::ptr::from_ref(expr)) {
            removed.push(std::mem::replace(expr, new.clone().at(expr.span)));
        }
    });
}

/// Replaces a statement that is known by its address. False if it is not there.
pub fn replace_stmt(stmts: &mut Vec<Stmt>, old: *const Stmt, new: &mut Vec<Stmt>) -> bool {
    match stmts.iter().position(|stmt| std::ptr::eq(stmt, old)) {
        Some(at) => {
            stmts.splice(at..=at, new.drain(..));
            true
        }
        None => stmts.iter_mut().flat_map(Stmt::bodies_mut).any(|body| replace_stmt(body, old, new)),
    }
}
