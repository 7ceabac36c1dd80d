//! From C's types to their sizes, their names in messages, and the IR's types.

use std::collections::HashMap;
use std::fmt::Write;
use std::sync::{Arc, OnceLock};

use super::context::Context;
use super::ctype::{Access, CType, Extent, Kind, Length};
use crate::ir::{Field, FloatType, Layout, Record, Space, Type};

impl Context<'_> {
    pub fn scalar_extent(&self, ty: &CType) -> Option<Extent> {
        let size = match &ty.kind {
            Kind::Int(int) => int.bytes(),
            Kind::Float(FloatType::Float) => 4,
            Kind::Float(FloatType::Double) | Kind::Pointer(_) => 8,
            Kind::Opaque(_, extent) => return *extent,
            _ => return None,
        };
        Some(Extent { size, align: size })
    }

    /// The size and alignment, if they are fixed and known.
    pub fn extent(&mut self, ty: &CType) -> Option<Extent> {
        let natural = match &ty.kind {
            Kind::Array(element, Length::Fixed(length)) => {
                let element = self.extent(element)?;
                Extent { size: element.size.checked_mul(*length)?, ..element }
            }
            Kind::Record(id) => self.body(*id)?.extent?,
            _ => self.scalar_extent(ty)?,
        };
        Some(Extent { align: ty.align.unwrap_or(natural.align), ..natural })
    }

    pub fn describe(&self, ty: &CType) -> String {
        let name = match &ty.kind {
            Kind::Void => "void".into(),
            Kind::Int(int) => int.c_name().into(),
            Kind::Float(FloatType::Float) => "float".into(),
            Kind::Float(FloatType::Double) => "double".into(),
            Kind::Pointer(_) => "pointer".into(),
            Kind::Array(element, _) => format!("array of {}", self.describe(element)),
            Kind::Record(id) => {
                let record = &self.records[*id];
                record.spelling.as_ref().or(record.name.as_ref()).map_or("struct", String::as_str).into()
            }
            Kind::Function(_) => "a function".into(),
            Kind::Opaque(name, _) => name.to_string(),
        };
        match ty.access {
            Access::Plain => name,
            Access::Volatile => format!("volatile {name}"),
            Access::Atomic => format!("_Atomic {name}"),
            Access::BitField(_) => "a bit-field".into(),
        }
    }

    /// An array of variable size becomes a pointer to its units.
    pub fn lower(&mut self, ty: &CType) -> Type {
        match &ty.kind {
            _ if ty.access != Access::Plain => Type::Unsupported(self.describe(ty).into()),
            Kind::Void => Type::Void,
            Kind::Int(int) => Type::Int(*int),
            Kind::Float(float) => Type::Float(*float),
            Kind::Array(element, Length::Fixed(length)) if !ty.has_variable_size() => {
                self.lower(element).array(*length)
            }
            Kind::Array(element, _) if !ty.has_variable_size() => self.lower(element).array(0),
            Kind::Pointer(target) | Kind::Array(target, _) => {
                self.lower(target.unit()).pointer_in(Space::Private, target.innermost().is_const)
            }
            Kind::Record(id) => match self.lower_record(*id) {
                Some(record) => Type::Record(record),
                None => Type::Unsupported(format!("{} (whose layout kernlift cannot tell)", self.describe(ty)).into()),
            },
            Kind::Function(_) | Kind::Opaque(..) => Type::Unsupported(self.describe(ty).into()),
        }
    }

    fn lower_record(&mut self, id: usize) -> Option<Arc<Record>> {
        if self.is_typing || self.records[id].lowered.is_some() {
            return self.records[id].lowered.clone();
        }
        let body = self.body(id);
        if body.as_ref().is_some_and(|body| body.extent.is_none()) {
            return None;
        }
        let shape = self.shape(id);
        let info = &mut self.records[id];
        if let Some(known) = self.records_by_shape.get(&shape) {
            return Some(info.lowered.insert(known.clone()).clone());
        }
        let record = Arc::new(Record {
            name: info.name.clone().unwrap_or_else(|| "anonymous".into()),
            spelling: info.spelling.clone(),
            is_union: info.is_union,
            span: info.span,
            layout: OnceLock::new(),
        });
        info.lowered = Some(record.clone());
        self.records_by_shape.insert(shape, record.clone());
        if let Some(body) = body {
            let Extent { size, align } = body.extent?;
            let fields = body.members.iter().map(|member| Field {
                name: member.name.clone(),
                ty: self.lower(&member.ty),
                offset: member.offset,
            });
            _ = record.layout.set(Layout { size, align, fields: fields.collect() });
        }
        Some(record)
    }

    /// A text that is equal for two records, of any units, if they and all that they lead to have equal definitions.
    fn shape(&mut self, id: usize) -> String {
        let (mut text, mut queue, mut numbers) = (String::new(), vec![id], HashMap::from([(id, 0)]));
        let mut done = 0;
        while let Some(&id) = queue.get(done) {
            done += 1;
            let body = self.body(id);
            let info = &self.records[id];
            _ = write!(
                text,
                "{:?}",
                (&info.name, &info.spelling, info.is_union, body.as_ref().map(|body| body.extent))
            );
            for member in body.iter().flat_map(|body| &body.members) {
                _ = write!(text, ";{} {}", member.name, member.offset);
                for ty in std::iter::successors(Some(&member.ty), |ty| ty.element()) {
                    _ = write!(text, " {:?}", (ty.is_const, ty.access));
                    _ = match &ty.kind {
                        Kind::Pointer(_) => write!(text, "*"),
                        Kind::Array(_, length) => write!(text, "{length:?}"),
                        Kind::Function(_) => write!(text, "()"),
                        Kind::Record(inner) => {
                            let number = numbers.entry(*inner).or_insert_with(|| {
                                queue.push(*inner);
                                queue.len() - 1
                            });
                            write!(text, "#{number}")
                        }
                        other => write!(text, "{other:?}"),
                    };
                }
            }
        }
        blake3::hash(text.as_bytes()).to_string()
    }
}
