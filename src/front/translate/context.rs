//! The translator's state: what is known of the project, and the declaration being read.

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;

use lang_c::ast::Identifier;
use lang_c::span::Node;

use super::Checked;
use super::abi::Abi;
use super::ctype::{CType, Kind};
use super::file_scope::Names;
use super::functions::Translated;
use super::records::RecordInfo;
use super::syntax::Parsed;
use super::usage::Usage;
use crate::base::{Code, Diagnostic, Span};
use crate::front::Unit;
use crate::front::declarations::Declaration;
use crate::ir::{Expr, Label, Record, Stmt, StmtKind, Type, Var};

/// The greatest sum of the heights of the declarations that wait for each other.
const MAX_DEPTH: usize = 16_000;

/// A top-level declaration.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Site {
    pub unit: usize,
    pub position: usize,
}

/// A place or a value. For an array of variable size, `expr` points to its first unit.
#[derive(Clone, Debug)]
pub struct Value {
    pub expr: Expr,
    pub ty: CType,
}

impl Value {
    pub fn number(expr: Expr) -> Value {
        Value { ty: CType::of_number(&expr.ty), expr }
    }

    pub fn void() -> Value {
        Value { expr: Expr::number(0, Type::Void), ty: Kind::Void.into() }
    }
}

#[derive(Clone, Debug)]
pub enum Symbol {
    /// A typedef, or under its [`tag_key`], a tag.
    Type(CType),
    /// A local variable or an enumerator.
    Value(Value),
    /// An object or function that has linkage.
    Linked(CType),
}

pub fn tag_key(tag: &str) -> String {
    format!("tag {tag}")
}

/// A name, and the tokens at which it is visible.
#[derive(Clone, Debug)]
pub struct Binding {
    pub name: String,
    pub symbol: Symbol,
    pub visible: std::ops::Range<u32>,
}

pub type Scope = HashMap<String, Binding>;

pub struct Context<'a> {
    pub units: &'a [Unit],
    pub abis: Vec<Abi>,
    pub names: Vec<Names<'a>>,
    /// What each declaration declares; `None` while it is being read.
    pub resolved: HashMap<Site, Option<Scope>>,
    pub sources: HashMap<Site, Checked<Arc<Parsed>>>,
    /// What the search for references has parsed last. The translation of that function often follows.
    pub spare_source: Option<(Site, Parsed)>,
    /// `None` while the function is being translated.
    pub functions: HashMap<Site, Option<Checked<Arc<Translated>>>>,
    /// By name and, if it is not shared by all, unit.
    pub globals: HashMap<(String, Option<usize>), Var>,
    /// The globals whose initialisers are being evaluated.
    pub open_constants: BTreeSet<(Site, String)>,
    pub records: Vec<RecordInfo>,
    pub file_tags: HashMap<(usize, String), usize>,
    pub records_by_shape: HashMap<String, Arc<Record>>,
    /// The declarations that each one draws on.
    pub uses: HashMap<Site, BTreeSet<Site>>,
    /// A type is being defined, so records may be unfinished. Expressions serve only for their types and constant
    /// values, and nothing is kept of them.
    pub is_typing: bool,
    pub frame: Frame,
    depth: usize,
}

pub struct Frame {
    pub site: Site,
    pub source: Arc<Parsed>,
    pub scopes: Vec<Scope>,
    pub closed: Vec<Binding>,
    /// The statements of the list being built.
    pub out: Vec<Stmt>,
    /// The assignments of `x++` and `x--` that wait for the next sequence point.
    pub pending: Vec<(Var, Stmt)>,
    /// The source statement being translated.
    pub span: Span,
    pub usage: Usage,
    /// The values of `const` locals, for array lengths.
    pub constants: HashMap<Var, Expr>,
    /// The function's result type. `None` at file scope.
    pub result: Option<CType>,
    /// The labels further on in the enclosing blocks.
    pub labels_ahead: HashMap<String, Label>,
    pub has_goto: bool,
    pub is_unevaluated: bool,
    /// Statements go to a list that ends before the enclosing block of the source does.
    pub is_in_operand: bool,
}

impl Frame {
    fn new(site: Site, source: Arc<Parsed>) -> Frame {
        Frame {
            site,
            source,
            scopes: vec![Scope::new()],
            closed: Vec::new(),
            out: Vec::new(),
            pending: Vec::new(),
            span: Span::NONE,
            usage: Usage::default(),
            constants: HashMap::new(),
            result: None,
            labels_ahead: HashMap::new(),
            has_goto: false,
            is_unevaluated: false,
            is_in_operand: false,
        }
    }
}

impl<'a> Context<'a> {
    pub fn new(units: &'a [Unit]) -> Self {
        Context {
            units,
            abis: units.iter().map(Abi::of).collect(),
            names: units.iter().map(Names::of).collect(),
            resolved: HashMap::new(),
            sources: HashMap::new(),
            spare_source: None,
            functions: HashMap::new(),
            globals: HashMap::new(),
            open_constants: BTreeSet::new(),
            records: Vec::new(),
            file_tags: HashMap::new(),
            records_by_shape: HashMap::new(),
            uses: HashMap::new(),
            is_typing: false,
            frame: Frame::new(Site::default(), Arc::new(Parsed::EMPTY)),
            depth: 0,
        }
    }

