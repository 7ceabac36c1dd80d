//! What statements may do, with all that they call, whatever the order.

use std::cell::RefCell;
use std::collections::{BTreeSet, HashMap};
use std::rc::Rc;
use std::sync::Arc;

use super::access::{Access, BlockCall, Step, Target};
use super::exposure::Exposure;
use super::objects::{Member, Object, Objects, Pointers, holds_array, lies_beside, member};
use super::{Definition, Obstacle, Program};
use crate::base::Span;
use crate::ir::{Expr, Function, Stmt, StmtKind, each_stmt};

pub struct Analysis<'a> {
    pub program: &'a Program<'a>,
    pub exposure: Exposure<'a>,
    pub pointers: Pointers,
    /// What any kernel may hold on the device.
    pub kernels: Footprint,
    definitions: HashMap<Span, &'a Definition>,
    functions: RefCell<HashMap<Span, Rc<Facts>>>,
    launchers: RefCell<HashMap<Span, Rc<Facts>>>,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Footprint {
    pub read: Objects,
    pub written: Objects,
    /// Those of `written` in which a pointer may change.
    pub written_pointers: Objects,
    /// Each write's object, its member if that is known, and whether it may be to a pointer.
    stores: BTreeSet<(Object, Option<Member>, bool)>,
}

#[derive(Clone, Debug, Default)]
pub struct Facts {
    pub host: Footprint,
    /// What its kernels may hold on the device.
    pub device: Footprint,
    /// All that it may change, on either side.
    pub changed: Footprint,
    /// It may change any variable that is not private.
    pub changes_anything: bool,
    /// How many calls of launchers it holds.
    pub launches: u32,
    /// It runs unknown code or reads a clock.
    pub always_matters: bool,
    pub may_stop: bool,
    pub barrier: Option<Obstacle>,
    /// The project's functions that it may call on the host.
    pub callees: BTreeSet<Span>,
}

impl Footprint {
    pub fn add(&mut self, access: &Access) {
        let objects = || access.objects.iter().cloned();
        if access.writes { &mut self.written } else { &mut self.read }.extend(objects());
        if access.writes && access.may_be_pointer() {
            self.written_pointers.extend(objects());
        }
        if access.writes {
            let member = if let Target::Place(place) = &access.target { member(place) } else { None };
            self.stores.extend(objects().map(|object| (object, member.clone(), access.may_be_pointer())));
        }
    }

    pub fn merge(&mut self, other: &Footprint) {
        self.read.extend(other.read.iter().cloned());
        self.written.extend(other.written.iter().cloned());
        self.written_pointers.extend(other.written_pointers.iter().cloned());
        self.stores.extend(other.stores.iter().cloned());
    }

    pub fn holds(&self, objects: &Objects) -> bool {
        !self.read.is_disjoint(objects) || !self.written.is_disjoint(objects)
    }

    pub fn meets(&self, other: &Footprint) -> bool {
        self.holds(&other.read) || self.holds(&other.written)
    }

    /// Whether it may change what a load from these objects gives.
    pub fn changes(&self, objects: &Objects, is_pointer: bool) -> bool {
        !if is_pointer { &self.written_pointers } else { &self.written }.is_disjoint(objects)
    }

    /// The same for one place in them, which writes of other members leave alone.
    pub fn changes_place(&self, objects: &Objects, place: &Expr) -> bool {
        self.stores.iter().any(|(object, member, may_be_pointer)| {
            objects.contains(object)
                && (*may_be_pointer || !place.ty.is_pointer())
                && member.as_ref().is_none_or(|member| !lies_beside(place, member))
        })
    }

    /// Whether the host's access and these kernels' may be to the same bytes, with one of them a write.
    pub fn conflicts_with(&self, access: &Access) -> bool {
        let is_pointer = matches!(&access.target, Target::Place(place) if place.ty.is_pointer());
        if access.writes { self.holds(&access.objects) } else { self.changes(&access.objects, is_pointer) }
    }
}

impl Facts {
    pub fn merge(&mut self, other: &Facts) {
        self.host.merge(&other.host);
        self.device.merge(&other.device);
        self.changed.merge(&other.changed);
        self.changes_anything |= other.changes_anything;
        self.launches = self.launches.saturating_add(other.launches);
        self.always_matters |= other.always_matters;
        self.may_stop |= other.may_stop;
        self.barrier = self.barrier.take().or_else(|| other.barrier.clone());
        self.callees.extend(&other.callees);
    }
}

impl<'a> Analysis<'a> {
    pub fn new(program: &'a Program<'a>) -> Self {
        let exposure = Exposure::of(program);
        let pointers = Pointers::of(program, &exposure);
        let definitions = program.definitions.iter().map(|each| (each.span, each)).collect();
        let (kernels, functions, launchers) = Default::default();
        let mut analysis = Analysis { program, exposure, pointers, kernels, definitions, functions, launchers };
        // Some steps depend on what the kernels use, and a copy on the device adds to what they write.
        loop {
            let mut kernels = analysis.kernels.clone();
            for function in program.definitions.iter().filter_map(|each| each.function.as_ref()) {
                kernels.merge(&analysis.function(function).device);
            }
            if std::mem::replace(&mut analysis.kernels, kernels) == analysis.kernels {
                return analysis;
            }
            analysis.functions.take();
            analysis.launchers.take();
        }
    }

