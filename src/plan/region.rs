//! Finds the nests of a mark, and the statements around them that a launcher can run in their place.

use std::collections::{BTreeMap, BTreeSet};

use super::arrays::StatedExtent;
use super::forms::plan_nest;
use super::localise::localise;
use super::nest::{Planned, Setting};
use super::verdict::not_counted;
use super::{NEST, Nest, Plan, Region};
use crate::base::{Code, Diagnostic, DispatchAt, Options, Span};
use crate::ir::{
    Expr, ExprKind, Function, LoopReport, Mark, Stmt, StmtKind, Storage, Type, Var, declared_vars, each_stmt,
    free_vars, jumps_out,
};
use crate::normalise::{self, device_obstacle, liveness};

pub fn plan(mark: &Mark, options: &Options) -> Result<Plan, Vec<Diagnostic>> {
    let mut function = normalise::function(&mark.function).map_err(|problem| vec![problem])?;
    let scope = mark.statements.unwrap_or(function.span);
    localise(&mut function, scope);
    let (extents, stated) = stated_extents(mark);
    let in_memory = liveness::address_taken(&function.body);
    let mut setting = Setting {
        options,
        in_memory,
        vouched: mark.vouched_loops.clone(),
        stated,
        clauses: &mark.clauses,
        is_hopeful: false,
        prefers_atomics: false,
    };
    match (mark.clauses.trust, mark.statements) {
        (Some(trust), Some(marked)) => setting.vouched.push((marked, trust)),
        (Some(trust), None) => {
            setting.vouched.extend(storing_loops(&function.body).into_iter().map(|span| (span, trust)))
        }
        (None, _) => {}
    }
    let mut search = Search {
        function: &function,
        setting,
        scope,
        found: BTreeMap::new(),
        loops: Vec::new(),
        refusals: Vec::new(),
        notes: Vec::new(),
    };
    search.run();
    let Search { mut found, mut loops, mut refusals, mut notes, setting, .. } = search;

    let mut former = Former {
        function: &function,
        nests: &found,
        in_memory: &setting.in_memory,
        used: Vec::new(),
        regions: Vec::new(),
        lost: Vec::new(),
    };
    let may_redirect = mark.statements.is_none()
        && !mark.needs_dispatch_inside
        && options.dispatch_at == DispatchAt::Calls
        && !function.has_goto;
    let is_whole_function = may_redirect && !found.is_empty() && former.whole_function();
    if !is_whole_function {
        former.runs(&function.body, function.span, scope);
    }
    let Former { used, mut regions, lost, .. } = former;
    refusals.extend(lost);
    if regions.is_empty() {
        let none = || {
            Diagnostic::error(Code::NoLoop, scope, "there is no loop here")
                .help("mark a function that holds the loop, or the loop itself")
        };
        refusals.truncate(3);
        return Err(if refusals.is_empty() { vec![none()] } else { refusals });
    }
    regions.iter_mut().for_each(|region| {
        region.inputs.extend(free_vars(&extents));
        region.body.splice(0..0, extents.iter().cloned());
    });
    let mut nests = Vec::new();
    for planned in used.iter().filter_map(|stmt| found.remove(stmt)) {
        loops.extend(planned.loops);
        nests.push(planned.nest);
    }
    loops.sort_by_key(|report| (report.span.start, !report.is_parallel));
    let mut seen = BTreeSet::new();
    loops.retain(|report| seen.insert((report.span.start, report.mapping.clone())));
    notes.extend(refusals.into_iter().map(stays_on_host));
    Ok(Plan { function, regions, is_whole_function, nests, loops, notes })
}

/// What `independent` on a function speaks of: the outermost loops whose counters choose what is stored.
fn storing_loops(stmts: &[Stmt]) -> Vec<Span> {
    let chooses = |stmt: &Stmt, counter: &Var| {
        stmt.any(&|inner| match &inner.kind {
            StmtKind::Assign(place, _) if place.is_indirect() || place.root_var().is_some_and(Var::is_static) => {
                place.mentions(counter)
            }
            StmtKind::Call { .. } | StmtKind::If(..) => false,
            _ => !std::ptr::eq(inner, stmt) && inner.exprs().iter().any(|expr| expr.mentions(counter)),
        })
    };
    let of = |stmt: &Stmt| match &stmt.kind {
        StmtKind::Counted(counted) if chooses(stmt, &counted.counter) => vec![stmt.span],
        _ => stmt.bodies().into_iter().flat_map(|body| storing_loops(body)).collect(),
    };
    stmts.iter().flat_map(of).collect()
}

