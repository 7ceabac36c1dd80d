//! The printer for C and its dialects. It chooses spelling only.
//!
//! Records, tables, functions and support code are defined when they are first met, which puts them in dependency
//! order. Each function is printed twice: a draft without local names shows which other names its locals must avoid.

mod call;
mod convert;
mod cuda;
mod device;
mod dialect;
mod expr;
mod function;
mod home;
mod host;
mod literal;
mod names;
mod opencl_names;
mod place;
mod records;
mod stmt;
mod support;
#[cfg(test)]
mod tests;
mod types;
mod usage;
mod wrap;

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;
use std::sync::Arc;

pub use device::{DeviceText, print_device};
pub use host::{HostText, print_host, print_host_args};
pub use literal::quoted;
pub use wrap::comment;

use crate::ir::{Expr, Function, Record, Type, Var};
use dialect::Dialect;
use home::Home;

struct Printer {
    dialect: &'static Dialect,
    home: Home,
    file: FileScope,
    locals: names::Locals,
    usage: usage::Usage,
}

#[derive(Default)]
struct FileScope {
    taken: BTreeSet<String>,
    /// The text of all that the routines need before them.
    definitions: Vec<String>,
    mirrors: Vec<records::Mirror>,
    functions: Vec<(Arc<Function>, String)>,
    variables: BTreeMap<Var, String>,
    /// The generated routines, and whether each has the user's own parameter declarations.
    routines: BTreeMap<String, bool>,
    /// The user's records whose layout the text relies on.
    records: Vec<Arc<Record>>,
    support: BTreeSet<usize>,
    extensions: BTreeSet<&'static str>,
    /// The user's signed arithmetic wraps, and that of the text's compiler does not.
    spells_out_wrapping: bool,
    uses_double: bool,
    uses_float: bool,
    uses_float_divide_or_sqrt: bool,
}

impl Printer {
    fn new(dialect: &'static Dialect, home: Home) -> Printer {
        Printer { dialect, home, file: Default::default(), locals: Default::default(), usage: Default::default() }
    }

    fn note_type(&mut self, ty: &Type) {
        self.file.uses_double |= *ty == Type::DOUBLE;
        self.file.uses_float |= *ty == Type::FLOAT;
    }
}

impl fmt::Display for Expr {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let mut printer = Printer::new(&dialect::SOURCE, Home::Everything);
        printer.usage.prefers_subscripts = true;
        out.write_str(&wrap::flat(&printer.widened(self).text))
    }
}

impl fmt::Display for Type {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str(&Printer::new(&dialect::SOURCE, Home::Everything).type_name(self))
    }
}
