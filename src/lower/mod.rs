//! From a plan to code: kernels for the device, and launchers for the host.

mod accumulate;
mod alignment;
mod bind;
mod blocks;
mod chunks;
mod columns;
mod contraction;
mod device;
mod lanes;
mod launch;
mod launcher;
mod layout;
mod limits;
mod long_rows;
mod map;
mod memory;
mod one_group;
mod own;
mod pairs;
mod pieces;
mod plain;
mod private;
mod probe;
mod records;
mod rows;
mod sample;
mod scan;
mod scatter;
mod shapes;
mod steering;
mod strips;
mod sweeps;
mod tidy;
mod tile;
mod tiles;
mod turned;
mod waves;

use crate::base::{FloatMode, Options};
use crate::ir::{ExprKind, Mark, Module, Needs, NestReport, Offload, Report, Stmt, Type, Var, math};
use crate::plan::Plan;

pub use launcher::mark_object;
pub use limits::excess;
pub use own::{lower as lower_own, replace as use_own_file};
pub use plain::plain_kernel;

pub fn lower(mark: &Mark, plan: &Plan, options: &Options) -> (Offload, Report) {
    let mut output = Output::new(mark);
    let mut report = Report { loops: plan.loops.clone(), nests: Vec::new() };
    let mut nests = Vec::new();
    for nest in &plan.nests {
        let known = output.device.routines.len();
        nests.push(bind::nest(&mut output, nest));
        let kernels = output.device.routines[known..].iter().map(|kernel| kernel.name.clone()).collect();
        report.nests.push(NestReport { kernels, ..nest.report.clone() });
    }
    let (mut host, dispatch) = launcher::launchers(&output, plan, &nests);
    let is_exact = options.float_mode != FloatMode::Fast
        && plan.nests.iter().all(|nest| nest.report.reordered.is_empty())
        && output.device.routines.iter().all(|kernel| is_exactly_rounded(&kernel.body));
    let span = mark.statements.unwrap_or(plan.function.span);
    let Output { name, mut device, needs, .. } = output;
    tidy::tidy(&mut device);
    tidy::tidy(&mut host);
    (Offload { name, span, dispatch, device, host, needs, is_exact }, report)
}

/// What has been generated for one mark so far.
struct Output {
    name: String,
    /// The launcher's `kernlift_call *`.
    call: Var,
    device: Module,
    needs: Needs,
    /// How many of the plan's kernels have been lowered. Each may become several.
    parts: usize,
}

impl Output {
    fn new(mark: &Mark) -> Output {
        Output {
            name: mark.name.clone(),
            call: Var::temporary("call", Type::Named("kernlift_call").pointer()),
            device: Module::default(),
            needs: Needs::default(),
            parts: 0,
        }
    }
}

fn is_exactly_rounded(stmts: &[Stmt]) -> bool {
    !stmts.iter().any(|stmt| {
        stmt.any_expr(&|expr| match &expr.kind {
            ExprKind::Math(name, _) => math::find(name).is_none_or(|function| !function.is_exact),
            ExprKind::Call(helper, _) => !is_exactly_rounded(&helper.body),
            _ => false,
        })
    })
}
