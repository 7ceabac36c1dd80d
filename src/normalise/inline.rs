//! Replaces each call of a helper that a device could run with the helper's body.

use std::collections::BTreeMap;
use std::rc::Rc;

use super::branches::without_failures;
use super::copy::{Values, fresh_copy};
use super::effects::{Exposed, loads};
use super::fold::{fold_all, uncast};
use super::liveness::{address_taken, assigned};
use super::obstacle::Search;
use crate::base::{Code, Diagnostic};
use crate::ir::{
    Callee, Expr, ExprKind, Function, Jump, Label, Stmt, StmtKind, Var, always_jumps, each_expr, each_stmt,
    escaping_jumps, rewrite_escaping_jumps, rewrite_stmts,
};

/// In statements, after inlining. A larger helper stays a call.
const LARGEST_HELPER: usize = 4_000;
const LARGEST_GROWTH: usize = 100_000;

pub fn helpers(function: &Function) -> Result<Vec<Stmt>, Diagnostic> {
    let mut inliner = Inliner { unit: function.span.unit, search: Search::default(), bodies: BTreeMap::new() };
    inliner.expanded(function, LARGEST_GROWTH).ok_or_else(|| {
        let message = format!("with its helpers, `{}` has more than {LARGEST_GROWTH} statements", function.name);
        Diagnostic::error(Code::TooLarge, function.span, message).help("move the loop to a function of its own")
    })
}

struct Inliner {
    unit: u32,
    search: Search,
    /// Each helper's expanded body, if it can be inlined.
    bodies: BTreeMap<*const Function, Option<Rc<Vec<Stmt>>>>,
}

impl Inliner {
    /// `None` if the body would grow by more than `room` statements.
    fn expanded(&mut self, function: &Function, room: usize) -> Option<Vec<Stmt>> {
        let exposed = Exposed(address_taken(&function.body));
        let mut body = function.body.clone();
        let mut growth = 0;
        rewrite_stmts(&mut body, &mut |stmt| {
            let StmtKind::Call { result, callee: Callee::Defined(helper), args } = &stmt.kind else {
                return vec![stmt];
            };
            let inner = self.body_of(helper).filter(|_| args.len() == helper.params.len() && growth <= room);
            let Some(inner) = inner else { return vec![stmt] };
            each_stmt(&inner, &mut |_| growth += 1);
            let (mut block, values) = bind(&helper.params, args, &inner, &exposed);
            block.iter_mut().for_each(|declaration| declaration.span = stmt.span);
            block.extend(without_returns(fresh_copy(&inner, values), helper, result.as_ref()));
            match &block[..] {
                [only @ Stmt { kind: StmtKind::Assign(..), .. }] => vec![only.clone().at(stmt.span)],
                _ => vec![Stmt::from(StmtKind::Block(None, block)).at(stmt.span)],
            }
        });
        join_declarations(&mut body);
        fold_all(&mut body);
        (growth <= room).then_some(body)
    }

    fn body_of(&mut self, helper: &Function) -> Option<Rc<Vec<Stmt>>> {
        if let Some(known) = self.bodies.get(&(helper as _)) {
            return known.clone();
        }
        let calls_helper = |stmt: &Stmt| matches!(stmt.kind, StmtKind::Call { callee: Callee::Defined(_), .. });
        let can_run = self.search.in_helper(helper, self.unit).is_none();
        let body = if can_run { self.expanded(helper, LARGEST_HELPER) } else { None };
        let body = body.filter(|body| !without_failures(body).iter().any(|stmt| stmt.any(&calls_helper))).map(Rc::new);
        self.bodies.insert(helper, body.clone());
        body
    }
}

/// Makes `T x = value;` of `T x; x = value;`, where both come from one statement.
fn join_declarations(stmts: &mut Vec<Stmt>) {
    for mut stmt in std::mem::take(stmts) {
        stmt.bodies_mut().into_iter().for_each(join_declarations);
        if let (Some(Stmt { kind: StmtKind::Declare(var, first @ None), span }), StmtKind::Assign(place, value)) =
            (stmts.last_mut(), &stmt.kind)
            && *span == stmt.span
            && place.as_var() == Some(var)
            && !value.mentions(var)
        {
            *first = Some(value.clone());
        } else {
            stmts.push(stmt);
        }
    }
}

