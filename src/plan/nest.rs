//! Plans one form of a loop nest.

use std::collections::BTreeSet;

use super::arrays::{StatedExtent, arrays, inherited};
use super::prepare::{Prepared, WRAPS};
use super::schedule::Scheduler;
use super::verdict::Judge;
use super::{Nest, Pointers, ScatterKind, Step, WRONG_GUESS, coincide};
use crate::analysis::{Array, Cond, Overflow, Prover, Trace, is_vectorisable, sparse_work, work};
use crate::base::{Code, Diagnostic, Options, Span};
use crate::ir::{Clauses, LoopReport, NestReport, Trust, Var};

/// Each pair of arrays takes a proof, and a line in the launcher.
const MOST_COINCIDING: usize = 24;

/// What the mark and the function say about each of their nests.
#[derive(Clone)]
pub struct Setting<'s> {
    pub options: &'s Options,
    pub in_memory: BTreeSet<Var>,
    pub vouched: Vec<(Span, Trust)>,
    pub stated: Vec<StatedExtent>,
    pub clauses: &'s Clauses,
    /// Conflicts that only some sizes cause may be left to run-time checks.
    pub is_hopeful: bool,
    /// An outer loop whose iterations update the same elements is parallel, even if an inner one is too.
    pub prefers_atomics: bool,
}

impl Setting<'_> {
    pub fn overflow(&self) -> Overflow {
        if self.options.signed_wraps { Overflow::SignedWraps } else { Overflow::AsInC }
    }
}

pub struct Planned {
    pub nest: Nest,
    pub loops: Vec<LoopReport>,
    /// Why the loops that the host runs are sequential.
    pub reasons: Vec<Diagnostic>,
    /// For comparing it with the plans of other forms.
    pub cost: f64,
}

