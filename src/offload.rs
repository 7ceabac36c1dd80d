//! From one mark to all that is generated for it.

use crate::analysis::within_budget;
use crate::base::{Code, Diagnostic, Options, Span, Target};
use crate::ir::{Mark, Offload, Own, Report};
use crate::lower;
use crate::plan::Plan;

pub struct Compiled {
    pub offload: Offload,
    pub report: Report,
    pub notes: Vec<Diagnostic>,
}

pub fn compile(mark: &Mark, options: &Options) -> Result<Compiled, Vec<Diagnostic>> {
    if mark.clauses.own.is_some() && options.target != Target::OpenCl {
        let refusal = Diagnostic::error(Code::OwnKernel, Span::NONE, "the file of a `source` clause is OpenCL");
        return Err(vec![refusal.help("use `--target opencl`, or drop the clause to have the kernel generated")]);
    }
    if let Some(Own::Kernel(kernel)) = &mark.clauses.own {
        let (own, _) = within_budget(100, || crate::plan::plan_own(mark, kernel, options));
        let own = own.map_err(|refusal| vec![refusal])?;
        let (offload, report) = lower::lower_own(mark, kernel, &own, options);
        return Ok(Compiled { offload, report, notes: own.plan.notes });
    }
    let plan = plan(mark, options)?;
    let (mut offload, report) = lower::lower(mark, &plan, options);
    if let Some(Own::File(program, signatures)) = &mark.clauses.own {
        lower::use_own_file(&mut offload, program, signatures).map_err(|refusal| vec![refusal])?;
    }
    match lower::excess(&offload.device) {
        Some(refusal) => Err(vec![refusal]),
        None => Ok(Compiled { offload, report, notes: plan.notes }),
    }
}

pub fn plan(mark: &Mark, options: &Options) -> Result<Plan, Vec<Diagnostic>> {
    plan_with_effort(mark, options, 100)
}

/// Past the limit on effort, the plan is a simpler one and says so.
pub fn plan_with_effort(mark: &Mark, options: &Options, percent: u64) -> Result<Plan, Vec<Diagnostic>> {
    let (mut result, is_cut_short) = within_budget(percent, || crate::plan::plan(mark, options));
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
