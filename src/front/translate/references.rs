//! Finds the uses of functions' names. It needs scopes but no types, so it also sees into unsupported code.

use std::collections::HashMap;

use lang_c::ast::*;
use lang_c::span::{Node, Span};
use lang_c::visit::{self, Visit};

use super::context::{Context, Site};
use super::declarators::Shape;
use super::syntax::Parsed;
use crate::front::declarations::NameKind;

/// A use of a function's name.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Reference {
    pub name: String,
    pub token: u32,
    /// The name is what a call calls. Otherwise its address is taken, or the code around it cannot be read.
    pub is_call: bool,
}

impl Context<'_> {
    pub fn references(&mut self, site: Site) -> Vec<Reference> {
        let (unit, declaration) = (&self.units[site.unit], self.declaration_at(site));
        let has_code = declaration.body.is_some() || declaration.names.iter().any(|name| name.has_initializer);
        if !has_code {
            return Vec::new();
        }
        let parsed = self.parse(site, declaration.span.end, "");
        let names = &self.names[site.unit];
        let kind = |name: &str| names.get(name).first().map(|(_, name)| name.kind);
        let Ok(source @ Parsed { tree: Some(tree), .. }) = &parsed else {
            let tokens = declaration.body.unwrap_or(declaration.span.start)..declaration.span.end;
            let is_use = |&token: &u32| {
                kind(&unit.string(token)) == Some(NameKind::Function)
                    && !matches!(unit.text(token.wrapping_sub(1)), b"." | b"->")
            };
            let reference = |token| Reference { name: unit.string(token).into(), token, is_call: false };
            return tokens.filter(is_use).map(reference).collect();
        };
        let mut finder = Finder { source, kind: &kind, scopes: vec![HashMap::new()], found: Vec::new() };
        finder.visit_external_declaration(tree, &Span { start: 0, end: 0 });
        let mut found = finder.found;
        found.sort_by_key(|reference| reference.token);
        self.spare_source = parsed.ok().map(|source| (site, source));
        found
    }
}

struct Finder<'a> {
    source: &'a Parsed,
    kind: &'a dyn Fn(&str) -> Option<NameKind>,
    /// For each name, whether it is a function's.
    scopes: Vec<HashMap<String, bool>>,
    found: Vec<Reference>,
}

impl Finder<'_> {
    fn bind(&mut self, name: Option<&Node<Identifier>>, is_function: bool) {
        if let (Some(name), Some(scope)) = (name, self.scopes.last_mut()) {
            scope.insert(self.source.name(name), is_function);
        }
    }

    fn scoped(&mut self, work: impl FnOnce(&mut Self)) {
        self.scopes.push(HashMap::new());
        work(self);
        self.scopes.pop();
    }

    fn note(&mut self, identifier: &Node<Identifier>, is_call: bool) {
        let name = self.source.name(identifier);
        let local = self.scopes.iter().rev().find_map(|scope| scope.get(&name).copied());
        // Calling an undeclared name declares a function.
        if local.unwrap_or_else(|| (self.kind)(&name).map_or(is_call, |kind| kind == NameKind::Function)) {
            self.found.push(Reference { name, token: self.source.span(identifier).end.saturating_sub(1), is_call });
        }
    }
}

impl<'ast> Visit<'ast> for Finder<'_> {
    fn visit_expression(&mut self, expression: &'ast Expression, span: &'ast Span) {
        match expression {
            Expression::Identifier(name) => self.note(name, false),
            Expression::Call(call) => {
                match &call.node.callee.node {
                    Expression::Identifier(name) => self.note(name, true),
                    callee => self.visit_expression(callee, span),
                }
                call.node.arguments.iter().for_each(|argument| self.visit_expression(&argument.node, span));
            }
            _ => visit::visit_expression(self, expression, span),
        }
    }

    fn visit_statement(&mut self, statement: &'ast Statement, span: &'ast Span) {
        self.scoped(|finder| visit::visit_statement(finder, statement, span));
    }

    fn visit_init_declarator(&mut self, item: &'ast InitDeclarator, span: &'ast Span) {
        let shape = Shape::of(Some(&item.declarator));
        self.visit_declarator(&item.declarator.node, span);
        self.bind(shape.name, shape.function().is_some());
        if let Some(initializer) = &item.initializer {
            self.visit_initializer(&initializer.node, span);
        }
    }

    fn visit_enumerator(&mut self, enumerator: &'ast Enumerator, span: &'ast Span) {
        visit::visit_enumerator(self, enumerator, span);
        self.bind(Some(&enumerator.identifier), false);
    }

    fn visit_function_declarator(&mut self, _: &'ast FunctionDeclarator, _: &'ast Span) {}

    fn visit_function_definition(&mut self, definition: &'ast FunctionDefinition, span: &'ast Span) {
        match Shape::of(Some(&definition.declarator)).function() {
            Some(DerivedDeclarator::Function(function)) => {
                for parameter in &function.node.parameters {
                    self.bind(Shape::of(parameter.node.declarator.as_ref()).name, false);
                }
            }
            Some(DerivedDeclarator::KRFunction(names)) => names.iter().for_each(|name| self.bind(Some(name), false)),
            _ => {}
        }
        self.visit_statement(&definition.statement.node, span);
    }
}
