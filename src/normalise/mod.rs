//! From IR to IR: the many ways to write one thing in C become the one way that analysis reads.
//!
//! A variable that stands for one of the user's keeps its storage, and its name is C that the user's source can
//! evaluate there (`i`, `matrix.values`). All others are temporaries.

pub mod branches;
pub mod copy;
mod counted;
mod dead_code;
pub mod effects;
mod flow;
mod fold;
mod formulas;
mod inline;
pub mod liveness;
mod memory;
mod obstacle;
mod outputs;
mod split;
#[cfg(test)]
mod tests;

pub use dead_code::remove_dead_code;
pub use fold::{fold_all, part, zero};
pub use formulas::formula;
pub use obstacle::{device_obstacle, suits_launcher};

use crate::base::Diagnostic;
use crate::ir::Function;

/// Whether a device could run this helper as a part of a caller in its own file.
pub fn can_inline(helper: &Function) -> bool {
    obstacle::Search::default().in_helper(helper, helper.span.unit).is_none()
}

/// The same function with helpers inlined, block copies as loops, no local struct of pointers, and counted loops.
pub fn function(function: &Function) -> Result<Function, Diagnostic> {
    let Function { name, result, params, names, .. } = function;
    let with = |body| {
        let (name, result, params) = (name.clone(), result.clone(), params.clone());
        Function { name, result, params, body, names: names.clone(), normal: Default::default(), ..*function }
    };
    let normal = function.normal.get_or_init(|| {
        let mut body = inline::helpers(function)?;
        formulas::expand(&mut body);
        outputs::expand(&mut body);
        memory::expand(&mut body);
        counted::test_one_counter(&mut body);
        split::pointer_structs(&mut body);
        Ok(counted::recognise(&with(body)))
    });
    normal.clone().map(with)
}
