//! Slices of an iteration that run ahead of it, without side effects: the probe that finds which bytes it touches,
//! and the part that advances its scans.
//!
//! A probe reads only what is already on the device. If it needs a value that is not, it asks for it and skips all
//! that depends on it, so each byte that it asks for is one that the original touches.

use std::collections::{BTreeMap, BTreeSet};

use super::schedule::Scheduler;
use super::verdict::Verdict;
use super::{Claims, INCOMPLETE, Pointers, Scatter, ScatterKind, TOUCH};
use crate::analysis::{Access, Array, Checks, Fold, Operator, Rule, folds};
use crate::base::{Code, Diagnostic, Span};
use crate::ir::{
    BinaryOp, Expr, ExprKind, Jump, Label, Stmt, StmtKind, Type, Var, each_stmt, escaping_jumps, free_vars,
    rewrite_stmts,
};
use crate::normalise::effects::{address_loads, loads};
use crate::normalise::{liveness, remove_dead_code};

pub struct Slicer<'s, 'p, 't, 'a> {
    pub scheduler: &'s Scheduler<'p, 't, 'a>,
    /// The kernel's accesses in program order, and the number of loops around one item's code.
    pub accesses: &'s [&'t Access<'a>],
    pub depth: usize,
    pub verdict: &'s Verdict,
    pub span: Span,
    /// False for a single item, whose results are ordinary variables and not running values.
    pub is_parallel: bool,
}

pub struct Slices {
    pub advance: Vec<Stmt>,
    pub probe: Option<Vec<Stmt>>,
    pub claims: BTreeMap<usize, Claims>,
    pub checks: Checks,
}

impl<'t, 'a> Slicer<'_, '_, 't, 'a> {
    pub fn slices(&self, code: &[Stmt]) -> Result<Slices, Diagnostic> {
        let mut checks = Checks::default();
        let advance = self.advance(code, &mut checks)?;
        let unsure = self.accesses.iter().find(|access| {
            self.scheduler.unsure.contains(&std::ptr::from_ref(access.place)) && !self.is_appended(access)
        });
        let probe = unsure.map(|access| self.probe(code, access, &mut checks)).transpose()?;
        let mut claims = BTreeMap::new();
        for scatter in &self.verdict.scatters {
            match (&scatter.kind, self.claims(code, scatter, &mut checks)) {
                (ScatterKind::LastWriter | ScatterKind::Trusted, Some(own)) => _ = claims.insert(scatter.array, own),
                (ScatterKind::LastWriter, None) => {
                    let name = &self.scheduler.judge.names[scatter.array];
                    let message =
                        format!("which element of `{name}` is written depends on what the loop itself computes");
                    let help = "if no element is written twice, add `independent` to the mark";
                    return Err(Diagnostic::error(Code::MemoryDependence, self.span, message).help(help));
                }
                _ => {}
            }
        }
        Ok(Slices { advance, probe, claims, checks })
    }

    fn claims(&self, code: &[Stmt], scatter: &Scatter, checks: &mut Checks) -> Option<Claims> {
        let pointers = self.pointers();
        let own: Vec<_> = self.accesses.iter().filter(|access| access.array == scatter.array).collect();
        let is_ours = |place: &Expr| pointers.around(place).contains(&scatter.array);
        let is_written = |place: &Expr| {
            is_ours(place) && own.iter().any(|access| access.is_write && access.place.span == place.span)
        };
        let is_regular = own.iter().all(|access| {
            access.place.ty == scatter.cell
                && access.rows.is_empty()
                && pointers.around(access.place).len() == 1
                && access.offset.content() % access.size.max(1) == 0
        });
        let all = touches(code, pointers, &is_ours, &[]);
        let is_sound = is_regular && self.first_new_value(&all, checks).is_none() && !self.needs_folds(&all, &[]);
        is_sound.then(|| Claims { writes: touches(code, pointers, &is_written, &[]), all })
    }

