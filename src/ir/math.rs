//! The functions that an [`ExprKind::Math`](super::ExprKind::Math) can name.

use super::{IntType, Type};

/// A signature. `T` is `float` or `double`; `I` is `int`, `long` or `long long`; `U` is one of their unsigned types.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Shape {
    /// `T f(T, ...)`, with this many arguments.
    Real(usize),
    /// `T f(T, integer)`.
    Scale(IntType),
    /// `integer f(T)`.
    ToInteger(IntType),
    /// `int f(T, ...)`, with this many arguments: a macro of C that serves both types under one name.
    /// The result is 1 or 0, except that `isinf_sign` gives -1 for negative infinity.
    Test(usize),
    /// `I f(I)`.
    Magnitude,
    /// `int f(U)`: a builtin of gcc and clang.
    Bits,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct MathFunction {
    pub name: &'static str,
    pub shape: Shape,
    /// The result is exact or correctly rounded, so a device can give the host's bits.
    pub is_exact: bool,
}

macro_rules! table {
    ($($shape:expr, $is_exact:literal: $($name:ident)*;)*) => {
        &[$($(MathFunction { name: stringify!($name), shape: $shape, is_exact: $is_exact },)*)*]
    };
}

pub const FUNCTIONS: &[MathFunction] = table! {
    Shape::Real(1), false: acos asin atan cos sin tan acosh asinh atanh cosh sinh tanh;
    Shape::Real(1), false: exp exp2 exp10 expm1 log log10 log1p log2 cbrt erf erfc lgamma tgamma;
    Shape::Real(1), true: sqrt fabs logb ceil floor nearbyint rint round trunc;
    Shape::Real(2), false: atan2 hypot pow;
    Shape::Real(2), true: fmod remainder copysign nextafter fdim fmax fmin;
    Shape::Real(3), true: fma;
    Shape::Scale(IntType::Int), true: ldexp scalbn;
    Shape::Scale(IntType::Long), true: scalbln;
    Shape::ToInteger(IntType::Int), true: ilogb;
    Shape::ToInteger(IntType::Long), true: lrint lround;
    Shape::ToInteger(IntType::LongLong), true: llrint llround;
    Shape::Test(1), true: isnan isinf isinf_sign isfinite isnormal signbit;
    Shape::Test(2), true: isgreater isgreaterequal isless islessequal islessgreater isunordered;
    Shape::Magnitude, true: abs;
    Shape::Bits, true: popcount clz ctz;
};

pub fn find(name: &str) -> Option<&'static MathFunction> {
    FUNCTIONS.iter().find(|function| function.name == name)
}

impl MathFunction {
    /// C's name for the form whose first argument has this type. Those of [`Shape::Bits`] lack their `__builtin_`.
    pub fn c_name(&self, first: &Type) -> String {
        let longs = match first.as_int() {
            Some(IntType::Long | IntType::ULong) => "l",
            Some(IntType::LongLong | IntType::ULongLong) => "ll",
            _ => "",
        };
        match self.shape {
            Shape::Magnitude => format!("{longs}{}", self.name),
            Shape::Bits => format!("{}{longs}", self.name),
            Shape::Test(_) => self.name.into(),
            _ if *first == Type::FLOAT => format!("{}f", self.name),
            _ => self.name.into(),
        }
    }
}
