//! C's types on an LP64 host.

use std::sync::{Arc, OnceLock};

use crate::base::Span;

/// Enums are their underlying integer type; typedefs are resolved.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Type {
    Void,
    Int(IntType),
    Float(FloatType),
    Pointer(Arc<Pointer>),
    Array(Arc<Type>, u64),
    Record(Arc<Record>),
    /// A type that no device has, in the user's words: "long double", "volatile int", "a function".
    Unsupported(Arc<str>),
    /// In generated code, a type of the runtime, by its C name.
    Named(&'static str),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum IntType {
    Bool,
    /// Plain `char`, signed or not as the user's compiler has it.
    Char {
        signed: bool,
    },
    SChar,
    UChar,
    Short,
    UShort,
    Int,
    UInt,
    Long,
    ULong,
    LongLong,
    ULongLong,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum FloatType {
    Float,
    Double,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Pointer {
    pub target: Type,
    /// The target (for an array, its elements) is `const`.
    pub is_const: bool,
    pub space: Space,
}

/// Where a pointer points on a device. The user's C and the launchers have only `Private`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Space {
    #[default]
    Private,
    Global,
    Local,
    Constant,
}

/// A struct or union. Two records are the same type only if they are the same allocation.
pub struct Record {
    /// The typedef name or tag, for generated code; "anonymous" if it has neither.
    pub name: String,
    /// How C names it at file scope ("struct csr", "vec3"), if it can.
    pub spelling: Option<String>,
    pub is_union: bool,
    pub span: Span,
    /// Set once the definition is read, so that a record can point to itself.
    pub layout: OnceLock<Layout>,
}

#[derive(Debug)]
pub struct Layout {
    pub size: u64,
    pub align: u64,
    pub fields: Vec<Field>,
}

/// A member. A bit-field has an unsupported type, and a flexible array has length 0.
#[derive(Debug)]
pub struct Field {
    /// Empty for an anonymous struct or union.
    pub name: String,
    pub ty: Type,
    pub offset: u64,
}

impl IntType {
    pub fn bytes(self) -> u64 {
        use IntType::*;
        match self {
            Bool | Char { .. } | SChar | UChar => 1,
            Short | UShort => 2,
            Int | UInt => 4,
            Long | ULong | LongLong | ULongLong => 8,
        }
    }

    pub fn is_signed(self) -> bool {
        use IntType::*;
        matches!(self, Char { signed: true } | SChar | Short | Int | Long | LongLong)
    }

    /// The least and the greatest value.
    pub fn range(self) -> (i128, i128) {
        let bits = self.bytes() * 8;
        match self {
            IntType::Bool => (0, 1),
            _ if self.is_signed() => (-(1 << (bits - 1)), (1 << (bits - 1)) - 1),
            _ => (0, (1 << bits) - 1),
        }
    }

    /// What converting `value` to this type gives.
    pub fn wrap(self, value: i128) -> i128 {
        let (min, max) = self.range();
        match self {
            IntType::Bool => (value != 0).into(),
            _ => value.wrapping_sub(min).rem_euclid(max - min + 1) + min,
        }
    }

    pub fn c_name(self) -> &'static str {
        match self {
            IntType::Bool => "_Bool",
            IntType::Char { .. } => "char",
            IntType::SChar => "signed char",
            IntType::UChar => "unsigned char",
            IntType::Short => "short",
            IntType::UShort => "unsigned short",
            IntType::Int => "int",
            IntType::UInt => "unsigned",
            IntType::Long => "long",
            IntType::ULong => "unsigned long",
            IntType::LongLong => "long long",
            IntType::ULongLong => "unsigned long long",
        }
    }

    pub fn promoted(self) -> IntType {
        self.max(IntType::Int)
    }

    pub fn to_unsigned(self) -> IntType {
        use IntType::*;
        match self {
            Char { .. } | SChar => UChar,
            Short => UShort,
            Int => UInt,
            Long => ULong,
            LongLong => ULongLong,
            unsigned => unsigned,
        }
    }

    /// C's usual arithmetic conversions.
    pub fn common(self, other: IntType) -> IntType {
        let (a, b) = (self.promoted(), other.promoted());
        let (low, high) = (a.min(b), a.max(b));
        if !low.is_signed() && low.bytes() == high.bytes() { high.to_unsigned() } else { high }
    }
}