    fn pointers(&self) -> &Pointers {
        self.scheduler.judge.pointers
    }

    fn is_appended(&self, access: &Access) -> bool {
        self.verdict
            .scatters
            .iter()
            .any(|scatter| scatter.array == access.array && matches!(scatter.kind, ScatterKind::Append { .. }))
    }

    fn needs_folds(&self, slice: &[Stmt], bests: &[&Var]) -> bool {
        let carried = self.verdict.folds.iter().filter(|_| self.is_parallel).flat_map(|fold| fold.vars());
        let free = free_vars(slice);
        carried.into_iter().any(|var| free.contains(var) && !bests.contains(&var))
    }

    fn advance(&self, code: &[Stmt], checks: &mut Checks) -> Result<Vec<Stmt>, Diagnostic> {
        let scans: BTreeSet<Var> =
            self.verdict.folds.iter().filter(|fold| fold.is_scan).map(|fold| fold.var.clone()).collect();
        let Some(first) = scans.first() else { return Ok(Vec::new()) };
        let mut slice = code.to_vec();
        rewrite_stmts(&mut slice, &mut |stmt| match &stmt.kind {
            StmtKind::Assign(place, _) if self.pointers().is_shared(place) => Vec::new(),
            StmtKind::Assert(_) => Vec::new(),
            _ => vec![stmt],
        });
        remove_dead_code(&mut slice, &scans);
        let is_pure = folds(&slice).is_ok_and(|own| own.iter().all(|fold| !fold.is_scan && scans.contains(&fold.var)));
        let cause = match self.first_new_value(&slice, checks) {
            Some(place) => format!("`{place}`, which the same iteration writes"),
            None if !is_pure => "a running value".into(),
            None => return Ok(slice),
        };
        let message = format!(
            "what each iteration adds to `{}` depends on {cause}, so it must wait for the one before",
            first.name
        );
        Err(Diagnostic::error(Code::ScalarDependence, self.span, message)
            .help("compute the terms in a loop of their own first"))
    }

    fn probe(&self, code: &[Stmt], unsure: &Access, checks: &mut Checks) -> Result<Vec<Stmt>, Diagnostic> {
        let pointers = self.pointers();
        let is_probed = |place: &Expr| {
            let is_appended =
                |array: &usize| self.accesses.iter().any(|access| access.array == *array && self.is_appended(access));
            pointers.around(place).iter().any(|array| self.scheduler.probed.contains(array) && !is_appended(array))
        };
        let is_best = |fold: &&Fold| {
            !fold.is_scan
                && matches!(
                    fold.rule,
                    Rule::Best { takes_nan: false, .. } | Rule::Combine(Operator::Min | Operator::Max)
                )
        };
        let bests: Vec<&Var> = self.verdict.folds.iter().filter(is_best).map(|fold| &fold.var).collect();
        let mut slice = touches(code, pointers, &is_probed, &bests);
        let mut is_ambiguous = false;
        crate::ir::each_expr(&slice, &mut |part| {
            if let ExprKind::Intrinsic(TOUCH, args) = &part.kind {
                let roots: BTreeSet<_> = pointers
                    .behind(&args[0])
                    .into_iter()
                    .map(|array| (pointers.root(array), pointers.root(array) == array))
                    .collect();
                is_ambiguous |= roots.len() != 1;
            }
        });
        let cause = match self.first_new_value(&slice, checks) {
            Some(place) => format!("`{place}`, which the loop itself writes"),
            None if self.needs_folds(&slice, &bests) => "a value that iterations pass on".into(),
            None if is_ambiguous => "a pointer that can point into several arrays".into(),
            None => {
                let needed: Vec<Expr> = read_places(&slice).into_iter().cloned().collect();
                skip_what_is_missing(&mut slice, &needed);
                return Ok(slice);
            }
        };
        let name = self.scheduler.judge.names[unsure.array].clone();
        let message = format!("which elements of `{name}` are touched depends on {cause}");
        let help = match pointers.arrays[unsure.array] {
            Array::Rows { .. } => "compute that in a loop of its own first".into(),
            _ => format!("state them in the mark: `extent({name}[0:LENGTH])`"),
        };
        Err(Diagnostic::error(Code::UnknownExtent, unsure.place.span.or(self.span), message).help(help))
    }

