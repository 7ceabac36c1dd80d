//! Initialisers, with designators and left-out braces, as aggregates in member order.

use std::collections::BTreeMap;

use lang_c::ast::{Designator, Expression, Initializer, InitializerListItem};
use lang_c::span::Node;

use super::Checked;
use super::context::{Context, Value};
use super::ctype::{CType, Kind, Length};
use super::effects::is_omitted;
use super::unsupported;
use crate::ir::{Expr, ExprKind, Stmt, Storage, Type};

/// The most elements that a designator may skip or repeat.
const MAX_FILL: u64 = 1 << 16;

#[derive(Clone)]
enum Part {
    Whole(Expr),
    Parts(BTreeMap<u64, Part>),
}

/// The way from the braces' object to the part that is initialised next: each aggregate and the position in it.
type Cursor = Vec<(CType, u64)>;

fn is_aggregate(ty: &CType) -> bool {
    matches!(ty.kind, Kind::Array(..) | Kind::Record(_))
}

impl Context<'_> {
    /// The value that an object starts with. Its type has the length that the object's may lack.
    pub fn initializer(&mut self, ty: &CType, node: &Node<Initializer>) -> Checked<Value> {
        match &node.node {
            Initializer::List(items) => self.braced(ty, items),
            Initializer::Expression(expression) => match self.string_part(ty, expression) {
                Some(part) => Ok(self.finish(ty, part)),
                None => self.rvalue(expression).map(|value| self.convert(value, ty)),
            },
        }
    }

    /// The value of a `const` object of static storage, if it is made of numbers only.
    pub fn static_constant(&mut self, ty: &CType, node: &Node<Initializer>) -> Option<Expr> {
        if self.lower(ty).holds(&|ty| !ty.is_arithmetic() && ty.fields().is_empty()) {
            return None;
        }
        let value = self.unevaluated(|cx| cx.initializer(ty, node)).ok()?;
        self.fold(&value.expr)
    }

    pub fn braced(&mut self, ty: &CType, items: &[Node<InitializerListItem>]) -> Checked<Value> {
        let part = self.braced_part(ty, items)?;
        Ok(self.finish(ty, part))
    }

    fn finish(&mut self, ty: &CType, part: Part) -> Value {
        let ty = match (&ty.kind, &part) {
            (Kind::Array(element, Length::Unknown), Part::Parts(parts)) => CType::clone(element)
                .array(Length::Fixed(parts.last_key_value().map_or(0, |(last, _)| last.saturating_add(1)))),
            _ => ty.clone(),
        };
        Value { expr: self.assemble(&ty, part), ty }
    }

    fn string_part(&mut self, ty: &CType, node: &Node<Expression>) -> Option<Part> {
        let (Expression::StringLiteral(string), Kind::Array(element, length)) = (&node.node, &ty.kind) else {
            return None;
        };
        element.as_int()?;
        let (_, units) = self.code_units(&self.frame.source.literals(string));
        let limit = if let Length::Fixed(length) = length { *length } else { u64::MAX };
        let letters = units.into_iter().chain([0]).map(|unit| Value::number(Expr::number(unit, Type::LONG)));
        Some(Part::Parts(
            (0..limit).zip(letters.map(|letter| Part::Whole(self.convert(letter, element).expr))).collect(),
        ))
    }

    fn part_type(&mut self, whole: &CType, position: u64) -> Option<CType> {
        match &whole.kind {
            Kind::Array(_, Length::Fixed(length)) if position >= *length => None,
            Kind::Array(element, _) => Some(CType::clone(element)),
            Kind::Record(id) => Some(self.body(*id)?.members.get(usize::try_from(position).ok()?)?.ty.clone()),
            _ => None,
        }
    }

    fn is_union(&self, ty: &CType) -> bool {
        matches!(ty.kind, Kind::Record(id) if self.records[id].is_union)
    }

    fn braced_part(&mut self, ty: &CType, items: &[Node<InitializerListItem>]) -> Checked<Part> {
        if let [only] = items
            && let (Initializer::Expression(expression), []) = (&only.node.initializer.node, &only.node.designation[..])
            && let Some(part) = if is_omitted(expression) {
                Some(Part::Parts(BTreeMap::new()))
            } else {
                self.string_part(ty, expression)
            }
        {
            return Ok(part);
        }
        if !is_aggregate(ty) && !items.is_empty() {
            let inner = if let Kind::Opaque(..) = ty.kind { CType::unknown() } else { ty.clone() };
            let mut values: Vec<_> =
                items.iter().map(|item| self.initializer(&inner, &item.node.initializer)).collect::<Checked<_>>()?;
            let value = if let Kind::Opaque(..) = ty.kind {
                self.host_operation(values, ty.clone())
            } else {
                values.swap_remove(0)
            };
            return Ok(Part::Whole(value.expr));
        }
        let (mut root, mut cursor) = (Part::Parts(BTreeMap::new()), vec![(ty.clone(), 0)]);
        for item in items {
            let repeats = self.designate(ty, &item.node.designation, &mut cursor)?;
            let depth = cursor.len();
            let Some(part) = self.next_part(&mut cursor, &item.node.initializer)? else { continue };
            if repeats > 0 && cursor.len() != depth {
                return self.unreadable(item, "kernlift needs braces around the value for a range of elements");
            }
            for _ in 0..repeats {
                self.put(&mut root, &cursor, part.clone(), item)?;
                self.advance(&mut cursor);
            }
            self.put(&mut root, &cursor, part, item)?;
            self.advance(&mut cursor);
        }
        Ok(root)
    }

    /// Moves the cursor to a designated part. For a range, gives the number of elements after the first.
    fn designate(&mut self, whole: &CType, designators: &[Node<Designator>], cursor: &mut Cursor) -> Checked<u64> {
        let (mut ty, mut repeats) = (whole.clone(), 0);
        if !designators.is_empty() {
            cursor.clear();
        }
        for designator in designators {
            let positions = match &designator.node {
                _ if repeats > 0 => None,
                Designator::Member(name) => {
                    self.member_path(&ty, &self.name(name)).map(|path| path.into_iter().map(|at| at as u64).collect())
                }
                Designator::Index(index) => Some(vec![self.constant_int(index)? as u64]),
                Designator::Range(range) => {
                    let (from, to) = (self.constant_int(&range.node.from)?, self.constant_int(&range.node.to)?);
                    repeats = (to - from) as u64;
                    (repeats < MAX_FILL).then(|| vec![from as u64])
                }
            };
            let Some(positions) = positions else {
                return self.unreadable(designator, "kernlift cannot follow this designator");
            };
            for position in positions {
                cursor.push((ty.clone(), position));
                ty = self.part_type(&ty, position).unwrap_or_else(CType::unknown);
            }
        }
        Ok(repeats)
    }

    /// Translates one item, moving the cursor inwards where braces are left out. An excess item gives nothing.
    fn next_part(&mut self, cursor: &mut Cursor, node: &Node<Initializer>) -> Checked<Option<Part>> {
        let mut value: Option<Value> = None;
        while let Some(ty) = cursor.last().cloned().and_then(|(whole, position)| self.part_type(&whole, position)) {
            let expression = match &node.node {
                Initializer::List(items) => return self.braced_part(&ty, items).map(Some),
                Initializer::Expression(expression) => expression,
            };
            if let Some(part) = self.string_part(&ty, expression) {
                return Ok(Some(part));
            }
            let item = match value.take() {
                Some(item) => item,
                None => self.item_value(expression)?,
            };
            if !is_aggregate(&ty) || matches!((&ty.kind, &item.ty.kind), (Kind::Record(a), Kind::Record(b)) if a == b) {
                return Ok(Some(Part::Whole(self.convert(item, &ty).expr)));
            }
            value = Some(item);
            cursor.push((ty, 0));
        }
        if cursor.len() > 1 {
            self.unreadable(node, "kernlift cannot tell which member this initialises")
        } else {
            Ok(None)
        }
    }

    /// Items are evaluated one after another, so one with effects keeps its value from the next one's.
    fn item_value(&mut self, node: &Node<Expression>) -> Checked<Value> {
        let emitted = self.frame.out.len();
        let value = self.settled(node)?;
        let is_safe =
            self.frame.out.len() == emitted || value.expr.as_var().is_some_and(|var| var.storage == Storage::Temporary);
        Ok(if is_safe { value } else { Value { expr: self.hold("item", value.expr), ..value } })
    }

    fn advance(&mut self, cursor: &mut Cursor) {
        while let Some((whole, position)) = cursor.pop() {
            let next = if self.is_union(&whole) { u64::MAX } else { position.saturating_add(1) };
            if cursor.is_empty() || self.part_type(&whole, next).is_some() {
                return cursor.push((whole, next));
            }
        }
    }

    fn put(&self, mut target: &mut Part, cursor: &Cursor, part: Part, item: &Node<InitializerListItem>) -> Checked<()> {
        for (whole, position) in cursor {
            let Part::Parts(parts) = target else {
                return self.unreadable(
                    item,
                    "this overrides a part of an earlier initialiser, which compilers treat differently",
                );
            };
            if self.is_union(whole) {
                parts.retain(|other, _| other == position);
            }
            target = parts.entry(*position).or_insert_with(|| Part::Parts(BTreeMap::new()));
        }
        *target = part;
        Ok(())
    }

    fn assemble(&mut self, ty: &CType, part: Part) -> Expr {
        let mut parts = match part {
            Part::Whole(expr) => return expr,
            Part::Parts(_) if !is_aggregate(ty) => return self.convert(Value::number(0.into()), ty).expr,
            Part::Parts(parts) => parts,
        };
        let ir_type = self.lower(ty);
        let end = parts.last_key_value().map_or(0, |(last, _)| last.saturating_add(1));
        // A flexible array member's elements lie outside its record's size.
        let is_too_large = end - parts.len() as u64 > MAX_FILL || end > 0 && ty.is_vague();
        let positions: Vec<u64> =
            if is_too_large || self.is_union(ty) { parts.keys().copied().collect() } else { (0..end).collect() };
        let assemble_part = |position| {
            let part_type = self.part_type(ty, position).unwrap_or_else(CType::unknown);
            self.assemble(&part_type, parts.remove(&position).unwrap_or(Part::Parts(BTreeMap::new())))
        };
        let mut values: Vec<Expr> = positions.into_iter().map(assemble_part).collect();
        if is_too_large || !matches!(ir_type, Type::Array(..) | Type::Record(_)) {
            let why =
                if is_too_large { unsupported::too_large("this initialiser") } else { self.type_reason(ty, &0.into()) };
            return self.host_value(why, values, ty.clone()).expr;
        }
        // An aggregate can only give a union's first member.
        if let Some(value) = values.pop_if(|_| end > 1 && self.is_union(ty)) {
            let union = self.hold("literal", Expr::new(ExprKind::Aggregate(Vec::new()), ir_type));
            let member = self.member_at(Value { expr: union.clone(), ty: ty.clone() }, end as usize - 1);
            if member.ty.is_array() {
                self.host_statement(
                    unsupported::construct("initialising an array that is a later member of a union"),
                    vec![union.clone().address(), value],
                );
            } else {
                self.emit(Stmt::assign(member.expr, value));
            }
            return union;
        }
        Expr::new(ExprKind::Aggregate(values), ir_type)
    }
}
