//! Constructors that apply C's conversions, so that generated trees follow the IR's rules.

use super::{BinaryOp, Counted, Expr, ExprKind, Loop, Stmt, StmtKind, Type, UnaryOp, Var};
use crate::base::Span;

impl Expr {
    pub fn new(kind: ExprKind, ty: Type) -> Expr {
        Expr { kind, ty, span: Span::NONE }
    }

    pub fn at(self, span: Span) -> Expr {
        Expr { span, ..self }
    }

    /// `value` converted to any scalar type.
    pub fn number(value: i128, ty: Type) -> Expr {
        match ty {
            Type::Float(_) => Expr::float(value as f64, ty),
            Type::Int(int) => Expr::new(ExprKind::Int(int.wrap(value)), ty),
            _ => Expr::new(ExprKind::Int(value), ty),
        }
    }

    pub fn float(value: f64, ty: Type) -> Expr {
        let value = if ty == Type::FLOAT { f64::from(value as f32) } else { value };
        Expr::new(ExprKind::Float(value.to_bits()), ty)
    }

    pub fn intrinsic(name: &'static str, args: Vec<Expr>, ty: Type) -> Expr {
        Expr::new(ExprKind::Intrinsic(name, args), ty)
    }

    pub fn symbol(name: impl Into<String>, ty: Type) -> Expr {
        Expr::new(ExprKind::Symbol(name.into()), ty)
    }

    pub fn text(content: impl Into<String>) -> Expr {
        Expr::new(ExprKind::Text(content.into()), Type::Void.pointer())
    }

    pub fn cast(self, ty: &Type) -> Expr {
        let span = self.span;
        match self.kind {
            _ if self.ty == *ty => self,
            ExprKind::Int(value) if ty.is_int() || (ty.is_scalar() && value == 0) => {
                Expr::number(value, ty.clone()).at(span)
            }
            _ => Expr::new(ExprKind::Cast(Box::new(self)), ty.clone()).at(span),
        }
    }

    pub fn unary(op: UnaryOp, operand: Expr) -> Expr {
        let (operand, ty) = match op {
            UnaryOp::Not => (operand, Type::INT),
            _ => {
                let ty = operand.ty.promoted();
                (operand.cast(&ty), ty)
            }
        };
        Expr::new(ExprKind::Unary(op, Box::new(operand)), ty)
    }

    /// `left op right`, exactly as written.
    pub fn binary(op: BinaryOp, left: Expr, right: Expr) -> Expr {
        let (left_ty, right_ty) = if op.is_logical() {
            (left.ty.clone(), right.ty.clone())
        } else if op.is_shift() {
            (left.ty.promoted(), right.ty.promoted())
        } else {
            (left.ty.common(&right.ty), left.ty.common(&right.ty))
        };
        let kind = ExprKind::Binary(op, Box::new(left.cast(&left_ty)), Box::new(right.cast(&right_ty)));
        Expr::new(kind, if op.is_logical() || op.is_comparison() { Type::INT } else { left_ty })
    }

    /// `self op right`, without integer operations that change nothing.
    pub fn apply(self, op: BinaryOp, right: impl Into<Expr>) -> Expr {
        use BinaryOp::*;
        let right = right.into();
        let ty = self.ty.common(&right.ty);
        match (op, self.as_int(), right.as_int()) {
            _ if !ty.is_int() => Expr::binary(op, self, right),
            (Add, Some(a), Some(b)) => Expr::number(a + b, ty),
            (Sub, Some(a), Some(b)) => Expr::number(a - b, ty),
            (Mul, Some(a), Some(b)) => Expr::number(a.wrapping_mul(b), ty),
            (Add | Sub, _, Some(0)) | (Mul | Div, _, Some(1)) => self.cast(&ty),
            (Add, Some(0), _) | (Mul, Some(1), _) => right.cast(&ty),
            (And, Some(1), _) | (Or, Some(0), _) => right,
            (And, _, Some(1)) | (Or, _, Some(0)) => self,
            _ => Expr::binary(op, self, right),
        }
    }

    pub fn select(condition: Expr, yes: Expr, no: Expr) -> Expr {
        let ty = if yes.ty == no.ty { yes.ty.clone() } else { yes.ty.common(&no.ty) };
        Expr::new(ExprKind::Select(Box::new(condition), Box::new(yes.cast(&ty)), Box::new(no.cast(&ty))), ty)
    }

    pub fn index(self, index: impl Into<Expr>) -> Expr {
        let ty = self.ty.element().cloned().unwrap_or(Type::Void);
        Expr::new(ExprKind::Index(Box::new(self), Box::new(index.into())), ty)
    }

    pub fn field(self, position: usize) -> Expr {
        let ty = self.ty.fields()[position].ty.clone();
        Expr::new(ExprKind::Field(Box::new(self), position), ty)
    }

