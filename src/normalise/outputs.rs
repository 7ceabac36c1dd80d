//! The math functions that return a value through a pointer become pure ones and assignments.

use super::fold::fold_all;
use crate::ir::{Callee, Expr, ExprKind, Stmt, StmtKind, Type, UnaryOp, Var, rewrite_stmts};

pub fn has_output(name: &str) -> bool {
    matches!(plain(name), "sincos" | "modf" | "frexp")
}

fn plain(name: &str) -> &str {
    let name = name.trim_start_matches("__builtin_");
    if name == "modf" { name } else { name.strip_suffix('f').unwrap_or(name) }
}

pub fn expand(stmts: &mut Vec<Stmt>) {
    rewrite_stmts(stmts, &mut |stmt| {
        let StmtKind::Call { result, callee: Callee::External(name), args } = &stmt.kind else { return vec![stmt] };
        let expanded = expansion(plain(name), args, result.as_ref());
        expanded.map_or_else(|| vec![stmt.clone()], |all| all.into_iter().map(|new| new.at(stmt.span)).collect())
    });
    fold_all(stmts);
}

fn expansion(name: &str, args: &[Expr], result: Option<&Var>) -> Option<Vec<Stmt>> {
    let (argument, outputs) =
        args.split_first().filter(|(first, rest)| first.ty.is_float() && rest.iter().all(|out| out.ty.is_pointer()))?;
    let x = Var::temporary("argument", argument.ty.clone());
    let math = |name, args, ty: &Type| Expr::new(ExprKind::Math(name, args), ty.clone());
    let of_x = |name| math(name, vec![x.get()], &x.ty);
    let test = |name| math(name, vec![x.get()], &Type::INT);
    let (stored, returned) = match (name, outputs.len()) {
        ("sincos", 2) => (vec![of_x("sin"), of_x("cos")], None),
        ("modf", 1) => {
            let fraction = Expr::select(test("isinf"), 0.into(), x.get() - of_x("trunc"));
            (vec![of_x("trunc")], Some(math("copysign", vec![fraction, x.get()], &x.ty)))
        }
        ("frexp", 1) => {
            let exponent = Expr::select(x.get().differs(0).and(test("isfinite")), test("ilogb") + 1, 0.into());
            (vec![exponent.clone()], Some(math("ldexp", vec![x.get(), Expr::unary(UnaryOp::Negate, exponent)], &x.ty)))
        }
        _ => return None,
    };
    let mut stmts = vec![Stmt::declare(&x, argument)];
    stmts.extend(outputs.iter().zip(stored).map(|(output, value)| Stmt::assign(output.clone().index(0), value)));
    stmts.extend(result.zip(returned).map(|(result, value)| Stmt::assign(result, value)));
    Some(stmts)
}