fn stays_on_host(reason: Diagnostic) -> Diagnostic {
    let note =
        Diagnostic::note(Code::StaysOnHost, reason.span, format!("a loop stays on the host: {}", reason.message));
    Diagnostic { labels: reason.labels, help: reason.help, ..note }
}

/// Statements that evaluate the `extent` clauses, and the clauses in terms of their results.
fn stated_extents(mark: &Mark) -> (Vec<Stmt>, Vec<StatedExtent>) {
    let (mut stmts, mut stated) = (Vec::new(), Vec::new());
    for extent in &mark.clauses.extents {
        let pointer = match &extent.pointer.kind {
            ExprKind::AddressOf(first) if matches!(&first.kind, ExprKind::Index(_, at) if at.as_int() == Some(0)) => {
                first.operands()[0]
            }
            _ => &extent.pointer,
        };
        let mut hold = |name: &str, value: &Expr| match value.as_int() {
            Some(_) => value.clone().cast(&Type::LONG),
            None => {
                let var = Var::temporary(name, Type::LONG);
                stmts.push(Stmt::declare(&var, value));
                var.get()
            }
        };
        let (first, length) = (hold("extent_first", &extent.first), hold("extent_length", &extent.length));
        stated.push(StatedExtent {
            name: pointer.to_string(),
            first,
            length,
            text: format!("extent({pointer}[{}:{}])", extent.first, extent.length),
        });
    }
    (stmts, stated)
}

struct Search<'f> {
    function: &'f Function,
    setting: Setting<'f>,
    scope: Span,
    found: BTreeMap<*const Stmt, Planned>,
    loops: Vec<LoopReport>,
    /// Why each loop with no nest inside it has none.
    refusals: Vec<Diagnostic>,
    notes: Vec<Diagnostic>,
}

impl Search<'_> {
    fn run(&mut self) {
        self.list(&self.function.body, false);
        if self.found.is_empty() {
            self.list(&self.function.body, true);
        }
        // A struct that one nest writes in memory cannot be passed to another by value.
        let known = self.setting.in_memory.len();
        self.setting.in_memory.extend(
            self.found
                .values()
                .flat_map(|planned| planned.nest.addressed.iter().cloned())
                .filter(|var| matches!(var.ty, Type::Record(_))),
        );
        if self.setting.in_memory.len() > known && self.found.len() > 1 {
            (self.found, self.loops, self.refusals, self.notes) = Default::default();
            self.run();
        }
    }

    /// Short loops are left to the host, unless they are all that there is.
    fn list(&mut self, stmts: &[Stmt], takes_short: bool) {
        for stmt in stmts {
            let is_inside = self.scope.contains(stmt.span) || !self.function.span.contains(stmt.span);
            if !is_inside && !stmt.span.contains(self.scope) {
                continue;
            }
            if !is_inside || !stmt.is_loop() {
                stmt.bodies().into_iter().for_each(|body| self.list(body, takes_short));
            } else if is_small(stmt) == takes_short {
                self.visit_loop(stmt);
            }
        }
    }

    fn visit_loop(&mut self, stmt: &Stmt) {
        let live = liveness::live_after(self.function, stmt);
        let attempt = |search: &mut Self, is_hopeful| {
            search.setting.is_hopeful = is_hopeful;
            match &stmt.kind {
                StmtKind::Counted(_) if jumps_out(std::slice::from_ref(stmt)).is_empty() => {
                    plan_nest(stmt, live.clone(), &search.setting)
                }
                _ => Err(device_obstacle(std::slice::from_ref(stmt)).unwrap_or_else(|| not_counted(stmt, None))),
            }
        };
        let reason = match attempt(self, false) {
            Ok(planned) => return self.accept(stmt, planned),
            Err(reason) => reason,
        };
        let before = (self.found.len(), self.refusals.len(), self.loops.len());
        stmt.bodies().into_iter().for_each(|body| self.list(body, false));
        let has_nests = self.found.len() > before.0;
        if !has_nests {
            self.refusals.truncate(before.1);
            if let (Code::MemoryDependence, Ok(planned)) = (reason.code, attempt(self, true)) {
                self.loops.truncate(before.2);
                return self.accept(stmt, planned);
            }
        }
        let mapping = if has_nests { "runs on the host, launching the loops inside" } else { "runs on the host" };
        self.loops.push(LoopReport {
            span: stmt.span,
            is_parallel: false,
            verdict: reason.message.clone(),
            mapping: mapping.into(),
        });
        let reason = Diagnostic { span: reason.span.or(stmt.span), ..reason };
        if has_nests { self.note_if_unproved(reason) } else { self.refusals.push(reason) }
    }

    fn accept(&mut self, stmt: &Stmt, mut planned: Planned) {
        std::mem::take(&mut planned.reasons).into_iter().take(1).for_each(|reason| self.note_if_unproved(reason));
        self.found.insert(stmt, planned);
    }

    /// A time loop around kernels is expected to be sequential; a loop that the user could free is worth a note.
    fn note_if_unproved(&mut self, reason: Diagnostic) {
        let is_marked_loop = self.scope != self.function.span;
        if is_marked_loop || matches!(reason.code, Code::UnknownExtent | Code::FloatOrder) {
            self.notes.push(stays_on_host(reason));
        }
    }
}

