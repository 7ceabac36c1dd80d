//! What code that kernlift does not see can do to the project: which functions it can call, and with what result.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use super::library::Known;
use super::{Definition, Mention, Program, library, wrappers};
use crate::base::Span;
use crate::ir::{Callee, Expr, ExprKind, Function, Stmt, StmtKind, Unsupported, each_stmt};
use crate::runtime::mpi;
use crate::source::outline::Node;

pub struct Exposure<'a> {
    program: &'a Program<'a>,
    /// In the order of their places.
    mentions: Vec<&'a Mention>,
    defined: HashSet<&'a str>,
    units_with_main: HashSet<u32>,
    /// The functions that may reach a launcher.
    launching: HashSet<&'a str>,
    addressed: HashSet<&'a str>,
    /// The functions that are called where the IR does not show it.
    called_unseen: HashSet<&'a str>,
    allocators: HashSet<Span>,
    loggers: HashSet<&'a str>,
    /// The program calls functions of files that were not given.
    is_partial: bool,
    /// Any unknown function may launch, or jump out of a region.
    libraries_interfere: bool,
    has_own_reductions: bool,
    /// The threads of an OpenMP team may each open regions of their own.
    pub teams_may_launch: bool,
    pub has_exit_handlers: bool,
    pub has_signal_handlers: bool,
    pub shares_memory: bool,
}

impl<'a> Exposure<'a> {
    pub fn of(program: &'a Program<'a>) -> Self {
        let mut mentions: Vec<&Mention> = program.mentions.iter().collect();
        mentions.sort_by_key(|mention| mention.span);
        let defined: HashSet<&str> = program.definitions.iter().map(|each| each.name.as_str()).collect();
        let uses = |test: fn(&str) -> bool| {
            program.mentions.iter().any(|mention| test(&mention.name) && !defined.contains(mention.name.as_str()))
        };
        let mains = program.definitions.iter().filter(|each| each.name == "main");
        let mut exposure = Exposure {
            program,
            addressed: mentions.iter().filter(|each| !each.is_call).map(|each| each.name.as_str()).collect(),
            mentions,
            units_with_main: mains.map(|each| each.span.unit).collect(),
            launching: HashSet::new(),
            called_unseen: HashSet::new(),
            allocators: HashSet::new(),
            loggers: HashSet::new(),
            is_partial: false,
            teams_may_launch: false,
            libraries_interfere: uses(library::saves_context),
            has_own_reductions: uses(|name| name == "MPI_Op_create"),
            has_exit_handlers: program.has_destructors || uses(library::installs_exit_handler),
            has_signal_handlers: uses(library::installs_signal_handler),
            shares_memory: uses(library::shares_memory),
            defined,
        };
        exposure.is_partial = program.mentions.iter().any(|mention| {
            !exposure.defines(&mention.name)
                && !exposure.is_system(&mention.name)
                && !program.trusted.contains(&mention.name)
        });
        exposure.find_launching();
        exposure.find_unseen_calls();
        exposure.find_wrappers();
        let launching = || program.definitions.iter().filter(|each| exposure.launching.contains(each.name.as_str()));
        let by_pointer = launching().any(|each| exposure.is_addressed(&each.name));
        let by_team = launching().any(|each| {
            let launches = |node: &&Node| node.is_threaded && exposure.may_launch(node.span);
            !each.is_static && exposure.is_linkable(each.span.unit)
                || each.outline.as_ref().map_or(true, |outline| outline.body.all().iter().any(launches))
        });
        exposure.teams_may_launch = by_pointer || by_team;
        exposure.libraries_interfere |= by_pointer;
        exposure
    }

    fn find_launching(&mut self) {
        let program = self.program;
        let (mut users, mut pending) = (HashMap::<&str, Vec<&str>>::new(), Vec::new());
        for Definition { name, span, .. } in &program.definitions {
            self.mentions_in(*span).for_each(|mention| users.entry(&mention.name).or_default().push(name));
            if self.may_launch(*span) || program.wrapped.iter().any(|wrapped| span.contains(wrapped.statements)) {
                pending.push(name.as_str());
            }
        }
        while let Some(name) = pending.pop() {
            self.launching.insert(name);
            pending.extend(users.remove(name).unwrap_or_default());
        }
    }

    fn find_unseen_calls(&mut self) {
        let mut unseen = Vec::new();
        for function in self.program.definitions.iter().filter_map(|each| each.function.as_ref()) {
            each_stmt(&function.body, &mut |stmt| match &stmt.kind {
                StmtKind::Unsupported(..) => unseen.extend(self.mentions_in(stmt.span).map(|each| each.name.as_str())),
                StmtKind::Call { callee: Callee::External(name), .. } => unseen.push(name),
                _ => {}
            });
        }
        self.called_unseen.extend(unseen);
    }

