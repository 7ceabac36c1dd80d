//! Finds the nests of a mark, and makes its plan of them.

use std::collections::{BTreeMap, BTreeSet};

use super::Plan;
use super::arrays::StatedExtent;
use super::former::Former;
use super::forms::plan_nest;
use super::localise::localise;
use super::nest::{Planned, Setting};
use super::together::Joiner;
use super::verdict::not_counted;
use crate::base::{Code, Diagnostic, DispatchAt, Options, Span};
use crate::ir::{Expr, ExprKind, Function, LoopReport, Mark, Stmt, StmtKind, Type, Var, free_vars, jumps_out};
use crate::normalise::branches::{without_failures, without_reports};
use crate::normalise::liveness::{self, Liveness};
use crate::normalise::{self, device_obstacle};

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
    let live = Liveness::of(&function);
    let mut search = Search {
        function: &function,
        live: &live,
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
        live: &live,
        nests: &found,
        in_memory: &setting.in_memory,
        used: Vec::new(),
        sources: Vec::new(),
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
    let Former { used, sources, mut regions, lost, .. } = former;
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
    let setting = Setting { is_hopeful: false, ..setting };
    let mut joiner = Joiner { nests: &mut nests, sources: &sources, setting: &setting };
    regions.iter_mut().for_each(|region| joiner.join(&mut region.body));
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
    live: &'f Liveness,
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
        let live = self.live.after(stmt);
        let attempt = |search: &mut Self, code: &[Stmt], is_hopeful| {
            search.setting.is_hopeful = is_hopeful;
            match &code[0].kind {
                StmtKind::Counted(_) if jumps_out(code).is_empty() => {
                    plan_nest(&code[0], live.clone(), &search.setting)
                }
                _ => Err(device_obstacle(code).unwrap_or_else(|| not_counted(stmt, None))),
            }
        };
        let code = without_failures(std::slice::from_ref(stmt));
        let reason = match attempt(self, &code, false) {
            Ok(planned) => return self.accept(stmt, planned),
            Err(reason) => reason,
        };
        // A sequential loop loses little by its reports, and its kernels still run when they are on.
        let is_parallel =
            |planned: &Planned| planned.loops.iter().any(|each| each.span == stmt.span && each.is_parallel);
        if reason.code == Code::HostCall
            && let Some(planned) = attempt(self, &without_reports(&code), false).ok().filter(is_parallel)
        {
            return self.accept(stmt, planned);
        }
        let before = (self.found.len(), self.refusals.len(), self.loops.len());
        stmt.bodies().into_iter().for_each(|body| self.list(body, false));
        let has_nests = self.found.len() > before.0;
        if !has_nests {
            self.refusals.truncate(before.1);
            if let (Code::MemoryDependence, Ok(planned)) = (reason.code, attempt(self, &code, true)) {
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
pub fn is_small(stmt: &Stmt) -> bool {
    let trips = |inner: &Stmt| {
        if let StmtKind::Counted(counted) = &inner.kind { crate::analysis::trip_count(counted)?.as_int() } else { None }
    };
    !stmt.any(&|inner| inner.is_loop() && trips(inner).is_none_or(|trips| trips > 16))
}