impl Type {
    pub const BOOL: Type = Type::Int(IntType::Bool);
    pub const UCHAR: Type = Type::Int(IntType::UChar);
    pub const INT: Type = Type::Int(IntType::Int);
    pub const UINT: Type = Type::Int(IntType::UInt);
    pub const LONG: Type = Type::Int(IntType::Long);
    pub const ULONG: Type = Type::Int(IntType::ULong);
    pub const FLOAT: Type = Type::Float(FloatType::Float);
    pub const DOUBLE: Type = Type::Float(FloatType::Double);

    pub fn pointer(self) -> Type {
        self.pointer_in(Space::Private, false)
    }

    pub fn pointer_in(self, space: Space, is_const: bool) -> Type {
        Type::Pointer(Arc::new(Pointer { target: self, is_const, space }))
    }

    pub fn array(self, length: u64) -> Type {
        Type::Array(Arc::new(self), length)
    }

    pub fn as_int(&self) -> Option<IntType> {
        if let Type::Int(int) = self { Some(*int) } else { None }
    }

    pub fn as_pointer(&self) -> Option<&Pointer> {
        if let Type::Pointer(pointer) = self { Some(pointer) } else { None }
    }

    pub fn is_int(&self) -> bool {
        matches!(self, Type::Int(_))
    }

    /// Whether the conversion keeps every value.
    pub fn fits_in(&self, to: &Type) -> bool {
        match (self, to) {
            (Type::Int(from), Type::Int(to)) => to.range().0 <= from.range().0 && from.range().1 <= to.range().1,
            (Type::Int(_), Type::Float(_)) => self.size() < to.size(),
            (Type::Float(from), Type::Float(to)) => from <= to,
            _ => false,
        }
    }

    pub fn is_float(&self) -> bool {
        matches!(self, Type::Float(_))
    }

    pub fn is_pointer(&self) -> bool {
        matches!(self, Type::Pointer(_))
    }

    pub fn is_arithmetic(&self) -> bool {
        self.is_int() || self.is_float()
    }

    pub fn is_scalar(&self) -> bool {
        self.is_arithmetic() || self.is_pointer()
    }

    /// What a pointer points to, or an array holds.
    pub fn element(&self) -> Option<&Type> {
        match self {
            Type::Pointer(pointer) => Some(&pointer.target),
            Type::Array(element, _) => Some(element),
            _ => None,
        }
    }

    /// The type inside all array levels.
    pub fn innermost(&self) -> &Type {
        if let Type::Array(element, _) = self { element.innermost() } else { self }
    }

    pub fn fields(&self) -> &[Field] {
        match self {
            Type::Record(record) => record.layout.get().map_or(&[], |layout| &layout.fields),
            _ => &[],
        }
    }

    /// The size in bytes, unless the type is incomplete or unsupported.
    pub fn size(&self) -> Option<u64> {
        match self {
            Type::Int(int) => Some(int.bytes()),
            Type::Float(FloatType::Float) => Some(4),
            Type::Float(FloatType::Double) | Type::Pointer(_) => Some(8),
            Type::Array(element, length) => element.size()?.checked_mul(*length),
            Type::Record(record) => record.layout.get().map(|layout| layout.size),
            Type::Void | Type::Unsupported(_) | Type::Named(_) => None,
        }
    }

    /// 1 if the type is incomplete or unsupported.
    pub fn alignment(&self) -> u64 {
        match self.innermost() {
            Type::Record(record) => record.layout.get().map_or(1, |layout| layout.align.max(1)),
            scalar => scalar.size().unwrap_or(1),
        }
    }

    /// Whether a value of this type holds one that passes `test`, itself included. Pointers are not followed.
    pub fn holds(&self, test: &impl Fn(&Type) -> bool) -> bool {
        test(self.innermost()) || self.innermost().fields().iter().any(|field| field.ty.holds(test))
    }

    pub fn promoted(&self) -> Type {
        self.as_int().map_or_else(|| self.clone(), |int| Type::Int(int.promoted()))
    }

    /// C's usual arithmetic conversions. For other types it is the first.
    pub fn common(&self, other: &Type) -> Type {
        match (self, other) {
            (Type::Int(a), Type::Int(b)) => Type::Int(a.common(*b)),
            (Type::Float(a), Type::Float(b)) => Type::Float(*a.max(b)),
            (Type::Int(_), Type::Float(_)) => other.clone(),
            _ => self.clone(),
        }
    }
}

impl PartialEq for Record {
    fn eq(&self, other: &Self) -> bool {
        std::ptr::eq(self, other)
    }
}

impl Eq for Record {}

impl std::hash::Hash for Record {
    fn hash<H: std::hash::Hasher>(&self, state: &mut H) {
        self.name.hash(state);
    }
}

impl std::fmt::Debug for Record {
    fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(out, "record {}", self.name)
    }
}