    pub fn unit(&self) -> &'a Unit {
        &self.units[self.frame.site.unit]
    }

    pub fn abi(&self) -> &Abi {
        &self.abis[self.frame.site.unit]
    }

    pub fn declaration_at(&self, site: Site) -> &'a Declaration {
        &self.units[site.unit].declarations[site.position]
    }

    pub fn span<T>(&self, node: &Node<T>) -> Span {
        self.frame.source.span(node)
    }

    pub fn name(&self, identifier: &Node<Identifier>) -> String {
        self.frame.source.name(identifier)
    }

    /// The source text of a node, for messages.
    pub fn quote<T>(&self, node: &Node<T>) -> String {
        super::spelling::of_expression(self.unit(), self.span(node))
    }

    pub fn unreadable<T, R>(&self, node: &Node<T>, message: impl Into<String>) -> Checked<R> {
        Err(Diagnostic::error(Code::Unreadable, self.span(node).or(self.frame.span), message))
    }

    pub fn note_use(&mut self, site: Site) {
        self.uses.entry(self.frame.site).or_default().insert(site);
    }

    /// Reads another declaration, then goes on with the present one.
    pub fn in_frame<T>(
        &mut self,
        site: Site,
        source: &Arc<Parsed>,
        work: impl FnOnce(&mut Self) -> Checked<T>,
    ) -> Checked<T> {
        let (depth, span) = (self.depth, self.declaration_at(site).span);
        if depth + source.height > MAX_DEPTH {
            return Err(Diagnostic::error(
                Code::TooLarge,
                span,
                "the chain of calls or definitions that leads here is too long",
            ));
        }
        self.depth += source.height + 10;
        let outer = std::mem::replace(&mut self.frame, Frame { span, ..Frame::new(site, source.clone()) });
        let outcome = work(self);
        (self.frame, self.depth) = (outer, depth);
        outcome
    }

    pub fn typing<T>(&mut self, work: impl FnOnce(&mut Self) -> T) -> T {
        let before = std::mem::replace(&mut self.is_typing, true);
        let outcome = work(self);
        self.is_typing = before;
        outcome
    }

    /// Runs `work` in a scope that ends with `span`.
    pub fn scoped<T>(&mut self, span: Span, work: impl FnOnce(&mut Self) -> T) -> T {
        self.frame.scopes.push(Scope::new());
        let outcome = work(self);
        let bindings = self.frame.scopes.pop().into_iter().flat_map(Scope::into_values);
        self.frame
            .closed
            .extend(bindings.map(|binding| Binding { visible: binding.visible.start..span.end, ..binding }));
        outcome
    }

    pub fn is_at_file_scope(&self) -> bool {
        self.frame.scopes.len() == 1
    }

    pub fn bind(&mut self, name: String, at: Span, symbol: Symbol) {
        if let Some(scope) = self.frame.scopes.last_mut() {
            scope.insert(name.clone(), Binding { name, symbol, visible: at.end..u32::MAX });
        }
    }

    pub fn lookup_local(&self, name: &str) -> Option<Symbol> {
        self.frame.scopes.iter().rev().find_map(|scope| scope.get(name)).map(|binding| binding.symbol.clone())
    }

    pub fn lookup(&mut self, name: &str) -> Option<Symbol> {
        self.lookup_local(name).or_else(|| self.file_symbol(self.frame.site.unit, name))
    }

    pub fn emit(&mut self, stmt: impl Into<Stmt>) {
        let stmt = stmt.into().at(self.frame.span);
        self.frame.out.push(stmt);
    }

    /// Collects the statements that `work` emits, pending ones included, in a list of their own.
    pub fn capture<T>(&mut self, work: impl FnOnce(&mut Self) -> Checked<T>) -> Checked<(Vec<Stmt>, T)> {
        let outer = (std::mem::take(&mut self.frame.out), std::mem::take(&mut self.frame.pending));
        let outcome = work(self);
        self.flush(0);
        self.frame.pending = outer.1;
        let stmts = std::mem::replace(&mut self.frame.out, outer.0);
        Ok((stmts, outcome?))
    }

    /// Runs `work` for its result alone: nothing is emitted, and no callee is translated.
    pub fn unevaluated<T>(&mut self, work: impl FnOnce(&mut Self) -> Checked<T>) -> Checked<T> {
        let before = std::mem::replace(&mut self.frame.is_unevaluated, true);
        let outcome = self.capture(work);
        self.frame.is_unevaluated = before;
        Ok(outcome?.1)
    }

    /// Declares a temporary that holds this value.
    pub fn hold(&mut self, name: &str, value: Expr) -> Expr {
        let (var, span) = (Var::temporary(name, value.ty.clone()), value.span);
        self.emit(StmtKind::Declare(var.clone(), Some(value)));
        var.get().at(span)
    }
}
