use std::sync::{Arc, OnceLock};

use super::{Expr, Type, Unsupported, Var};
use crate::base::{Diagnostic, Span};

/// All statements that come from one statement of the source have that statement's span, `;` or `}` included.
#[derive(Clone, Debug)]
pub struct Stmt {
    pub kind: StmtKind,
    pub span: Span,
}

#[derive(Clone, Debug)]
pub enum StmtKind {
    /// Declares a local until the end of the list that holds the statement. Static locals have no declaration.
    Declare(Var, Option<Expr>),
    /// A VLA: the variable is a pointer to this many fresh elements.
    DeclareArray(Var, Expr),
    /// `place = value`, both of one type. `x += y` is `x = (T)(x + y)`.
    Assign(Expr, Expr),
    /// A call that is not pure. The result, if used, goes to a variable declared earlier.
    Call {
        result: Option<Var>,
        callee: Callee,
        args: Vec<Expr>,
    },
    /// The condition is any scalar.
    If(Expr, Vec<Stmt>, Vec<Stmt>),
    Loop(Loop),
    Counted(Counted),
    /// Cases fall through unless they end in a jump. The value is promoted.
    Switch(Expr, Vec<Case>),
    /// A scope, which a [`StmtKind::Leave`] inside it can name.
    Block(Option<Label>, Vec<Stmt>),
    /// Jumps to the end of the enclosing block with this label.
    Leave(Label),
    Break,
    Continue,
    Return(Option<Expr>),
    /// `assert`.
    Assert(Expr),
    /// Something that only the host can run, with the expressions that it may read, write or pass on.
    Unsupported(Arc<Unsupported>, Vec<Expr>),
    /// In generated code, an intrinsic called for its effect.
    Run(Expr),
    /// In generated code, a comment line.
    Comment(String),
}

/// `for (; test; step) body`, or with `body_first`, `do body while (step, test)`. `continue` goes to `step`.
/// A test with side effects becomes statements: `if (!test) break` at the top of the body, or the end of `step`.
#[derive(Clone, Debug)]
pub struct Loop {
    pub test: Option<Expr>,
    pub body: Vec<Stmt>,
    pub step: Vec<Stmt>,
    pub body_first: bool,
}

/// `for (T counter = start; test; counter += step) body`, or `-= step` if `down`.
///
/// The loop owns its integer counter, which the body never changes and nothing reads afterwards. `test` mentions
/// the counter. Neither `test` nor `step` reads a local that the body assigns, but both may read memory.
#[derive(Clone, Debug)]
pub struct Counted {
    pub counter: Var,
    pub start: Expr,
    pub test: Expr,
    /// Any integer; a constant one is positive.
    pub step: Expr,
    pub down: bool,
    pub body: Vec<Stmt>,
}

#[derive(Clone, Debug)]
pub struct Case {
    pub values: Vec<i128>,
    pub is_default: bool,
    pub body: Vec<Stmt>,
}

/// A jump target. It is a variable only for its identity and name.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Label(pub Var);

#[derive(Clone, Debug)]
pub enum Callee {
    Defined(Arc<Function>),
    /// A function whose body is not in the project, by name.
    External(String),
}

/// Two functions are equal only if they are the same allocation.
#[derive(Debug)]
pub struct Function {
    pub name: String,
    pub result: Type,
    pub params: Vec<Var>,
    pub body: Vec<Stmt>,
    pub is_static: bool,
    /// It takes and returns values without pointers, reads no variable of static storage but small constant tables,
    /// writes none, has no large array, asserts nothing, calls only pure functions and holds nothing unsupported.
    pub is_pure: bool,
    /// It has a `goto` or label that no [`StmtKind::Leave`] expresses, so its statement order proves nothing.
    pub has_goto: bool,
    /// The whole definition.
    pub span: Span,
    /// For each name that it declares, from there to the last use in the source, which the body may not show.
    pub names: Arc<[Span]>,
    /// The body as `normalise` gives it, which all marks in the function share.
    pub normal: OnceLock<Result<Vec<Stmt>, Diagnostic>>,
}

impl PartialEq for Function {
    fn eq(&self, other: &Self) -> bool {
        std::ptr::eq(self, other)
    }
}

impl Label {
    pub fn new(name: impl Into<String>) -> Label {
        Label(Var::temporary(name, Type::Void))
    }
}

impl Stmt {
    /// Whether it writes through a pointer.
    pub fn is_store(&self) -> bool {
        matches!(&self.kind, StmtKind::Assign(place, _) if place.is_indirect())
    }

    pub fn is_assertion(&self) -> bool {
        matches!(self.kind, StmtKind::Assert(_))
    }

    pub fn is_loop(&self) -> bool {
        matches!(self.kind, StmtKind::Loop(_) | StmtKind::Counted(_))
    }

    /// The variable that this statement itself declares.
    pub fn declared(&self) -> Option<&Var> {
        match &self.kind {
            StmtKind::Declare(var, _) | StmtKind::DeclareArray(var, _) => Some(var),
            StmtKind::Counted(counted) => Some(&counted.counter),
            _ => None,
        }
    }
}
