//! Turns marked code into the core's input, and sorts the core's answers.

use std::collections::HashMap;

use super::Message;
use super::project::Project;
use super::select::Selection;
use crate::base::{Code, Diagnostic, Severity, Span};
use crate::front::Translator;
use crate::front::declarations::Declaration;
use crate::ir::{Clauses, Mark, Offload, Report, Trust};
use crate::offload::Compiled;

/// Each is planned in all of its function.
const MOST_MARKED_LOOPS: u32 = 256;

/// One mark, however many units compile it.
pub struct Target {
    pub mark: Mark,
    /// The function's name or the first statement, for messages.
    pub head: Span,
    pub is_required: bool,
    /// For each unit that compiles it, the function's definition and the declarations that it draws on.
    pub copies: Vec<(Span, Vec<Span>)>,
}

impl Target {
    pub fn unit(&self) -> usize {
        self.head.unit as usize
    }

    /// Reports why the mark is left as it is.
    pub fn refuse(&self, project: &Project, diagnostic: Diagnostic, messages: &mut Vec<Message>) {
        messages.push(refusal(project, diagnostic, self.head, self.is_required));
    }
}

fn refusal(project: &Project, mut diagnostic: Diagnostic, head: Span, is_required: bool) -> Message {
    if !is_required && diagnostic.severity == Severity::Error {
        diagnostic.severity = Severity::Note;
        diagnostic.message.insert_str(0, "stays on the host: ");
    }
    project.message(diagnostic, head)
}

pub fn translator<'a>(project: &'a Project) -> Translator<'a> {
    let translator = Translator::new(&project.units);
    for (unit, source) in project.units.iter().zip(project.sources) {
        translator.set_flags(unit.index, source.compiler.iter().chain(&source.flags));
    }
    translator
}

pub fn translate(
    project: &Project,
    translator: &Translator,
    selections: &[Selection],
    messages: &mut Vec<Message>,
) -> Vec<Target> {
    let (mut targets, mut positions) = (Vec::<Target>::new(), HashMap::new());
    let mut loop_counts = HashMap::new();
    for selection in selections {
        let unit = &project.units[selection.span.unit as usize];
        let Some(declaration) = unit.holder(selection.span.start) else {
            continue;
        };
        let Some(function) = declaration.function() else { continue };
        let (mut name, mut head) = (function.text.clone(), unit.span(function.token..function.token + 1));
        if !selection.is_function {
            let count = loop_counts.entry(declaration.span).and_modify(|count| *count += 1).or_insert(1);
            (name, head) = (format!("{name}_loop{count}"), selection.span);
            if *count > MOST_MARKED_LOOPS {
                let text = format!("`{}` has more than {MOST_MARKED_LOOPS} marked loops", function.text);
                let why = Diagnostic::error(Code::TooLarge, head, text).help("mark the function instead, or split it");
                messages.extend(
                    (*count == MOST_MARKED_LOOPS + 1).then(|| refusal(project, why, head, selection.is_required)),
                );
                continue;
            }
        }
        let mark = match mark(project, translator, selection, name) {
            Ok(mark) => mark,
            Err(diagnostic) => {
                messages.push(refusal(project, diagnostic, head, selection.is_required));
                continue;
            }
        };
        let copy = (declaration.span, translator.slice(&mark.function));
        let key = (project.place(head).path, mark.name.clone());
        let position = *positions.entry(key).or_insert(targets.len());
        match targets.get_mut(position) {
            Some(target) => target.copies.push(copy),
            None => targets.push(Target { mark, head, is_required: selection.is_required, copies: vec![copy] }),
        }
    }
    targets.retain(|target| {
        let differing = target.copies[1..]
            .iter()
            .find(|copy| own_tokens(project, &copy.1) != own_tokens(project, &target.copies[0].1));
        if let Some((other, _)) = differing {
            let [first, other] =
                [target.head.unit, other.unit].map(|unit| project.sources[unit as usize].name.display());
            let text = format!("`{}` expands differently in {first} and {other}", target.mark.name);
            let help = "compile both with the same macros, or move the function into one source file";
            target.refuse(project, Diagnostic::error(Code::CannotEdit, target.head, text).help(help), messages);
        }
        differing.is_none()
    });
    targets
}

