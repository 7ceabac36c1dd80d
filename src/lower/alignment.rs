//! Finds the arrays whose alignment is worth telling a device's compiler. It costs a second build where it does not hold.

use std::collections::BTreeSet;

use crate::analysis::ArrayId;
use crate::ir::{Stmt, each_expr};
use crate::plan::{Kernel, Pointers};

/// Those that a loop of one iteration walks, and arrays of structs.
pub fn worth_aligning(kernel: &Kernel, pointers: &Pointers) -> BTreeSet<ArrayId> {
    let mut arrays = BTreeSet::new();
    for stmt in &kernel.code {
        let is_walk = stmt.any(&Stmt::is_loop);
        each_expr(std::slice::from_ref(stmt), &mut |part| {
            let gains = |array: &ArrayId| is_walk || !pointers.arrays[*array].element().fields().is_empty();
            arrays.extend(pointers.around(part).into_iter().filter(gains));
        });
    }
    arrays
}
