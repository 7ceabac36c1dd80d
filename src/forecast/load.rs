//! Evaluates a plan's host code with made-up sizes, for the work, bytes and launches of one call.

use std::collections::{BTreeMap, BTreeSet};

use crate::analysis::{Array, How, trip_count};
use crate::ir::{BinaryOp, Counted, Expr, ExprKind, Stmt, StmtKind, UnaryOp, Var, each_stmt};
use crate::normalise::liveness;
use crate::plan::{ArrayPlan, NEST, Nest, Plan, Step};

/// The rounds of a loop whose end the data decides.
const OPEN_ROUNDS: f64 = 32.0;
/// A smaller constant stride may be that of a sliding window.
const SHORTEST_ROW: i128 = 32;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Load {
    /// Scalar operations on one host core.
    pub work: f64,
    /// The part of them that a C compiler can vectorise.
    pub vector_work: f64,
    /// To the device and back.
    pub moved_bytes: f64,
    /// What the nests touch, counted again for each time that one runs.
    pub streamed_bytes: f64,
    pub launches: f64,
    /// The most iterations that run at once.
    pub items: f64,
    /// A loop runs past the end of rows whose length the source fixes, so the sizes are not real.
    pub overruns: bool,
}

/// Takes every integer that the plan gets from outside for one size, but for those that act as offsets or steps.
pub struct Scale<'a> {
    plan: &'a Plan,
    /// Locals that keep their first value.
    definitions: BTreeMap<Var, &'a Expr>,
    offsets: Vec<Expr>,
}

impl<'a> Scale<'a> {
    pub fn new(plan: &'a Plan) -> Self {
        let body = &plan.function.body;
        let changing = liveness::reassigned(body);
        let (mut definitions, mut offsets) = (BTreeMap::new(), Vec::new());
        each_stmt(body, &mut |stmt| match &stmt.kind {
            StmtKind::Declare(var, Some(value)) if !changing.contains(var) => {
                definitions.insert(var.clone(), value);
            }
            StmtKind::Counted(counted) if !counted.down => offsets.push(counted.start.without_casts().clone()),
            _ => {}
        });
        let mut scale = Scale { plan, definitions, offsets };
        // An integer is an offset if the work grows as it shrinks.
        const TRIAL: f64 = 1024.0;
        let first = scale.run(TRIAL);
        let (mut most, unknowns) = (first.load.work, first.unknowns);
        for unknown in unknowns {
            scale.offsets.push(unknown);
            match scale.load(TRIAL).work {
                work if work > most => most = work,
                _ => drop(scale.offsets.pop()),
            }
        }
        scale
    }

    pub fn load(&self, size: f64) -> Load {
        let Call { load, arrays, .. } = self.run(size);
        Load { moved_bytes: arrays.values().map(|(up, down)| up + down).sum(), ..load }
    }

    fn run(&self, size: f64) -> Call<'_> {
        let (values, unknowns, moving, arrays, load) = Default::default();
        let mut call = Call { scale: self, size, values, unknowns, moving, arrays, load };
        self.plan.regions.iter().for_each(|region| call.statements(&region.body, 1.0));
        call
    }
}

struct Call<'a> {
    scale: &'a Scale<'a>,
    size: f64,
    values: BTreeMap<Var, f64>,
    unknowns: Vec<Expr>,
    /// The counters of the host's loops, and what is computed from them.
    moving: BTreeSet<Var>,
    /// The bytes that go up and come down, by the array's name.
    arrays: BTreeMap<&'a str, (f64, f64)>,
    load: Load,
}

impl<'a> Call<'a> {
    fn statements(&mut self, stmts: &[Stmt], times: f64) {
        for stmt in stmts {
            let mut times = times;
            match &stmt.kind {
                StmtKind::Declare(var, Some(value))
                | StmtKind::Assign(Expr { kind: ExprKind::Var(var), .. }, value) => {
                    if self.moves(value) {
                        self.moving.insert(var.clone());
                    }
                    let value = self.value(value);
                    self.values.insert(var.clone(), value);
                }
                StmtKind::Run(Expr { kind: ExprKind::Intrinsic(NEST, args), .. }) => {
                    let position = self.value(&args[0]) as usize;
                    self.nest(&self.scale.plan.nests[position], times);
                }
                StmtKind::Counted(counted) => {
                    self.moving.insert(counted.counter.clone());
                    times *= self.enter(counted);
                }
                StmtKind::Loop(_) => times *= OPEN_ROUNDS,
                _ => {}
            }
            stmt.bodies().into_iter().for_each(|body| self.statements(body, times));
        }
    }

