//! The stages in order. Files and the compiler are reached through [`Workspace`] only.

mod anchors;
mod calls;
mod confirm;
mod drift;
mod eject;
mod freeze;
mod generate;
mod generated;
mod lenient;
mod origins;
mod outcome;
mod own;
mod place;
mod project;
mod request;
mod resident;
mod revert;
mod review;
mod select;
mod survey;
mod target;
mod teams;
mod wrap;

use rayon::prelude::*;

pub use confirm::confirmed_rewrite;
pub use eject::eject;
pub use generated::{generated_name, has_generated_name, is_generated};
pub use outcome::{File, Kernel, Message, Outcome};
pub use place::Place;
pub use request::{CompilerRun, Request, Source, Step, Stop, Texts, Workspace, first_error};
pub use resident::Region;
pub use revert::{revert, revert_folders};
pub use review::{Review, review};
pub use survey::{Candidate, Fit, Subject, Survey, subjects, survey};

use crate::offload;
use anchors::Anchors;
use origins::Watcher;
use project::Project;
use target::{Lifted, Target};

/// The core recurses over the user's code, so the threads that run it need this many bytes of stack.
pub const STACK_SIZE: usize = 256 << 20;

/// The project with its marks offloaded. Any earlier rewrite is undone first, so the result does not depend on it.
pub fn rewrite(workspace: &dyn Workspace, request: &Request) -> Result<Outcome, Stop> {
    stages(&Project::load(workspace, &request.sources, true)?, request)
}

fn stages(project: &Project, request: &Request) -> Result<Outcome, Stop> {
    let mut messages = Vec::new();

    let (selections, marks) = select::marked_code(project, request, &mut messages)?;
    let translator = target::translator(project);
    let targets = target::translate(project, &translator, &selections, &mut messages);
    if request.for_verification {
        own::require_bodies(&targets)?;
    }
    let code = Vec::from_iter(targets.iter().map(|target| Box::new(target.mark.clone())));
    let (mut lifted, anchors) =
        rayon::join(|| lift(project, request, targets, &mut messages), || Anchors::find(project, &code));

    let anchors = anchors?;
    let placed = wrap::place(project, &anchors, request, &mut lifted, &mut messages);
    let calls = calls::redirect(project, &translator, &anchors, &placed, &mut messages);
    let inputs = resident::Inputs {
        project,
        translator: &translator,
        anchors: &anchors,
        placed: &placed,
        calls: &calls,
        marks: &marks,
    };
    let resident = resident::regions(&inputs, request, &mut messages);
    let watcher = (request.watches_sources && !request.for_verification)
        .then(|| Watcher::new(project, &translator, &anchors, &placed, &resident));
    let rewritten = generate::files(project, &anchors, request, &placed, &calls, &resident, watcher.as_ref())?;

    let kernels = lifted.iter().map(|lifted| Kernel::new(project, lifted)).collect();
    Ok(Outcome { regions: resident.regions, ..Outcome::new(project, rewritten, kernels, messages, selections.len()) })
}

fn lift(project: &Project, request: &Request, targets: Vec<Target>, messages: &mut Vec<Message>) -> Vec<Lifted> {
    let compile = |target: &Target| offload::compile(&target.mark, &request.options_for(target.unit()));
    let results = targets.par_iter().map(compile).collect();
    Lifted::collect(project, targets, results, messages)
}
