//! The host code of one nest: check, bind the arrays, run the steps, release.

use std::collections::{BTreeMap, BTreeSet};

use super::launch::{Builder, host_max, list, size_of};
use super::layout::layout;
use super::{Output, chunks, map, one_group, probe, rows, waves};
use super::{pieces, sample, scatter};
use crate::analysis::{Array, How};
use crate::ir::{Counted, Expr, Stmt, StmtKind, Type, Var};
use crate::plan::{ArrayPlan, Kernel, Nest, Step, WRONG_GUESS};

pub fn nest(output: &mut Output, nest: &Nest) -> Vec<Stmt> {
    let handle = |array: &ArrayPlan| {
        let name: String = nest.pointers.arrays[array.id].name().replace("[]", "_rows").replace('.', "_");
        (array.id, Var::temporary(format!("{name}_array"), Type::Named("kernlift_array").pointer()))
    };
    let handles = nest.arrays.iter().map(handle).collect();
    let mut builder = Builder {
        output,
        nest,
        handles,
        allocations: Vec::new(),
        arguments: BTreeMap::new(),
        alarm: None,
        is_backward: None,
        is_repeated: false,
        aligned: BTreeSet::new(),
    };
    for (var, length) in &nest.temporaries {
        let element = var.ty.element().cloned().unwrap_or(Type::UCHAR);
        let (pointer, allocation, _) = builder.scratch(&var.name, element, host_max(length, 1), false);
        builder.allocations.push(allocation);
        builder.arguments.insert(var.clone(), builder.arguments[&pointer].clone());
    }
    let mut steps =
        if nest.is_one_group { one_group::launch(&mut builder, &nest.steps, None) } else { builder.steps(&nest.steps) };
    if nest.is_guessing {
        steps.extend(builder.heed_alarm(WRONG_GUESS));
    }

    let mut bound: Vec<Stmt> = nest.arrays.iter().flat_map(|array| builder.declare(array)).collect();
    bound.extend(nest.pieces.iter().flat_map(|divided| pieces::describe(&builder, divided)));
    let Builder { output, handles, allocations, .. } = builder;
    for (a, b, when) in &nest.coincidences {
        let pair = [a, b].map(|at| handles[&nest.arrays[*at].id].get());
        bound.push(only(when, Stmt::run("kernlift_may_coincide", pair.to_vec())));
    }
    for cell in &nest.cells {
        let how = flags(if cell.is_written { "KERNLIFT_WRITE" } else { "KERNLIFT_READ" });
        let args = vec![Expr::text(cell.place.to_string()), cell.place.clone().address(), size_of(&cell.place.ty), how];
        bound.push(only(&cell.when, output.tell("kernlift_watch", args)));
    }
    if nest.any_scatter(scatter::always_stores) {
        bound.push(output.tell("kernlift_needs_copies", Vec::new()));
    }
    bound.extend(nest.has_atomic_updates().then(|| output.tell("kernlift_contends", Vec::new())));
    if nest.is_vectorisable {
        bound.push(output.tell("kernlift_vectorisable", Vec::new()));
    }
    if let Some(sparse) = &nest.sparse_work {
        bound.splice(0..0, sparse.reads.iter().cloned());
        bound.extend(sparse.elements.iter().map(|elements| output.tell("kernlift_walks", vec![elements.get()])));
    }
    let work = nest.sparse_work.as_ref().map_or(&nest.work, |sparse| &sparse.work);
    bound.push(output.attempt("kernlift_bind", vec![work.clone()]));
    bound.extend(allocations.into_iter().chain(steps));
    bound.push(output.tell("kernlift_release", Vec::new()));

    let mut code = nest.setup.clone();
    code.extend(nest.checks.iter().map(|check| output.require(check.holds.clone(), &check.otherwise)));
    code.extend(if nest.runs.as_int() == Some(1) { bound } else { vec![Stmt::when(nest.runs.clone(), bound)] });
    code.extend(nest.finish.iter().cloned());
    code
}

pub fn only(when: &Expr, stmt: Stmt) -> Stmt {
    if when.as_int() == Some(1) { stmt } else { Stmt::when(when.clone(), vec![stmt]) }
}

fn flags(text: &str) -> Expr {
    Expr::symbol(text, Type::INT)
}

pub fn how(how: How) -> Expr {
    flags(match how {
        How::Read => "KERNLIFT_READ",
        How::Write => "KERNLIFT_WRITE",
        How::MayWrite => "KERNLIFT_READ | KERNLIFT_MAY_WRITE",
    })
}