/// The declarations of the parameters that need a variable, and what stands for each parameter.
fn bind(params: &[Var], args: &[Expr], body: &[Stmt], exposed: &Exposed) -> (Vec<Stmt>, Values) {
    let changed = &assigned(body) | &address_taken(body);
    let writes_outside = changed.iter().any(Var::is_static)
        || body.iter().any(|stmt| {
            stmt.any(&|stmt| match &stmt.kind {
                StmtKind::Assign(place, _) => place.is_indirect(),
                other => matches!(other, StmtKind::Call { .. }),
            })
        });
    let is_steady =
        |arg: &Expr| exposed.spares(arg) || (!writes_outside && loads(arg).iter().all(|p| !p.is_indirect()));
    let (mut declarations, mut values) = (Vec::new(), Values::new());
    for (param, arg) in params.iter().zip(args) {
        let mut value = arg.clone().cast(&param.ty);
        if changed.contains(param) || !is_steady(&value) || !is_cheap(&value, param, body) {
            let copy = param.copy_as(param.ty.clone());
            declarations.push(Stmt::declare(&copy, value));
            value = copy.get();
        }
        values.insert(param.clone(), value);
    }
    (declarations, values)
}

/// Whether the argument reads well in each place where the parameter stands.
fn is_cheap(arg: &Expr, param: &Var, body: &[Stmt]) -> bool {
    match &arg.without_casts().kind {
        ExprKind::Int(_) | ExprKind::Float(_) => true,
        ExprKind::Var(_) | ExprKind::Field(..) => arg.without_casts().root_var().is_some(),
        ExprKind::AddressOf(place) => {
            let is_start = !matches!(&place.kind, ExprKind::Index(_, index) if index.as_int() != Some(0));
            place.root_var().is_some() || is_start || is_only_followed(param, body)
        }
        _ => false,
    }
}

/// Whether each use of the pointer is `*pointer` or `pointer->member`.
fn is_only_followed(pointer: &Var, body: &[Stmt]) -> bool {
    let mut other_uses = 0;
    each_expr(body, &mut |expr| match &expr.kind {
        ExprKind::Index(base, index) if index.as_int() == Some(0) && uncast(base).as_var() == Some(pointer) => {
            other_uses -= 1;
        }
        _ => other_uses += i32::from(expr.as_var() == Some(pointer)),
    });
    other_uses == 0
}

fn without_returns(mut body: Vec<Stmt>, helper: &Function, result: Option<&Var>) -> Vec<Stmt> {
    let end = Label::new(format!("{}_done", helper.name));
    rewrite_escaping_jumps(&mut body, &mut |_, stmt| {
        let StmtKind::Return(value) = stmt.kind else { return vec![stmt] };
        let assignment = result.zip(value).map(|(result, value)| Stmt::assign(result, value));
        assignment.into_iter().chain([StmtKind::Leave(end.clone()).into()]).map(|new| new.at(stmt.span)).collect()
    });
    let leave = Jump::Leave(end.clone());
    drop_needless(&mut body, &leave);
    if escaping_jumps(&body).contains(&leave) {
        vec![Stmt::from(StmtKind::Block(Some(end), body)).at(helper.span)]
    } else {
        body
    }
}

/// Takes out jumps to the end of `stmts`, by moving what they skip into the other branch.
fn drop_needless(stmts: &mut Vec<Stmt>, leave: &Jump) {
    let leaves = |stmt: &Stmt| escaping_jumps(std::slice::from_ref(stmt)).contains(leave);
    let is_decisive = |stmt: &Stmt| match &stmt.kind {
        StmtKind::If(_, yes, no) => always_jumps(yes) || always_jumps(no),
        _ => always_jumps(std::slice::from_ref(stmt)),
    };
    let decisive = stmts.iter().position(|stmt| is_decisive(stmt) && leaves(stmt));
    let rest = stmts.split_off(decisive.map_or(stmts.len(), |position| position + 1));
    let Some(last) = stmts.last_mut() else { return };
    match &mut last.kind {
        StmtKind::If(_, yes, no) => {
            match (always_jumps(yes), always_jumps(no)) {
                (true, false) => no.extend(rest),
                (false, true) => yes.extend(rest),
                _ => {}
            }
            drop_needless(yes, leave);
            drop_needless(no, leave);
        }
        StmtKind::Block(_, inner) if escaping_jumps(inner).contains(leave) => drop_needless(inner, leave),
        StmtKind::Leave(label) if Jump::Leave(label.clone()) == *leave => drop(stmts.pop()),
        _ => {}
    }
}
