//! Turns the accesses of statements into extents that can be computed before them.
//!
//! The walk follows the order of execution, into called functions, and keeps each private variable's value as an
//! expression over the state before the statements. An address that cannot be put that way, or whose computation could
//! fault where the program's does not, is widened: to a range, the enclosing variable, the object, or everything.

mod addresses;

use std::collections::HashMap;
use std::sync::Arc;

use self::addresses::addressed;
use super::access::{Access, Step, Target};
use super::counted::{self, Sweep, assigned};
use super::facts::{Analysis, Facts};
use super::objects::{Objects, pointer_of};
use super::{Action, Extent, Source};
use crate::base::Span;
use crate::ir::{Expr, ExprKind, Function, Jump, Loop, Stmt, StmtKind, Type, Var, each_stmt, escaping_jumps};
use crate::normalise::effects::unconditional_loads;
use crate::normalise::liveness;

/// Past this many statements, called functions are not entered.
const MOST_STATEMENTS: usize = 4000;

#[derive(Clone, Debug)]
pub struct Touch {
    pub action: Action,
    pub span: Span,
    pub reason: String,
    /// Only some executions need it.
    pub is_rare: bool,
    pub objects: Objects,
    pub is_pointer: bool,
    /// It is made while computing the arguments of a call that launches.
    pub is_argument: bool,
    /// The place, if it is what an assignment writes.
    pub assigned: Option<Expr>,
}

impl Touch {
    pub fn new(action: Action, span: Span, reason: impl Into<String>) -> Touch {
        let (reason, objects) = (reason.into(), Objects::new());
        Touch { action, span, reason, is_rare: false, objects, is_pointer: false, is_argument: false, assigned: None }
    }

    pub fn extent(&self) -> Option<&Extent> {
        if let Action::Read(extent) | Action::Write(extent) = &self.action { Some(extent) } else { None }
    }
}

pub struct Walk<'a> {
    analysis: &'a Analysis<'a>,
    source: &'a dyn Source,
    /// Where the addresses are computed.
    at: Span,
    /// Called functions get calls of their own. Those that launch always do.
    opens_callees: bool,
    /// The variables that have changed or come to be, with their values where those are known.
    values: HashMap<Var, Option<Expr>>,
    /// What the parameters of the functions that are being followed point to in these very calls.
    given: HashMap<Var, Objects>,
    /// What has happened so far.
    past: Facts,
    /// The counters of the loops around.
    counters: Vec<Sweep>,
    /// The pointers that the program surely follows.
    followed: Vec<Expr>,
    may_be_skipped: bool,
    is_rare: bool,
    /// A `goto` makes the order of statements meaningless.
    is_unordered: bool,
    walked: usize,
    pub touches: Vec<Touch>,
    pub opened: Vec<Arc<Function>>,
    /// How many calls launch.
    pub launches: usize,
    /// Some touch would be spared if the runtime stood in for its statement.
    pub has_block_call: bool,
}

impl<'a> Walk<'a> {
    pub fn new(analysis: &'a Analysis<'a>, source: &'a dyn Source, at: Span, opens_callees: bool) -> Self {
        let (values, past, counters, followed, touches, opened, launches) = Default::default();
        let (given, may_be_skipped, is_rare, is_unordered, walked) = Default::default();
        Walk {
            analysis,
            source,
            at,
            opens_callees,
            values,
            given,
            past,
            counters,
            followed,
            may_be_skipped,
            is_rare,
            is_unordered,
            walked,
            touches,
            opened,
            launches,
            has_block_call: false,
        }
    }

    /// Notes the parameters that the function has surely followed before the walk's statements.
    pub fn after_start_of(mut self, function: &Function) -> Self {
        if !function.params.iter().any(|param| matches!(param.ty.element(), Some(Type::Record(_)))) {
            return self;
        }
        let (mut earlier, changing) = (Vec::new(), liveness::reassigned(&function.body));
        let before =
            function.body.iter().filter(|stmt| !function.has_goto && stmt.span.end <= self.at.start && !stmt.is_loop());
        before.flat_map(Stmt::exprs).for_each(|expr| unconditional_loads(expr, &mut earlier));
        for param in function.params.iter().filter(|param| !changing.contains(param)) {
            let may_free = |stmt: &Stmt| matches!(&stmt.kind, StmtKind::Call { args, .. } if args.iter().any(|arg| arg.without_casts().as_var() == Some(param)));
            let record = param.get().index(0);
            let is_followed = earlier.iter().any(|place| {
                matches!(place.kind, ExprKind::Field(..))
                    && pointer_of(place) == Some(&param.get())
                    && place.any(&|part| *part == record)
            });
            self.followed
                .extend((is_followed && !function.body.iter().any(|stmt| stmt.any(&may_free))).then_some(record));
        }
        self
    }

