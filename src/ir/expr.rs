use std::sync::Arc;

use super::{Function, Type, Var};
use crate::base::{Code, Span};

/// A value or a place, free of side effects. Equality ignores spans.
#[derive(Clone, Debug)]
pub struct Expr {
    pub kind: ExprKind,
    pub ty: Type,
    pub span: Span,
}

#[derive(Clone, Debug, PartialEq)]
pub enum ExprKind {
    /// Within the range of its type. Of pointer type, it is 0: the null pointer.
    Int(i128),
    /// The bits of an `f64`. A `float` is widened exactly.
    Float(u64),
    Var(Var),
    Unary(UnaryOp, Box<Expr>),
    /// Operands are already converted: to one type, or each promoted for a shift.
    /// Those of `&&` and `||` are any scalars. Pointers may be compared.
    Binary(BinaryOp, Box<Expr>, Box<Expr>),
    /// `?:`. The condition is any scalar, and only the chosen side is evaluated.
    Select(Box<Expr>, Box<Expr>, Box<Expr>),
    Cast(Box<Expr>),
    /// A place: `base[index]`, for a pointer or an array and any integer. `*p` is `p[0]`.
    Index(Box<Expr>, Box<Expr>),
    /// The member with this position in the record's layout. `p->m` is `p[0].m`.
    Field(Box<Expr>, usize),
    /// `&place`. `p + i` is `&p[i]`, and an array decays to `&a[0]`.
    AddressOf(Box<Expr>),
    /// `p - q`, in elements, as a `long`.
    Distance(Box<Expr>, Box<Expr>),
    /// A struct or array from its members in order; those left off the end are zero. A union gets its first member.
    Aggregate(Vec<Expr>),
    /// A pure function of the C library, by the name of its `double` or `int` form (`sqrt` for `sqrtf`, `abs` for
    /// `llabs`). The arguments' types, already converted, say which form is meant.
    Math(&'static str, Vec<Expr>),
    /// A call of a [pure](Function::is_pure) function.
    Call(Arc<Function>, Vec<Expr>),
    /// Something that only the host can evaluate, with the operands that could be read.
    Unsupported(Arc<Unsupported>, Vec<Expr>),
    /// In generated code, a call of a function of the runtime or the dialect, whatever its effects.
    Intrinsic(&'static str, Vec<Expr>),
    /// In generated code, a constant or object that is printed as it stands.
    Symbol(String),
    /// In generated code, a string literal with this content.
    Text(String),
}

#[derive(Debug, PartialEq)]
pub struct Unsupported {
    pub code: Code,
    /// A full clause in the user's names, such as "`printf` does input or output".
    pub reason: String,
    pub help: String,
}

impl Unsupported {
    pub const STRING: &str = "a string literal exists only on the host";

    pub fn is_string(&self) -> bool {
        self.reason == Self::STRING
    }

    /// The project's function that is called with other arguments than its parameters.
    pub fn variadic_callee(&self) -> Option<&str> {
        self.reason.strip_prefix('`')?.split_once("` takes a varying number").map(|(name, _)| name)
    }

    pub fn is_goto(&self) -> bool {
        self.reason.starts_with("`goto ")
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum UnaryOp {
    Negate,
    Complement,
    /// `!`, of any scalar.
    Not,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum BinaryOp {
    Add,
    Sub,
    Mul,
    Div,
    Rem,
    Shl,
    Shr,
    BitAnd,
    BitOr,
    BitXor,
    And,
    Or,
    Eq,
    Ne,
    Lt,
    Le,
    Gt,
    Ge,
}

impl BinaryOp {
    pub fn is_comparison(self) -> bool {
        use BinaryOp::*;
        matches!(self, Eq | Ne | Lt | Le | Gt | Ge)
    }

    pub fn is_logical(self) -> bool {
        matches!(self, BinaryOp::And | BinaryOp::Or)
    }

    pub fn is_shift(self) -> bool {
        matches!(self, BinaryOp::Shl | BinaryOp::Shr)
    }

    /// The comparison that means the same with its operands exchanged.
    pub fn mirrored(self) -> BinaryOp {
        use BinaryOp::*;
        match self {
            Lt => Gt,
            Le => Ge,
            Gt => Lt,
            Ge => Le,
            other => other,
        }
    }
}

impl PartialEq for Expr {
    fn eq(&self, other: &Self) -> bool {
        self.kind == other.kind && self.ty == other.ty
    }
}

impl Expr {
    pub fn as_int(&self) -> Option<i128> {
        if let ExprKind::Int(value) = self.kind { Some(value) } else { None }
    }

    /// The `x` of `pow(x, 2)`, which C compilers multiply by itself. A power within it would make that text grow too fast.
    pub fn squared(&self) -> Option<&Expr> {
        let ExprKind::Math("pow", args) = &self.kind else { return None };
        let exponent = args[1].without_casts();
        let is_two = exponent.as_int() == Some(2) || exponent.kind == ExprKind::Float(2f64.to_bits());
        (is_two && !args[0].any(&|part| matches!(part.kind, ExprKind::Math("pow", _)))).then(|| &args[0])
    }

    pub fn as_var(&self) -> Option<&Var> {
        if let ExprKind::Var(var) = &self.kind { Some(var) } else { None }
    }

    /// The variable that this place is, or is a part of. `None` for memory behind a pointer.
    pub fn root_var(&self) -> Option<&Var> {
        match &self.kind {
            ExprKind::Var(var) => Some(var),
            ExprKind::Field(base, _) => base.root_var(),
            ExprKind::Index(base, _) if !base.ty.is_pointer() => base.root_var(),
            _ => None,
        }
    }

    /// Whether this is a place behind a pointer.
    pub fn is_indirect(&self) -> bool {
        match &self.kind {
            ExprKind::Field(base, _) => base.is_indirect(),
            ExprKind::Index(base, _) => base.ty.is_pointer() || base.is_indirect(),
            _ => false,
        }
    }

    /// Whether this is `m[0]` of an array of arrays. C programs flatten one through `&m[0][0]`.
    pub fn is_first_row(&self) -> bool {
        !self.ty.is_pointer() && matches!(&self.kind, ExprKind::Index(_, index) if index.as_int() == Some(0))
    }

    pub fn without_casts(&self) -> &Expr {
        if let ExprKind::Cast(inner) = &self.kind { inner.without_casts() } else { self }
    }
}