impl Builder<'_> {
    fn declare(&self, array: &ArrayPlan) -> Vec<Stmt> {
        let handle = &self.handles[&array.id];
        let number =
            |value: i128| Expr::number(value, if i32::try_from(value).is_ok() { Type::INT } else { Type::LONG });
        let (function, source) = match &self.nest.pointers.arrays[array.id] {
            Array::Rows { table, stride, offset, .. } => {
                ("kernlift_rows_of", vec![self.handles[table].get(), number(*stride), number(*offset)])
            }
            Array::Host(base) | Array::Private(base) => ("kernlift_array_at", vec![base.get(), number(array.unit)]),
        };
        let args = [vec![Expr::text(&array.name)], source, vec![layout(&array.element)]].concat();
        let mut code = vec![Stmt::declare(handle, self.output.runtime(function, args, handle.ty.clone()))];
        for touch in &array.touches {
            let axes = [(touch.axes.len() as i32).into(), list(Type::Named("kernlift_axis"), touch.axes.clone())];
            let args = [vec![handle.get(), how(touch.how), touch.first.clone()], axes.to_vec()].concat();
            code.push(only(&touch.when, Stmt::run("kernlift_touch", args)));
        }
        if array.is_probed {
            code.push(Stmt::run("kernlift_probed", vec![handle.get(), how(array.probed_how)]));
        }
        if let Some([first, end]) = array.hull.clone() {
            code.push(Stmt::run("kernlift_within", vec![handle.get(), first, end]));
        }
        code.extend(array.is_read_ahead.then(|| Stmt::run("kernlift_reads_ahead", vec![handle.get()])));
        code.extend(array.int_scale.map(|scale| Stmt::run("kernlift_int_indexed", vec![handle.get(), number(scale)])));
        code
    }

    fn steps(&mut self, steps: &[Step]) -> Vec<Stmt> {
        let mut code = Vec::new();
        for step in steps {
            code.push(match step {
                Step::Host(stmt) => stmt.clone(),
                Step::Launch(kernel) => StmtKind::Block(None, self.launch(kernel, None)).into(),
                Step::Waves(kernel, skews) => StmtKind::Block(None, self.launch(kernel, Some(skews))).into(),
                Step::Repeat(header, body) => self.repeat(header, body),
                Step::RepeatOrGroup(header, body, work) => {
                    let launches = self.repeat(header, body);
                    one_group::launch_or(self, header, body, work, launches)
                }
                Step::Choose(condition, yes, no) => {
                    StmtKind::If(condition.clone(), self.steps(yes), self.steps(no)).into()
                }
            });
        }
        code
    }

    fn repeat(&mut self, header: &Counted, body: &[Step]) -> Stmt {
        let was_repeated = std::mem::replace(&mut self.is_repeated, true);
        let body = self.steps(body);
        self.is_repeated = was_repeated;
        StmtKind::Counted(Counted { body, ..header.clone() }).into()
    }

    fn launch(&mut self, kernel: &Kernel, skews: Option<&[Vec<i32>]>) -> Vec<Stmt> {
        self.output.parts += 1;
        let known = self.output.device.routines.len();
        let mut code: Vec<Stmt> =
            kernel.checks.iter().map(|check| self.output.require(check.holds.clone(), &check.otherwise)).collect();
        code.extend(match pieces::of(self, kernel) {
            Some(divided) => pieces::launch(self, kernel, divided),
            None => self.in_any_shape(kernel, skews),
        });
        let raises = |(flag, _): &(Var, Var)| {
            self.output.device.routines[known..].iter().any(|routine| routine.params.contains(flag))
        };
        if !self.nest.is_guessing && self.alarm.iter().any(raises) {
            code.extend(self.heed_alarm("an assertion failed, or a NaN met a comparison that depends on order"));
        }
        code
    }

    fn heed_alarm(&self, reason: &str) -> Vec<Stmt> {
        let Some((_, handle)) = &self.alarm else { return Vec::new() };
        let raised = Var::temporary("raised", Type::INT);
        let fetch = self.fetch(&raised, handle, 0.into(), "KERNLIFT_CHECK");
        vec![Stmt::declare(&raised, 0), fetch, self.output.require(!raised.get(), reason)]
    }

    pub fn in_any_shape(&mut self, kernel: &Kernel, skews: Option<&[Vec<i32>]>) -> Vec<Stmt> {
        let (mut code, space) = chunks::Space::of(kernel);
        code.extend(skews.is_none().then(|| sample::weigh(self, kernel, &space)).flatten().unwrap_or_default());
        code.extend(probe::launch(self, kernel, &space));
        if skews.is_none() && !kernel.band.is_empty() {
            self.aligned = super::alignment::worth_aligning(kernel, &self.nest.pointers);
        }
        let one_each = match skews {
            Some(skews) => waves::launch(self, kernel, &space, skews),
            _ if kernel.band.is_empty() => map::single(self, kernel),
            _ if kernel.folds.is_empty() && kernel.scatters.is_empty() && kernel.scratch.is_empty() => {
                map::launch(self, kernel, &space)
            }
            _ => chunks::launch(self, kernel, &space),
        };
        let untiled = rows::launch_or(self, kernel, &space, one_each);
        self.aligned.clear();
        code.extend(super::shapes::launch_or(self, kernel, &space, untiled));
        code
    }
}
