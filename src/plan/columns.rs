//! Recognises iterations that are nothing but one reduction down a column.

use super::{Kernel, SharedLoop, has_effect};
use crate::analysis::Rule;
use crate::ir::declared_vars;

impl Kernel {
    /// The position in the code of a loop whose parts can run anywhere, since nothing up to its end has an effect.
    pub fn column_loop(&self) -> Option<(usize, &SharedLoop)> {
        let rows = self.rows.as_ref().filter(|rows| !rows.is_contiguous && self.band.len() == 1)?;
        let [shared] = &rows.loops[..] else { return None };
        let at = self.code.iter().position(|stmt| stmt.declared() == Some(&shared.counter))?;
        let own = declared_vars(&self.code);
        let is_plain = self.folds.is_empty()
            && !shared.is_uneven
            && !shared.folds.is_empty()
            && shared.folds.iter().all(|fold| !matches!(fold.rule, Rule::Best { takes_nan: true, .. }))
            && !self.code[..=at].iter().any(|stmt| has_effect(stmt, &own));
        is_plain.then_some((at, shared))
    }
}
