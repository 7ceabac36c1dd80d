//! The text of the launchers, which is included after the user's code and needs no system header.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use super::expr::Level;
use super::names::ordinary_identifiers;

use super::wrap::{self, fill};
use super::{Home, Printer, dialect};
use crate::base::{Span, identifiers};
use crate::ir::{Expr, Linkage, Module, Record, RoutineKind};

#[derive(Clone, Debug)]
pub struct HostText {
    pub text: String,
    /// Each routine's declaration, on one line with its semicolon.
    pub prototypes: BTreeMap<String, String>,
    /// Every name in the text that a macro of the user's could replace.
    pub identifiers: BTreeSet<String>,
    /// The records that the text names and relies on the layout of. Each has a spelling.
    pub records: Vec<Arc<Record>>,
}

/// The objects and routines, for the unit that their spans lie in. `place` turns a span into "file:line".
pub fn print_host(modules: &[&Module], place: &dyn Fn(Span) -> String) -> HostText {
    let routines: Vec<_> = modules.iter().flat_map(|module| &module.routines).collect();
    let mut printer = Printer::new(&dialect::HOST, Home::of(&routines));
    printer.announce(modules);
    let mut parts = Vec::new();
    let mut prototypes = BTreeMap::new();
    let mut early_prototypes = Vec::new();
    let mut named = BTreeSet::new();
    for module in modules {
        for (var, value) in &module.objects {
            printer.file.variables.insert(var.clone(), var.name.clone());
            let declarator = printer.declarator(&var.ty, &var.name, var.is_const);
            parts.push(fill(&format!("static {declarator} = {};", printer.initialiser(value)), 0));
        }
        for routine in &module.routines {
            let is_external = routine.kind == RoutineKind::Host(Linkage::External);
            let prefix = match routine.kind {
                RoutineKind::Host(Linkage::Inlined) => "static inline __attribute__((__always_inline__)) ",
                // Its prototype lacks the word, so it stays an external definition.
                _ if is_external => "inline ",
                _ => printer.dialect.function_prefix,
            };
            let definition = printer.routine(routine, prefix, place);
            let prototype = format!("{};", definition.header.trim_start_matches("inline "));
            if is_external || named.contains(&routine.name) {
                early_prototypes.push(fill(&prototype, 0));
            }
            prototypes.insert(routine.name.clone(), wrap::flat(&prototype));
            named.extend(ordinary_identifiers(&definition.text));
            parts.push(definition.text);
        }
    }
    let early_prototypes = Vec::from_iter((!early_prototypes.is_empty()).then(|| early_prototypes.join("\n")));
    let text = [printer.file.definitions, early_prototypes, parts].concat().join("\n\n") + "\n";
    let is_plain = |name: &&str| !dialect::is_c_keyword(name) && !name.starts_with("__") && *name != "_Bool";
    let identifiers = identifiers(&text).into_iter().map(|(_, name)| name).filter(is_plain).map(String::from).collect();
    HostText { text, prototypes, identifiers, records: printer.file.records }
}

/// The arguments of a launcher's call in the user's own function, on one line.
pub fn print_host_args(args: &[Expr]) -> String {
    let mut printer = Printer::new(&dialect::HOST, Home::Everything);
    let printed = args.iter().map(|arg| match arg.without_casts().as_var() {
        Some(var) if var.has_vla_rows => {
            format!("(void *){}", printer.expr(&var.get()).at_least(Level::Unary))
        }
        _ => printer.widened(arg).text,
    });
    wrap::flat(&wrap::list(&printed.collect::<Vec<_>>()))
}