    /// A place that the slice reads and that the kernel may have written by then.
    fn first_new_value(&self, slice: &[Stmt], checks: &mut Checks) -> Option<Expr> {
        let places = read_places(slice);
        let is_read = |access: &Access| {
            !access.is_write
                && self.pointers().is_shared(access.place)
                && places.iter().any(|place| place.span == access.place.span)
        };
        let (_, new) = self.accesses.iter().enumerate().filter(|(_, read)| is_read(read)).find(|(at, read)| {
            let is_contested = self
                .verdict
                .scatters
                .iter()
                .any(|scatter| scatter.array == read.array && scatter.kind != ScatterKind::Trusted);
            let writes =
                self.accesses.iter().enumerate().filter(|(_, write)| write.is_write && write.array == read.array);
            is_contested
                || !writes.into_iter().all(|(write_at, write)| {
                    self.scheduler.judge.prover.never_sees(read, write, write_at < *at, self.depth, checks)
                })
        })?;
        Some(new.place.clone())
    }
}

pub fn read_places(stmts: &[Stmt]) -> Vec<&Expr> {
    let mut places = Vec::new();
    each_stmt(stmts, &mut |stmt| match &stmt.kind {
        StmtKind::Assign(place, value) => places.extend(address_loads(place).into_iter().chain(loads(value))),
        _ => places.extend(stmt.exprs().into_iter().flat_map(loads)),
    });
    places
}

/// `code` reduced to a [`TOUCH`] of each wanted place, and what those depend on. The `bests` keep
/// their first values, since each work-item starts from those.
pub fn touches(code: &[Stmt], pointers: &Pointers, is_wanted: &dyn Fn(&Expr) -> bool, bests: &[&Var]) -> Vec<Stmt> {
    let mut slice = code.to_vec();
    let of = |expr: &Expr| touches_of(expr, is_wanted);
    rewrite_stmts(&mut slice, &mut |mut stmt| {
        let mut before: Vec<Stmt> = stmt.exprs().into_iter().rev().flat_map(of).collect();
        let may_skip_step = stmt.is_loop() && stmt.early_exit().is_some();
        match &mut stmt.kind {
            StmtKind::Assign(place, _) if pointers.is_shared(place) => return before,
            StmtKind::Assign(place, _) if place.as_var().is_some_and(|var| bests.contains(&var)) => return before,
            StmtKind::Assert(holds) => {
                let next = Stmt::when(!holds.clone(), vec![StmtKind::Return(None).into()]);
                return [before, vec![next]].concat();
            }
            // What the condition has just touched need not be touched again.
            StmtKind::If(_, yes, no) => {
                let is_repeated = |inner: &&Stmt| {
                    before
                        .iter()
                        .any(|own| matches!((&own.kind, &inner.kind), (StmtKind::Run(a), StmtKind::Run(b)) if a == b))
                };
                for branch in [yes, no] {
                    branch.drain(..branch.iter().take_while(is_repeated).count());
                }
            }
            StmtKind::Loop(repeated) => {
                repeated.step.extend(before.clone());
                before.retain(|_| !repeated.body_first);
            }
            StmtKind::Counted(counted)
                if of(&counted.test).iter().any(|touch| touch.mentions(&counted.counter))
                    || (may_skip_step && !of(&counted.step).is_empty()) =>
            {
                let (start, mut repeated) = counted.spelled_out();
                repeated.step = [of(&counted.step), repeated.step, of(&counted.test)].concat();
                return [of(&counted.start), vec![start], of(&counted.test), vec![StmtKind::Loop(repeated).into()]]
                    .concat();
            }
            StmtKind::Counted(counted) => {
                let first_test = counted.first_test();
                let step = Some(of(&counted.step)).filter(|touches| !touches.is_empty());
                before = [of(&counted.start), of(&first_test)].concat();
                before.extend(step.map(|touches| Stmt::when(first_test, touches)));
            }
            _ => {}
        }
        before.push(stmt);
        before
    });
    remove_dead_code(&mut slice, &BTreeSet::new());
    slice
}

