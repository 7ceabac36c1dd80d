//! The stages up to each mark's verdict, for an editor that asks after every keystroke.

use std::collections::BTreeSet;

use super::project::Project;
use super::{Kernel, Outcome, Request, Stop, Workspace, lift, select, target};

pub struct Review {
    /// With kernels and messages, and without edits.
    pub outcome: Outcome,
    /// The names that marked code calls and the sources do not define. Another file may, and change the verdict.
    pub undefined: BTreeSet<String>,
}

pub fn review(workspace: &dyn Workspace, request: &Request) -> Result<Review, Stop> {
    let project = Project::load(workspace, &request.sources, true)?;
    let mut messages = Vec::new();
    let (selections, _) = select::marked_code(&project, request, &mut messages)?;
    let translator = target::translator(&project);
    let targets = target::translate(&project, &translator, &selections, &mut messages);
    let lifted = lift(&project, request, targets, &mut messages);

    let mut undefined = BTreeSet::new();
    for span in project.with_callees(selections.iter().map(|selection| selection.span).collect()) {
        let unit = span.unit as usize;
        let called: BTreeSet<_> = project.calls_in(span).map(|token| project.units[unit].string(token)).collect();
        undefined.extend(called.into_iter().filter(|name| project.definition(unit, name).is_none()).map(String::from));
    }
    let kernels = lifted.iter().map(|lifted| Kernel::new(&project, lifted)).collect();
    Ok(Review { outcome: Outcome::new(&project, Vec::new(), kernels, messages, selections.len()), undefined })
}
