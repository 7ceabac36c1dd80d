//! Sends a launcher's reads and writes of user memory through the runtime, so that the call can still be dropped.

use super::Output;
use super::launch::size_of;
use super::layout::layout;
use crate::ir::{BinaryOp, Expr, ExprKind, Stmt, StmtKind, Type, Var, rewrite_stmts};
use crate::normalise::zero;
use crate::plan::member_name;

pub fn route(output: &Output, body: &mut Vec<Stmt>) {
    rewrite_stmts(body, &mut |stmt| Router { output, before: Vec::new() }.statement(stmt));
}

fn is_user_memory(place: &Expr) -> bool {
    place.is_indirect() || place.root_var().is_some_and(|var| var.is_static() && var.constant.is_none())
}

struct Router<'o> {
    output: &'o Output,
    before: Vec<Stmt>,
}

impl Router<'_> {
    fn statement(mut self, mut stmt: Stmt) -> Vec<Stmt> {
        match &mut stmt.kind {
            StmtKind::Assign(place, value) if is_user_memory(place) => {
                let name = Expr::text(place.to_string());
                self.value(value);
                self.address(place);
                let held = value.as_var().filter(|var| !var.is_static()).cloned().unwrap_or_else(|| {
                    let held = Var::temporary(member_name(place), place.ty.clone());
                    self.before.push(Stmt::declare(&held, &*value));
                    held
                });
                stmt = self.output.attempt(
                    "kernlift_store",
                    vec![name, place.clone().address(), held.get().address(), layout(&place.ty)],
                );
            }
            StmtKind::Declare(var, Some(place)) if is_user_memory(place) => {
                self.address(place);
                self.before.push(Stmt::declare(var, zero(&var.ty)));
                stmt = self.load(var, place);
            }
            StmtKind::Assign(target, place) if is_user_memory(place) && target.as_var().is_some() => {
                self.address(place);
                stmt = target.as_var().map(|var| self.load(var, place)).unwrap_or(stmt.clone());
            }
            StmtKind::Assert(holds) => {
                self.value(holds);
                stmt = self.output.require(!!holds.clone(), "an assertion fails");
            }
            // A test that reads memory must read it each time.
            StmtKind::Counted(counted) if reads_memory(&counted.test) || reads_memory(&counted.step) => {
                let (start, mut repeated) = counted.spelled_out();
                let mut start = vec![start];
                [&mut start, &mut repeated.step].into_iter().for_each(|stmts| route(self.output, stmts));
                start.extend(self.statement(StmtKind::Loop(repeated).into()));
                return vec![StmtKind::Block(None, start).into()];
            }
            StmtKind::Loop(repeated) => {
                if let Some(mut test) = repeated.test.take_if(|test| reads_memory(test)) {
                    self.value(&mut test);
                    self.before.push(Stmt::when(!test, vec![StmtKind::Break.into()]));
                    match repeated.body_first {
                        true => repeated.step.append(&mut self.before),
                        false => _ = repeated.body.splice(0..0, self.before.drain(..)),
                    }
                }
            }
            _ => stmt.exprs_mut().into_iter().for_each(|expr| self.value(expr)),
        }
        self.before.push(stmt);
        self.before
    }

    fn load(&self, into: &Var, place: &Expr) -> Stmt {
        let args = vec![
            into.get().address(),
            place.clone().address(),
            size_of(&place.ty),
            Expr::symbol("KERNLIFT_RESULT", Type::INT),
        ];
        self.output.attempt("kernlift_load", args)
    }

    fn address(&mut self, place: &mut Expr) {
        match &mut place.kind {
            ExprKind::Var(_) => {}
            ExprKind::Field(base, _) => self.address(base),
            ExprKind::Index(base, index) => {
                if base.ty.is_pointer() {
                    self.value(base)
                } else {
                    self.address(base)
                }
                self.value(index);
            }
            _ => self.value(place),
        }
    }

    fn value(&mut self, expr: &mut Expr) {
        if !reads_memory(expr) {
            return;
        }
        let result = Var::temporary(member_name(expr), expr.ty.clone());
        let set = |value: &Expr| {
            let mut stmts = vec![Stmt::assign(&result, value)];
            route(self.output, &mut stmts);
            stmts
        };
        let is_load = is_user_memory(expr);
        // What C would not evaluate must not be loaded.
        let (mut condition, yes, no) = match &mut expr.kind {
            ExprKind::AddressOf(place) => return self.address(place),
            ExprKind::Select(condition, yes, no) => ((**condition).clone(), set(yes), set(no)),
            ExprKind::Binary(BinaryOp::And, a, b) if reads_memory(b) => {
                ((**a).clone(), set(&!!(**b).clone()), Vec::new())
            }
            ExprKind::Binary(BinaryOp::Or, a, b) if reads_memory(b) => {
                ((**a).clone(), set(&1.into()), set(&!!(**b).clone()))
            }
            _ if is_load => {
                self.address(expr);
                self.before.extend([Stmt::declare(&result, zero(&result.ty)), self.load(&result, expr)]);
                *expr = result.get();
                return;
            }
            _ => return expr.operands_mut().into_iter().for_each(|operand| self.value(operand)),
        };
        self.value(&mut condition);
        self.before.extend([Stmt::declare(&result, zero(&result.ty)), StmtKind::If(condition, yes, no).into()]);
        *expr = result.get();
    }
}

fn reads_memory(expr: &Expr) -> bool {
    crate::normalise::effects::loads(expr).into_iter().any(is_user_memory)
}
