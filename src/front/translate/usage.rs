//! How a function's source uses its names, whatever the translation keeps of that.

use std::collections::{HashMap, HashSet};

use lang_c::ast::{Expression, FunctionDefinition, GnuAsmOperand, Identifier, UnaryOperator};
use lang_c::span::{Node, Span};
use lang_c::visit::{self, Visit};

use super::context::Binding;
use super::operators::{Operator, operator};
use super::syntax::Parsed;
use crate::base;
use crate::front::Unit;
use crate::ir::{Storage, Var};

/// For each binding, the tokens from its declaration to the last one that may name it.
pub fn reaches(unit: &Unit, function: base::Span, bindings: &[Binding]) -> Vec<base::Span> {
    let mut spans = Vec::from_iter(bindings.iter().map(|each| unit.span(each.visible.start - 1..each.visible.start)));
    let mut by_word = HashMap::<&[u8], Vec<usize>>::new();
    for (number, binding) in bindings.iter().enumerate() {
        // A tag's key ends with the tag.
        by_word.entry(binding.name.rsplit(' ').next().unwrap_or_default().as_bytes()).or_default().push(number);
    }
    for at in function.start + 1..function.end {
        let (Some(numbers), before) = (by_word.get(unit.text(at)), unit.text(at - 1)) else { continue };
        let visible =
            numbers.iter().filter(|&&number| (spans[number].start..bindings[number].visible.end).contains(&at));
        let (tags, others): (Vec<usize>, Vec<usize>) =
            visible.partition(|&&number| bindings[number].name.contains(' '));
        let is_member = matches!(before, b"." | b"->");
        let innermost = others.into_iter().max_by_key(|&number| spans[number].start).filter(|_| !is_member);
        tags.into_iter().chain(innermost).for_each(|number| spans[number].end = at + 1);
    }
    spans
}

/// Which names it changes or takes the address of. Variables of one name count as one, which only costs a temporary.
#[derive(Default)]
pub struct Usage {
    assigned: HashSet<String>,
    addressed: HashSet<String>,
}

impl Usage {
    pub fn of(source: &Parsed, definition: &Node<FunctionDefinition>) -> Usage {
        let mut finder = Finder { source, usage: Usage::default(), is_in_chosen_place: false };
        finder.visit_function_definition(&definition.node, &definition.span);
        finder.usage
    }

    /// Only a statement that names this scalar can read or change it.
    pub fn is_private(&self, var: &Var) -> bool {
        var.ty.is_scalar()
            && (var.storage == Storage::Temporary || !var.is_static() && !self.addressed.contains(&var.name))
    }

    /// It keeps the value that it starts with.
    pub fn is_fixed(&self, var: &Var) -> bool {
        var.is_const || self.is_private(var) && !self.assigned.contains(&var.name)
    }
}

struct Finder<'a> {
    source: &'a Parsed,
    usage: Usage,
    /// Inside a `_Generic` or the like that is used as a place, and so may be any variable in it.
    is_in_chosen_place: bool,
}

impl Finder<'_> {
    fn place(&mut self, place: &Node<Expression>, is_addressed: bool) {
        match &place.node {
            Expression::Identifier(name) => {
                let names = if is_addressed { &mut self.usage.addressed } else { &mut self.usage.assigned };
                names.insert(self.source.name(name));
            }
            Expression::GenericSelection(_) | Expression::Call(_) if !self.is_in_chosen_place => {
                self.is_in_chosen_place = true;
                self.visit_expression(&place.node, &place.span);
                self.is_in_chosen_place = false;
            }
            _ => {}
        }
    }
}

impl<'ast> Visit<'ast> for Finder<'_> {
    fn visit_expression(&mut self, expression: &'ast Expression, span: &'ast Span) {
        use UnaryOperator::*;
        match expression {
            Expression::UnaryOperator(unary) => match unary.node.operator.node {
                Address => self.place(&unary.node.operand, true),
                PostIncrement | PostDecrement | PreIncrement | PreDecrement => self.place(&unary.node.operand, false),
                _ => {}
            },
            Expression::BinaryOperator(binary)
                if matches!(operator(&binary.node.operator.node), Operator::Assign(_)) =>
            {
                self.place(&binary.node.lhs, false);
            }
            _ => {}
        }
        visit::visit_expression(self, expression, span);
    }

    fn visit_identifier(&mut self, identifier: &'ast Identifier, span: &'ast Span) {
        if self.is_in_chosen_place {
            self.usage.addressed.insert(self.source.name(&Node::new(identifier.clone(), *span)));
        }
    }

    fn visit_gnu_asm_operand(&mut self, operand: &'ast GnuAsmOperand, span: &'ast Span) {
        self.place(&operand.variable_name, true);
        visit::visit_gnu_asm_operand(self, operand, span);
    }
}
