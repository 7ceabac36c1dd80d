//! Exact C typing: from a project's preprocessed units to the IR.
//!
//! Nothing is parsed until it is needed, and nothing twice. Valid C that a device cannot run becomes unsupported types,
//! expressions and statements, which keep their operands; one that may be written is kept as its address. Only C that
//! cannot be read fails a function. Recursion follows the nesting of the source, up to a limit that needs a large stack.

mod abi;
mod builtins;
mod calls;
mod constant;
mod context;
mod ctype;
mod declarators;
mod effects;
mod expressions;
mod file_scope;
mod functions;
mod initializers;
mod jumps;
mod literals;
mod locals;
mod lowering;
mod operators;
mod places;
mod records;
mod references;
mod specifiers;
mod spelling;
mod statements;
mod syntax;
mod unsupported;
mod usage;

use std::collections::BTreeSet;
use std::sync::{Arc, Mutex, MutexGuard};

use self::context::{Context, Site, Value};
use self::functions::Translated;
pub use self::references::Reference;
use super::Unit;
use crate::base::{Code, Diagnostic, Span, lock};
use crate::ir::{Expr, Extent, Function};

type Checked<T> = Result<T, Diagnostic>;

/// A `unit` argument is a [`Unit::index`], which is also the unit's position in the project.
pub struct Translator<'a> {
    context: Mutex<Context<'a>>,
}

impl<'a> Translator<'a> {
    pub fn new(units: &'a [Unit]) -> Self {
        Translator { context: Mutex::new(Context::new(units)) }
    }

    fn context(&self) -> MutexGuard<'_, Context<'a>> {
        lock(&self.context)
    }

    /// Gives a unit's compiler flags, for those that no macro shows, such as `-fshort-enums`. Call it before translating.
    pub fn set_flags(&self, unit: u32, flags: impl IntoIterator<Item = impl AsRef<std::ffi::OsStr>>) {
        if let Some(abi) = self.context().abis.get_mut(unit as usize) {
            flags.into_iter().for_each(|flag| abi.read_flag(&flag.as_ref().to_string_lossy()));
        }
    }

    /// The function of this name that the unit defines.
    pub fn function(&self, unit: u32, name: &str) -> Checked<Arc<Function>> {
        Ok(self.translated(unit, name)?.1.function.clone())
    }

    fn translated(&self, unit: u32, name: &str) -> Checked<(Site, Arc<Translated>)> {
        let mut context = self.context();
        let position = context.units.get(unit as usize).and_then(|unit| unit.definition(name));
        let site = position.map(|position| Site { unit: unit as usize, position });
        let found = site.and_then(|site| Some(context.function(site)?.map(|translated| (site, translated))));
        found.unwrap_or_else(|| {
            Err(Diagnostic::error(Code::BadMark, Span::NONE, format!("no function `{name}` is defined here")))
        })
    }

    fn clause(&self, unit: u32, function: &str, token: u32, text: &[u8]) -> Checked<Value> {
        let (site, translated) = self.translated(unit, function)?;
        self.context().clause(site, &translated, token, text)
    }

    /// Types a clause's text, with its macros expanded, in the scope at a token. Before the body, that is the parameters'.
    pub fn expression_at(&self, unit: u32, function: &str, token: u32, text: &[u8]) -> Checked<Expr> {
        Ok(self.clause(unit, function, token, text)?.expr)
    }

    /// The value of a clause's text, if that is an integer constant expression.
    pub fn integer_at(&self, unit: u32, function: &str, token: u32, text: &[u8]) -> Checked<Option<i128>> {
        let expr = self.expression_at(unit, function, token, text)?;
        Ok(self.context().fold(&expr).and_then(|folded| folded.as_int()))
    }

    /// Types `extent(pointer[first:length])`. Rows of a VLA become the elements that the IR counts in.
    pub fn extent_at(
        &self,
        unit: u32,
        function: &str,
        token: u32,
        [pointer, first, length]: [&[u8]; 3],
    ) -> Checked<Extent> {
        let wrong = |text: &[u8], value: &Value, kind: &str| {
            Diagnostic::error(
                Code::BadMark,
                value.expr.span,
                format!("`{}` is not {kind}", String::from_utf8_lossy(text).trim()),
            )
        };
        let base = self.clause(unit, function, token, pointer)?;
        let row = base.ty.element().ok_or_else(|| wrong(pointer, &base, "a pointer or an array"))?;
        let count = |text| match self.clause(unit, function, token, text)? {
            value if value.expr.ty.is_int() => Ok(row.in_units(value.expr)),
            value => Err(wrong(text, &value, "an integer")),
        };
        Ok(Extent { first: count(first)?, length: count(length)?, pointer: base.expr })
    }

    /// Each use of a function's name in the body or initialisers of the declaration at this position, in order.
    pub fn calls_in(&self, unit: u32, declaration: usize) -> Vec<Reference> {
        let mut context = self.context();
        let exists = context.units.get(unit as usize).is_some_and(|unit| declaration < unit.declarations.len());
        if exists { context.references(Site { unit: unit as usize, position: declaration }) } else { Vec::new() }
    }

    /// The function's definition and all top-level declarations that it draws on, transitively, in order.
    pub fn slice(&self, function: &Function) -> Vec<Span> {
        let mut context = self.context();
        let unit = function.span.unit as usize;
        let position = context.units.get(unit).and_then(|unit| unit.declaration_at(function.span.start));
        let mut queue = Vec::from_iter(position.map(|position| Site { unit, position }));
        let mut sites = BTreeSet::new();
        while let Some(site) = queue.pop() {
            if sites.insert(site) {
                context.read_fully(site);
                queue.extend(context.uses.get(&site).into_iter().flatten());
            }
        }
        sites.into_iter().map(|site| context.declaration_at(site).span).collect()
    }
}
