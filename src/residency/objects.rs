//! What each pointer may point to, for the whole program, whatever the order of statements.
//!
//! An object is a variable or all that one call of an allocator gives. Its elements are not told apart, and its members
//! only from the others of the same struct type. All objects that unseen code can reach count as one.

use std::collections::{BTreeMap, BTreeSet};

use super::Program;
use super::exposure::Exposure;
use super::library::{Flow, Role};
use crate::base::Span;
use crate::ir::{Callee, Expr, ExprKind, Function, Stmt, StmtKind, Storage, Type, Var, each_stmt};

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Object {
    Unknown,
    Var(Var),
    /// A variable with external linkage, which units may declare with different types.
    Linked(String),
    /// The elements of a VLA, or what the allocators give whose results go to this variable.
    Elements(Var),
    /// What the library gives in this statement.
    Block(Span),
    /// The value that the function with this definition returns.
    Result(Span),
}

/// The string literals, which nothing writes.
pub const STRINGS: Object = Object::Block(Span::NONE);

/// Each use of a pointer costs time for each of its targets. More than these count as escaped.
const MOST_TARGETS: usize = 256;

pub type Objects = BTreeSet<Object>;

/// A struct's name and size, and a position in it.
pub type Member = (String, Option<u64>, usize);

#[derive(Default)]
pub struct Pointers {
    /// What the pointers stored in each object point to, by the member that they were stored as.
    contents: BTreeMap<Object, BTreeMap<Option<Member>, Objects>>,
    escaped: Objects,
    addressed: BTreeSet<Var>,
    /// The variables that are declared without a value.
    pub unset: BTreeSet<Var>,
    has_changed: bool,
}

/// Whether a value of this type is or holds a pointer, as far as that can be told.
pub fn may_hold_pointer(ty: &Type) -> bool {
    ty.holds(&|ty| ty.is_pointer() || matches!(ty, Type::Unsupported(_)))
}

pub fn holds_array(ty: &Type) -> bool {
    matches!(ty, Type::Array(..)) || ty.fields().iter().any(|field| holds_array(&field.ty))
}

fn object_of(var: &Var) -> Object {
    match var.storage {
        Storage::Global { external: true } => Object::Linked(var.name.clone()),
        _ => Object::Var(var.clone()),
    }
}

impl Pointers {
    pub fn of(program: &Program, exposure: &Exposure) -> Pointers {
        let mut pointers = Pointers { has_changed: true, ..Pointers::default() };
        let unknown = || Objects::from([Object::Unknown]);
        let mut definitions = Vec::from_iter(&program.definitions);
        while std::mem::take(&mut pointers.has_changed) {
            // Arguments flow down a chain of calls and results flow up, each as far as it goes in one of the two orders.
            definitions.reverse();
            for definition in &definitions {
                let Some(function) = &definition.function else { continue };
                if exposure.is_entry(definition) {
                    for param in function.params.iter().filter(|param| may_hold_pointer(&param.ty)) {
                        pointers.store([object_of(param)].into(), unknown());
                    }
                    if may_hold_pointer(&function.result) {
                        pointers.escape(pointers.load([Object::Result(function.span)].into()));
                    }
                }
                let is_linkable = exposure.is_linkable(function.span.unit);
                each_stmt(&function.body, &mut |stmt| {
                    pointers.statement(stmt, function, exposure);
                    for expr in stmt.exprs() {
                        expr.each(&mut |expr| pointers.expression(expr, program, is_linkable));
                    }
                });
            }
        }
        pointers
    }

    fn statement(&mut self, stmt: &Stmt, function: &Function, exposure: &Exposure) {
        match &stmt.kind {
            StmtKind::Declare(var, Some(value)) => self.store(self.variable(var), self.value(value)),
            StmtKind::Declare(var, None) => _ = self.unset.insert(var.clone()),
            StmtKind::DeclareArray(var, _) => self.store(self.variable(var), [Object::Elements(var.clone())].into()),
            StmtKind::Assign(place, value) => self.store_as(self.place(place), member(place), self.value(value)),
            StmtKind::Return(Some(value)) => self.store([Object::Result(function.span)].into(), self.value(value)),
            StmtKind::Unsupported(why, operands) if !exposure.calls_logger(why) => self.hand_over(operands),
            StmtKind::Call { result, callee, args } => {
                // The IR declares a call's result first.
                result
                    .iter()
                    .filter(|result| stmt.span.contains(result.span))
                    .for_each(|result| _ = self.unset.remove(result));
                let new = result.as_ref().map_or(Object::Block(stmt.span), |result| Object::Elements(result.clone()));
                let returned = match callee {
                    Callee::Defined(callee) if exposure.is_allocator(callee) => {
                        self.pass(callee, args);
                        [new].into()
                    }
                    Callee::Defined(callee) => {
                        self.pass(callee, args);
                        self.load([Object::Result(callee.span)].into())
                    }
                    Callee::External(name) if exposure.is_watched(name, stmt.span) => Objects::new(),
                    Callee::External(name) => {
                        let known = exposure.library(name, args);
                        if let Some((comparator, arrays)) = exposure.comparison(name, args) {
                            self.pass(comparator, &arrays);
                        }
                        let is_named =
                            known.is_some_and(|known| known.flow == Flow::Returns && known.role != Role::Stack);
                        self.library_call(
                            known.map(|known| known.flow),
                            args,
                            if is_named { new } else { Object::Block(stmt.span) },
                        )
                    }
                };
                let is_carried = |result: &&Var| match callee {
                    Callee::Defined(_) => !result.ty.is_float(),
                    Callee::External(_) => may_hold_pointer(&result.ty),
                };
                if let Some(result) = result.as_ref().filter(is_carried) {
                    self.store(self.variable(result), returned);
                }
            }
            _ => {}
        }
    }