    pub fn definition(&self, span: Span) -> Option<&'a Definition> {
        self.definitions.get(&span).copied()
    }

    pub fn is_used(&self, objects: &Objects) -> bool {
        self.kernels.holds(objects)
    }

    /// Whether the host's part of this code may need a call of the runtime.
    pub fn matters(&self, facts: &Facts) -> bool {
        facts.always_matters
            || self.kernels.holds(&facts.host.written)
            || !self.kernels.written.is_disjoint(&facts.host.read)
    }

    pub fn function(&self, function: &Function) -> Rc<Facts> {
        if let Some(known) = self.functions.borrow().get(&function.span) {
            return known.clone();
        }
        let mut facts = self.facts(&function.body);
        facts.callees.insert(function.span);
        let obstacle = match self.definition(function.span).map(|each| &each.outline) {
            Some(Err(why)) => Some(*why),
            // Its directives may hand memory to other threads.
            Some(Ok(outline)) if outline.works_in_team && self.exposure.teams_may_launch => {
                Some("works with the threads of an enclosing OpenMP region")
            }
            _ => None,
        };
        if let Some(why) = obstacle {
            facts.barrier.get_or_insert_with(|| Obstacle::new(function.span, format!("`{}` {why}", function.name)));
        }
        self.functions.borrow_mut().entry(function.span).or_insert(Rc::new(facts)).clone()
    }

    pub fn facts(&self, stmts: &[Stmt]) -> Facts {
        let mut facts = Facts::default();
        self.gather(stmts, &mut facts);
        facts
    }

    fn gather(&self, stmts: &[Stmt], facts: &mut Facts) {
        let wrapped = |stmt: &Stmt| self.program.wrapped.iter().find(|each| each.statements.contains(stmt.span));
        for run in stmts.chunk_by(|a, b| wrapped(a).is_some_and(|each| each.statements.contains(b.span))) {
            let stmt = &run[0];
            if let Some(wrapped) = wrapped(stmt) {
                wrapped.args.iter().for_each(|arg| self.add_steps(&StmtKind::Run(arg.clone()).into(), facts));
                facts.merge(&self.launch(run, wrapped.statements));
                continue;
            }
            self.add_steps(stmt, facts);
            stmt.bodies().into_iter().for_each(|body| self.gather(body, facts));
        }
    }

    fn add_steps(&self, stmt: &Stmt, facts: &mut Facts) {
        let is_copy = self.block_call(stmt).is_some_and(|(kind, _)| kind == BlockCall::Copy);
        for step in self.steps(stmt) {
            match &step {
                Step::Access(target) if is_copy && target.writes => facts.device.add(target),
                _ => {}
            }
            self.add_step(&step, stmt.span, facts);
        }
    }

    pub fn add_step(&self, step: &Step, statement: Span, facts: &mut Facts) {
        match step {
            Step::Access(access) => {
                facts.host.add(access);
                facts.changed.add(access);
            }
            Step::Launch(function) => facts.merge(&self.launcher(function)),
            Step::Call { function, .. } => facts.merge(&self.function(function)),
            Step::Clock => facts.always_matters = true,
            Step::Stop => facts.may_stop = true,
            Step::Vouched | Step::Unknown(_) | Step::Barrier(_) => {
                (facts.changes_anything, facts.may_stop) = (true, true);
                facts.always_matters |= !matches!(step, Step::Vouched);
            }
        }
        if let Step::Barrier(reason) = step {
            facts.barrier.get_or_insert_with(|| Obstacle::new(statement, reason));
        }
    }

    fn launcher(&self, function: &Function) -> Rc<Facts> {
        let known = self.launchers.borrow().get(&function.span).cloned();
        let facts = known.unwrap_or_else(|| Rc::new(self.launch(&function.body, function.span)));
        self.launchers.borrow_mut().entry(function.span).or_insert(facts).clone()
    }

    /// The facts of a launcher's call, from the code that it stands in for.
    fn launch(&self, stmts: &[Stmt], code: Span) -> Facts {
        let mut facts = Facts { launches: 1, ..Facts::default() };
        let (mut entered, mut callees) = (BTreeSet::new(), Vec::new());
        self.add_kernel_code(stmts, code, &mut facts, &mut callees);
        while let Some(callee) = callees.pop() {
            if entered.insert(callee.span) {
                self.add_kernel_code(&callee.body, callee.span, &mut facts, &mut callees);
            }
        }
        // The fallback is host code without calls of the runtime, so it must not launch.
        if self.exposure.may_launch(code) {
            facts.barrier = Some(Obstacle::new(code, "this marked code calls other marked code"));
        }
        facts
    }

    fn add_kernel_code(&self, stmts: &[Stmt], code: Span, facts: &mut Facts, callees: &mut Vec<Arc<Function>>) {
        each_stmt(stmts, &mut |stmt| {
            for step in self.steps(stmt) {
                match step {
                    Step::Access(access) => {
                        facts.changed.add(&access);
                        // Launchers pass single variables by value, and the code's own are not the host's.
                        let named = if let Target::Place(place) = &access.target { place.root_var() } else { None };
                        if named.is_none_or(|var| holds_array(&var.ty) && (var.is_static() || !code.contains(var.span)))
                        {
                            facts.device.add(&access);
                        }
                    }
                    Step::Launch(function) | Step::Call { function, .. } => callees.push(function),
                    step => self.add_step(&step, stmt.span, facts),
                }
            }
        });
    }
}

/// The outermost of these statements, or of those inside them, that lie in a span.
pub fn within(stmts: &[Stmt], span: Span) -> Vec<Stmt> {
    let inside = |stmt: &Stmt| match stmt.span {
        own if span.contains(own) => vec![stmt.clone()],
        own if own.start < span.end && span.start < own.end || own.is_none() => {
            stmt.bodies().into_iter().flat_map(|body| within(body, span)).collect()
        }
        _ => Vec::new(),
    };
    stmts.iter().flat_map(inside).collect()
}
