//! Where the files can take a line, and what such a line can name.

use super::Inputs;
use crate::base::Span;
use crate::front::declarations::NameKind;
use crate::front::unit::Unit;
use crate::ir::{Expr, Record, Storage, Type, Var};
use crate::pipeline::project::FileId;
use crate::pipeline::wrap::{self, Bounds};
use crate::residency::Source;
use crate::source::marks::tokens;

pub struct Text<'a, 'units> {
    pub inputs: &'a Inputs<'a, 'units>,
}

pub struct Site {
    pub file: FileId,
    pub bounds: Bounds,
    /// Where the runtime can be included before the function.
    pub above: usize,
}

impl Text<'_, '_> {
    fn unit(&self, span: Span) -> &Unit {
        &self.inputs.project.units[span.unit as usize]
    }

    /// `None` also where another unit, or another `#include`, reads the same text: it may mean something else there.
    pub fn site(&self, span: Span) -> Option<Site> {
        let Inputs { project, anchors, .. } = self.inputs;
        let unit = Some(span.unit as usize).filter(|&unit| !project.units[unit].is_c90())?;
        let file = project.file_of(unit, span.start).filter(|&file| project.units_with(file).count() == 1)?;
        let bounds = wrap::bounds(project, anchors, file, span)
            .filter(|bounds| anchors.is_read_once(unit, file, bounds.first))?;
        let above = wrap::above(project, anchors, unit, file, span.start)?;
        let written = &project.files[file].written;
        written.bare_line_start(above).map(|above| Site { file, bounds, above })
    }

    /// The enumerator or macro that is written for a constant, if it means the same at `at`.
    pub fn name_of_constant(&self, expr: &Expr, at: Span) -> Option<String> {
        let (unit, span) = (self.unit(at), expr.span);
        if span.is_none() || span.unit != at.unit || !expr.ty.is_int() || expr.any(&|part| part.as_var().is_some()) {
            return None;
        }
        let place = self.inputs.project.place(span);
        let name = place
            .file_text
            .get(place.range.clone())
            .filter(|name| name.starts_with(|first: char| first.is_alphabetic()))?;
        let expanded: Vec<String> = (span.start..span.end).map(|token| unit.string(token).into()).collect();
        let function = unit.declarations[unit.declaration_at(at.start)?].function_name()?;
        let is_same = match unit.macro_at(name, at.start).map(tokens) {
            Some(body) if body.len() == 1 => body == expanded,
            Some(body) => body.first()? == "(" && body.last()? == ")" && body[1..body.len() - 1] == expanded,
            None => {
                let meant = self.inputs.translator.expression_at(at.unit, function, at.start, name.as_bytes());
                expanded == [name]
                    && span.start < at.end
                    && meant.is_ok_and(|meant| meant.as_int().is_some() && meant.as_int() == expr.as_int())
            }
        };
        // A constant that a conversion was folded into has another type than its name.
        let is_own_type = expr.as_int().is_none() || expr.ty == Type::INT;
        (is_same && is_own_type).then(|| name.into())
    }

    /// Whether the flags forbid a statement before a declaration.
    fn wants_declarations_first(&self, span: Span) -> bool {
        let source = &self.inputs.project.sources[span.unit as usize];
        source.flags.iter().any(|flag| flag.ends_with("declaration-after-statement"))
    }

    fn starts_with_declaration(&self, span: Span) -> bool {
        let unit = self.unit(span);
        let Some(name) = unit.declaration_at(span.start).and_then(|at| unit.declarations[at].function_name()) else {
            return true;
        };
        let mut found = false;
        for function in self.inputs.translator.function(span.unit, name).iter() {
            crate::ir::each_stmt(&function.body, &mut |stmt| {
                let is_users = stmt.declared().is_some_and(|var| var.storage != Storage::Temporary);
                found |= is_users && stmt.span.start == span.start && unit.text(span.start) != b"for";
            });
        }
        found
    }
}

impl Source for Text<'_, '_> {
    fn can_edit(&self, statements: Span) -> bool {
        self.site(statements).is_some()
            && !(self.wants_declarations_first(statements) && self.starts_with_declaration(statements))
    }

    fn can_name(&self, var: &Var, at: Span) -> bool {
        let unit = self.unit(at);
        let Some(position) = unit.declaration_at(at.start) else { return false };
        let is_declared_above =
            || unit.declarations[..position].iter().flat_map(|each| &each.names).any(|name| name.text == var.name);
        let function = unit.declarations[position].function_name().unwrap_or_default();
        var.storage != Storage::Temporary
            && unit.macro_at(&var.name, at.start).is_none_or(|body| body.starts_with(b"("))
            && (!matches!(var.storage, Storage::Global { .. }) || is_declared_above())
            && self
                .inputs
                .translator
                .expression_at(at.unit, function, at.start, var.name.as_bytes())
                .is_ok_and(|meant| meant.mentions(var))
    }

    fn knows_members(&self, record: &Record, at: Span) -> bool {
        let unit = self.unit(at);
        let name = record.spelling.as_deref().and_then(|spelling| spelling.split(' ').next_back());
        let defines = |each: &crate::front::declarations::Declaration| {
            let is_named = |own: &crate::front::declarations::Name| {
                matches!(own.kind, NameKind::Tag | NameKind::Typedef)
                    && (Some(own.text.as_str()) == name || own.text == record.name)
            };
            each.names.iter().any(is_named) && (each.span.start..each.span.end).any(|token| unit.text(token) == b"{")
        };
        // A record without a name is only reached through one that holds it.
        name.is_none() || unit.declarations.iter().take_while(|each| each.span.end <= at.start).any(defines)
    }
}