fn touches_of(expr: &Expr, is_wanted: &dyn Fn(&Expr) -> bool) -> Vec<Stmt> {
    let of = |expr: &Expr| touches_of(expr, is_wanted);
    let branch = |condition: &Expr, yes: Vec<Stmt>, no: Vec<Stmt>| {
        let is_needed = !yes.is_empty() || !no.is_empty();
        of(condition).into_iter().chain(is_needed.then(|| StmtKind::If(condition.clone(), yes, no).into())).collect()
    };
    fn of_address(place: &Expr, of: &dyn Fn(&Expr) -> Vec<Stmt>) -> Vec<Stmt> {
        match &place.kind {
            ExprKind::Var(_) => Vec::new(),
            ExprKind::Field(base, _) => of_address(base, of),
            ExprKind::Index(base, index) => {
                [if base.ty.is_pointer() { of(base) } else { of_address(base, of) }, of(index)].concat()
            }
            _ => of(place),
        }
    }
    match &expr.kind {
        ExprKind::Select(condition, yes, no) => branch(condition, of(yes), of(no)),
        ExprKind::Binary(BinaryOp::And, first, second) => branch(first, of(second), Vec::new()),
        ExprKind::Binary(BinaryOp::Or, first, second) => branch(&!(**first).clone(), of(second), Vec::new()),
        ExprKind::AddressOf(place) => of_address(place, &of),
        ExprKind::Index(..) | ExprKind::Field(..) => {
            let touch = is_wanted(expr).then(|| Stmt::run(TOUCH, vec![expr.clone().address()]));
            of_address(expr, &of).into_iter().chain(touch).collect()
        }
        _ => expr.operands().into_iter().flat_map(of).collect(),
    }
}

/// Makes each touch of a `needed` place skip the rest of the innermost iteration that hands nothing on.
fn skip_what_is_missing(stmts: &mut Vec<Stmt>, needed: &[Expr]) {
    let own = Label::new("skip");
    let mut is_used = false;
    fn walk(stmts: &mut [Stmt], needed: &[Expr], skip: &Label, is_used: &mut bool) {
        for stmt in stmts {
            match &mut stmt.kind {
                StmtKind::Run(touch) if matches!(&touch.operands()[..], [Expr { kind: ExprKind::AddressOf(place), .. }] if needed.contains(place)) =>
                {
                    let has = Expr { ty: Type::INT, ..touch.clone() };
                    *stmt =
                        Stmt::when(!has, vec![Stmt::run(INCOMPLETE, Vec::new()), StmtKind::Leave(skip.clone()).into()]);
                    *is_used = true;
                }
                StmtKind::Counted(counted) if hands_nothing_on(&counted.body) => {
                    skip_what_is_missing(&mut counted.body, needed)
                }
                _ => stmt.bodies_mut().into_iter().for_each(|body| walk(body, needed, skip, is_used)),
            }
        }
    }
    walk(stmts, needed, &own, &mut is_used);
    if is_used {
        *stmts = vec![StmtKind::Block(Some(own), std::mem::take(stmts)).into()];
    }
}

fn hands_nothing_on(body: &[Stmt]) -> bool {
    !super::stores(body)
        && liveness::assigned_outer(body).is_empty()
        && escaping_jumps(body).iter().all(|jump| *jump == Jump::Continue)
}
