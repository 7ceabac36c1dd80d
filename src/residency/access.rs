//! What one statement does by itself, in order, without the statements inside it.

use std::sync::Arc;

use super::facts::Analysis;
use super::library::{self, Known, Role};
use super::objects::{Objects, STRINGS, is_place, may_hold_pointer, pointer_of};
use crate::base::Span;
use crate::ir::{BinaryOp, Callee, Expr, ExprKind, Function, Stmt, StmtKind, Type};

pub enum Step {
    Access(Box<Access>),
    /// A call of a launcher, which stands in for this function.
    Launch(Arc<Function>),
    Call {
        function: Arc<Function>,
        args: Vec<Expr>,
        is_conditional: bool,
    },
    Clock,
    /// The program may end here.
    Stop,
    /// A call that gives notice itself or, the user says, touches no array. It may still change what addresses are made of.
    Vouched,
    /// Anything may happen to memory, for this reason.
    Unknown(String),
    /// No region may be open here, for this reason.
    Barrier(String),
}

pub struct Access {
    pub target: Target,
    pub writes: bool,
    /// It stands under `&&`, `||` or `?:`.
    pub is_conditional: bool,
    pub objects: Objects,
    pub span: Span,
}

pub enum Target {
    Place(Expr),
    /// From a pointer on, for a number of bytes if that is known.
    Bytes(Expr, Option<Expr>),
    Freed(Expr),
}

#[derive(Clone, Copy, PartialEq)]
pub enum BlockCall {
    Fill,
    Copy,
    Free,
}

impl Access {
    /// Whether the bytes may be those of a pointer.
    pub fn may_be_pointer(&self) -> bool {
        let ty = match &self.target {
            Target::Place(place) => Some(&place.ty),
            Target::Bytes(pointer, _) => pointer.without_casts().ty.element(),
            Target::Freed(_) => None,
        };
        ty.is_none_or(|ty| may_hold_pointer(ty) || ty.innermost().size().is_none_or(|size| size == 1))
    }

    pub fn describe(&self) -> String {
        let verb = if self.writes { "writes" } else { "reads" };
        let is_printable = |expr: &Expr| !expr.any(&|part| matches!(part.kind, ExprKind::Unsupported(..)));
        match &self.target {
            Target::Place(place) if is_printable(place) => format!("the host {verb} `{place}`"),
            Target::Bytes(pointer, _) if is_printable(pointer) => {
                format!("the host {verb} through `{}`", pointer.without_casts())
            }
            Target::Freed(pointer) if is_printable(pointer) => format!("`{}` is freed", pointer.without_casts()),
            _ => format!("the host {verb} memory"),
        }
    }
}

struct Reader<'a> {
    analysis: &'a Analysis<'a>,
    statement: Span,
    steps: Vec<Step>,
}

impl Analysis<'_> {
    pub fn steps(&self, stmt: &Stmt) -> Vec<Step> {
        let mut reader = Reader { analysis: self, statement: stmt.span, steps: Vec::new() };
        reader.statement(stmt);
        reader.steps
    }

    /// The library's call that this statement is, and its arguments, if the runtime can stand in for it.
    pub fn block_call<'s>(&self, stmt: &'s Stmt) -> Option<(BlockCall, &'s [Expr])> {
        let StmtKind::Call { result: None, callee: Callee::External(name), args } = &stmt.kind else { return None };
        let kind = match (name.as_str(), &args[..]) {
            ("memset", [_, _, _]) => BlockCall::Fill,
            ("memcpy" | "memmove", [target, source, _])
                if self.is_used(&self.pointers.targets(target))
                    && self.kernels.changes(&self.pointers.targets(source), false) =>
            {
                BlockCall::Copy
            }
            ("free", [_]) => BlockCall::Free,
            _ => return None,
        };
        self.exposure.library(name, args).map(|_| (kind, &args[..]))
    }
}

