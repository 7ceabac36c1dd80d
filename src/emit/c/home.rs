//! Which of the user's declarations the text can name.

use std::collections::BTreeSet;
use std::sync::Arc;

use crate::base::Span;
use crate::ir::{Expr, Record, Routine, Storage, Type, Var, each_expr};

pub enum Home {
    /// All: the text stands in the user's own function, or in a message.
    Everything,
    /// Those at file scope in one unit.
    Unit(Evidence),
    Nothing,
}

/// Units share their records and globals, whose spans lie in just one of them. A unit declares what its code uses.
#[derive(Default)]
pub struct Evidence {
    unit: u32,
    records: Vec<Arc<Record>>,
    variables: BTreeSet<Var>,
}

impl Home {
    /// The unit that the routines' spans lie in.
    pub fn of(routines: &[&Routine]) -> Home {
        let span = routines.iter().map(|routine| routine.span).find(|span| !span.is_none());
        let mut evidence = Evidence { unit: span.unwrap_or_default().unit, ..Default::default() };
        for routine in routines {
            routine.params.iter().for_each(|param| evidence.note(&param.get()));
            each_expr(&routine.body, &mut |expr| evidence.note(expr));
            if routine.params.iter().all(|param| param.spelling.is_some()) {
                evidence.note_type(&routine.result);
            }
        }
        Home::Unit(evidence)
    }

    pub fn is_everything(&self) -> bool {
        matches!(self, Home::Everything)
    }

    pub fn is_device(&self) -> bool {
        matches!(self, Home::Nothing)
    }

    pub fn holds(&self, declaration: Span) -> bool {
        self.is_everything() || matches!(self, Home::Unit(evidence) if evidence.unit == declaration.unit)
    }

    pub fn names_record(&self, record: &Record) -> bool {
        let is_used = matches!(self, Home::Unit(evidence) if evidence.records.iter().any(|used| **used == *record));
        record.spelling.is_some() && (is_used || self.holds(record.span))
    }

    pub fn names_variable(&self, var: &Var) -> bool {
        let is_used = matches!(self, Home::Unit(evidence) if evidence.variables.contains(var));
        self.is_everything() || (matches!(var.storage, Storage::Global { .. }) && (is_used || self.holds(var.span)))
    }
}

impl Evidence {
    fn note(&mut self, expr: &Expr) {
        let spans = [expr.span, expr.as_var().map_or(Span::NONE, |var| var.span)];
        if spans.iter().any(|span| !span.is_none() && span.unit == self.unit) {
            self.variables.extend(expr.as_var().cloned());
            self.note_type(&expr.ty);
        }
    }

    fn note_type(&mut self, ty: &Type) {
        match ty {
            Type::Record(record) if !self.records.contains(record) => {
                self.records.push(record.clone());
                ty.fields().iter().for_each(|field| self.note_type(&field.ty));
            }
            _ => ty.element().into_iter().for_each(|element| self.note_type(element)),
        }
    }
}