/// A loop nest with a few constant iterations.
fn is_small(stmt: &Stmt) -> bool {
    let trips = |inner: &Stmt| {
        if let StmtKind::Counted(counted) = &inner.kind { crate::analysis::trip_count(counted)?.as_int() } else { None }
    };
    !stmt.any(&|inner| inner.is_loop() && trips(inner).is_none_or(|trips| trips > 16))
}

struct Former<'f> {
    function: &'f Function,
    nests: &'f BTreeMap<*const Stmt, Planned>,
    in_memory: &'f BTreeSet<Var>,
    used: Vec<*const Stmt>,
    regions: Vec<Region>,
    lost: Vec<Diagnostic>,
}

impl Former<'_> {
    fn nest(&self, stmt: &Stmt) -> Option<&Nest> {
        self.nests.get(&std::ptr::from_ref(stmt)).map(|planned| &planned.nest)
    }

    fn holds_nest(&self, stmt: &Stmt) -> bool {
        stmt.any(&|inner| self.nest(inner).is_some())
    }

    /// Whether a launcher can run the statement: at little cost, and so that it can be undone.
    fn is_simple(&self, stmt: &Stmt) -> bool {
        if self.nest(stmt).is_some() {
            return true;
        }
        let mut own = stmt.clone();
        own.bodies_mut().into_iter().for_each(Vec::clear);
        let is_addressed = |var: &Var| {
            let is_used = self.function.body.iter().any(|stmt| stmt.mentions(var));
            is_used
                && (self.in_memory.contains(var)
                    || self.nests.values().any(|planned| planned.nest.addressed.contains(var)))
        };
        let is_slow = stmt.is_loop() && !self.holds_nest(stmt) && !is_small(stmt);
        !is_slow
            && !matches!(stmt.kind, StmtKind::DeclareArray(..))
            && !stmt.declared().is_some_and(is_addressed)
            && normalise::suits_launcher(&own)
            && stmt.bodies().into_iter().flatten().all(|inner| self.is_simple(inner))
    }

    fn whole_function(&mut self) -> bool {
        let Function { params, body, span, result, .. } = self.function;
        let needs_frame = |var: &Var| {
            (var.storage == Storage::Static && var.constant.is_none())
                || (params.contains(var) && self.in_memory.contains(var))
        };
        let is_possible = body.iter().all(|stmt| self.is_simple(stmt))
            && !free_vars(body).iter().any(needs_frame)
            && self.nests.values().all(|planned| planned.nest.addressed.is_empty())
            && !params.iter().map(|param| &param.ty).chain([result]).any(|ty| matches!(ty, Type::Unsupported(_)));
        if is_possible {
            let body = self.host_code(body);
            self.regions.push(Region {
                span: *span,
                body,
                inputs: BTreeSet::new(),
                outputs: BTreeSet::new(),
                in_memory: BTreeSet::new(),
            });
        }
        is_possible
    }

    /// Wraps the longest runs of the user's own statements that begin and end with a nest.
    fn runs(&mut self, stmts: &[Stmt], parent: Span, scope: Span) {
        let groups: Vec<&[Stmt]> = stmts.chunk_by(|a, b| a.span == b.span).collect();
        let is_usable = |group: &[Stmt]| {
            let span = group[0].span;
            let is_own_statement = parent.contains(span) && span != parent && scope.contains(span) && !span.is_none();
            is_own_statement && group.iter().all(|stmt| self.is_simple(stmt)) && jumps_out(group).is_empty()
        };
        let usable: Vec<bool> = groups.iter().map(|group| is_usable(group)).collect();
        let holds: Vec<bool> = groups.iter().map(|group| group.iter().any(|stmt| self.holds_nest(stmt))).collect();
        let mut first = 0;
        while first < groups.len() {
            let reach = if self.function.has_goto { 1 } else { groups.len() };
            let end = (first..groups.len()).take(reach).take_while(|&at| usable[at]).count() + first;
            let start: usize = groups[..first].iter().map(|group| group.len()).sum();
            let region = (first..end).rev().filter(|&last| holds[first] && holds[last]).find_map(|last| {
                let stop = start + groups[first..=last].iter().map(|group| group.len()).sum::<usize>();
                Some((last, self.region(&stmts[start..stop], &stmts[stop..])?))
            });
            if let Some((last, region)) = region {
                self.regions.push(region);
                first = last + 1;
                continue;
            }
            for stmt in groups[first].iter().filter(|stmt| holds[first] && self.holds_nest(stmt)).collect::<Vec<_>>() {
                if self.nest(stmt).is_some() {
                    let message = "the loop cannot be handed to a launcher from where it stands";
                    let help = "if it is in a helper or macro, mark it there; if a variable that is read afterwards is `register`, drop that word";
                    self.lost.push(Diagnostic::error(Code::CannotEdit, stmt.span, message).help(help));
                } else {
                    let around = if parent.contains(stmt.span) { stmt.span } else { Span::NONE };
                    stmt.bodies().into_iter().for_each(|body| self.runs(body, around, scope));
                }
            }
            first += 1;
        }
    }

    fn region(&mut self, stmts: &[Stmt], after: &[Stmt]) -> Option<Region> {
        let is_hidden =
            |var: &Var| after.iter().any(|stmt| stmt.mentions(var)) || liveness::assigned(after).contains(var);
        let free = free_vars(stmts);
        let own = stmts.iter().filter(|stmt| !stmt.is_loop()).filter_map(Stmt::declared);
        if own.into_iter().any(is_hidden) || free.iter().any(|var| var.storage == Storage::Temporary) {
            return None;
        }
        let changed = &liveness::assigned(stmts) - &declared_vars(stmts);
        let outputs = &changed & &liveness::live_after(self.function, stmts.last()?);
        let mut in_memory = &free & self.in_memory;
        each_stmt(stmts, &mut |stmt| {
            in_memory.extend(self.nest(stmt).into_iter().flat_map(|nest| nest.addressed.iter().cloned()))
        });
        in_memory.extend(
            free.iter()
                .filter(|var| {
                    var.constant.is_none()
                        && (var.storage == Storage::Static || matches!(var.ty, Type::Array(..)) && !var.is_static())
                })
                .cloned(),
        );
        if outputs.iter().chain(&in_memory).any(|var| var.storage == Storage::Register) {
            return None;
        }
        let span = stmts[0].span.to(stmts.last()?.span);
        Some(Region { span, body: self.host_code(stmts), inputs: liveness::exposed_reads(stmts), outputs, in_memory })
    }

    fn host_code(&mut self, stmts: &[Stmt]) -> Vec<Stmt> {
        let convert = |stmt: &Stmt| {
            if self.nest(stmt).is_some() {
                self.used.push(stmt);
                return Stmt::run(NEST, vec![(self.used.len() as i32 - 1).into()]).at(stmt.span);
            }
            let mut copy = stmt.clone();
            for (new, old) in copy.bodies_mut().into_iter().zip(stmt.bodies()) {
                *new = self.host_code(old);
            }
            copy
        };
        stmts.iter().map(convert).collect()
    }
}
