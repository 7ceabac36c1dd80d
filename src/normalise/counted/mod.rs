//! Finds the loops that count, however they are spelled.
//!
//! `shape` splits a loop around the one statement that steps a tested variable. `start` looks back for its first
//! value. `rebuild` makes the [`Counted`](crate::ir::Counted), with a counter of its own, and keeps C's value in the
//! user's variable if that can be read afterwards.

mod condition;
mod pairs;
mod rebuild;
mod shape;
mod start;

pub use pairs::test_one_counter;

use super::effects::Exposed;
use super::flow::Flow;
use super::liveness::address_taken;
use crate::ir::{Function, Stmt, StmtKind, Var, each_stmt};

pub fn recognise(function: &Function) -> Vec<Stmt> {
    let mut loops = Vec::new();
    each_stmt(&function.body, &mut |stmt| loops.extend(stmt.is_loop().then_some(stmt)));
    let mut flow = Flow::watching(loops);
    flow.solve(&function.body);
    let context = Context { flow, exposed: Exposed(address_taken(&function.body)), has_goto: function.has_goto };
    let mut body = Vec::new();
    context.convert(&function.body, &mut body);
    body
}

struct Context {
    flow: Flow,
    exposed: Exposed,
    has_goto: bool,
}

impl Context {
    fn is_live_after(&self, var: &Var, stmt: &Stmt) -> bool {
        self.has_goto || self.exposed.has(var) || self.flow.live_after(stmt).is_none_or(|live| live.contains(var))
    }

    /// Returns whether the last statement became a counted loop.
    fn convert(&self, stmts: &[Stmt], out: &mut Vec<Stmt>) -> bool {
        let mut is_counted = false;
        for stmt in stmts {
            let mut new = stmt.clone();
            if let StmtKind::Block(None, inner) = &stmt.kind
                && inner.last().is_some_and(|last| last.is_loop() && last.span == stmt.span)
            {
                let first = out.len();
                is_counted = self.convert(inner, out);
                if !is_counted {
                    new.kind = StmtKind::Block(None, out.split_off(first));
                    out.push(new);
                }
                continue;
            }
            for (body, original) in new.bodies_mut().into_iter().zip(stmt.bodies()) {
                body.clear();
                self.convert(original, body);
            }
            let shapes = if let StmtKind::Loop(looped) = &new.kind { shape::candidates(looped) } else { Vec::new() };
            is_counted = shapes.into_iter().any(|shape| self.rebuild(shape, stmt, out).is_some());
            out.extend((!is_counted).then_some(new));
        }
        is_counted
    }
}