impl Reader<'_> {
    fn statement(&mut self, stmt: &Stmt) {
        if let StmtKind::Assign(place, value) = &stmt.kind {
            self.value(value, false);
            self.address(place, false);
            return self.place(place, true, false);
        }
        stmt.exprs().into_iter().for_each(|expr| self.value(expr, false));
        match &stmt.kind {
            StmtKind::Call { result, callee, args } => {
                match callee {
                    Callee::Defined(function) => self.call(function, args, false),
                    Callee::External(name) => self.external(name, args),
                }
                result.iter().for_each(|result| self.place(&result.get(), true, false));
            }
            StmtKind::Assert(_) => self.steps.push(Step::Stop),
            StmtKind::Unsupported(why, args) if self.analysis.exposure.calls_logger(why) => {
                self.library(library::LOGGER, args)
            }
            StmtKind::Unsupported(why, operands) if !why.is_goto() => {
                let subject = why.reason.split(", ").next().unwrap_or_default();
                let subject = subject.split(" cannot run").next().unwrap_or_default();
                let is_opaque = |ty: &Type| matches!(ty.element().unwrap_or(ty), Type::Unsupported(_));
                let may_be_indirect = operands.first().is_some_and(|callee| is_opaque(&callee.ty));
                let is_closed = self.analysis.exposure.is_whole() && !may_be_indirect;
                self.unknown(format!("kernlift cannot see what this does ({subject})"), is_closed);
            }
            _ => {}
        }
    }

    fn value(&mut self, expr: &Expr, is_conditional: bool) {
        match &expr.kind {
            _ if is_place(expr) => {
                self.address(expr, is_conditional);
                self.place(expr, false, is_conditional);
            }
            ExprKind::AddressOf(place) => self.address(place, is_conditional),
            ExprKind::Binary(BinaryOp::And | BinaryOp::Or, ..) | ExprKind::Select(..) => {
                for (position, operand) in expr.operands().into_iter().enumerate() {
                    self.value(operand, is_conditional || position > 0);
                }
            }
            _ => expr.operands().into_iter().for_each(|operand| self.value(operand, is_conditional)),
        }
        match &expr.kind {
            ExprKind::Call(function, args) => self.call(function, args, is_conditional),
            ExprKind::Unsupported(_, operands) => {
                for pointer in operands.iter().filter(|operand| operand.ty.is_pointer()) {
                    self.push(Target::Bytes(pointer.clone(), None), true, is_conditional);
                }
            }
            _ => {}
        }
    }

    fn address(&mut self, place: &Expr, is_conditional: bool) {
        match &place.kind {
            ExprKind::Var(_) => {}
            ExprKind::Field(base, _) => self.address(base, is_conditional),
            ExprKind::Index(base, index) => {
                if base.ty.is_pointer() {
                    self.value(base, is_conditional)
                } else {
                    self.address(base, is_conditional)
                }
                self.value(index, is_conditional);
            }
            _ => self.value(place, is_conditional),
        }
    }

    fn place(&mut self, place: &Expr, writes: bool, is_conditional: bool) {
        let is_qualified =
            |word: &str| place.ty.holds(&|ty| matches!(ty, Type::Unsupported(name) if name.starts_with(word)));
        let may_be_shared = self.analysis.exposure.shares_memory || place.is_indirect();
        if is_qualified("_Atomic") || is_qualified("volatile") && may_be_shared {
            let reason = "an atomic or `volatile` access may hand memory to another thread";
            self.steps.push(Step::Unknown(reason.into()));
        }
        if !place.as_var().is_some_and(|var| self.analysis.pointers.is_private(var)) {
            self.push(Target::Place(place.clone()), writes, is_conditional);
        }
    }

    fn push(&mut self, target: Target, writes: bool, is_conditional: bool) {
        let pointers = &self.analysis.pointers;
        let (Target::Place(expr) | Target::Bytes(expr, _) | Target::Freed(expr)) = &target;
        let mut objects = match &target {
            Target::Place(place) => pointer_of(place).map_or_else(|| pointers.place(place), |at| pointers.targets(at)),
            _ => pointers.targets(expr),
        };
        objects.remove(&STRINGS);
        let span = expr.span.or(self.statement);
        self.steps.push(Step::Access(Box::new(Access { target, writes, is_conditional, objects, span })));
    }

    fn call(&mut self, function: &Arc<Function>, args: &[Expr], is_conditional: bool) {
        let exposure = &self.analysis.exposure;
        let calls = || exposure.mentions_in(self.statement).filter(|each| each.name == function.name);
        let name = &function.name;
        self.steps.push(if !calls().any(|call| call.is_redirected) {
            if self.analysis.program.trusted.contains(name) && !exposure.is_launching(name) {
                return self.steps.push(Step::Vouched);
            }
            Step::Call { function: function.clone(), args: args.to_vec(), is_conditional }
        } else if calls().all(|call| call.is_redirected) {
            Step::Launch(function.clone())
        } else {
            Step::Barrier(format!("only some calls of `{name}` here go to its launcher"))
        });
    }

    fn external(&mut self, name: &str, args: &[Expr]) {
        let exposure = &self.analysis.exposure;
        let known = exposure.library(name, args);
        if let (Some((function, _)), Some(unknown)) = (exposure.comparison(name, args), args.last()) {
            // It is given any of the elements, so no address can be computed from its arguments.
            let args = vec![unknown.without_casts().clone(); function.params.len()];
            self.steps.push(Step::Call { function: function.clone(), args, is_conditional: true });
        }
        match known.filter(|known| known.role != Role::Exit || !exposure.has_exit_handlers) {
            Some(known) => self.library(known, args),
            None if exposure.is_watched(name, self.statement) => self.steps.push(Step::Vouched),
            None if self.analysis.program.trusted.contains(name) && !exposure.is_launching(name) => {
                self.steps.push(Step::Vouched)
            }
            None => self.unknown(format!("kernlift cannot see what `{name}` does"), exposure.is_system(name)),
        }
    }

    /// `is_closed` says that the code cannot reach files that were not given.
    fn unknown(&mut self, reason: String, is_closed: bool) {
        let exposure = &self.analysis.exposure;
        let launches = exposure.mentions_in(self.statement).any(|each| exposure.is_launching(&each.name));
        self.steps.push(if launches || exposure.interferes(is_closed) {
            Step::Barrier(format!("{reason}, and it may reach a kernel or jump"))
        } else {
            Step::Unknown(reason)
        });
    }

    fn library(&mut self, known: Known, args: &[Expr]) {
        let counts = args.iter().enumerate().filter(|(position, _)| known.argument(*position) == b'n');
        let bytes = counts.map(|(_, count)| count.clone()).reduce(|a, b| a.apply(BinaryOp::Mul, b));
        for (position, arg) in args.iter().enumerate().filter(|(_, arg)| arg.ty.is_pointer()) {
            let element = arg.without_casts().ty.element();
            let pointee = element.and_then(Type::size);
            let (bytes, writes) = match known.argument(position) {
                letter @ (b'r' | b'w') => (None, letter == b'w'),
                letter @ (b'R' | b'W') => (bytes.clone().filter(|bytes| bytes.ty.is_int()), letter == b'W'),
                b'o' => (pointee.map(|size| Expr::number(size.into(), Type::LONG)), true),
                // `%n` writes an integer.
                b'p' if matches!(element, Some(Type::Record(_) | Type::Float(_))) => continue,
                b'p' => (None, pointee.is_some_and(|size| size > 1)),
                b'f' => {
                    self.push(Target::Freed(arg.clone()), true, false);
                    continue;
                }
                _ => continue,
            };
            self.push(Target::Bytes(arg.clone(), bytes), writes, false);
        }
        self.steps.push(match known.role {
            Role::Clock => Step::Clock,
            Role::Stack if self.analysis.is_used(&self.analysis.pointers.block(self.statement)) => {
                Step::Barrier("a kernel may use this memory from `alloca`".into())
            }
            Role::Exit | Role::Abort => Step::Stop,
            Role::Plain | Role::Stack => return,
        });
    }
}
