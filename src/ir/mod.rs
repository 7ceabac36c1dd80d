//! The data between stages.
//!
//! One typed tree ([`Expr`], [`Stmt`]) holds the user's C, the kernels and the launchers. Its rules:
//!
//! - Expressions have no side effects. Assignments, `++`, commas and impure calls are statements.
//! - Every conversion is a [`ExprKind::Cast`]. Printers leave out those that C implies.
//! - Variables are compared by identity, never by name, and each is declared once.
//! - Types have no run-time sizes: a pointer to a VLA is a pointer to its elements, with scaled subscripts.

mod build;
mod expr;
mod jumps;
mod mark;
pub mod math;
mod module;
mod own;
mod report;
mod stmt;
mod types;
mod var;
mod walk;

pub use expr::{BinaryOp, Expr, ExprKind, UnaryOp, Unsupported};
pub use jumps::{Jump, always_jumps, escaping_jumps, jumps_out, rewrite_escaping_jumps};
pub use mark::{Clauses, Extent, Mark, Trust};
pub use module::{Dispatch, Guarded, Linkage, Module, Needs, Offload, Routine, RoutineKind};
pub use own::{
    Argument, Direction, KERNEL_ONLY, KERNEL_READS, KERNEL_WRITES, Own, OwnKernel, OwnProgram, Parameter, Signature,
    undecayed,
};
pub use report::{ArrayReport, LoopReport, NestReport, Report};
pub use stmt::{Callee, Case, Counted, Function, Label, Loop, Stmt, StmtKind};
pub use types::{Field, FloatType, IntType, Layout, Pointer, Record, Space, Type};
pub use var::{Storage, Var, VarInfo};
pub use walk::{
    declared_vars, each_expr, each_stmt, free_vars, replace_equal, replace_exprs, replace_stmt, rewrite_exprs,
    rewrite_stmts,
};