/// `source` is the nest as the host would run it, if that is another form.
pub fn plan_form(
    mut prepared: Prepared,
    source: Option<&Prepared>,
    span: Span,
    setting: &Setting,
) -> Result<Planned, Diagnostic> {
    // An element that is held in a variable cannot be updated by other iterations meanwhile.
    if !setting.prefers_atomics {
        prepared.promote_accumulators();
    }
    let trace = prepared.trace();
    if let Some(problem) = trace.problem.clone().or_else(|| mixed_pointer(&trace)) {
        return Err(problem);
    }
    let mut prover = Prover::new(&trace);
    prover.is_hopeful = setting.is_hopeful || setting.vouched.iter().any(|(vouched, _)| span.contains(*vouched));
    let pointers = Pointers { arrays: trace.arrays.clone(), pointees: trace.pointees.clone() };
    let names = prepared.names(&trace);
    let is_local = |array: &usize| {
        prepared
            .origin(&trace.arrays[*array])
            .and_then(|origin| origin.as_var())
            .is_some_and(|var| !var.ty.is_pointer())
    };

    let mut checks = prepared.checks.clone();
    trace.assumptions.iter().for_each(|assumption| checks.require(assumption, WRAPS));
    let source = source.cloned().map(|mut source| {
        source.promote_accumulators();
        source
    });
    let on_host = source.as_ref().map(Prepared::trace);
    let inherited = source
        .as_ref()
        .zip(on_host.as_ref())
        .and_then(|source| inherited(source, (&prepared, &trace), &setting.stated, &mut checks));
    let mut found = inherited.unwrap_or_else(|| arrays(&prover, &prepared, &setting.stated, &mut checks));
    let locals = (0..trace.arrays.len()).filter(is_local).collect();
    let mut scheduler = Scheduler {
        judge: Judge { prover: &prover, pointers: &pointers, float_mode: setting.options.float_mode, locals, names },
        vouched: &setting.vouched,
        prefers_atomics: setting.prefers_atomics,
        overflow: prepared.overflow,
        last: prepared.body.last().map_or(std::ptr::null(), std::ptr::from_ref),
        live: &prepared.live,
        clauses: setting.clauses,
        probed: found.plans.iter().filter(|array| array.is_probed).map(|array| array.id).collect(),
        unsure: std::mem::take(&mut found.unsure),
        checks,
        reports: Vec::new(),
        spread: Vec::new(),
        reasons: Vec::new(),
        reordered: BTreeSet::new(),
    };
    let steps = scheduler.steps(&prepared.body, &[])?;
    if scheduler.spread.iter().all(|(loops, _)| loops.is_empty()) {
        let help = "mark a loop whose iterations store or accumulate something";
        return Err(Diagnostic::error(Code::NoLoop, span, "the loop leaves nothing for a device to compute").help(help));
    }

    let mut report = NestReport { span, arrays: found.reports, trusted: found.trusted, ..NestReport::default() };
    let mut scattered = BTreeSet::new();
    Step::each_kernel(&steps, &mut |kernel| {
        let rows = kernel.rows.iter().flat_map(|rows| &rows.loops).flat_map(|each| &each.folds);
        report.reordered.extend(
            kernel
                .folds
                .iter()
                .chain(rows)
                .filter(|fold| fold.rounds())
                .map(|fold| format!("{}, in the same order on each run", fold.describe())),
        );
        report.reordered.extend(
            kernel
                .tiles
                .iter()
                .filter(|tiles| tiles.rounds)
                .map(|_| "a tiled sum is fused with its products, and may be taken in parts".into()),
        );
        for scatter in &kernel.scatters {
            let text = scatter.describe(&scheduler.judge.names[scatter.array]);
            match scatter.kind {
                ScatterKind::Update(op) if op.rounds(&scatter.cell) => {
                    report.reordered.push(format!("{text}, in an order that varies from run to run"))
                }
                ScatterKind::Trusted => report.trusted.push(text),
                _ => {}
            }
            if let ScatterKind::Append { is_dense, .. } = scatter.kind {
                let name = &scheduler.judge.names[scatter.array];
                for array in report
                    .arrays
                    .iter_mut()
                    .filter(|array| array.name == *name && scheduler.probed.contains(&scatter.array))
                {
                    (array.extent, array.to_device) = ("what the loop keeps".into(), !is_dense);
                }
            }
            scattered.insert(scatter.array);
        }
    });
    report.reordered.sort();
    report.reordered.dedup();

    let is_plain = |at: &usize| {
        let array = &found.plans[*at];
        matches!(&trace.arrays[array.id], Array::Host(base) if !prepared.reordered.contains(base))
            && !scattered.contains(&array.id)
            && !scheduler.reordered.contains(&array.id)
            && !trace.steers(array.id)
    };
    let candidates: Vec<usize> = (0..found.plans.len()).filter(is_plain).take(MOST_COINCIDING).collect();
    let mut coincidences = Vec::new();
    for (a, b) in candidates.iter().flat_map(|&a| candidates.iter().filter(move |&&b| a < b).map(move |&b| (a, b))) {
        let (first, second) = (&found.plans[a], &found.plans[b]);
        let are_variables = [first, second]
            .iter()
            .all(|array| matches!(&trace.arrays[array.id], Array::Host(base) if prepared.sizes.contains_key(base)));
        if (first.is_written || second.is_written)
            && !are_variables
            && let Some(conditions) = coincide::conditions(&scheduler, first.id, second.id)
        {
            coincidences.push((a, b, scheduler.checks.absorb(conditions)));
        }
    }

    let mut checks = scheduler.checks;
    let (host_trace, host_body) =
        source.as_ref().zip(on_host.as_ref()).map_or((&trace, &prepared.body), |(source, trace)| (trace, &source.body));
    let (work, is_vectorisable) = (work(host_trace, host_body, &mut checks), is_vectorisable(host_trace));
    let sparse_work = sparse_work(host_trace, host_body, &mut checks);
    let cost = super::cost::cost(&trace, &[], &steps);
    let pieces = super::pieces::divide(&trace, &steps, &found.plans, &mut checks);
    let mut runs_if = |trace: &Trace, statements: usize| {
        let only_loop = trace.loops.first().filter(|_| statements == 1).and_then(|info| info.trips());
        checks.condition(&only_loop.filter(|trips| trips.is_invariant()).map_or(Cond::TRUE, Cond::positive))
    };
    let mut runs = runs_if(&trace, prepared.body.len());
    // Where the source's outer loop is empty, the loop that a form has in its place may have any length.
    if let Some(source_runs) = host_trace.assumptions.is_empty().then(|| runs_if(host_trace, host_body.len()))
        && source_runs != runs
    {
        runs = runs.and(source_runs);
    }
    let checks = checks.ordered();
    report.checks = checks.iter().map(|check| format!("on the host if {}", check.otherwise)).collect();
    if found.plans.iter().any(|array| array.is_written) && found.plans.len() + prepared.cells.len() > 1 {
        report.checks.push("on the host if what is written overlaps another array".into());
    }
    report.checks.extend(prepared.is_guessing.then(|| format!("on the host if {WRONG_GUESS}")));
    report.checks.sort();
    report.checks.dedup();
    let (loops, reasons) = (scheduler.reports, scheduler.reasons);
    drop(prover);
    let Prepared { setup, finish, cells, addressed, temporaries, is_guessing, .. } = prepared;
    let nest = Nest {
        span,
        setup,
        finish,
        cells,
        checks,
        runs,
        arrays: found.plans,
        temporaries,
        coincidences,
        pointers,
        work,
        sparse_work,
        is_vectorisable,
        is_guessing,
        steps,
        is_one_group: false,
        pieces,
        report,
        addressed,
    };
    Ok(Planned { nest, loops, reasons, cost })
}

/// A pointer on a device has one address space.
fn mixed_pointer(trace: &Trace) -> Option<Diagnostic> {
    let (var, _) = trace.pointees.iter().find(|(_, arrays)| {
        arrays.iter().map(|&array| trace.arrays[array].space()).collect::<BTreeSet<_>>().len() > 1
    })?;
    let message = format!("`{}` points now to a local or a table and now into an array", var.name);
    Some(Diagnostic::error(Code::UnknownPointer, var.span, message).help("use one pointer for each"))
}
