//! Makes one perfect nest of loops that accumulate into an element, as in `out[y][x] += in[c][y + u][x + v] * ...`.
//!
//! Earlier passes hold such an element in a variable for each loop, if that loop runs. Tiles are chosen only if all do.

use crate::ir::{Expr, ExprKind, Stmt, StmtKind, declared_vars, rewrite_exprs, rewrite_stmts};
use crate::normalise::copy::{Values, substitute};
use crate::normalise::effects::mentions_any;
use crate::normalise::liveness;
use crate::plan::Pointers;
use crate::plan::names::Names;

/// Takes out the tests of whether the first nest's loops run, where the host can make them instead. Gives those.
pub fn assume_loops_run(code: &mut Vec<Stmt>, names: &Names) -> Vec<Expr> {
    let (mut tests, mut inside) = (Vec::new(), &*code);
    while let Some(StmtKind::Counted(counted)) = inside.iter().find(|stmt| stmt.is_loop()).map(|stmt| &stmt.kind) {
        tests.extend(Some(counted.first_test()).filter(|test| names.is_fixed(test)));
        inside = &counted.body;
    }
    rewrite_exprs(code, &mut |part| match &part.kind {
        ExprKind::Select(test, yes, _) if tests.contains(test) => *part = (**yes).clone(),
        _ => {}
    });
    rewrite_stmts(code, &mut |stmt| match stmt.kind {
        StmtKind::If(test, yes, _) if tests.contains(&test) => yes,
        _ => vec![stmt],
    });
    tests
}

/// `for (...) { T held = place; loop; place = held; }` holds the place around the outer loop instead, if its first
/// test is among those that are known to hold.
pub fn hold_outside(code: &mut Vec<Stmt>, pointers: &Pointers, tests: &[Expr]) {
    rewrite_stmts(code, &mut |mut stmt| {
        let own = declared_vars(std::slice::from_ref(&stmt));
        let StmtKind::Counted(counted) = &mut stmt.kind else { return vec![stmt] };
        let [before @ .., load, inner, store] = &counted.body[..] else { return vec![stmt] };
        let (StmtKind::Declare(held, Some(place)), StmtKind::Assign(target, value)) = (&load.kind, &store.kind) else {
            return vec![stmt];
        };
        let meets = |part: &Expr| part == place || !pointers.around(part).is_disjoint(&pointers.around(place));
        let is_alone = !before.iter().chain([inner]).any(|other| other.any_expr(&meets))
            && ![&counted.start, &counted.test, &counted.step].iter().any(|part| part.any(&meets));
        let only_names = before.iter().all(|name| matches!(name.kind, StmtKind::Declare(..)));
        let is_held = inner.is_loop() && target == place && value.as_var() == Some(held) && !mentions_any(place, &own);
        let is_steady = !mentions_any(place, &liveness::assigned(std::slice::from_ref(inner)));
        let runs = tests.contains(&counted.first_test());
        if !runs || !is_held || !is_alone || !only_names || !is_steady {
            return vec![stmt];
        }
        let (load, store, mut body) = (load.clone(), store.clone(), [before, std::slice::from_ref(inner)].concat());
        let is_variable = place.as_var().is_some();
        if is_variable {
            substitute(&mut body, &Values::from([(held.clone(), place.clone())]));
        }
        counted.body = body;
        if is_variable { vec![stmt] } else { vec![load, stmt, store] }
    });
}
