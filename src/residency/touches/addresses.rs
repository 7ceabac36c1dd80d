//! Expresses addresses in the state before the statements, and widens those that it cannot.

use super::Walk;
use crate::ir::{BinaryOp, Expr, ExprKind, Type};
use crate::residency::objects::{is_place, pointer_of};
use crate::residency::{Extent, counted};

/// A longer address would not read well.
const MOST_NODES: usize = 40;

impl Walk<'_> {
    fn varies(&self, expr: &Expr) -> bool {
        self.counters.iter().any(|sweep| expr.mentions(&sweep.counter))
    }

    /// The value, if it is the same in all iterations.
    pub fn fixed(&self, expr: &Expr, is_conditional: bool) -> Option<Expr> {
        self.value(expr, is_conditional).filter(|value| !self.varies(value))
    }

    pub(super) fn extent(&self, place: &Expr, is_conditional: bool) -> Extent {
        let is_sized = place.ty.size().is_some_and(|size| size > 0) && !ends_open(&place.ty);
        if let Some(known) = self.address(place, is_conditional).filter(|_| is_sized) {
            if !self.varies(&known) {
                return Extent::Place(known);
            } else if let Some(range) = self.range(&known) {
                return range;
            }
        }
        match (&place.kind, pointer_of(place)) {
            (ExprKind::Index(base, _), _) if base.ty.is_pointer() => self.object(base, is_conditional),
            (_, Some(pointer)) if ends_open(&place.ty) => self.object(pointer, is_conditional),
            (ExprKind::Index(base, _) | ExprKind::Field(base, _), _) => self.extent(base, is_conditional),
            _ => Extent::All,
        }
    }

    /// From the first to the last element that a subscript reaches in the loops around.
    fn range(&self, place: &Expr) -> Option<Extent> {
        let ExprKind::Index(base, index) = &place.kind else { return None };
        let count = counted::plus(counted::rise(index, &self.counters)?, 1);
        let bytes = count.apply(BinaryOp::Mul, Expr::number(place.ty.size()?.into(), Type::LONG));
        let first = self
            .counters
            .iter()
            .rev()
            .fold((**index).clone(), |at, sweep| counted::with_value(&at, &sweep.counter, &sweep.first));
        let start = (**base).clone().index(first).address();
        (!self.varies(&start) && !self.varies(&bytes)).then_some(Extent::Range(start, bytes))
    }

    /// A place that has just been assigned.
    pub fn stored(&self, place: &Expr) -> Option<Expr> {
        self.address(place, false).filter(|place| place.ty.size().is_some())
    }

    pub(super) fn object(&self, pointer: &Expr, is_conditional: bool) -> Extent {
        let known = self.value(pointer, is_conditional);
        let mut base = known.as_ref().unwrap_or(pointer);
        while let Some(inner) = addressed(base).and_then(pointer_of) {
            base = inner;
        }
        let extent = match (addressed(base).and_then(Expr::root_var), &known) {
            (Some(var), _) if var.ty.size() > Some(0) => self.address(&var.get(), false).map(Extent::Place),
            (_, Some(_)) => Some(Extent::Object(base.clone())).filter(|_| !self.varies(base)),
            (_, None) if base != pointer => return self.object(base, is_conditional),
            (_, None) => None,
        };
        extent.unwrap_or(Extent::All)
    }

    /// An expression with the same value before the statements, which is safe to compute there.
    pub(super) fn value(&self, expr: &Expr, is_conditional: bool) -> Option<Expr> {
        let mut result = expr.clone();
        match &expr.kind {
            _ if matches!(expr.ty.element().unwrap_or(&expr.ty).innermost(), Type::Unsupported(_)) => return None,
            ExprKind::Int(_) | ExprKind::Float(_) => {}
            ExprKind::Var(var) if self.values.contains_key(var) => return self.values[var].clone(),
            // The condition may be the one under which it has a value.
            ExprKind::Var(var) if is_conditional && self.analysis.pointers.unset.contains(var) => return None,
            ExprKind::Var(var) if self.analysis.pointers.is_private(var) => return self.address(expr, false),
            _ if is_place(expr) => result = self.load(expr, is_conditional)?,
            ExprKind::AddressOf(place) => {
                result.kind = ExprKind::AddressOf(self.address(place, is_conditional)?.into())
            }
            ExprKind::Binary(BinaryOp::Div | BinaryOp::Rem, _, divisor)
                if !self.is_certain(is_conditional) && self.value(divisor, true)?.as_int() <= Some(0) =>
            {
                return None;
            }
            ExprKind::Cast(_) if !self.can_spell(&expr.ty) => return None,
            ExprKind::Unary(..)
            | ExprKind::Binary(..)
            | ExprKind::Select(..)
            | ExprKind::Cast(_)
            | ExprKind::Distance(..) => {
                for operand in result.operands_mut() {
                    *operand = self.value(operand, is_conditional)?;
                }
            }
            _ => return None,
        }
        let mut nodes = 0;
        result.each(&mut |_| nodes += 1);
        (nodes <= MOST_NODES).then_some(result)
    }

    fn can_spell(&self, ty: &Type) -> bool {
        match ty {
            Type::Record(record) => record.spelling.is_some() && self.source.knows_members(record, self.at),
            _ => ty.element().is_none_or(|element| self.can_spell(element)),
        }
    }

    fn load(&self, place: &Expr, is_conditional: bool) -> Option<Expr> {
        let pointers = &self.analysis.pointers;
        let objects = pointer_of(place).map_or_else(|| pointers.place(place), |pointer| pointers.targets(pointer));
        let is_constant = place.root_var().is_some_and(|var| var.is_const);
        if !is_constant && (self.past.changes_anything || self.past.changed.changes_place(&objects, place)) {
            return None;
        }
        let known = self.address(place, is_conditional).filter(|known| !self.varies(known))?;
        let mut whole = &known;
        while let ExprKind::Field(record, _) = &whole.kind {
            whole = record;
        }
        (self.is_certain(is_conditional) || whole.as_var().is_some() || self.followed.contains(whole)).then_some(known)
    }

    /// The same place, named before the statements.
    pub(super) fn address(&self, place: &Expr, is_conditional: bool) -> Option<Expr> {
        let kind = match &place.kind {
            ExprKind::Var(var) if !self.values.contains_key(var) && self.source.can_name(var, self.at) => {
                return Some(place.clone());
            }
            ExprKind::Field(base, position) if self.is_complete(&base.ty) => {
                ExprKind::Field(self.address(base, is_conditional)?.into(), *position)
            }
            ExprKind::Index(base, index) if self.is_complete(&place.ty) => {
                let base = if base.ty.is_pointer() {
                    self.value(base, is_conditional)
                } else {
                    self.address(base, is_conditional)
                }?;
                let index = self.value(index, is_conditional)?;
                return Some(element(base, index));
            }
            _ => return None,
        };
        Some(Expr { kind, ..place.clone() })
    }

    fn is_complete(&self, ty: &Type) -> bool {
        match ty.innermost() {
            Type::Record(record) => self.source.knows_members(record, self.at),
            _ => true,
        }
    }
}

/// The place that a pointer is the address of.
pub(super) fn addressed(pointer: &Expr) -> Option<&Expr> {
    if let ExprKind::AddressOf(place) = &pointer.without_casts().kind { Some(place) } else { None }
}

/// `base[index]`, where `(&s)[0]` is `s`. Qualifiers that a call adds are dropped.
fn element(mut base: Expr, index: Expr) -> Expr {
    while let ExprKind::Cast(inner) = &base.kind
        && inner.ty.element() == base.ty.element()
    {
        base = (**inner).clone();
    }
    match base.kind {
        ExprKind::AddressOf(place) if index.as_int() == Some(0) && Some(&place.ty) == base.ty.element() => *place,
        _ => base.index(index),
    }
}

/// Whether this is an array that programs run past on purpose: a flexible member, or its older form.
fn ends_open(ty: &Type) -> bool {
    matches!(ty, Type::Array(_, 0 | 1))
}