    /// Makes all addresses valid after these statements as well as before them.
    pub fn allow_for(&mut self, stmts: &[Stmt]) {
        self.forget(stmts);
        self.past.merge(&self.analysis.facts(stmts));
    }

    pub fn body(&mut self, stmts: &[Stmt], has_goto: bool) {
        let outer = std::mem::replace(&mut self.is_unordered, has_goto);
        if has_goto {
            self.allow_for(stmts);
            self.may_be_skipped = true;
        }
        self.list(stmts);
        self.is_unordered = outer;
    }

    fn forget(&mut self, stmts: &[Stmt]) {
        each_stmt(stmts, &mut |stmt| {
            let is_tracked = |var: &&Var| stmt.declared().is_some() || self.analysis.pointers.is_private(var);
            self.values.extend(assigned(stmt).filter(is_tracked).map(|var| (var.clone(), None)));
        });
    }

    fn list(&mut self, stmts: &[Stmt]) {
        for stmt in stmts {
            self.walked += 1;
            self.statement(stmt);
            let jumps = !escaping_jumps(std::slice::from_ref(stmt)).is_empty();
            self.may_be_skipped |= jumps;
            self.is_rare |= jumps;
        }
    }

    /// Statements that may run in part, not at all, or many times.
    fn part(&mut self, stmts: &[Stmt], is_rare: bool) {
        let outer = (self.may_be_skipped, self.is_rare);
        (self.may_be_skipped, self.is_rare) = (true, self.is_rare || is_rare);
        self.list(stmts);
        self.forget(stmts);
        (self.may_be_skipped, self.is_rare) = outer;
    }

    fn statement(&mut self, stmt: &Stmt) {
        if let StmtKind::Loop(repeat) = &stmt.kind {
            return self.repeat(stmt, repeat);
        }
        let value = match &stmt.kind {
            StmtKind::Declare(_, Some(value)) | StmtKind::Assign(_, value) => self.value(value, false),
            _ => None,
        };
        self.steps(stmt);
        if let Some(var) = assigned(stmt) {
            let is_private = self.analysis.pointers.is_private(var);
            if is_private || stmt.declared().is_some() {
                self.values.insert(var.clone(), value.filter(|_| is_private && !self.is_unordered));
            }
        }
        match &stmt.kind {
            StmtKind::Block(None, body) => self.list(body),
            _ => stmt.bodies().into_iter().for_each(|body| self.part(body, !matches!(stmt.kind, StmtKind::Block(..)))),
        }
    }

    fn repeat(&mut self, stmt: &Stmt, repeat: &Loop) {
        let is_complete = escaping_jumps(&repeat.body).iter().all(|jump| *jump == Jump::Continue);
        let is_plain = matches!(&repeat.test, Some(Expr { kind: ExprKind::Binary(op, ..), .. }) if op.is_comparison());
        let counter = counted::counter(repeat).filter(|_| is_complete && is_plain && !self.is_unordered);
        let counter = counter.filter(|counter| self.analysis.pointers.is_private(&counter.var));
        let first = counter.as_ref().and_then(|counter| self.value(&counter.var.get(), false));
        self.allow_for(std::slice::from_ref(stmt));
        let outer = self.may_be_skipped;
        self.may_be_skipped |= repeat.body_first;
        self.steps(stmt);
        self.may_be_skipped = outer;
        let depth = self.counters.len();
        if let (Some(counter), Some(first)) = (counter, first)
            && let Some(end) = self.value(&counter.end, false)
        {
            let symbol = counter.var.copy_as(counter.var.ty.clone());
            self.values.insert(counter.var, Some(symbol.get()));
            self.counters.push(Sweep { counter: symbol, first, end });
        }
        self.part(&repeat.body, false);
        self.forget(&repeat.step);
        self.counters.truncate(depth);
        self.part(&repeat.step, false);
    }

    fn steps(&mut self, stmt: &Stmt) {
        let analysis = self.analysis;
        let first = self.touches.len();
        for step in analysis.steps(stmt) {
            let mut launches = false;
            match &step {
                Step::Access(access) => self.access(access),
                Step::Launch(_) => launches = true,
                Step::Call { function, args, is_conditional } => {
                    let facts = analysis.function(function);
                    launches = facts.launches > 0;
                    if facts.launches > 0 || self.opens_callees && analysis.matters(&facts) {
                        self.opened.push(function.clone());
                    } else if analysis.matters(&facts) {
                        self.call(function, args, *is_conditional, stmt.span);
                    }
                }
                Step::Clock => self.push(Touch::new(Action::Wait, stmt.span, "a clock is read")),
                Step::Unknown(reason) | Step::Barrier(reason) => {
                    self.push(Touch::new(Action::Write(Extent::All), stmt.span, reason));
                }
                Step::Stop | Step::Vouched => {}
            }
            if launches && matches!(stmt.kind, StmtKind::Call { .. }) {
                self.touches[first..].iter_mut().for_each(|touch| touch.is_argument = true);
            }
            self.launches += usize::from(launches);
            analysis.add_step(&step, stmt.span, &mut self.past);
        }
        self.has_block_call |=
            self.touches.len() > first && self.counters.is_empty() && analysis.block_call(stmt).is_some();
    }

