//! The functions that hold a project's marks, for a program that calls them with generated inputs.

use std::sync::Arc;

use rayon::prelude::*;

use super::{Surveyor, Works};
use crate::forecast::Growth;
use crate::ir::{Dispatch, Function};
use crate::pipeline::project::Project;
use crate::pipeline::select::Selection;
use crate::pipeline::target::{self, Lifted};
use crate::pipeline::{Request, Stop, Workspace};

/// A function that holds offloaded code, as a caller sees it.
pub struct Subject {
    pub function: Arc<Function>,
    /// The name to call it by in the rewritten file.
    pub entry: String,
    pub growth: Growth,
    pub is_exact: bool,
    /// Its marks state something about its inputs.
    pub has_claims: bool,
}

pub fn subjects(workspace: &dyn Workspace, request: &Request) -> Result<Vec<Subject>, Stop> {
    let project = Project::load(workspace, &request.sources, false)?;
    let translator = target::translator(&project);
    let surveyor = Surveyor::new(&project, &translator, request)?;
    let subject = |selection: &Selection| {
        let Works { lifted, growth, .. } = surveyor.attempt(selection).ok()?;
        let Lifted { target, offload, report } = lifted?;
        let function = target.mark.function;
        let entry = if let Dispatch::Calls { launcher } = offload.dispatch { launcher } else { function.name.clone() };
        Some(Subject {
            function,
            entry,
            growth,
            is_exact: offload.is_exact,
            has_claims: report.nests.iter().any(|nest| !nest.trusted.is_empty()),
        })
    };
    Ok(surveyor.marked.par_iter().filter_map(subject).collect())
}