    fn find_wrappers(&mut self) {
        let is_library = |name: &str| !(self.defined.contains(name) || name == "exit" && self.has_exit_handlers);
        let mut others = HashSet::new();
        for Definition { name, function, .. } in &self.program.definitions {
            let function = function.as_ref().filter(|_| !self.launching.contains(name.as_str()));
            let allocator = function.filter(|function| wrappers::is_allocator(function, &is_library));
            self.allocators.extend(allocator.map(|function| function.span));
            let is_logger = function.is_some_and(|function| wrappers::is_logger(function, &is_library));
            if is_logger { &mut self.loggers } else { &mut others }.insert(name.as_str());
        }
        self.loggers.retain(|name| !others.contains(name));
    }

    pub fn mentions_in(&self, span: Span) -> impl Iterator<Item = &'a Mention> {
        let first = self.mentions.partition_point(|each| (each.span.unit, each.span.start) < (span.unit, span.start));
        self.mentions[first..].iter().copied().take_while(move |each| span.contains(each.span))
    }

    /// Whether this code names a function that reaches a launcher.
    pub fn may_launch(&self, span: Span) -> bool {
        self.mentions_in(span).any(|each| each.is_redirected || self.is_launching(&each.name))
    }

    pub fn is_launching(&self, name: &str) -> bool {
        self.launching.contains(name)
    }

    pub fn is_addressed(&self, name: &str) -> bool {
        self.addressed.contains(name)
    }

    pub fn defines(&self, name: &str) -> bool {
        self.defined.contains(name)
    }

    /// What a call of a library function does, unless it calls back into code that is not known.
    pub fn library(&self, name: &str, args: &[Expr]) -> Option<Known> {
        let is_seen = library::compared(name).is_none() || self.comparison(name, args).is_some();
        let has_callback =
            name == "glob" && args.get(2).is_none_or(|errors| errors.without_casts().as_int() != Some(0));
        library::find(name).filter(|_| is_seen && !has_callback && !self.defines(name))
    }

    /// The project's function by which this call sorts or searches, and pointers into what that one is given.
    pub fn comparison(&self, name: &str, args: &[Expr]) -> Option<(&'a Arc<Function>, [Expr; 2])> {
        let ([first, second], last) =
            (library::compared(name).filter(|_| !self.defines(name))?, args.last()?.without_casts());
        let is_name = matches!(&last.kind, ExprKind::Unsupported(_, operands) if operands.is_empty());
        let [mention] = self.mentions_in(last.span).collect::<Vec<_>>()[..] else { return None };
        let [definition] =
            self.program.definitions.iter().filter(|each| each.name == mention.name).collect::<Vec<_>>()[..]
        else {
            return None;
        };
        let calls_on = |stmt: &Stmt| match &stmt.kind {
            StmtKind::Call { callee: Callee::External(name), .. } => library::compared(name).is_some(),
            kind => matches!(kind, StmtKind::Call { .. }),
        };
        let function =
            definition.function.as_ref().filter(|function| !function.body.iter().any(|stmt| stmt.any(&calls_on)))?;
        (is_name && !mention.is_call && !self.is_launching(&mention.name))
            .then_some((function, [args.get(first)?.clone(), args.get(second)?.clone()]))
    }

    pub fn is_system(&self, name: &str) -> bool {
        !self.defines(name) && (name.starts_with("__") || self.program.system_functions.contains(name))
    }

    /// Whether a call in this statement is one of MPI's that gives notice of all that it touches.
    pub fn is_watched(&self, name: &str, statement: Span) -> bool {
        let runs_own_code = self.has_own_reductions && (name.ends_with("educe") || name.ends_with("can"));
        mpi::wraps(name) && !runs_own_code && self.program.watched.iter().any(|code| code.contains(statement))
    }

    /// Whether unknown code may call a launcher or jump out of a region. A system library cannot name the project's
    /// functions, but a file that was not given can, and may have kernels of its own.
    pub fn interferes(&self, is_closed: bool) -> bool {
        self.libraries_interfere || !is_closed
    }

    /// Whether the project's own code, where the IR does not show its calls, can only reach the project and libraries.
    pub fn is_whole(&self) -> bool {
        !self.is_partial
    }

    /// Whether an unsupported statement is the call of a function that is like `printf`.
    pub fn calls_logger(&self, why: &Unsupported) -> bool {
        why.variadic_callee().is_some_and(|name| self.loggers.contains(name))
    }

    pub fn is_allocator(&self, function: &Function) -> bool {
        self.allocators.contains(&function.span)
    }

    /// Whether other code may be linked with this unit. One with `main` belongs to this program alone.
    pub fn is_linkable(&self, unit: u32) -> bool {
        self.is_partial || !self.units_with_main.contains(&unit)
    }

    /// Whether calls that the IR does not show may reach this function.
    pub fn is_entry(&self, definition: &Definition) -> bool {
        let name = definition.name.as_str();
        name == "main"
            || self.is_addressed(name)
            || self.called_unseen.contains(name)
            || self.program.unseen_words.contains(name)
            || !definition.is_static && self.is_linkable(definition.span.unit)
    }
}