    fn call(&mut self, function: &Function, args: &[Expr], is_conditional: bool, span: Span) {
        if self.walked > MOST_STATEMENTS {
            let reason = format!("`{}` is too large to follow", function.name);
            return self.push(Touch::new(Action::Write(Extent::All), span, reason));
        }
        let values: Vec<_> = args.iter().map(|arg| self.value(arg, is_conditional)).collect();
        for (param, value) in function.params.iter().zip(values) {
            self.values.insert(param.clone(), value.filter(|_| self.analysis.pointers.is_private(param)));
        }
        let changing = liveness::reassigned(&function.body);
        let given: Vec<_> = args
            .iter()
            .map(|arg| self.given_to(arg).cloned().unwrap_or_else(|| self.analysis.pointers.targets(arg)))
            .collect();
        for ((param, arg), objects) in function.params.iter().zip(args).zip(given) {
            let is_told =
                arg.ty.is_pointer() && !changing.contains(param) && !matches!(arg.kind, ExprKind::Unsupported(..));
            _ = if is_told { self.given.insert(param.clone(), objects) } else { self.given.remove(param) };
        }
        let outer = (self.may_be_skipped, self.is_rare);
        self.may_be_skipped |= is_conditional;
        self.body(&function.body, function.has_goto);
        (self.may_be_skipped, self.is_rare) = outer;
    }

    /// What a pointer points to, if it comes straight from a parameter.
    fn given_to(&self, pointer: &Expr) -> Option<&Objects> {
        match addressed(pointer) {
            Some(place) => self.given_to(pointer_of(place)?),
            None => self.given.get(pointer.without_casts().as_var()?),
        }
    }

    fn push(&mut self, touch: Touch) {
        self.touches.push(Touch { is_rare: self.is_rare, ..touch });
    }

    fn is_certain(&self, is_conditional: bool) -> bool {
        !is_conditional && !self.may_be_skipped && !self.past.may_stop
    }

    fn access(&mut self, access: &Access) {
        let is_conditional = access.is_conditional;
        let named = match &access.target {
            Target::Place(place) => Some(place),
            Target::Bytes(pointer, _) => addressed(pointer),
            Target::Freed(_) => None,
        };
        if let Target::Place(place) = &access.target
            && let ExprKind::Field(record, _) = &place.kind
            && let ExprKind::Index(pointer, _) = &record.kind
            && self.is_certain(is_conditional)
            && pointer.ty.is_pointer()
        {
            self.followed.extend(self.address(record, false));
        }
        // What the statements declare themselves is new, so no copy of it exists.
        let is_new = named.and_then(Expr::root_var).is_some_and(|var| self.values.contains_key(var));
        let given = match &access.target {
            Target::Place(place) => pointer_of(place).and_then(|pointer| self.given_to(pointer)),
            Target::Bytes(pointer, _) | Target::Freed(pointer) => self.given_to(pointer),
        };
        let is_elsewhere = given.is_some_and(|objects| !self.analysis.kernels.holds(objects));
        if is_new || is_elsewhere || !self.analysis.kernels.conflicts_with(access) {
            return;
        }
        let extent = match &access.target {
            Target::Place(place) => self.extent(place, is_conditional),
            Target::Bytes(pointer, bytes) => {
                let bytes = bytes.as_ref().and_then(|bytes| self.fixed(bytes, is_conditional));
                match self.fixed(pointer, is_conditional).zip(bytes) {
                    Some((first, bytes)) => Extent::Range(first, bytes),
                    None => self.object(pointer, is_conditional),
                }
            }
            Target::Freed(_) => Extent::All,
        };
        let action = if access.writes { Action::Write(extent) } else { Action::Read(extent) };
        let is_pointer = matches!(&access.target, Target::Place(place) if place.ty.is_pointer());
        let assigned =
            if let (Target::Place(place), true) = (&access.target, access.writes) { Some(place.clone()) } else { None };
        self.push(Touch {
            objects: access.objects.clone(),
            is_pointer,
            assigned,
            ..Touch::new(action, access.span, access.describe())
        });
    }
}
