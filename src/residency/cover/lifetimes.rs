//! Ends the device's copy of a local with the local itself: the stack has other uses, which give no notice.

use super::{Cover, Scope};
use crate::base::Span;
use crate::ir::{Stmt, Var};
use crate::residency::facts::Facts;
use crate::residency::touches::Touch;
use crate::residency::{Action, Extent, Obstacle};
use crate::source::outline::Node;

impl Scope<'_> {
    /// Covers each way out of the block, if a kernel may have used the variable.
    pub(super) fn release(
        &self,
        declaration: &Stmt,
        block: &Node,
        facts: &Facts,
        cover: &mut Cover,
    ) -> Result<(), Obstacle> {
        let objects = self.coverer.analysis.pointers.declared_by(declaration);
        let Some(var) = declaration.declared().filter(|_| facts.device.holds(&objects)) else { return Ok(()) };
        let life = Span { start: declaration.span.end.max(block.span.start), ..block.span };
        let is_exit = |jump: &&Node| life.contains(jump.span) && jump.leaves(life) && !self.leaves_region(jump);
        for jump in block.jumps().filter(is_exit) {
            let last = self.facts(jump);
            if last.device.holds(&objects) {
                return Err(Obstacle::new(
                    jump.span,
                    format!("a kernel may use `{}` just as its lifetime ends", var.name),
                ));
            }
            // A `goto` may go back to before the declaration, which the contents outlive.
            let is_needed = last.host.holds(&objects) || last.changes_anything || self.function.has_goto;
            let mut rare = Cover::default();
            self.end(var, jump, false, jump.span, is_needed, &mut rare)?;
            cover.merge(&rare, true);
        }
        let end = Span { start: block.span.end - 1, ..block.span };
        block
            .children
            .last()
            .filter(|last| !last.is_jump())
            .map_or(Ok(()), |last| self.end(var, last, true, end, false, cover))
    }

    fn end(
        &self,
        var: &Var,
        node: &Node,
        is_after: bool,
        at: Span,
        is_needed: bool,
        cover: &mut Cover,
    ) -> Result<(), Obstacle> {
        let extent = if self.coverer.source.can_name(var, at) { Extent::Variable(var.clone()) } else { Extent::All };
        if extent != Extent::All && !is_needed {
            return self.insert(node, is_after, Action::Wrote(extent), cover);
        }
        let reason = format!("the lifetime of `{}` ends", var.name);
        self.touch(node, is_after, &Touch::new(Action::Write(extent), var.span.or(at), reason), cover)
    }
}
