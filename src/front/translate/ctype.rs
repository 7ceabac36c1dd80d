//! C's types with all that the IR's leave out: qualifiers, functions, run-time lengths and alignment.

use std::sync::Arc;

use crate::ir::{Expr, FloatType, IntType, Type};

#[derive(Clone, Debug)]
pub struct CType {
    pub kind: Kind,
    pub is_const: bool,
    pub access: Access,
    /// The alignment that a typedef asks for.
    pub align: Option<u64>,
}

/// How an object is read and written. A device can do only the plain kind.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Access {
    Plain,
    Volatile,
    Atomic,
    BitField(u64),
}

#[derive(Clone, Debug)]
pub enum Kind {
    Void,
    Int(IntType),
    Float(FloatType),
    Pointer(Arc<CType>),
    Array(Arc<CType>, Length),
    /// A position among the translator's records.
    Record(usize),
    Function(Arc<Signature>),
    /// A type that no device has, by name.
    Opaque(Arc<str>, Option<Extent>),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Extent {
    pub size: u64,
    pub align: u64,
}

#[derive(Clone, Debug)]
pub enum Length {
    Fixed(u64),
    Unknown,
    /// A `long` whose value does not change while the type is in scope.
    Variable(Arc<Expr>),
}

#[derive(Debug)]
pub struct Signature {
    pub result: CType,
    /// `None` without a prototype.
    pub params: Option<Vec<CType>>,
    pub is_variadic: bool,
}

pub const LONG_DOUBLE: &str = "long double";

impl From<Kind> for CType {
    fn from(kind: Kind) -> CType {
        CType { kind, is_const: false, access: Access::Plain, align: None }
    }
}

impl From<IntType> for CType {
    fn from(int: IntType) -> CType {
        Kind::Int(int).into()
    }
}

impl CType {
    pub fn opaque(name: &str, extent: Option<Extent>) -> CType {
        Kind::Opaque(name.into(), extent).into()
    }

    pub fn unknown() -> CType {
        CType::opaque("a type that kernlift does not know", None)
    }

    pub fn of_number(ty: &Type) -> CType {
        match ty {
            Type::Int(int) => Kind::Int(*int).into(),
            Type::Float(float) => Kind::Float(*float).into(),
            _ => CType::unknown(),
        }
    }

    pub fn function(result: CType, params: Option<Vec<CType>>, is_variadic: bool) -> CType {
        Kind::Function(Arc::new(Signature { result, params, is_variadic })).into()
    }

    pub fn pointer(self) -> CType {
        Kind::Pointer(Arc::new(self)).into()
    }

    pub fn array(self, length: Length) -> CType {
        Kind::Array(Arc::new(self), length).into()
    }

    pub fn unqualified(&self) -> CType {
        self.kind.clone().into()
    }

    /// Adds qualifiers. Those of an array belong to its elements.
    pub fn qualified(mut self, is_const: bool, access: Access) -> CType {
        match &mut self.kind {
            Kind::Array(element, _) => *element = Arc::new(CType::clone(element).qualified(is_const, access)),
            Kind::Record(_) | Kind::Opaque(..) if access == Access::Atomic => {
                return CType::opaque("an _Atomic type", None);
            }
            _ => {
                self.is_const |= is_const;
                if self.access == Access::Plain {
                    self.access = access;
                }
            }
        }
        self
    }

    /// What a parameter of this type really is.
    pub fn decayed(self) -> CType {
        match &self.kind {
            Kind::Array(element, _) => Kind::Pointer(element.clone()).into(),
            Kind::Function(_) => self.pointer(),
            _ => self,
        }
    }

    /// What a pointer points to, or an array holds.
    pub fn element(&self) -> Option<&CType> {
        match &self.kind {
            Kind::Pointer(element) | Kind::Array(element, _) => Some(element),
            _ => None,
        }
    }

    pub fn innermost(&self) -> &CType {
        if let Kind::Array(element, _) = &self.kind { element.innermost() } else { self }
    }

    pub fn as_int(&self) -> Option<IntType> {
        if let Kind::Int(int) = self.kind { Some(int) } else { None }
    }

    pub fn signature(&self) -> Option<&Arc<Signature>> {
        if let Kind::Function(signature) = &self.kind { Some(signature) } else { None }
    }

    pub fn is_arithmetic(&self) -> bool {
        matches!(self.kind, Kind::Int(_) | Kind::Float(_))
    }

    pub fn is_array(&self) -> bool {
        matches!(self.kind, Kind::Array(..))
    }

    pub fn is_void(&self) -> bool {
        matches!(self.kind, Kind::Void)
    }

    pub fn is_long_double(&self) -> bool {
        matches!(&self.kind, Kind::Opaque(name, _) if **name == *LONG_DOUBLE)
    }

    /// An array of unknown length, or a function without a prototype.
    pub fn is_vague(&self) -> bool {
        matches!(self.kind, Kind::Array(_, Length::Unknown))
            || self.signature().is_some_and(|found| found.params.is_none())
    }

    pub fn has_variable_size(&self) -> bool {
        matches!(&self.kind, Kind::Array(element, length) if matches!(length, Length::Variable(_)) || element.has_variable_size())
    }

    pub fn is_variably_modified(&self) -> bool {
        std::iter::successors(Some(self), |ty| ty.element()).any(CType::has_variable_size)
    }

    /// The outermost type of fixed size in this one, which the IR counts in.
    pub fn unit(&self) -> &CType {
        match &self.kind {
            Kind::Array(element, _) if self.has_variable_size() => element.unit(),
            _ => self,
        }
    }

    /// How many [units](Self::unit) `count` objects of this type hold.
    pub fn in_units(&self, count: Expr) -> Expr {
        match &self.kind {
            Kind::Array(element, length) if self.has_variable_size() && count.as_int() != Some(0) => {
                let length = match length {
                    Length::Fixed(length) => Expr::number((*length).into(), Type::LONG),
                    Length::Variable(length) => Expr::clone(length),
                    Length::Unknown => Expr::number(0, Type::LONG),
                };
                element.in_units(count.cast(&Type::LONG) * length)
            }
            _ => count,
        }
    }

    /// C's compatibility, or `None` where it is not known.
    pub fn is_compatible(&self, other: &CType) -> Option<bool> {
        if (self.is_const, self.access) != (other.is_const, other.access) {
            return Some(false);
        }
        match (&self.kind, &other.kind) {
            (Kind::Void, Kind::Void) => Some(true),
            (Kind::Int(a), Kind::Int(b)) => Some(a == b),
            (Kind::Float(a), Kind::Float(b)) => Some(a == b),
            (Kind::Record(a), Kind::Record(b)) => Some(a == b),
            (Kind::Array(_, Length::Fixed(a)), Kind::Array(_, Length::Fixed(b))) if a != b => Some(false),
            (Kind::Pointer(a), Kind::Pointer(b)) | (Kind::Array(a, _), Kind::Array(b, _)) => a.is_compatible(b),
            (Kind::Opaque(a, Some(_)), Kind::Opaque(b, Some(_))) => Some(a == b),
            (Kind::Opaque(_, None), _) | (_, Kind::Opaque(_, None)) | (Kind::Function(_), Kind::Function(_)) => None,
            _ => Some(false),
        }
    }
}
