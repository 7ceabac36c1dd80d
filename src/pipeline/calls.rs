//! Turns the calls of marked functions into calls of their launchers.

use std::collections::{BTreeMap, HashMap, HashSet};

use super::Message;
use super::anchors::{Anchors, Kind};
use super::project::{FileId, Project};
use super::wrap::{self, Placed, Use};
use crate::base::{Code, Diagnostic, Span};
use crate::front::{Translator, Unit};
use crate::ir::Dispatch;

pub struct Call {
    /// A position among the placed marks.
    pub callee: usize,
    pub site: Use,
}

const HELP: &str = "`--at definition` makes the function itself choose the device, for all of its callers";

pub fn redirect(
    project: &Project,
    translator: &Translator,
    anchors: &Anchors,
    placed: &[Placed],
    messages: &mut Vec<Message>,
) -> Vec<Call> {
    // What a device may run is the fallback too, and stays as it is.
    let offloaded = project.with_callees(placed.iter().flat_map(|each| wrap::offloaded_code(each.lifted)).collect());
    // A written name is changed only if every expansion of it, in every unit, is a call of the same function.
    let mut sites: BTreeMap<(FileId, usize), Option<Call>> = BTreeMap::new();
    let mut mentions = Vec::new();
    for (index, unit) in project.units.iter().enumerate() {
        let callees = callees_in(project, index, placed);
        let mut calls = HashMap::new();
        for (position, declaration) in unit.declarations.iter().enumerate().filter(|_| !callees.is_empty()) {
            let tokens = declaration.span.start..declaration.span.end;
            if !tokens.into_iter().any(|token| callees.contains_key(unit.text(token))) {
                continue;
            }
            for mention in translator.calls_in(unit.index, position) {
                let span = unit.span(mention.token..mention.token + 1);
                if let Some(&callee) = callees.get(unit.text(mention.token))
                    && !offloaded.iter().any(|code| code.contains(span))
                {
                    mentions.push((span, mention.is_call));
                    calls.extend(mention.is_call.then_some((mention.token, callee)));
                }
            }
        }
        for name in anchors.all(index, Kind::Name) {
            let call =
                calls.get(&name.token).filter(|_| can_rename(unit, name.token)).and_then(|&(callee, launcher)| {
                    let above = wrap::above(project, anchors, index, name.file, name.token)?;
                    Some(Call { callee, site: Use { file: name.file, at: name.at, above, launcher: launcher.into() } })
                });
            let callee = call.as_ref().map(|call| call.callee);
            sites.entry((name.file, name.at)).or_insert(call).take_if(|earlier| Some(earlier.callee) != callee);
        }
    }
    let is_redirected = |span: Span| {
        let mut names =
            anchors.from(span.unit as usize, Kind::Name, span.start).take_while(|name| name.token == span.start);
        names.any(|name| sites[&(name.file, name.at)].is_some())
    };
    for (span, is_call) in mentions.into_iter().filter(|&(span, _)| !is_redirected(span)) {
        messages.push(project.message(kept(&project.units[span.unit as usize], span, is_call), span));
    }
    let calls: Vec<Call> = sites.into_values().flatten().collect();
    let called: HashSet<usize> = calls.iter().map(|call| call.callee).collect();
    for (position, Placed { lifted, .. }) in placed.iter().enumerate() {
        if matches!(lifted.offload.dispatch, Dispatch::Calls { .. }) && !called.contains(&position) {
            let text = format!("no call of `{}` in the given files goes to its launcher", lifted.offload.name);
            let note = Diagnostic::note(Code::CallKept, lifted.target.head, text);
            messages.push(
                project.message(note.help(format!("also name the files that call it; or {HELP}")), lifted.target.head),
            );
        }
    }
    calls
}

/// The names that mean a marked function in a unit, each with its position and launcher.
fn callees_in<'a>(project: &Project, unit: usize, placed: &'a [Placed]) -> HashMap<&'a [u8], (usize, &'a str)> {
    let callee = |(position, Placed { lifted, .. }): (usize, &'a Placed)| {
        let Dispatch::Calls { launcher } = &lifted.offload.dispatch else { return None };
        let name = &lifted.target.mark.function.name;
        let meant = project.definition(unit, name)?;
        let is_visible = meant.unit as usize == unit || !lifted.target.mark.function.is_static;
        // Several programs of one project may each define the name, and only the linker knows which one is meant.
        let definers = project.units.iter().filter_map(|unit| Some(&unit.declarations[unit.definition(name)?]));
        let mut rivals =
            definers.filter(|rival| !rival.is_static && meant.unit as usize != unit).map(|rival| rival.span);
        let is_marked = |span: Span| lifted.target.copies.iter().any(|(copy, _)| *copy == span);
        (is_visible && is_marked(meant) && rivals.all(is_marked))
            .then_some((name.as_bytes(), (position, launcher.as_str())))
    };
    placed.iter().enumerate().filter_map(callee).collect()
}

/// The launcher is declared with the function's type, which must be known at file scope by then.
fn is_declared_above(unit: &Unit, token: u32) -> bool {
    let earlier = &unit.declarations[..unit.declaration_at(token).unwrap_or(0)];
    earlier.iter().flat_map(|declaration| &declaration.names).any(|name| name.text.as_bytes() == unit.text(token))
}

fn can_rename(unit: &Unit, token: u32) -> bool {
    unit.macro_at(&unit.string(token), token).is_none() && is_declared_above(unit, token)
}

fn kept(unit: &Unit, span: Span, is_call: bool) -> Diagnostic {
    let name = unit.string(span.start);
    let text = if !is_call {
        format!("calls through this pointer run the original `{name}`")
    } else if is_declared_above(unit, span.start) {
        format!("this call comes from a macro, so it runs the original `{name}`")
    } else {
        format!("`{name}` is not declared before this function, so this call runs the original")
    };
    Diagnostic::note(Code::CallKept, span, text).help(HELP)
}
