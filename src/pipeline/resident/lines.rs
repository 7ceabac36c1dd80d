//! Writes the calls of the runtime, and puts them around their statements.

use std::collections::BTreeMap;

use super::text::Text;
use crate::base::{Edit, Span};
use crate::emit::{print_host_args, quoted};
use crate::ir::{Expr, ExprKind, Type};
use crate::pipeline::project::FileId;
use crate::pipeline::wrap::Use;
use crate::residency::{Action, Extent, Insertion};
use crate::source::edits;

/// Edits at one offset are in the order that their pieces must have.
pub fn edits(text: &Text, insertions: &[Insertion]) -> (Vec<(FileId, Edit)>, Vec<Use>) {
    let project = text.inputs.project;
    let mut by_statement: BTreeMap<Span, Vec<&Insertion>> = BTreeMap::new();
    insertions.iter().for_each(|each| by_statement.entry(each.statement).or_default().push(each));
    let (mut placed, mut uses) = (Vec::new(), Vec::new());
    for (span, all) in by_statement {
        let site = text.site(span).expect("the plan edits only statements that can take lines");
        let (written, bounds) = (&project.files[site.file].written, site.bounds);
        let side = |is_after| -> Vec<String> {
            let own = all.iter().filter(|each| each.is_after == is_after);
            own.map(|each| call(&with_names(text, &each.action, span), &|span| project.short_place(span))).collect()
        };
        let braces = usize::from(all[0].needs_braces);
        let opening = [vec!["{".to_string(); braces], side(false)].concat();
        let indent = edits::indent(written, bounds.first);
        // Where several statements meet, inner ones close first and outer ones open first.
        let (closes, opens) = ((span.end, 0, u32::MAX - span.start), (span.start, 1, u32::MAX - span.end));
        placed.push((opens, site.file, edits::before(written, bounds.open, indent, &opening)));
        if all.iter().any(|each| matches!(each.action, Action::Instead(..))) {
            placed.push((
                closes,
                site.file,
                edits::statements_after(written, bounds.open..bounds.close, indent, &[], 1),
            ));
        }
        placed.push((
            closes,
            site.file,
            edits::statements_after(written, bounds.open..bounds.close, indent, &side(true), braces),
        ));
        uses.push(Use { file: site.file, at: bounds.open, above: site.above, launcher: String::new() });
    }
    placed.sort_by_key(|(order, ..)| *order);
    (placed.into_iter().map(|(_, file, edit)| (file, edit)).filter(|(_, edit)| !edit.text.is_empty()).collect(), uses)
}

/// Constants keep the user's names, so that the call follows a change of their definitions.
fn with_names(text: &Text, action: &Action, at: Span) -> Action {
    fn name(text: &Text, expr: &mut Expr, at: Span) {
        match text.name_of_constant(expr, at) {
            Some(name) => expr.kind = ExprKind::Symbol(name),
            None => expr.operands_mut().into_iter().for_each(|operand| name(text, operand, at)),
        }
    }
    let mut action = action.clone();
    let exprs = match &mut action {
        Action::Expect(_, expr) | Action::Frees(expr) => vec![expr],
        Action::Instead(_, args) => args.iter_mut().collect(),
        Action::Read(extent) | Action::Write(extent) | Action::Wrote(extent) => match extent {
            Extent::Place(expr) | Extent::Object(expr) => vec![expr],
            Extent::Range(first, bytes) => vec![first, bytes],
            Extent::Variable(_) | Extent::All => Vec::new(),
        },
        _ => Vec::new(),
    };
    exprs.into_iter().for_each(|expr| name(text, expr, at));
    action
}

fn call(action: &Action, place: &dyn Fn(Span) -> String) -> String {
    let (verb, extent) = match action {
        Action::Enter(span) => return format!("kernlift_enter({});", quoted(place(*span))),
        Action::Leave => return "kernlift_leave();".into(),
        Action::Wait => return "kernlift_host_waits();".into(),
        Action::Frees(block) => return format!("kernlift_host_frees({});", pointer(block)),
        Action::Instead(name, [first, value, bytes]) => {
            return format!("if (!kernlift_{name}({}, {}, {})) {{", pointer(first), pointer(value), as_long(bytes));
        }
        Action::Expect(from, to) => {
            let rounds = match (from.as_int(), to.as_int()) {
                (Some(from), Some(last)) if from != 0 || to.span.is_none() => (last - from).to_string(),
                (Some(0), _) if to.ty.size() <= Some(4) => print(to),
                (Some(0), _) => format!("(double){}", operand(to)),
                _ => format!("(double){} - (double){}", operand(to), operand(from)),
            };
            return format!("kernlift_expect({rounds});");
        }
        Action::Wrote(extent) => ("wrote", extent),
        Action::Read(extent) => ("reads", extent),
        Action::Write(extent) => ("writes", extent),
    };
    let (suffix, arguments) = match extent {
        Extent::Place(place) => ("", bytes_of(place)),
        Extent::Variable(var) if var.ty.size().is_some() && !var.ty.is_pointer() => {
            ("", format!("&{0}, sizeof {0}", var.name))
        }
        Extent::Variable(var) => ("", format!("&{0}, (long)sizeof {0}", var.name)),
        Extent::Range(first, bytes) => ("", format!("{}, {}", pointer(first), as_long(bytes))),
        Extent::Object(inside) => ("_object", pointer(inside)),
        Extent::All => ("_all", String::new()),
    };
    format!("kernlift_host_{verb}{suffix}({arguments});")
}

fn as_long(bytes: &Expr) -> String {
    if bytes.ty == Type::LONG || bytes.as_int().is_some() { print(bytes) } else { format!("(long){}", operand(bytes)) }
}

fn bytes_of(place: &Expr) -> String {
    let text = print(place);
    let address = match text.strip_prefix('*') {
        Some(pointer) => pointer.into(),
        None if matches!(place.ty, Type::Array(..)) => text.clone(),
        None => format!("&{text}"),
    };
    format!("{address}, sizeof {text}")
}

/// The runtime takes any pointer as it is.
fn pointer(mut expr: &Expr) -> String {
    while let ExprKind::Cast(inner) = &expr.kind
        && inner.ty.is_pointer()
    {
        expr = inner;
    }
    print(expr)
}

/// Text that a cast can stand before.
fn operand(expr: &Expr) -> String {
    let text = print(expr);
    let is_primary = text.chars().all(|letter| letter.is_alphanumeric() || "_.".contains(letter));
    if is_primary { text } else { format!("({text})") }
}

fn print(expr: &Expr) -> String {
    // The IR counts in elements where the user's pointer counts in rows.
    let mut expr = expr.clone();
    expr.rewrite(&mut |part| {
        if let Some(var) = part.as_var().filter(|var| var.has_vla_rows) {
            *part = Expr::symbol(&var.name, Type::Void.pointer()).cast(&var.ty);
        }
    });
    print_host_args(&[expr])
}
