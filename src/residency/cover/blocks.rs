//! Statements that only call `memset`, `memcpy`, `memmove` or `free`, which need no copy of what they overwrite.

use super::{Cover, Scope};
use crate::ir::{Expr, Stmt, StmtKind};
use crate::residency::Action;
use crate::residency::access::BlockCall;
use crate::source::outline::{Kind, Node};

impl Scope<'_> {
    /// `None` if the statement is anything else, or its arguments cannot be repeated.
    pub(super) fn block_call(&self, node: &Node) -> Option<Cover> {
        let stmts = self.stmts(node.span);
        let [stmt] = &stmts[..] else { return None };
        let (kind, args) = self.coverer.analysis.block_call(stmt).filter(|_| node.kind == Kind::Simple)?;
        let mut walk = self.walk(node.span, false);
        let repeated: Vec<Expr> = args.iter().map(|arg| walk.fixed(arg, false)).collect::<Option<_>>()?;
        walk.body(
            &args.iter().map(|arg| Stmt::from(StmtKind::Run(arg.clone())).at(node.span)).collect::<Vec<_>>(),
            false,
        );
        let mut cover = self.finish(walk, node, false).ok()?;
        let action = match (kind, <[Expr; 3]>::try_from(repeated)) {
            (BlockCall::Fill, Ok(args)) => Action::Instead("memset", args),
            (BlockCall::Copy, Ok(args)) => Action::Instead("memcpy", args),
            (BlockCall::Free, Err(mut args)) => Action::Frees(args.pop()?),
            _ => return None,
        };
        self.insert(node, false, action, &mut cover).ok()?;
        Some(cover)
    }
}
