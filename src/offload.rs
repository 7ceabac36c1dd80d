//! From one mark to all that is generated for it.

use crate::base::{Diagnostic, Options};
use crate::ir::{Mark, Offload, Report};
use crate::{lower, plan};

pub struct Compiled {
    pub offload: Offload,
    pub report: Report,
    pub notes: Vec<Diagnostic>,
}

pub fn compile(mark: &Mark, options: &Options) -> Result<Compiled, Vec<Diagnostic>> {
    let plan = plan::plan(mark, options)?;
    let (offload, report) = lower::lower(mark, &plan, options);
    Ok(Compiled { offload, report, notes: plan.notes })
}
