//! Plans the call of a kernel that the user wrote: one nest, whose arrays are those that the whole C body touches.

mod body;

use std::collections::BTreeSet;

use self::body::{Body, analyse};
use super::prepare::Prepared;
use super::{ArrayPlan, NEST, Nest, Plan, Pointers, Region, TouchPlan};
use crate::analysis::{Array, Check, How};
use crate::base::{Code, Diagnostic, DispatchAt, FloatMode, Options, Span};
use crate::ir::{
    Argument, ArrayReport, BinaryOp, Direction, Expr, ExprKind, Extent, Mark, NestReport, OwnKernel, Stmt, StmtKind,
    Type, Var, free_vars, undecayed,
};
use crate::normalise::{self, remove_dead_code};

/// The work of a call whose C cannot be weighed. It outweighs any transfer.
const UNWEIGHED: f64 = 1e15;

/// A plan whose one nest has no steps, and the launch that stands for them.
pub struct OwnPlan {
    pub plan: Plan,
    /// Values are in variables. The arrays are the nest's, each with its position there.
    pub arguments: Vec<(Argument, usize)>,
    pub range: Vec<Var>,
    pub result: Option<Var>,
}

fn refusal(span: Span, message: String, help: impl Into<String>) -> Diagnostic {
    Diagnostic::error(Code::OwnKernel, span, message).help(help)
}

fn name_of(pointer: &Expr) -> String {
    undecayed(pointer).to_string()
}

pub fn plan(mark: &Mark, kernel: &OwnKernel, options: &Options) -> Result<OwnPlan, Diagnostic> {
    let function = normalise::function(&mark.function)?;
    // The lengths of parameters' rows are computed before the body.
    let (lengths, stmts): (Vec<Stmt>, Vec<Stmt>) = function
        .body
        .iter()
        .cloned()
        .partition(|stmt| stmt.span.start == function.span.start && stmt.declared().is_some());
    let found = if kernel.has_body { Some(analyse(&function, stmts.clone(), options)) } else { None };
    let (body, obstacle) = match found {
        Some(Ok(body)) => (body, None),
        Some(Err(obstacle)) => (Body::default(), Some(obstacle)),
        None => (Body::default(), None),
    };
    let mut builder = Builder::new(mark, kernel, body, obstacle.as_ref());
    let mut arguments = Vec::new();
    for argument in &kernel.arguments {
        arguments.push(match argument {
            Argument::Value(value) => (Argument::Value(builder.hold("argument", value).get()), 0),
            Argument::Local(bytes) => (Argument::Local(builder.hold("local_bytes", bytes).get()), 0),
            Argument::Result => (Argument::Result, 0),
            Argument::Array { pointer, alignment, is_read_only } => {
                (argument.clone(), builder.array(pointer, *alignment, *is_read_only)?)
            }
        });
    }
    let range = kernel.range.iter().map(|length| builder.hold("range", length)).collect();
    let nest = builder.finish(options)?;

    let result = (function.result != Type::Void).then(|| Var::temporary("returned", function.result.clone()));
    let mut host = lengths.clone();
    host.extend(result.iter().map(|result| Stmt::declare(result, normalise::zero(&result.ty))));
    host.push(Stmt::run(NEST, vec![0.into()]));
    host.extend(result.iter().map(|result| StmtKind::Return(Some(result.get())).into()));
    let is_whole_function = !kernel.has_body || !mark.needs_dispatch_inside && options.dispatch_at == DispatchAt::Calls;
    let written = mark.function.body.iter().filter(|stmt| stmt.span.start != function.span.start).map(|stmt| stmt.span);
    let span = match written.reduce(Span::to) {
        _ if is_whole_function => function.span,
        Some(span) if result.is_none() && lengths.is_empty() => span,
        _ => {
            let message = format!("`{}` can reach its kernel only through redirected calls", function.name);
            return Err(refusal(
                Span::NONE,
                message,
                "make it `static` or not `inline`, and leave out `--at definition`",
            ));
        }
    };
    let inputs = function.params.iter().cloned().collect();
    let region = Region { span, body: host, inputs, outputs: BTreeSet::new(), in_memory: BTreeSet::new() };
    let note = |obstacle: Diagnostic| {
        let message = format!("only the clauses say what `{}` touches: {}", function.name, obstacle.message);
        Diagnostic::note(Code::OwnKernel, obstacle.span, message)
    };
    let notes = obstacle.map(note).into_iter().collect();
    let plan = Plan { function, regions: vec![region], is_whole_function, nests: vec![nest], loops: Vec::new(), notes };
    Ok(OwnPlan { plan, arguments, range, result })
}

