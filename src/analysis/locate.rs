//! Symbolic addresses: which array a place is in, and where.

use super::cond::Cond;
use super::execute::Executor;
use super::poly::{Poly, gcd};
use super::trace::{Access, Array, Residue};
use super::value::{Indexing, State, Target, Value};
use crate::base::{Code, Diagnostic};
use crate::ir::{BinaryOp, Expr, ExprKind, Type};

impl<'a> Executor<'a> {
    /// Whether a place is reached by address, rather than being a variable with a tracked value.
    pub fn is_memory(&self, place: &Expr) -> bool {
        let holds_array =
            |ty: &Type| ty.holds(&|part| part.fields().iter().any(|field| matches!(field.ty, Type::Array(..))));
        let is_stored = |var: &crate::ir::Var| {
            self.in_memory.contains(var)
                || var.constant.is_some()
                || matches!(var.ty, Type::Array(..))
                || holds_array(&var.ty)
        };
        place.is_indirect() || place.root_var().is_some_and(is_stored)
    }

    pub fn locate(&mut self, place: &'a Expr, state: &State) -> Vec<Target> {
        match &place.kind {
            ExprKind::Var(var) if !var.ty.is_pointer() => {
                vec![Target::start_of(self.array(Array::Private(var.clone())))]
            }
            ExprKind::Field(base, position) => {
                let offset = i128::from(base.ty.fields()[*position].offset);
                self.locate(base, state)
                    .into_iter()
                    .map(|target| Target { offset: target.offset + offset, ..target })
                    .collect()
            }
            ExprKind::Index(base, index) => {
                let mut targets =
                    if base.ty.is_pointer() { self.targets(base, state) } else { self.locate(base, state) };
                let size = i128::from(place.ty.size().unwrap_or(1));
                let is_wide = index.ty.size() == Some(8);
                // Addresses wrap like 64-bit subscripts, so those need not fit.
                let step = if is_wide {
                    let step = self.integer(index, state);
                    self.rely_on(&step);
                    step.poly
                } else {
                    self.exact(index, state)
                };
                let indexing = match () {
                    _ if step.as_constant().is_some() => Indexing::Plain,
                    _ if is_wide || matches!(place.ty, Type::Array(..)) => Indexing::Wide,
                    _ if step
                        .terms()
                        .any(|(monomial, c)| monomial.len() > 1 || (monomial.len() == 1 && c.abs() > 1)) =>
                    {
                        Indexing::Int(size)
                    }
                    _ => Indexing::Plain,
                };
                for target in &mut targets {
                    target.offset = &target.offset + &step * size;
                    target.indexing = target.indexing.max(indexing);
                }
                targets
            }
            // A temporary, such as a compound literal.
            _ => {
                if place.ty.is_pointer() {
                    self.lose(place, format!("the address of the pointer `{place}` is taken"));
                } else {
                    self.evaluate(place, state);
                }
                Vec::new()
            }
        }
    }

    fn targets(&mut self, pointer: &'a Expr, state: &State) -> Vec<Target> {
        match self.evaluate(pointer, state) {
            Value::Pointer(targets) => targets,
            _ => {
                self.lose(pointer, format!("where `{pointer}` points cannot be followed"));
                Vec::new()
            }
        }
    }

    fn lose(&mut self, pointer: &Expr, message: String) {
        let help = "keep pointers in plain variables, and derive each from one parameter or global";
        self.fail(Diagnostic::error(Code::UnknownPointer, pointer.span, message).help(help));
    }

    pub fn record(&mut self, place: &'a Expr, targets: &[Target], is_write: bool, state: &State) {
        for target in targets {
            // Using a pointer with one target shows that it is set.
            let when = if targets.len() == 1 { Cond::TRUE } else { target.when.clone() };
            let Some(State { path, .. }) = State { path: state.path.clone(), ..State::default() }.assuming(when) else {
                continue;
            };
            self.trace.accesses.push(Access {
                place,
                array: target.array,
                rows: target.rows.clone(),
                offset: target.offset.clone(),
                size: place.ty.size().unwrap_or(1).into(),
                is_write,
                loops: self.open_loops.clone(),
                path,
                int_scale: if let Indexing::Int(scale) = target.indexing { Some(scale) } else { None },
            });
        }
    }