    fn moves(&self, expr: &Expr) -> bool {
        expr.any(&|part| part.as_var().is_some_and(|var| self.moving.contains(var)))
    }

    /// Gives the trip count, and lets the middle iteration stand for all.
    fn enter(&mut self, counted: &Counted) -> f64 {
        let trips = trip_count(counted).map_or(OPEN_ROUNDS, |trips| self.value(&trips).max(0.0));
        let half = (trips / 2.0).floor() * self.value(&counted.step);
        let middle = self.value(&counted.start) + if counted.down { -half } else { half };
        self.values.insert(counted.counter.clone(), middle);
        trips
    }

    fn nest(&mut self, nest: &'a Nest, times: f64) {
        self.statements(&nest.setup, times);
        let work = self.value(&nest.work).max(0.0);
        self.load.work += times * work;
        self.load.vector_work += if nest.is_vectorisable { times * work } else { 0.0 };
        let items = self.steps(&nest.steps, times);
        self.load.items = self.load.items.max(items);
        for array in &nest.arrays {
            let probed = if array.is_probed { self.probed_bytes(nest, array, work, items) } else { 0.0 };
            let (read, written) = self.bytes(array, probed);
            self.load.streamed_bytes += times * (read + written);
            let base = &nest.pointers.arrays[nest.pointers.root(array.id)];
            let is_fresh = matches!(base, Array::Host(base) if self.moving.contains(base))
                || array.touches.iter().any(|touch| self.moves(&touch.first));
            let [read, written] = [read, written].map(|bytes| if is_fresh { bytes * times } else { bytes });
            let (up, down) = self.arrays.entry(&array.name).or_default();
            // What an earlier nest wrote is already on the device.
            (*up, *down) = (if *down > 0.0 { *up } else { up.max(read) }, down.max(written));
        }
    }

    /// Gives the most iterations of a launch.
    fn steps(&mut self, steps: &[Step], times: f64) -> f64 {
        let mut most = 0.0_f64;
        for step in steps {
            most = most.max(match step {
                Step::Launch(kernel) | Step::Waves(kernel, _) => {
                    self.load.launches += times;
                    kernel.band.iter().map(|level| self.value(&level.count).max(0.0)).product()
                }
                Step::Host(stmt) => {
                    self.statements(std::slice::from_ref(stmt), times);
                    0.0
                }
                Step::Repeat(counted, inner) | Step::RepeatOrGroup(counted, inner, _) => {
                    let trips = self.enter(counted);
                    self.steps(inner, times * trips)
                }
                Step::Choose(test, yes, no) => {
                    let is_first = no.is_empty() || self.value(test) != 0.0;
                    self.steps(if is_first { yes } else { no }, times)
                }
            });
        }
        most
    }

    /// A guess at the bytes of an array whose extent only a probe finds.
    fn probed_bytes(&mut self, nest: &Nest, array: &ArrayPlan, work: f64, items: f64) -> f64 {
        let element = array.element.size().unwrap_or(1) as f64;
        let (mut rows, mut id) = (1.0, array.id);
        while let Array::Rows { table, .. } = nest.pointers.arrays[id] {
            (rows, id) = (rows * self.size, table);
        }
        let guess = match &array.hull {
            Some([first, end]) => self.value(end) - self.value(first),
            None if rows > 1.0 => rows * self.size * element,
            None => items * self.size * element,
        };
        // An element takes a few operations.
        guess.min(work / 4.0 * element).max(items * element)
    }

