//! Where `break`, `continue`, `return` and [`StmtKind::Leave`] go.

use super::{Label, Stmt, StmtKind};

/// What a jump leaves.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Jump {
    Break,
    Continue,
    Return,
    Leave(Label),
}

impl Stmt {
    pub fn as_jump(&self) -> Option<Jump> {
        match &self.kind {
            StmtKind::Break => Some(Jump::Break),
            StmtKind::Continue => Some(Jump::Continue),
            StmtKind::Return(_) => Some(Jump::Return),
            StmtKind::Leave(label) => Some(Jump::Leave(label.clone())),
            _ => None,
        }
    }

    /// The first jump that ends this loop from inside its body.
    pub fn early_exit(&self) -> Option<&Stmt> {
        self.bodies().into_iter().flat_map(|body| jumps_out(body)).find(|jump| !matches!(jump.kind, StmtKind::Continue))
    }

    /// The jumps that end at this statement when they come from inside it.
    pub fn catches(&self) -> Vec<Jump> {
        match &self.kind {
            StmtKind::Loop(_) | StmtKind::Counted(_) => vec![Jump::Break, Jump::Continue],
            StmtKind::Switch(..) => vec![Jump::Break],
            StmtKind::Block(Some(label), _) => vec![Jump::Leave(label.clone())],
            _ => Vec::new(),
        }
    }
}

/// The statements that jump out of `stmts`.
pub fn jumps_out(stmts: &[Stmt]) -> Vec<&Stmt> {
    let mut found = Vec::new();
    for stmt in stmts {
        let caught = stmt.catches();
        let inner = stmt.bodies().into_iter().flat_map(|body| jumps_out(body));
        found.extend(inner.chain([stmt]).filter(|stmt| stmt.as_jump().is_some_and(|jump| !caught.contains(&jump))));
    }
    found
}

/// The jumps that leave `stmts`.
pub fn escaping_jumps(stmts: &[Stmt]) -> Vec<Jump> {
    jumps_out(stmts).into_iter().filter_map(Stmt::as_jump).collect()
}

/// Replaces each jump that leaves `stmts` with what `change` makes of it.
pub fn rewrite_escaping_jumps(stmts: &mut Vec<Stmt>, change: &mut dyn FnMut(&Jump, Stmt) -> Vec<Stmt>) {
    for mut stmt in std::mem::take(stmts) {
        if let Some(jump) = stmt.as_jump() {
            stmts.extend(change(&jump, stmt));
            continue;
        }
        let caught = stmt.catches();
        for body in stmt.bodies_mut() {
            rewrite_escaping_jumps(body, &mut |jump, inner| {
                if caught.contains(jump) { vec![inner] } else { change(jump, inner) }
            });
        }
        stmts.push(stmt);
    }
}

/// Whether control surely never reaches the end of `stmts`.
pub fn always_jumps(stmts: &[Stmt]) -> bool {
    stmts.iter().any(|stmt| match &stmt.kind {
        StmtKind::If(_, yes, no) => always_jumps(yes) && always_jumps(no),
        StmtKind::Block(None, body) => always_jumps(body),
        _ => stmt.as_jump().is_some(),
    })
}