    pub fn load(&mut self, place: &'a Expr, state: &State) -> Value {
        let targets = self.locate(place, state);
        self.record(place, &targets, false, state);
        match (&place.ty, &targets[..]) {
            (Type::Pointer(pointer), _) => {
                Value::Pointer(targets.iter().filter_map(|slot| self.row(place, slot, &pointer.target)).collect())
            }
            (Type::Int(int), [target]) => {
                let array = &self.trace.arrays[target.array];
                let cell = Residue::of(&target.offset, int.bytes().into());
                let poly = match array {
                    Array::Private(var) => {
                        let table = var.constant.as_ref().filter(|_| *var.ty.innermost() == place.ty);
                        let Some(table) = table else { return Value::Other };
                        self.trace.symbols.unknown(target.offset.varies(), table_range(table).unwrap_or(int.range()))
                    }
                    _ if self.written.iter().any(|(other, write)| other == array && write.may_meet(cell)) => {
                        return Value::Other;
                    }
                    _ => self.trace.symbols.load(
                        target.array,
                        [&target.rows[..], std::slice::from_ref(&target.offset)].concat(),
                        *int,
                    ),
                };
                Value::Int(poly.into())
            }
            _ => Value::Other,
        }
    }

    /// What the pointer stored at `slot` points to.
    fn row(&mut self, place: &Expr, slot: &Target, element: &Type) -> Option<Target> {
        let table = &self.trace.arrays[slot.array];
        let start = slot.offset.constant_part();
        let stride = gcd(table.element().size().unwrap_or(8).into(), (&slot.offset - start).content());
        let offset = start.rem_euclid(stride.max(1));
        let sibling = |array: &Array| match array {
            Array::Rows { table, stride, offset, .. } if *table == slot.array => Some((*stride, *offset)),
            _ => None,
        };
        let is_irregular = self.trace.arrays.iter().filter_map(sibling).any(|(other, _)| other != stride);
        if matches!(table, Array::Private(_)) || stride % 8 != 0 || offset % 8 != 0 || is_irregular {
            self.lose(place, format!("the pointer `{place}` is stored where it cannot be followed"));
            return None;
        }
        let name = match &place.kind {
            ExprKind::Field(base, position) => format!("{}[].{}", table.name(), base.ty.fields()[*position].name),
            _ => format!("{}[]", table.name()),
        };
        let array = match self.trace.arrays.iter().position(|array| sibling(array) == Some((stride, offset))) {
            Some(known) => known,
            None => self.array(Array::Rows { table: slot.array, stride, offset, element: element.clone(), name }),
        };
        let rows = [&slot.rows[..], std::slice::from_ref(&slot.offset)].concat();
        Some(Target { when: slot.when.clone(), rows, ..Target::start_of(array) })
    }

    pub fn is_not_null(&mut self, pointer: &'a Expr, state: &State) -> Cond {
        let targets = self.targets(pointer, state);
        Cond::any(targets.into_iter().map(|target| {
            let is_set = match self.trace.arrays[target.array].clone() {
                Array::Host(var) => {
                    self.trace.null_tested.insert(target.array);
                    self.host_test(var.get().differs(0))
                }
                Array::Rows { .. } => self.unknown_cond(),
                Array::Private(_) => Cond::TRUE,
            };
            Cond::all([target.when, is_set])
        }))
    }

    /// The bytes from `b` to `a`. The device keeps distances only within one array.
    pub fn pointer_gap(&mut self, a: &'a Expr, b: &'a Expr, state: &State) -> Option<Poly> {
        let (first, second) = (self.targets(a, state), self.targets(b, state));
        if first.iter().any(|x| second.iter().any(|y| x.array != y.array)) {
            self.lose(a, format!("`{a}` and `{b}` are compared, but are not known to point into one array"));
        }
        match (&first[..], &second[..]) {
            ([x], [y]) if x.rows == y.rows && x.when == Cond::TRUE && y.when == Cond::TRUE => {
                Some(&x.offset - &y.offset)
            }
            _ => None,
        }
    }

    pub fn compare_pointers(&mut self, op: BinaryOp, a: &'a Expr, b: &'a Expr, state: &State) -> Cond {
        let is_null = |pointer: &Expr| pointer.without_casts().as_int().is_some();
        if is_null(a) || is_null(b) {
            let is_set = self.is_not_null(if is_null(a) { b } else { a }, state);
            return if op == BinaryOp::Eq { is_set.negated() } else { is_set };
        }
        self.pointer_gap(a, b, state).map_or_else(|| self.unknown_cond(), |gap| Cond::comparing(op, gap))
    }
}

/// The least and greatest entry of a table of integers, whose missing entries are 0.
fn table_range(table: &Expr) -> Option<(i128, i128)> {
    match &table.kind {
        ExprKind::Aggregate(entries) => entries
            .iter()
            .try_fold((0, 0), |(low, high), entry| table_range(entry).map(|(a, b)| (a.min(low), b.max(high)))),
        _ => table.as_int().map(|value| (value, value)),
    }
}