    fn expression(&mut self, expr: &Expr, program: &Program, is_linkable: bool) {
        match &expr.kind {
            ExprKind::AddressOf(place) => self.addressed.extend(place.root_var().cloned()),
            ExprKind::Unsupported(_, operands) => self.hand_over(operands),
            ExprKind::Call(callee, args) => self.pass(callee, args),
            ExprKind::Var(var) if var.is_static() => {
                let is_linked = is_linkable && var.storage == Storage::Global { external: true };
                if program.unseen_words.contains(&var.name) || is_linked && holds_array(&var.ty) {
                    self.escape(self.variable(var));
                } else if is_linked && may_hold_pointer(&var.ty) {
                    self.escape(self.load(self.variable(var)));
                    self.store(self.variable(var), [Object::Unknown].into());
                }
            }
            _ => {}
        }
    }

    fn pass(&mut self, callee: &Function, args: &[Expr]) {
        for (param, arg) in callee.params.iter().zip(args) {
            self.store(self.variable(param), self.value(arg));
        }
    }

    /// Returns what the result points to.
    fn library_call(&mut self, flow: Option<Flow>, args: &[Expr], new: Object) -> Objects {
        let argument = |at: usize| args.get(at).filter(|arg| arg.ty.is_pointer()).map(|arg| self.value(arg));
        let [mut first, second] = [0, 1].map(|at| argument(at).unwrap_or_default());
        match flow {
            None => self.hand_over(args),
            Some(Flow::Copies) => self.store(first.clone(), self.load(second)),
            Some(Flow::Allocates) => self.store(first.clone(), self.resolved([new.clone()])),
            Some(Flow::Advances) => self.store(second, first.clone()),
            Some(Flow::Searches) => return second,
            Some(Flow::Returns | Flow::Shares) => {}
        }
        first.insert(if matches!(flow, None | Some(Flow::Shares)) { Object::Unknown } else { new });
        first
    }

    fn hand_over(&mut self, operands: &[Expr]) {
        for operand in operands.iter().filter(|operand| may_hold_pointer(&operand.ty)) {
            self.escape(self.value(operand));
        }
    }

    fn escape(&mut self, objects: Objects) {
        let mut pending = Vec::from_iter(objects);
        while let Some(object) = pending.pop() {
            if object != Object::Unknown && self.escaped.insert(object.clone()) {
                self.has_changed = true;
                pending.extend(self.contents.remove(&object).into_iter().flat_map(BTreeMap::into_values).flatten());
            }
        }
    }

    fn store(&mut self, places: Objects, targets: Objects) {
        self.store_as(places, None, targets);
    }

    fn store_as(&mut self, places: Objects, member: Option<Member>, targets: Objects) {
        if targets.is_empty() {
            return;
        }
        for place in self.resolved(places) {
            if place == Object::Unknown {
                self.escape(targets.clone());
                continue;
            }
            let new = self.resolved(targets.iter().cloned());
            let contents = self.contents.entry(place).or_default().entry(member.clone()).or_default();
            let known = contents.len();
            contents.extend(new);
            self.has_changed |= contents.len() > known;
            if contents.len() > MOST_TARGETS {
                let many = std::mem::replace(contents, [Object::Unknown].into());
                self.escape(many);
            }
        }
    }

    fn load(&self, places: Objects) -> Objects {
        self.load_as(places, None)
    }

    fn load_as(&self, places: Objects, member: Option<Member>) -> Objects {
        let is_sibling = |other: &Option<Member>| {
            member.as_ref().zip(other.as_ref()).is_some_and(|(a, b)| (&a.0, a.1) == (&b.0, b.1) && a.2 != b.2)
        };
        let mut targets = Objects::new();
        for place in self.resolved(places) {
            let stored = self.contents.get(&place).into_iter().flatten().filter(|(other, _)| !is_sibling(other));
            targets.extend(stored.flat_map(|(_, objects)| objects).cloned());
            targets.extend((place == Object::Unknown).then_some(place));
        }
        self.resolved(targets)
    }