struct Builder<'a> {
    mark: &'a Mark,
    kernel: &'a OwnKernel,
    body: Body,
    obstacle: Option<&'a Diagnostic>,
    setup: Vec<Stmt>,
    arrays: Vec<ArrayPlan>,
    bases: Vec<Array>,
    alignments: Vec<Check>,
    report: NestReport,
}

fn axis(count: Expr, stride: Expr) -> Expr {
    Expr::new(ExprKind::Aggregate(vec![count, stride]), Type::Named("kernlift_axis"))
}

fn number(value: i128) -> Expr {
    Expr::number(value, Type::LONG)
}

/// The pointer variable that a cell is reached through.
fn base_of(place: &Expr) -> Option<&Var> {
    match &place.kind {
        ExprKind::Var(var) => Some(var).filter(|var| var.ty.is_pointer()),
        _ => base_of(place.operands().first()?),
    }
}

impl<'a> Builder<'a> {
    fn new(mark: &'a Mark, kernel: &'a OwnKernel, body: Body, obstacle: Option<&'a Diagnostic>) -> Self {
        let (setup, arrays, bases, alignments) = Default::default();
        let report =
            NestReport { span: mark.function.span, kernels: vec![kernel.name.clone()], ..NestReport::default() };
        Builder { mark, kernel, body, obstacle, setup, arrays, bases, alignments, report }
    }

    fn hold(&mut self, name: &str, value: &Expr) -> Var {
        value.as_var().filter(|var| !var.is_static()).cloned().unwrap_or_else(|| {
            let var = Var::temporary(name, value.ty.clone());
            self.setup.push(Stmt::declare(&var, value));
            var
        })
    }

    /// Returns the array's position in the nest.
    fn array(&mut self, pointer: &Expr, alignment: u64, is_read_only: bool) -> Result<usize, Diagnostic> {
        let name = name_of(pointer);
        let known = self.arrays.iter().position(|array| array.name == name);
        let position = known.map_or_else(|| self.add_array(pointer, is_read_only), Ok)?;
        if known.is_none() && is_read_only && self.arrays[position].is_written {
            let message = format!("`{name}` is written, but the kernel's pointer to it is `const`");
            return Err(refusal(pointer.span, message, "drop that `const`"));
        }
        if let (2.., Array::Host(base)) = (alignment, &self.bases[position]) {
            let holds = base.get().cast(&Type::ULONG).apply(BinaryOp::Rem, number(alignment.into())).equals(0);
            self.alignments.push(Check { holds, otherwise: format!("{name} is not aligned to {alignment} bytes") });
        }
        Ok(position)
    }

    fn add_array(&mut self, pointer: &Expr, is_read_only: bool) -> Result<usize, Diagnostic> {
        let (name, id) = (name_of(pointer), self.arrays.len());
        let pointee = pointer.ty.element().unwrap_or(&Type::UCHAR);
        let base = self.hold(&name.replace(|letter: char| !letter.is_alphanumeric(), "_"), pointer);
        let found =
            self.body.arrays.iter().position(|(_, array, _)| array.name == name).map(|at| self.body.arrays.remove(at));
        let (report, found) = found.map_or((None, None), |(_, array, report)| (report, Some(array)));
        let mut array = ArrayPlan {
            id,
            name: name.clone(),
            element: pointee.innermost().clone(),
            unit: pointee.size().unwrap_or(1).into(),
            touches: Vec::new(),
            is_probed: false,
            probed_how: How::Read,
            hull: None,
            is_written: false,
            is_null_tested: false,
            is_read_ahead: false,
            int_scale: None,
        };
        let cells = self.take_cells(&name, &base);
        let is_written =
            found.as_ref().is_some_and(|found| found.is_written) || cells.iter().any(|cell| cell.how != How::Read);
        let is_input = is_read_only || pointer.ty.as_pointer().is_some_and(|pointer| pointer.is_const);
        let guessed = if self.body.prepared.is_some() { is_written } else { !is_input };
        let mut parts = self.state(&mut array, guessed);
        if parts.is_empty() {
            if self.body.prepared.is_none() || found.as_ref().is_some_and(|found| found.is_probed) {
                return Err(self.unknown_extent(pointer, is_input || self.body.prepared.is_some() && !is_written));
            }
            if let Some(found) = found {
                array = ArrayPlan { id, ..found };
            }
            parts.extend(report.map(|report| report.extent));
            if !cells.is_empty() {
                in_bytes(&mut array);
                parts.push("single elements".into());
                array.touches.extend(cells);
            }
        }
        array.is_written = array.touches.iter().any(|touch| touch.how != How::Read);
        if is_written && !array.is_written {
            return Err(refusal(pointer.span, format!("`{name}` is written, but its clause is `in`"), "use `inout`"));
        }
        let to_device = array.touches.iter().any(|touch| touch.how != How::Write);
        let report = ArrayReport { name, extent: parts.join("; "), to_device, from_device: array.is_written };
        self.report.arrays.extend((!parts.is_empty()).then_some(report));
        self.arrays.push(array);
        self.bases.push(Array::Host(base));
        Ok(id)
    }

