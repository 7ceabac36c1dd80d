//! Kernels that the user wrote.

use std::path::PathBuf;

use super::{Expr, Extent, Type};

/// The [`Callee::External`](super::Callee) names that make up the body of a function that is only a prototype. The
/// first stands for the kernel, and the others for what it does through one pointer.
pub const KERNEL_ONLY: &str = "its kernel";
pub const KERNEL_READS: &str = "its kernel's input";
pub const KERNEL_WRITES: &str = "its kernel's output";

/// What a `source` clause stands for.
#[derive(Clone, Debug)]
pub enum Own {
    /// One kernel with the function's arguments.
    Kernel(Box<OwnKernel>),
    /// The kernels that kernlift would generate, with the same names and parameters.
    File(OwnProgram, Vec<Signature>),
}

impl Own {
    pub fn program(&self) -> &OwnProgram {
        match self {
            Own::Kernel(kernel) => &kernel.program,
            Own::File(program, _) => program,
        }
    }
}

#[derive(Clone, Debug)]
pub struct OwnKernel {
    /// With the kernel's parameters in the form in which the runtime passes them.
    pub program: OwnProgram,
    pub name: String,
    pub arguments: Vec<Argument>,
    pub range: Vec<Expr>,
    pub directed: Vec<(Direction, Extent)>,
    /// The kernel ignores its groups. It takes the range as well, and work-items beyond that return at once.
    pub is_guarded: bool,
    pub has_body: bool,
}

#[derive(Clone, Debug)]
pub enum Argument {
    Value(Expr),
    Array {
        pointer: Expr,
        alignment: u64,
        is_read_only: bool,
    },
    /// Local memory of this many bytes.
    Local(Expr),
    /// Where the kernel leaves the function's result.
    Result,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Direction {
    In,
    Out,
    InOut,
}

#[derive(Clone, Debug)]
pub struct OwnProgram {
    /// As the mark names it.
    pub file: String,
    /// With its includes in place.
    pub text: String,
    /// The files that the text is made of.
    pub paths: Vec<PathBuf>,
    /// There is no C that could run in its stead.
    pub needs_device: bool,
}

#[derive(Clone, Debug)]
pub struct Signature {
    pub name: String,
    pub params: Vec<Parameter>,
}

#[derive(Clone, Debug)]
pub struct Parameter {
    pub name: String,
    /// A pointer's type has its address space. A vector is a struct of one array.
    pub ty: Type,
    /// The declaration, with its macros expanded.
    pub spelling: String,
}

impl Direction {
    pub const ALL: [Direction; 3] = [Direction::In, Direction::Out, Direction::InOut];

    pub fn clause(self) -> &'static str {
        match self {
            Direction::In => "in",
            Direction::Out => "out",
            Direction::InOut => "inout",
        }
    }
}

/// The pointer as the user names it: `table` for `&table[0]`.
pub fn undecayed(pointer: &Expr) -> &Expr {
    match &pointer.kind {
        super::ExprKind::AddressOf(first) if first.operands().get(1).is_some_and(|at| at.as_int() == Some(0)) => {
            first.operands()[0]
        }
        _ => pointer,
    }
}
