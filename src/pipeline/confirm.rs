//! Has the compiler read a rewrite, so that no patch that breaks the build is handed out.

use super::project::Project;
use super::{Outcome, Request, Step, Stop, Workspace, stages};
use crate::runtime;

/// Like [`super::rewrite`]. Edits only insert, so a result that compiles vouches for the sources too.
pub fn confirmed_rewrite(workspace: &dyn Workspace, request: &Request) -> Result<Outcome, Stop> {
    let load = || Project::load(workspace, &request.sources, false);
    // Joining the runtime fills the wait for the compiler.
    let (project, _) = rayon::join(load, || (runtime::text(request.target), runtime::interface()));
    project.and_then(|project| confirm(workspace, request, stages(&project, request)?)).or_else(|stop| {
        // The compiler's word on the user's own text comes first.
        Project::load(workspace, &request.sources, true)?;
        Err(stop)
    })
}

fn confirm(workspace: &dyn Workspace, request: &Request, outcome: Outcome) -> Result<Outcome, Stop> {
    let mut texts = outcome.texts();
    // The rest of the runtime is the same in every project, and takes longer to read than most sources.
    for (_, text) in texts.iter_mut().filter(|(path, _)| path.ends_with(runtime::FILE_NAME)) {
        *text = runtime::interface().into();
    }
    let runs = workspace.run_compiler(Step::CheckSyntax, &Vec::from_iter(&request.sources), &texts)?;
    match runs.into_iter().find(|run| !run.succeeded) {
        Some(run) => Err(Stop::Refused(format!("the rewritten code does not compile\n{}", run.messages))),
        None => Ok(outcome),
    }
}