    /// `&self`, into the address space of the pointer that the place is behind.
    pub fn address(self) -> Expr {
        let mut base = &self;
        while let ExprKind::Field(inner, _) | ExprKind::Index(inner, _) = &base.kind {
            base = inner;
            if base.ty.is_pointer() {
                break;
            }
        }
        let ty = match base.ty.as_pointer() {
            Some(pointer) if self.is_indirect() => self.ty.clone().pointer_in(pointer.space, pointer.is_const),
            _ => self.ty.clone().pointer_in(Default::default(), self.root_var().is_some_and(|var| var.is_const)),
        };
        Expr::new(ExprKind::AddressOf(Box::new(self)), ty)
    }

    /// Pointer arithmetic: `self + elements`.
    pub fn offset(self, elements: impl Into<Expr>) -> Expr {
        self.index(elements).address()
    }
}

macro_rules! comparisons {
    ($($method:ident $op:ident),*) => {
        impl Expr {
            $(pub fn $method(self, right: impl Into<Expr>) -> Expr {
                self.apply(BinaryOp::$op, right)
            })*
        }
    };
}
comparisons!(equals Eq, differs Ne, below Lt, at_most Le, above Gt, at_least Ge, and And, or Or);

macro_rules! operators {
    ($($method:ident $op:ident),*) => {
        $(impl<R: Into<Expr>> std::ops::$op<R> for Expr {
            type Output = Expr;

            fn $method(self, right: R) -> Expr {
                self.apply(BinaryOp::$op, right)
            }
        })*
    };
}
operators!(add Add, sub Sub, mul Mul, div Div, rem Rem);

impl std::ops::Not for Expr {
    type Output = Expr;

    fn not(self) -> Expr {
        Expr::unary(UnaryOp::Not, self)
    }
}

impl From<&Var> for Expr {
    fn from(var: &Var) -> Expr {
        Expr::new(ExprKind::Var(var.clone()), var.ty.clone())
    }
}

impl From<&Expr> for Expr {
    fn from(expr: &Expr) -> Expr {
        expr.clone()
    }
}

impl From<i32> for Expr {
    fn from(value: i32) -> Expr {
        Expr::number(value.into(), Type::INT)
    }
}

impl Var {
    pub fn get(&self) -> Expr {
        self.into()
    }
}

impl Counted {
    /// `expr` as it is in the first iteration.
    pub fn at_start(&self, expr: &Expr) -> Expr {
        let mut expr = expr.clone();
        expr.rewrite(&mut |part| {
            if part.as_var() == Some(&self.counter) {
                *part = self.start.clone().at(part.span);
            }
        });
        expr
    }

    /// True if the loop runs at all.
    pub fn first_test(&self) -> Expr {
        self.at_start(&self.test)
    }

    /// The operator by which the counter moves.
    pub fn direction(&self) -> BinaryOp {
        if self.down { BinaryOp::Sub } else { BinaryOp::Add }
    }

    /// The counter's declaration and a plain loop, for code that must put statements around the test.
    pub fn spelled_out(&self) -> (Stmt, Loop) {
        let step = Stmt::assign(&self.counter, self.counter.get().apply(self.direction(), &self.step));
        let repeated =
            Loop { test: Some(self.test.clone()), body: self.body.clone(), step: vec![step], body_first: false };
        (Stmt::declare(&self.counter, &self.start), repeated)
    }
}

impl From<StmtKind> for Stmt {
    fn from(kind: StmtKind) -> Stmt {
        Stmt { kind, span: Span::NONE }
    }
}

impl Stmt {
    pub fn at(self, span: Span) -> Stmt {
        Stmt { span, ..self }
    }

    pub fn declare(var: &Var, value: impl Into<Expr>) -> Stmt {
        StmtKind::Declare(var.clone(), Some(value.into().cast(&var.ty))).into()
    }

    pub fn assign(place: impl Into<Expr>, value: impl Into<Expr>) -> Stmt {
        let place = place.into();
        let value = value.into().cast(&place.ty);
        StmtKind::Assign(place, value).into()
    }

    pub fn when(condition: Expr, then: Vec<Stmt>) -> Stmt {
        StmtKind::If(condition, then, Vec::new()).into()
    }

    /// `for (counter = start; counter < end; counter += step) body`.
    pub fn count(
        counter: &Var,
        start: impl Into<Expr>,
        end: impl Into<Expr>,
        step: impl Into<Expr>,
        body: Vec<Stmt>,
    ) -> Stmt {
        StmtKind::Counted(Counted {
            counter: counter.clone(),
            start: start.into().cast(&counter.ty),
            test: counter.get().below(end),
            step: step.into(),
            down: false,
            body,
        })
        .into()
    }

    pub fn run(name: &'static str, args: Vec<Expr>) -> Stmt {
        StmtKind::Run(Expr::intrinsic(name, args, Type::Void)).into()
    }

    pub fn comment(text: impl Into<String>) -> Stmt {
        StmtKind::Comment(text.into()).into()
    }
}
