//! From one mark to all that is generated for it.

use crate::analysis::within_budget;
use crate::base::{Code, Diagnostic, Options};
use crate::ir::{Mark, Offload, Report};
use crate::lower;
use crate::plan::Plan;

pub struct Compiled {
    pub offload: Offload,
    pub report: Report,
    pub notes: Vec<Diagnostic>,
}

pub fn compile(mark: &Mark, options: &Options) -> Result<Compiled, Vec<Diagnostic>> {
    let plan = plan(mark, options)?;
    let (offload, report) = lower::lower(mark, &plan, options);
    Ok(Compiled { offload, report, notes: plan.notes })
}

/// Past the limit on effort, the plan is a simpler one and says so.
pub fn plan(mark: &Mark, options: &Options) -> Result<Plan, Vec<Diagnostic>> {
    let (mut result, is_cut_short) = within_budget(|| crate::plan::plan(mark, options));
    if is_cut_short {
        let message = "the analysis of this mark reached its limit, so loops that are parallel may count as sequential";
        let note = Diagnostic::note(Code::TooLarge, mark.statements.unwrap_or(mark.function.span), message);
        result
            .as_mut()
            .map_or_else(|refusals| refusals, |plan| &mut plan.notes)
            .push(note.help("mark its nests one by one"));
    }
    result
}