    fn unknown_extent(&self, pointer: &Expr, is_input: bool) -> Diagnostic {
        let (name, function) = (name_of(pointer), &self.mark.function.name);
        let why = match self.obstacle {
            Some(obstacle) => obstacle.message.clone(),
            None if self.kernel.has_body => "the data decides which".into(),
            None => format!("the given files do not define `{function}`"),
        };
        let help = match is_input {
            true => format!("state them with `in({name}[0:LENGTH])`"),
            false => format!(
                "state them with `inout({name}[0:LENGTH])`, or with `out` if the kernel writes all and reads none"
            ),
        };
        let message = format!("the elements of `{name}` that the kernel touches are not known: {why}");
        Diagnostic::error(Code::UnknownExtent, pointer.span, message).help(help)
    }

    /// Gives the array the touches that clauses state, and describes them.
    fn state(&mut self, array: &mut ArrayPlan, is_written: bool) -> Vec<String> {
        let mut parts = Vec::new();
        for (direction, extent) in
            self.stated().into_iter().filter(|(_, extent)| name_of(&extent.pointer) == array.name)
        {
            let hows: &[How] = match direction {
                Some(Direction::Out) => &[How::Write],
                Some(Direction::InOut) => &[How::Read, How::Write],
                None if is_written => &[How::MayWrite],
                Some(Direction::In) | None => &[How::Read],
            };
            let [first, length] = [("first", &extent.first), ("length", &extent.length)].map(|(name, value)| {
                if value.as_int().is_some() { value.clone() } else { self.hold(name, value).get() }
            });
            let touch = |&how| TouchPlan {
                how,
                when: 1.into(),
                first: first.clone(),
                axes: vec![axis(length.clone(), 1.into())],
            };
            array.touches.extend(hows.iter().map(touch));
            let clause = direction.map_or("extent", Direction::clause);
            self.report.trusted.push(format!("{clause}({}[{}:{}])", array.name, extent.first, extent.length));
            parts.push(format!("{} elements from {}", extent.length, extent.first));
        }
        parts
    }

    fn stated(&self) -> Vec<(Option<Direction>, &'a Extent)> {
        let directed = self.kernel.directed.iter().map(|(direction, extent)| (Some(*direction), extent));
        directed.chain(self.mark.clauses.extents.iter().map(|extent| (None, extent))).collect()
    }

    /// The touches, in bytes, of the array's elements that the analysis holds in variables.
    fn take_cells(&mut self, name: &str, base: &Var) -> Vec<TouchPlan> {
        let Some(Prepared { cells, origins, .. }) = &mut self.body.prepared else { return Vec::new() };
        let is_ours = |var: &Var| origins.get(var).map_or(var.name.clone(), ToString::to_string) == name;
        let ours = cells.extract_if(.., |cell| cell.place.is_indirect() && base_of(&cell.place).is_some_and(is_ours));
        let bytes = |pointer: Expr| Box::new(pointer.cast(&Type::UCHAR.pointer_in(Default::default(), true)));
        let touch = |cell: super::Cell| {
            // A member shows that its whole struct exists.
            let mut place = cell.place;
            while let ExprKind::Field(record, _) = place.kind {
                place = *record;
            }
            let size = number(place.ty.size().unwrap_or(0).into());
            let first = match &place.kind {
                ExprKind::Index(start, index) if start.as_var().is_some() => {
                    (**index).clone().cast(&Type::LONG) * &size
                }
                _ => Expr::new(ExprKind::Distance(bytes(place.address()), bytes(base.get())), Type::LONG),
            };
            let how = if cell.is_written { How::MayWrite } else { How::Read };
            TouchPlan { how, when: cell.when, first, axes: vec![axis(size, 1.into())] }
        };
        ours.map(touch).collect()
    }

