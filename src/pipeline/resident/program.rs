//! Gathers what residency must know of the whole project.

use std::collections::HashSet;

use super::Inputs;
use crate::front::declarations::NameKind;
use crate::front::{Unit, is_keyword};
use crate::ir::Dispatch;
use crate::pipeline::anchors::Kind;
use crate::residency::{Definition, Mention, Program};
use crate::source::outline::Outline;
use crate::source::statements;

pub fn gather<'a>(inputs: &Inputs<'a, '_>) -> Program<'a> {
    let mut program = Program::default();
    for placed in inputs.placed {
        if let Dispatch::Inside(all) = &placed.lifted.offload.dispatch {
            program.wrapped.extend(all);
        }
    }
    program.requested = inputs.marks.iter().map(|mark| mark.statement).collect();
    program.trusted = inputs.marks.iter().flat_map(|mark| mark.harmless.iter().cloned()).collect();
    for unit in &inputs.project.units {
        add_unit(inputs, unit, &mut program);
    }
    program
}

fn add_unit(inputs: &Inputs, unit: &Unit, program: &mut Program) {
    let renamed: HashSet<_> = inputs.calls.iter().map(|call| (call.site.file, call.site.at)).collect();
    let names = inputs.anchors.all(unit.index as usize, Kind::Name);
    let redirected: HashSet<u32> =
        names.filter(|name| renamed.contains(&(name.file, name.at))).map(|name| name.token).collect();
    let wrapped: Vec<_> = program.wrapped.iter().map(|each| each.statements).collect();
    let pragmas = statements::pragmas(unit);
    for (position, declaration) in unit.declarations.iter().enumerate() {
        let span = declaration.span;
        if unit.file_of(span.start).is_system {
            let functions = declaration.names.iter().filter(|name| name.kind == NameKind::Function);
            program.system_functions.extend(functions.map(|name| name.text.clone()));
            continue;
        }
        program.has_destructors |=
            (span.start..span.end).any(|at| matches!(unit.text(at), b"destructor" | b"__destructor__"));
        program.mentions.extend(inputs.translator.calls_in(unit.index, position).into_iter().map(|reference| {
            Mention {
                span: unit.span(reference.token..reference.token + 1),
                is_redirected: redirected.contains(&reference.token),
                is_call: reference.is_call,
                name: reference.name,
            }
        }));
        let (Some(name), Some(body)) = (declaration.function_name(), declaration.body) else {
            note_initialisers(unit, span.start, program);
            continue;
        };
        let function = inputs.translator.function(unit.index, name).ok().filter(|function| function.span == span);
        if function.is_none() {
            program.unseen_words.extend((body..span.end).map(|token| unit.string(token).into()));
        }
        for token in (body..span.end).filter(|&token| unit.text(token) == b"static") {
            note_initialisers(unit, token, program);
        }
        // Only the first unit's copy of marked code in a header is known to be wrapped.
        let is_copy = inputs.placed.iter().any(|placed| {
            let target = &placed.lifted.target;
            matches!(placed.lifted.offload.dispatch, Dispatch::Inside(_))
                && target.copies.len() > 1
                && target.copies.iter().any(|(copy, _)| *copy == span)
        });
        let outline = if is_copy {
            Err("holds marked code that several units compile")
        } else {
            Outline::of(unit, body, &pragmas, &wrapped)
        };
        let is_static = function.as_ref().map_or(declaration.is_static, |function| function.is_static);
        program.definitions.push(Definition { name: name.into(), span, is_static, function, outline });
    }
}

/// Notes the names in a declaration of static variables whose initialisers may hold addresses.
fn note_initialisers(unit: &Unit, start: u32, program: &mut Program) {
    let is_name = |&token: &u32| unit.is_word(token) && !is_keyword(unit.text(token));
    let (mut first, mut value, mut at) = (start, None, start);
    loop {
        match unit.text(at) {
            b"=" => value = value.or(Some(at)),
            end @ (b"," | b";" | b"}" | b"") => {
                if value.is_some_and(|value| (value..at).any(|token| is_name(&token) || unit.text(token) == b"[")) {
                    program.unseen_words.extend((first..at).filter(is_name).map(|token| unit.string(token).into()));
                }
                if end != b"," {
                    return;
                }
                (first, value) = (at + 1, None);
            }
            _ => {}
        }
        at = unit.after(at);
    }
}
