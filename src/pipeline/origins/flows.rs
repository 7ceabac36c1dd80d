//! The names through which an edit outside a region can change what its pointers point to.
//!
//! A region has no notice for memory that no kernel can reach. A new path there must end in a pointer that the region
//! already has, so the statements that set such pointers are watched, and those that set their sources. Names stand for
//! all variables and members that have them.

use std::collections::{BTreeMap, BTreeSet};

use super::reliance::{Finder, Part, Reliance};
use crate::base::Span;
use crate::front::lexer::TokenKind;
use crate::ir::{ExprKind, Type, each_expr};
use crate::pipeline::project::Project;
use crate::source::fingerprint::{Segment, Segments};

/// The project's names for what can hold or pass on an address.
#[derive(Default)]
struct Carriers {
    /// Each with whether its elements are pointers too.
    variables: BTreeMap<String, bool>,
    /// Each function, with a parameter that holds a pointer.
    takers: BTreeSet<(String, String)>,
    /// The functions that return one.
    givers: Vec<(String, Span)>,
}

pub fn follow(finder: &Finder, reliance: &mut Reliance) {
    let project = finder.project;
    let mut carriers = Carriers::of(finder);
    let mut words: BTreeSet<String> = reliance.parts.iter().flat_map(|part| words_in(project, part)).collect();
    reliance.files.extend(0..project.files.len());
    let files: Vec<Segments> = project.files.iter().map(|file| Segments::of(&file.written.text, false)).collect();
    loop {
        let interests = &mut reliance.interests;
        for (name, &is_table) in carriers.variables.iter().filter(|(name, _)| words.contains(*name)) {
            if is_table { &mut interests.named } else { &mut interests.assigned }.insert(name.clone());
        }
        let takers = carriers.takers.iter().filter(|(_, parameter)| words.contains(parameter));
        interests.named.extend(takers.map(|(function, _)| function.clone()));

        let mut statements = Vec::new();
        for (file, segments) in files.iter().enumerate() {
            let part = |segment: &Segment| Part { file, bytes: segment.range.clone(), is_wrapped: false };
            statements.extend(segments.statements(interests).into_iter().map(part));
        }
        let givers: Vec<Span> =
            carriers.givers.extract_if(.., |(name, _)| words.contains(name)).map(|(_, span)| span).collect();
        finder.add_code(reliance, &givers, &[], false);
        let known = words.len();
        let given = givers.iter().flat_map(|&span| finder.lines(span));
        words.extend(given.chain(statements.iter().cloned()).flat_map(|part| words_in(project, &part)));
        if words.len() == known {
            // The macros that choose among those statements count, and no others in them.
            statements.iter_mut().for_each(|part| part.bytes.end = part.bytes.start);
            return (0..project.units.len()).for_each(|unit| finder.add_macros(reliance, unit, &statements));
        }
    }
}

fn words_in(project: &Project, part: &Part) -> Vec<String> {
    let written = &project.files[part.file].written;
    let words = written.within(part.bytes.clone()).iter().filter(|lexeme| lexeme.kind == TokenKind::Word);
    words.map(|&word| written.string(word)).collect()
}

fn holds_pointer(ty: &Type) -> bool {
    ty.holds(&Type::is_pointer)
}

impl Carriers {
    fn of(finder: &Finder) -> Carriers {
        let (project, mut carriers) = (finder.project, Carriers::default());
        for (index, unit) in project.units.iter().enumerate() {
            let own = unit.declarations.iter().filter(|each| project.file_of(index, each.span.start).is_some());
            for function in own.filter(|each| each.body.is_some()).filter_map(|each| finder.function(each.span)) {
                for parameter in function.params.iter().filter(|each| holds_pointer(&each.ty)) {
                    carriers
                        .takers
                        .extend((function.name != "main").then(|| (function.name.clone(), parameter.name.clone())));
                }
                carriers.givers.extend(holds_pointer(&function.result).then(|| (function.name.clone(), function.span)));
                each_expr(&function.body, &mut |expr| match &expr.kind {
                    ExprKind::Var(var) => carriers.add(&var.name, &var.ty),
                    ExprKind::Field(record, _) => {
                        record.ty.fields().iter().for_each(|each| carriers.add(&each.name, &each.ty))
                    }
                    _ => {}
                });
            }
        }
        // A macro that assigns may do so to any argument.
        for file in &project.files {
            for words in file.written.directives().map(|each| file.written.words(each)) {
                if let [verb, name, body @ ..] = &words[..]
                    && verb == "define"
                    && body.iter().any(|word| word == "=")
                {
                    carriers.variables.insert(name.clone(), true);
                }
            }
        }
        carriers
    }

    fn add(&mut self, name: &str, ty: &Type) {
        if holds_pointer(ty) {
            let is_table =
                matches!(ty, Type::Array(..)) || ty.element().is_some_and(|each| each.innermost().is_pointer());
            *self.variables.entry(name.into()).or_default() |= is_table;
        }
    }
}