    /// Those read, and those written.
    fn bytes(&mut self, array: &ArrayPlan, probed: f64) -> (f64, f64) {
        let (mut read, mut written) = (probed, if array.is_written { probed } else { 0.0 });
        for touch in &array.touches {
            let (mut count, mut span, mut run) = (1.0, 1.0, 0.0);
            for axis in &touch.axes {
                let [length, stride] = [0, 1].map(|part| axis.operands().get(part).map_or(1.0, |it| self.value(it)));
                count *= length.max(0.0);
                span += (length - 1.0).max(0.0) * stride.abs();
                run = if stride == 1.0 && axis.operands()[0].as_int().is_none() { length } else { run };
            }
            let mut fixed_rows = touch.axes.iter().filter_map(|axis| axis.operands().get(1)?.as_int());
            self.load.overruns |= fixed_rows.any(|row| row >= SHORTEST_ROW && run > row as f64);
            let bytes = count.min(span) * array.unit as f64;
            read = read.max(if touch.how == How::Write { 0.0 } else { bytes });
            written = written.max(if touch.how == How::Read { 0.0 } else { bytes });
        }
        (read, written)
    }

    fn value(&mut self, expr: &Expr) -> f64 {
        let value = match &expr.kind {
            ExprKind::Int(value) => *value as f64,
            ExprKind::Float(bits) => f64::from_bits(*bits),
            ExprKind::Var(var) if self.values.contains_key(var) => self.values[var],
            ExprKind::Var(var) => match self.scale.definitions.get(var).copied().or(var.constant.as_ref()) {
                Some(definition) => {
                    self.values.insert(var.clone(), self.size);
                    let value = self.value(definition);
                    self.values.insert(var.clone(), value);
                    value
                }
                None => self.unknown(expr),
            },
            ExprKind::Cast(inner) => self.value(inner),
            ExprKind::Unary(UnaryOp::Negate, inner) => -self.value(inner),
            ExprKind::Unary(UnaryOp::Complement, inner) => -self.value(inner) - 1.0,
            ExprKind::Unary(UnaryOp::Not, inner) => f64::from(self.value(inner) == 0.0),
            ExprKind::Binary(op, a, b) => apply(*op, self.value(a), self.value(b)),
            ExprKind::Select(test, yes, no) => {
                let holds = self.value(test) != 0.0;
                self.value(if holds { yes } else { no })
            }
            ExprKind::Intrinsic(name, args) if args.len() == 2 => {
                let (a, b) = (self.value(&args[0]), self.value(&args[1]));
                match *name {
                    "kernlift_min" => a.min(b),
                    "kernlift_max" => a.max(b),
                    "kernlift_floor" => (a / b).floor(),
                    "kernlift_quotient" => a / b,
                    "kernlift_remainder" => a % b,
                    _ => 1.0,
                }
            }
            _ => self.unknown(expr),
        };
        match value.is_finite() {
            true if expr.ty.is_int() => value.trunc(),
            true => value,
            false => 0.0,
        }
    }

    fn unknown(&mut self, expr: &Expr) -> f64 {
        const MOST_UNKNOWNS: usize = 32;
        if !expr.ty.is_int() || self.scale.offsets.contains(expr) {
            return 1.0;
        }
        if self.unknowns.len() < MOST_UNKNOWNS && !self.unknowns.contains(expr) {
            self.unknowns.push(expr.clone());
        }
        self.size
    }
}

fn apply(op: BinaryOp, a: f64, b: f64) -> f64 {
    use BinaryOp::*;
    match op {
        Add => a + b,
        Sub => a - b,
        Mul => a * b,
        Div => a / b,
        Rem => a % b,
        Shl => a * b.min(62.0).exp2(),
        Shr => a / b.exp2(),
        BitAnd => (a as i64 & b as i64) as f64,
        BitOr => (a as i64 | b as i64) as f64,
        BitXor => (a as i64 ^ b as i64) as f64,
        And => f64::from(a != 0.0 && b != 0.0),
        Or => f64::from(a != 0.0 || b != 0.0),
        Eq => f64::from(a == b),
        Ne => f64::from(a != b),
        Lt => f64::from(a < b),
        Le => f64::from(a <= b),
        Gt => f64::from(a > b),
        Ge => f64::from(a >= b),
    }
}
