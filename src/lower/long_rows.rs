//! Rows that are too long for their few lanes. A first launch marks them, and a second gives each a whole group.
//!
//! Each row has its own bit, so the second launch takes them in the same order on each run. Neighbouring rows are in
//! different words, which spreads a cluster of long ones over the groups.

use super::device::{global_barrier, id};
use crate::ir::{BinaryOp, Expr, Loop, Stmt, StmtKind, Type, Var};

pub const WORD_BITS: i32 = 32;

pub struct Deferral {
    /// All zeros between the pairs of launches.
    pub marks: Var,
    pub words: Var,
    /// The groups of the first launch, or 0 within it.
    pub earlier_groups: Var,
}

impl Deferral {
    pub fn takes_long(&self) -> Expr {
        self.earlier_groups.get().above(0)
    }

    pub fn mark(&self, row: &Var) -> Stmt {
        let bit = Expr::binary(BinaryOp::Shl, Expr::number(1, Type::UINT), (row.get() / &self.words).cast(&Type::INT));
        Stmt::run("atomic_or", vec![self.marks.get().offset(row.get() % &self.words), bit])
    }

    /// Runs `each` for the group's rows. In the first launch, a round takes `slots` of all `count` rows.
    pub fn walk(&self, row: &Var, slot: Expr, (count, slots): (&Var, &Var), item: &Var, each: Vec<Stmt>) -> Stmt {
        let [round, next] = ["turn", "next_row"].map(|name| Var::temporary(name, Type::LONG));
        let pending = Var::temporary("pending", Type::UINT);
        let either = |long: Expr, short: Expr| Expr::select(self.takes_long(), long, short);
        let word = self.marks.get().index(&round);
        let is_due = Expr::binary(BinaryOp::BitAnd, pending.get(), Expr::number(1, Type::UINT));
        let rows = Loop {
            test: Some(pending.get().differs(0)),
            body: vec![Stmt::when(is_due, [vec![Stmt::declare(row, &next)], each].concat())],
            step: vec![Stmt::assign(&pending, pending.get() / 2), Stmt::assign(&next, next.get() + &self.words)],
            body_first: false,
        };
        let marked = Var::temporary("marked", Type::UINT);
        let clear = vec![global_barrier(), Stmt::when(item.get().equals(0), vec![Stmt::assign(&word, 0)])];
        let body = vec![
            Stmt::declare(&marked, either(word, Expr::number(0, Type::UINT))),
            Stmt::when(marked.get(), clear),
            Stmt::declare(&pending, either(marked.get(), Expr::number(1, Type::UINT))),
            Stmt::declare(&next, either(round.get(), round.get() * slots + slot)),
            StmtKind::Loop(rows).into(),
        ];
        let rounds = either(self.words.get(), (count.get() - 1) / slots + 1);
        Stmt::count(&round, id("group_id", 0, Type::LONG), rounds, id("group_count", 0, Type::LONG), body)
    }
}
