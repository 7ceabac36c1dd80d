//! Types and declarators.

use super::Printer;
use crate::ir::{FloatType, Pointer, Space, Type};

impl Printer {
    pub(super) fn type_name(&mut self, ty: &Type) -> String {
        self.declarator(ty, "", false)
    }

    /// The declaration of `inner`, which is a name or empty, as a `ty`.
    pub(super) fn declarator(&mut self, ty: &Type, inner: &str, is_const: bool) -> String {
        self.qualified(ty, inner, is_const, Space::Private)
    }

    fn qualified(&mut self, ty: &Type, inner: &str, is_const: bool, space: Space) -> String {
        let constness = if is_const && space != Space::Constant { "const " } else { "" };
        let base = match ty {
            Type::Array(element, length) => {
                let inner = if inner.starts_with('*') { format!("({inner})") } else { inner.into() };
                return self.qualified(element, &format!("{inner}[{length}]"), is_const, space);
            }
            Type::Pointer(_) if space != Space::Private => "long".into(),
            Type::Pointer(pointer) => {
                let target = if self.is_opaque(pointer) { &Type::Void } else { &pointer.target };
                return self.qualified(target, &format!("*{constness}{inner}"), pointer.is_const, pointer.space);
            }
            Type::Void => "void".into(),
            Type::Int(int) => (self.dialect.int)(*int).into(),
            Type::Float(FloatType::Float) => "float".into(),
            Type::Float(FloatType::Double) => "double".into(),
            Type::Record(record) => self.record_name(record),
            Type::Unsupported(words) => words.to_string(),
            Type::Named(name) => name.to_string(),
        };
        self.note_type(ty);
        let gap = if inner.is_empty() || inner.starts_with('[') { "" } else { " " };
        format!("{}{constness}{base}{gap}{inner}", (self.dialect.space)(space)).trim_end().into()
    }

    /// Whether the pointer is printed as `void *`, for want of a name for its target.
    pub(super) fn is_opaque(&self, pointer: &Pointer) -> bool {
        let mut target = pointer.target.innermost();
        while let (Type::Pointer(inner), Space::Private) = (target, pointer.space) {
            target = inner.target.innermost();
        }
        match target {
            _ if self.dialect.is_prose => false,
            Type::Record(record) if self.home.is_device() => record.layout.get().is_none(),
            Type::Record(record) => !self.home.names_record(record),
            other => matches!(other, Type::Unsupported(_)),
        }
    }

    /// The name of an opaque pointer's real type.
    pub(super) fn transparent_name(&mut self, pointer: &Pointer) -> String {
        self.qualified(&pointer.target, "*", pointer.is_const, pointer.space)
    }
}
