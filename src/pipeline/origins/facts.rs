//! What a compiler can confirm of the declarations behind a mark, so that no source is needed at run time to see that
//! they have changed. Macros and the layout of structs have checks of their own.

use std::collections::BTreeSet;

use crate::base::Span;
use crate::front::declarations::{Name, NameKind};
use crate::front::{Translator, Unit};
use crate::ir::{Function, Type};

/// For each enumerator and each name of an arithmetic type that the spans use: the name, and a constant expression that holds.
pub fn of(unit: &Unit, translator: &Translator, function: &Function, spans: &[Span]) -> BTreeSet<(String, String)> {
    let spans = || spans.iter().filter(|span| span.unit == unit.index);
    let declarations = spans().filter_map(|span| unit.holder(span.start));
    let is_used = |name: &&Name| {
        spans()
            .flat_map(|span| span.start..span.end)
            .any(|at| at != name.token && unit.text(at) == name.text.as_bytes())
    };
    let is_visible = |name: &&Name| {
        name.token < function.span.start
            && !unit.ever_defines(&name.text)
            && function.params.iter().all(|each| each.name != name.text)
    };
    let fact = |Name { text, kind, .. }: &Name| {
        let (index, at) = (unit.index, function.span.start);
        let fact = match kind {
            NameKind::Enumerator => format!(
                "{text} == {}",
                i32::try_from(translator.integer_at(index, &function.name, at, text.as_bytes()).ok()??).ok()?
            ),
            _ => {
                let ty = translator.expression_at(index, &function.name, at, format!("({text})0").as_bytes()).ok()?.ty;
                let kind = match ty {
                    Type::Int(int) => format!("({text})-1 {} 0", if int.is_signed() { '<' } else { '>' }),
                    Type::Float(_) => format!("__builtin_classify_type(({text})0) == __builtin_classify_type(0.0)"),
                    _ => return None,
                };
                format!("sizeof({text}) == {} && {kind}", ty.size()?)
            }
        };
        Some((text.clone(), fact))
    };
    let names = declarations
        .flat_map(|each| &each.names)
        .filter(|name| matches!(name.kind, NameKind::Enumerator | NameKind::Typedef));
    names.filter(is_visible).filter(is_used).filter_map(fact).collect()
}
