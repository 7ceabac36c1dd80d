//! Marked code with OpenMP directives that bind to whichever team of threads calls it.
//!
//! Each thread of such a team would offload all of the code by itself. So its launchers ask whether there is one.

use super::Message;
use super::project::Project;
use super::target::Lifted;
use super::wrap::offloaded_code;
use crate::base::{Code, Diagnostic, Span};
use crate::ir::{Expr, Linkage, RoutineKind, Stmt, StmtKind, Type};
use crate::source::foreign;

const ADVICE: &str = "mark code that holds the `omp parallel` too";

/// An error if the launchers cannot tell, or if there always is a team.
pub fn guard(project: &Project, lifted: &mut Lifted, messages: &mut Vec<Message>) -> Result<(), Diagnostic> {
    let outside_teams = |span: Span| foreign::outside_teams(&project.units[span.unit as usize], span);
    let own = offloaded_code(lifted).into_iter().flat_map(outside_teams).collect();
    let reached = project.with_callees(own).into_iter().flat_map(outside_teams);
    let shared: Vec<Span> =
        reached.filter_map(|span| foreign::first_teamwork(&project.units[span.unit as usize], span)).collect();
    let text = "this statement works with the other threads of an enclosing OpenMP region";
    let (unit, alone) = (lifted.target.unit(), outside_teams(lifted.target.mark.function.span));
    let is_always_shared = project.units[unit].ever_defines("_OPENMP")
        && offloaded_code(lifted)
            .iter()
            .any(|code| !alone.iter().any(|part| (part.start..=part.end).contains(&code.start)));
    // A launcher knows only whether its own file is built with OpenMP.
    if let Some(&span) = shared.iter().find(|span| is_always_shared || span.unit as usize != unit) {
        let help = format!("each thread would offload all of the code by itself; {ADVICE}");
        return Err(Diagnostic::error(Code::UnsupportedConstruct, span, text).help(help));
    }
    let Some(&span) = shared.first() else { return Ok(()) };
    let note =
        Diagnostic::note(Code::StaysOnHost, span, format!("calls by a team of threads stay on the host: {text}"));
    messages.push(project.message(note.help(format!("if a team makes the calls, {ADVICE}")), lifted.target.head));
    let attempts = lifted.offload.host.routines.iter_mut();
    for attempt in attempts.filter(|routine| matches!(routine.kind, RoutineKind::Host(Linkage::Inlined))) {
        let is_alone = Expr::intrinsic("kernlift_is_alone", vec![attempt.params[0].get()], Type::INT);
        attempt.body.insert(0, Stmt::when(!is_alone, vec![StmtKind::Return(None).into()]));
    }
    Ok(())
}