    fn finish(mut self, options: &Options) -> Result<Nest, Diagnostic> {
        let is_passed = |extent: &Extent| self.arrays.iter().any(|array| array.name == name_of(&extent.pointer));
        if let Some((_, extent)) = self.stated().into_iter().find(|(_, extent)| !is_passed(extent)) {
            let message = format!("`{}` has an extent, but the kernel does not get it", name_of(&extent.pointer));
            return Err(refusal(Span::NONE, message, "name the pointer as the function's parameters or `args` do"));
        }
        let (mut setup, mut cells) = (Vec::new(), Vec::new());
        if let Some(prepared) = self.body.prepared {
            let is_own = |place: &Expr| place.root_var().is_some_and(|var| !var.is_static());
            let is_own_array = |base: &Option<Var>| {
                base.as_ref().and_then(|base| prepared.origins.get(base)?.as_var()).is_some_and(|var| !var.is_static())
            };
            let arrays = self.body.arrays.iter().filter(|(base, array, _)| array.is_written && !is_own_array(base));
            let single = prepared.cells.iter().filter(|cell| cell.is_written && !is_own(&cell.place));
            if let Some(name) =
                arrays.map(|(_, array, _)| array.name.clone()).chain(single.map(|cell| cell.place.to_string())).next()
            {
                let message = format!("`{}` writes `{name}`, which the kernel does not get", self.mark.function.name);
                return Err(refusal(
                    Span::NONE,
                    message,
                    "pass a pointer to it, or list the kernel's arguments with `args(...)`",
                ));
            }
            setup = prepared.setup;
            cells = prepared.cells.into_iter().filter(|cell| !is_own(&cell.place)).collect();
        }
        let checks = [self.body.checks.ordered(), self.alignments].concat();
        let work = self.body.work.unwrap_or_else(|| Expr::float(UNWEIGHED, Type::DOUBLE));

        let touches = self.arrays.iter().flat_map(|array| &array.touches);
        let used = touches.flat_map(|touch| touch.axes.iter().chain([&touch.when, &touch.first]));
        let used = used.chain(checks.iter().map(|check| &check.holds)).chain([&work]);
        let used = used.chain(cells.iter().flat_map(|cell| [&cell.place, &cell.when]));
        let uses: Vec<Stmt> = used.map(|expr| StmtKind::Run(expr.clone()).into()).collect();
        remove_dead_code(&mut setup, &free_vars(&uses));
        setup.extend(self.setup);

        // Without a C body, the kernel itself says what a call in place means.
        let pairs = (0..self.arrays.len()).flat_map(|b| (0..b).map(move |a| (a, b, Expr::from(1))));
        let meets = |(a, b, _): &(usize, usize, Expr)| self.arrays[*a].is_written || self.arrays[*b].is_written;
        let coincidences = pairs.filter(|pair| !self.kernel.has_body && meets(pair)).collect();
        let otherwise = if self.kernel.has_body { "on the host" } else { "the program stops" };
        let overlap = (self.arrays.len() > 1).then_some("what is written overlaps another array");
        let reasons = checks.iter().map(|check| check.otherwise.as_str()).chain(overlap);
        self.report.checks = reasons.map(|reason| format!("{otherwise} if {reason}")).collect();
        self.report.checks.dedup();
        let (name, file) = (&self.kernel.name, &self.kernel.program.file);
        self.report.trusted.push(format!("`{name}` in {file} touches only these elements"));
        self.report
            .reordered
            .extend((options.float_mode != FloatMode::Strict).then(|| format!("whatever `{name}` reorders")));
        Ok(Nest {
            sparse_work: None,
            span: self.mark.function.span,
            setup,
            finish: Vec::new(),
            cells,
            checks,
            runs: 1.into(),
            arrays: self.arrays,
            temporaries: Vec::new(),
            is_one_group: false,
            pieces: Default::default(),
            coincidences,
            pointers: Pointers { arrays: self.bases, ..Pointers::default() },
            work,
            is_vectorisable: self.body.is_vectorisable,
            is_guessing: false,
            steps: Vec::new(),
            report: self.report,
            addressed: BTreeSet::new(),
        })
    }
}

fn in_bytes(array: &mut ArrayPlan) {
    let unit = number(std::mem::replace(&mut array.unit, 1));
    for touch in &mut array.touches {
        touch.first = touch.first.clone() * &unit;
        for each in &mut touch.axes {
            let [count, stride] = [0, 1].map(|at| each.operands()[at].clone());
            *each = axis(count, stride * &unit);
        }
        touch.axes.push(axis(unit.clone(), 1.into()));
    }
}