    fn resolved(&self, objects: impl IntoIterator<Item = Object>) -> Objects {
        let is_shared = |object: &Object| self.escaped.contains(object) && *object != STRINGS;
        objects.into_iter().map(|object| if is_shared(&object) { Object::Unknown } else { object }).collect()
    }

    /// What the pointers in a value point to. Integers count, because pointers can be copied byte by byte.
    fn value(&self, expr: &Expr) -> Objects {
        match &expr.kind {
            _ if expr.ty.is_float() => Objects::new(),
            _ if member(expr).is_some() && expr.ty.is_int() && matches!(expr.ty.size(), Some(2 | 4)) => Objects::new(),
            ExprKind::Var(_) | ExprKind::Index(..) | ExprKind::Field(..) if is_place(expr) => {
                let mut targets = self.load_as(self.place(expr), member(expr));
                // Any number in an escaped object would otherwise count as a pointer.
                if expr.ty.is_int() && expr.ty.size() != Some(1) {
                    targets.remove(&Object::Unknown);
                }
                targets
            }
            ExprKind::AddressOf(place) => self.place(place),
            ExprKind::Call(callee, _) => self.load([Object::Result(callee.span)].into()),
            ExprKind::Unsupported(why, _) if why.is_string() => [STRINGS].into(),
            ExprKind::Unsupported(..) if may_hold_pointer(&expr.ty) => [Object::Unknown].into(),
            ExprKind::Select(_, yes, no) => &self.value(yes) | &self.value(no),
            ExprKind::Binary(op, ..) if op.is_comparison() || op.is_logical() => Objects::new(),
            ExprKind::Distance(..) => Objects::new(),
            _ => expr.operands().into_iter().flat_map(|operand| self.value(operand)).collect(),
        }
    }

    pub fn variable(&self, var: &Var) -> Objects {
        self.resolved([object_of(var)])
    }

    /// The storage that a statement declares.
    pub fn declared_by(&self, stmt: &Stmt) -> Objects {
        match &stmt.kind {
            StmtKind::Declare(var, _) if self.addressed.contains(var) || holds_array(&var.ty) => self.variable(var),
            StmtKind::DeclareArray(var, _) => self.resolved([Object::Elements(var.clone())]),
            _ => Objects::new(),
        }
    }

    pub fn block(&self, statement: Span) -> Objects {
        self.resolved([Object::Block(statement)])
    }

    /// The objects that a place may lie in.
    pub fn place(&self, place: &Expr) -> Objects {
        match &place.kind {
            ExprKind::Var(var) => self.variable(var),
            ExprKind::Index(base, _) if base.ty.is_pointer() => self.value(base),
            ExprKind::Index(base, _) | ExprKind::Field(base, _) => self.place(base),
            ExprKind::Unsupported(why, _) if why.is_string() => [STRINGS].into(),
            _ => [Object::Unknown].into(),
        }
    }

    /// What a pointer may point to. One that seems to point nowhere came from something that is not modelled.
    pub fn targets(&self, pointer: &Expr) -> Objects {
        let targets = self.value(pointer);
        if targets.is_empty() && pointer.as_int().is_none() { [Object::Unknown].into() } else { targets }
    }

    /// Whether only statements that name this variable read or change it.
    pub fn is_private(&self, var: &Var) -> bool {
        !var.is_static() && var.ty.is_scalar() && !self.addressed.contains(var)
    }
}

/// The struct and the position of the member that this scalar is, or is an element of, unless a union may give it
/// other names.
fn holder(place: &Expr) -> Option<(&Type, Member)> {
    let mut whole = place;
    while let ExprKind::Index(array, _) = &whole.kind
        && !array.ty.is_pointer()
    {
        whole = array;
    }
    let ExprKind::Field(base, position) = &whole.kind else { return None };
    let Type::Record(record) = &base.ty else { return None };
    let is_union = |part: &Expr| matches!(&part.ty, Type::Record(record) if record.is_union);
    (place.ty.is_scalar() && !place.any(&is_union))
        .then(|| (&base.ty, (record.name.clone(), base.ty.size(), *position)))
}

pub fn member(place: &Expr) -> Option<Member> {
    holder(place).map(|(_, member)| member)
}

/// Whether a member is another one of the place's struct, or of a struct inside that.
pub fn lies_beside(place: &Expr, other: &Member) -> bool {
    let is_others = |ty: &Type| matches!(ty, Type::Record(record) if record.name == other.0 && ty.size() == other.1);
    holder(place).is_some_and(|(ty, own)| own != *other && ty.holds(&is_others))
}

pub fn is_place(expr: &Expr) -> bool {
    expr.root_var().is_some() || expr.is_indirect()
}

/// The pointer that a place is behind.
pub fn pointer_of(place: &Expr) -> Option<&Expr> {
    match &place.kind {
        ExprKind::Index(base, _) if base.ty.is_pointer() => Some(base),
        ExprKind::Index(base, _) | ExprKind::Field(base, _) => pointer_of(base),
        _ => None,
    }
}