/// The text of each declaration that the project itself holds, in an order that is the same in all units.
fn own_tokens<'a>(project: &'a Project, slice: &[Span]) -> Vec<Vec<&'a [u8]>> {
    // Prototypes and strings such as `__FILE__` differ between units without changing the code.
    let counts = |span: &&Span| {
        let unit = &project.units[span.unit as usize];
        let is_prototype = unit.holder(span.start).is_some_and(Declaration::is_prototype);
        !is_prototype && project.file_of(span.unit as usize, span.start).is_some()
    };
    let tokens = |span: &Span| {
        let unit = &project.units[span.unit as usize];
        (span.start..span.end).map(|token| unit.text(token)).filter(|text| !text.starts_with(b"\"")).collect()
    };
    let mut texts: Vec<Vec<&[u8]>> = slice.iter().filter(counts).map(tokens).collect();
    texts.sort();
    texts.dedup();
    texts
}

fn mark(project: &Project, translator: &Translator, selection: &Selection, name: String) -> Result<Mark, Diagnostic> {
    let (span, text) = (selection.span, &selection.clauses);
    let unit = &project.units[span.unit as usize];
    let declaration = &unit.declarations[unit.declaration_at(span.start).unwrap_or_default()];
    let (function_name, body) = (declaration.function_name().unwrap_or_default(), declaration.body.unwrap_or_default());
    let function = translator.function(unit.index, function_name)?;

    let mut clauses = Clauses::default();
    let inner = selection.inner_clauses.iter().map(|(token, text)| (*token, text));
    // The outer mark comes last, so its sizes win.
    for (token, text) in inner.chain([(span.start, text)]) {
        for parts in &text.extents {
            let parts = parts.each_ref().map(String::as_bytes);
            clauses.extents.push(translator.extent_at(unit.index, function_name, token.max(body), parts)?);
        }
        let size =
            |text: &String| match translator.integer_at(unit.index, function_name, token.max(body), text.as_bytes())? {
                Some(size @ 1..=0xFFFF) => Ok(size as u32),
                _ => Err(Diagnostic::error(
                    Code::BadMark,
                    Span::NONE,
                    format!("the size `{text}` is no constant from 1 to 65535"),
                )),
            };
        for (sizes, texts) in [(&mut clauses.group, &text.group), (&mut clauses.tile, &text.tile)] {
            if !texts.is_empty() {
                *sizes = texts.iter().map(size).collect::<Result<_, _>>()?;
            }
        }
    }
    let (own, vouched_loops): (Vec<_>, _) = selection.vouched_loops.iter().partition(|(vouched, _)| *vouched == span);
    clauses.trust = text.is_independent.then_some(Trust::Independent).or(own.first().map(|(_, trust)| *trust));

    let is_variadic = (declaration.span.start..body).any(|token| unit.text(token) == b"...");
    let needs_dispatch_inside =
        is_variadic || function_name == "main" || declaration.is_inline && !declaration.is_static;
    let statements = (!selection.is_function).then_some(span);
    let mut mark = Mark { name, function, statements, needs_dispatch_inside, clauses, vouched_loops };
    if selection.inner_clauses.iter().any(|(_, inner)| !inner.own.file.is_empty() && inner.own != text.own) {
        return Err(Diagnostic::error(Code::BadMark, Span::NONE, "only the outermost mark can have a `source` clause"));
    }
    if !text.own.file.is_empty() {
        mark.clauses.own = Some(super::own::read(project, translator, &mark, &text.own)?);
    }
    Ok(mark)
}

/// A mark that the core has offloaded.
pub struct Lifted {
    pub target: Target,
    pub offload: Offload,
    pub report: Report,
}

impl Lifted {
    pub fn collect(
        project: &Project,
        targets: Vec<Target>,
        results: Vec<Result<Compiled, Vec<Diagnostic>>>,
        messages: &mut Vec<Message>,
    ) -> Vec<Lifted> {
        let mut lifted = Vec::new();
        for (target, result) in targets.into_iter().zip(results) {
            match result {
                Ok(Compiled { offload, report, notes }) => {
                    messages.extend(notes.into_iter().map(|note| project.message(note, target.head)));
                    lifted.push(Lifted { target, offload, report });
                }
                Err(diagnostics) => diagnostics.into_iter().for_each(|each| target.refuse(project, each, messages)),
            }
        }
        lifted
    }
}
