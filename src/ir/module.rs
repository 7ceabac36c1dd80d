//! What lowering hands to the printers and the editor: all that is generated for one mark.

use super::{Expr, Stmt, Storage, Type, Var, free_vars};
use crate::base::Span;

#[derive(Clone, Debug)]
pub struct Offload {
    pub name: String,
    /// The marked function or loop.
    pub span: Span,
    pub dispatch: Dispatch,
    pub device: Module,
    pub host: Module,
    pub needs: Needs,
    /// The device's results must equal the host's bit for bit.
    pub is_exact: bool,
}

/// How the user's source reaches the launchers.
#[derive(Clone, Debug)]
pub enum Dispatch {
    /// Calls of the marked function become calls of this launcher, which has the same signature.
    Calls { launcher: String },
    /// Statements are wrapped where they stand.
    Inside(Vec<Guarded>),
}

/// `if (!launcher(args)) { statements }`.
#[derive(Clone, Debug)]
pub struct Guarded {
    /// Whole statements of one block.
    pub statements: Span,
    pub launcher: String,
    /// In the variables that the user's source can name there.
    pub args: Vec<Expr>,
}

/// Routines in order. The records, pure functions and constant tables that they use are found by the printer.
#[derive(Clone, Debug, Default)]
pub struct Module {
    /// On the host, file-scope `static` objects of the runtime's types, with their initialisers.
    pub objects: Vec<(Var, Expr)>,
    pub routines: Vec<Routine>,
    /// On the device, the user's file that stands in for all routines.
    pub own: Option<super::OwnProgram>,
}

#[derive(Clone, Debug)]
pub struct Routine {
    /// Printed as it stands.
    pub name: String,
    pub kind: RoutineKind,
    /// What it does. The printer adds the file and line of `span`.
    pub summary: String,
    pub span: Span,
    pub result: Type,
    pub params: Vec<Var>,
    pub body: Vec<Stmt>,
}

impl Routine {
    pub fn argument_bytes(&self) -> u64 {
        let sizes = self.params.iter().map(|param| param.ty.size().unwrap_or(8).max(1));
        sizes.fold(0, |end, size| end.next_multiple_of(size.min(8)) + size)
    }

    /// The size of the arrays that a kernel's group shares.
    pub fn local_bytes(&self) -> u64 {
        let shared = free_vars(&self.body).into_iter().filter(|var| var.storage == Storage::Group);
        shared.filter_map(|var| var.ty.size()).sum()
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum RoutineKind {
    Kernel,
    Host(Linkage),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Linkage {
    Static,
    /// Static, and copied into each caller.
    Inlined,
    External,
}

/// What a device must offer, beyond what the printer sees in the types.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Needs {
    pub wide_atomics: bool,
}
