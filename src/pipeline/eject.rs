//! Turns a mark's generated kernels into a file of the user's, and gives the mark the clauses that name it.

use std::path::Path;

use super::project::Project;
use super::target::Target;
use super::{File, Outcome, Request, Stop, Workspace, select, target};
use crate::base::{Edit, Options};
use crate::emit::{comment, print_device, print_host_args, quoted};
use crate::ir::{Argument, Mark, Module, OwnKernel, OwnProgram};
use crate::source::edits;
use crate::{lower, plan};

/// The outcome holds the new file and the edited one. An earlier rewrite stays as it is.
pub fn eject(workspace: &dyn Workspace, request: &Request, name: &str, file: &str) -> Result<Outcome, Stop> {
    if request.target != crate::base::Target::OpenCl {
        return Err(Stop::Usage("a file of your own kernels is OpenCL; use `--target opencl`".into()));
    }
    let project = Project::load(workspace, &request.sources, true)?;
    let mut messages = Vec::new();
    let (selections, _) = select::marked_code(&project, request, &mut messages)?;
    let translator = target::translator(&project);
    let targets = target::translate(&project, &translator, &selections, &mut messages);
    let mut files = Vec::new();
    match targets.iter().filter(|target| target.mark.name == name).collect::<Vec<_>>()[..] {
        [target] if target.mark.clauses.own.is_some() => {
            return Err(Stop::Refused(format!("the mark of `{name}` already has a `source` clause")));
        }
        [target] => {
            let options = request.options_for(target.unit());
            match crate::offload::plan(&target.mark, &options) {
                Ok(plan) => files = ejected(&project, target, &plan, &options, file)?,
                Err(refusals) => refusals.into_iter().for_each(|each| target.refuse(&project, each, &mut messages)),
            }
        }
        [] if !messages.is_empty() => {}
        [] => {
            let names: Vec<&str> = targets.iter().map(|target| target.mark.name.as_str()).collect();
            return Err(Stop::Usage(format!("no mark is named `{name}`; these files have: {}", names.join(", "))));
        }
        _ => return Err(Stop::Usage(format!("several files have a mark named `{name}`; name only one of them"))),
    }
    Ok(Outcome { files, ..Outcome::new(&project, Vec::new(), Vec::new(), messages, selections.len()) })
}

fn ejected(
    project: &Project,
    target: &Target,
    plan: &plan::Plan,
    options: &Options,
    file: &str,
) -> Result<Vec<File>, Stop> {
    let (mark, kernel) = (&target.mark, format!("{}_kernel", target.mark.name));
    let (module, clauses, advice) = match plain(mark, plan, options, &kernel) {
        Some((module, range)) => (module, format!("source({}, {kernel}) range({range})", quoted(file)), PLAIN),
        None => (lower::lower(mark, plan, options).0.device, format!("source({})", quoted(file)), GENERAL),
    };
    let device = print_device(&[&module], options, &|span| project.short_place(span));
    let text = format!("{}\n{}", comment(&format!("For {}. {advice}", mark.name), 0), device.text);

    let (id, edit) = clause_edit(project, target, &clauses)?;
    let source = &project.files[id];
    let path = source.path.parent().unwrap_or(Path::new("/")).join(file);
    if project.workspace.read(&path)?.is_some() {
        return Err(Stop::Refused(format!("{} exists; choose another name with --file", path.display())));
    }
    // The edit is placed in the user's own text, and the file may hold an earlier rewrite as well.
    let at = source
        .undone
        .iter()
        .fold(edit.range.start, |at, cut| if cut.range.start < at { at + cut.range.len() } else { at });
    let after = Edit::apply(&[Edit::insert(at, edit.text)], &source.saved);
    Ok(vec![File { path, before: None, after: Some(text.into()), units: Vec::new() }, project.file_as(id, after)])
}

const PLAIN: &str = "Run `kernlift rewrite` after each change, and `kernlift verify` to hold it against the C.";
const GENERAL: &str = "The launcher passes these parameters and chooses the groups, so keep both. \
                       Run `kernlift rewrite` after each change, and `kernlift verify` to hold it against the C.";

/// One kernel with the function's parameters, and its range, if a call of that would be planned as safely.
fn plain(mark: &Mark, plan: &plan::Plan, options: &Options, name: &str) -> Option<(Module, String)> {
    let argument = |param: &crate::ir::Var| match param.ty.as_pointer() {
        Some(pointer) if pointer.target.holds(&crate::ir::Type::is_pointer) => None,
        Some(_) => Some(Argument::Array { pointer: param.get(), alignment: 1, is_read_only: false }),
        None => (param.ty.is_arithmetic() && param.ty != crate::ir::Type::BOOL).then(|| Argument::Value(param.get())),
    };
    let kernel = OwnKernel {
        program: OwnProgram { file: String::new(), text: String::new(), paths: Vec::new(), needs_device: false },
        name: name.into(),
        arguments: mark.function.params.iter().map(argument).collect::<Option<_>>()?,
        range: Vec::new(),
        directed: Vec::new(),
        is_guarded: true,
        has_body: true,
    };
    let own = plan::plan_own(mark, &kernel, options).ok().filter(|own| own.result.is_none())?;
    let (module, range) = lower::plain_kernel(plan, &own.plan.nests[0].checks, name)?;
    let has_room = mark.clauses.group.len() <= range.len();
    has_room.then(|| (module, print_host_args(&range)))
}

/// Adds the clauses to the mark, or a mark to a function that has none.
fn clause_edit(project: &Project, target: &Target, clauses: &str) -> Result<(usize, Edit), Stop> {
    let span = target.mark.statements.unwrap_or(target.mark.function.span);
    if let Some((id, range)) = select::written_mark(project, span)? {
        return Ok((id, edits::clauses(&project.files[id].written, range, clauses)));
    }
    let unit = &project.units[span.unit as usize];
    let unwritten = || Stop::Refused(format!("`{}` needs a written mark to take the clauses", target.mark.name));
    let id = project
        .file_of(span.unit as usize, span.start)
        .filter(|_| target.mark.statements.is_none())
        .ok_or_else(unwritten)?;
    let written = &project.files[id].written;
    let line = written.line(unit.tokens[span.start as usize].line);
    let first =
        written.within(line.clone()).first().filter(|first| *written.spelling(**first) == *unit.text(span.start));
    let indent = String::from_utf8_lossy(edits::indent(written, first.ok_or_else(unwritten)?.start));
    Ok((
        id,
        Edit::insert(line.start, format!("{indent}// kernlift kernel {clauses}{}", written.line_break(line.start))),
    ))
}
