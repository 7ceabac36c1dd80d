//! Forms the regions of a mark: the statements around its nests that a launcher can run in their place.

use std::cell::LazyCell;
use std::collections::{BTreeMap, BTreeSet};

use super::nest::Planned;
use super::region::is_small;
use super::together::Source;
use super::{NEST, Nest, Region};
use crate::base::{Code, Diagnostic, Span};
use crate::ir::{Function, Stmt, StmtKind, Storage, Type, Var, each_stmt, free_vars, jumps_out};
use crate::normalise::branches::{Assumed, without_failure};
use crate::normalise::{self, liveness};

pub struct Former<'f> {
    pub function: &'f Function,
    pub live: &'f liveness::Liveness,
    pub nests: &'f BTreeMap<*const Stmt, Planned>,
    pub in_memory: &'f BTreeSet<Var>,
    pub used: Vec<*const Stmt>,
    pub sources: Vec<Source>,
    pub regions: Vec<Region>,
    pub lost: Vec<Diagnostic>,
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
        if let Some(Assumed { assertion, rest }) = without_failure(stmt) {
            return assertion.iter().all(normalise::suits_launcher) && rest.iter().all(|inner| self.is_simple(inner));
        }
        let mut own = stmt.clone();
        own.bodies_mut().into_iter().for_each(Vec::clear);
        let is_addressed = |var: &Var| {
            (self.in_memory.contains(var) || self.nests.values().any(|planned| planned.nest.addressed.contains(var)))
                && self.function.body.iter().any(|stmt| stmt.mentions(var))
        };
        let is_slow = stmt.is_loop() && !self.holds_nest(stmt) && !is_small(stmt);
        !is_slow
            && !matches!(stmt.kind, StmtKind::DeclareArray(..))
            && !stmt.declared().is_some_and(is_addressed)
            && normalise::suits_launcher(&own)
            && stmt.bodies().into_iter().flatten().all(|inner| self.is_simple(inner))
    }

    pub fn whole_function(&mut self) -> bool {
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
    pub fn runs(&mut self, stmts: &[Stmt], parent: Span, scope: Span) {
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
        // The braces around a region end the scope of what it declares.
        let span = stmts[0].span.to(stmts.last()?.span);
        if self.function.names.iter().any(|name| (span.start..span.end).contains(&name.start) && name.end > span.end) {
            return None;
        }
        let later = LazyCell::new(|| &free_vars(after) | &liveness::assigned(after));
        let is_hidden = |var: &Var| later.contains(var);
        let free = free_vars(stmts);
        let own = stmts.iter().filter(|stmt| !stmt.is_loop()).filter_map(Stmt::declared);
        if own.into_iter().any(is_hidden) || free.iter().any(|var| var.storage == Storage::Temporary) {
            return None;
        }
        let changed = liveness::assigned_outer(stmts);
        let outputs = &changed & &self.live.after(stmts.last()?);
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
        Some(Region { span, body: self.host_code(stmts), inputs: liveness::exposed_reads(stmts), outputs, in_memory })
    }

    fn host_code(&mut self, stmts: &[Stmt]) -> Vec<Stmt> {
        let convert = |stmt: &Stmt| {
            if self.nest(stmt).is_some() {
                self.used.push(stmt);
                self.sources.push(Source { repeated: stmt.clone(), live: self.live.after(stmt) });
                return vec![Stmt::run(NEST, vec![(self.used.len() as i32 - 1).into()]).at(stmt.span)];
            }
            if let Some(Assumed { assertion, rest }) = without_failure(stmt) {
                let rest = (!rest.is_empty()).then(|| StmtKind::Block(None, self.host_code(rest)).into());
                return assertion.into_iter().chain(rest).collect();
            }
            let mut copy = stmt.clone();
            for (new, old) in copy.bodies_mut().into_iter().zip(stmt.bodies()) {
                *new = self.host_code(old);
            }
            vec![copy]
        };
        stmts.iter().flat_map(convert).collect()
    }
}
