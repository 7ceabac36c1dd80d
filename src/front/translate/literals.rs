//! The values and types of numbers, characters and strings.

use super::context::{Context, Value};
use super::ctype::{CType, Length};
use super::unsupported;
use crate::front::lexer::{Piece, literal_bytes, literal_pieces};
use crate::ir::{Expr, ExprKind, FloatType, IntType, Type};

impl Context<'_> {
    pub fn literal(&mut self, text: &[u8]) -> Value {
        let number = String::from_utf8_lossy(text).replace('\'', "").to_ascii_lowercase();
        let value = if text.ends_with(b"'") { self.character(text) } else { integer(&number) };
        value.map(Value::number).or_else(|| self.float(&number)).unwrap_or_else(|| {
            let why = unsupported::construct(&format!("the literal `{}`", String::from_utf8_lossy(text)));
            self.host_value(why, Vec::new(), CType::unknown())
        })
    }

    fn float(&mut self, text: &str) -> Option<Value> {
        let suffixes = [("f32x", Type::DOUBLE), ("f32", Type::FLOAT), ("f64", Type::DOUBLE), ("f", Type::FLOAT)];
        if let Some(digits) = text.strip_suffix('l') {
            // The operands are what converting the literal gives, for `narrowed` to find.
            let narrow = |float| Some(Expr::float(parse_float(digits, float, true)?, Type::Float(float)));
            let operands =
                narrow(FloatType::Float).zip(narrow(FloatType::Double)).map_or(Vec::new(), |(a, b)| vec![a, b]);
            parse_float(digits, FloatType::Double, false)?;
            let ty = self.long_double();
            let why = self.type_reason(&ty, &0.into());
            return Some(self.host_value(why, operands, ty));
        }
        let plain = if self.abi().float_literals { Type::FLOAT } else { Type::DOUBLE };
        let suffixed = suffixes.into_iter().find_map(|(suffix, ty)| Some((text.strip_suffix(suffix)?, ty)));
        let (digits, ty @ Type::Float(float)) = suffixed.unwrap_or((text, plain)) else { return None };
        Some(Value::number(Expr::float(parse_float(digits, float, false)?, ty)))
    }

    fn character(&self, text: &[u8]) -> Option<Expr> {
        let (element, units) = self.code_units(&[text]);
        match (text[0], &units[..]) {
            (b'\'', [unit]) => Some(Expr::number(*unit, Type::INT)),
            (b'\'', [_, _, ..]) => {
                Some(Expr::number(units.iter().fold(0, |all, unit| (all << 8 | unit & 0xFF) & 0xFFFF_FFFF), Type::INT))
            }
            (_, [unit]) => {
                Some(Expr::number(*unit, Type::Int(if element.bytes() == 1 { IntType::UChar } else { element })))
            }
            _ => None,
        }
    }

    /// The element type and the elements of adjacent literals, without the final zero.
    pub fn code_units(&self, literals: &[&[u8]]) -> (IntType, Vec<i128>) {
        let wide = literals.iter().find_map(|literal| match literal {
            [b'L', ..] => Some(self.abi().wide_char),
            [b'U', ..] => Some(IntType::UInt),
            [b'u', b'"' | b'\'', ..] => Some(IntType::UShort),
            _ => None,
        });
        let element = wide.unwrap_or(self.abi().char);
        let units = literals.iter().flat_map(|literal| match wide {
            Some(wide) => wide_units(literal, wide),
            None => literal_bytes(literal).into_iter().map(u32::from).collect(),
        });
        (element, units.map(|unit| element.wrap(unit.into())).collect())
    }

    pub fn string(&mut self, literals: &[&[u8]]) -> Value {
        let (element, units) = self.code_units(literals);
        self.host_value(
            unsupported::string(),
            Vec::new(),
            CType::from(element).array(Length::Fixed(units.len() as u64 + 1)),
        )
    }
}

/// What a `long double` literal gives when it is converted at once.
pub fn narrowed(value: &Value, ty: &Type) -> Option<Expr> {
    let ExprKind::Unsupported(_, operands) = &value.expr.kind else { return None };
    let is_literal = value.ty.is_long_double()
        && operands.len() == 2
        && operands.iter().all(|operand| matches!(operand.kind, ExprKind::Float(_)));
    operands.iter().find(|operand| is_literal && operand.ty == *ty).cloned()
}

fn wide_units(literal: &[u8], element: IntType) -> Vec<u32> {
    let mut units = Vec::new();
    for run in literal_pieces(literal).chunk_by(|a, b| matches!((a, b), (Piece::Byte(_), Piece::Byte(_)))) {
        let bytes: Vec<u8> =
            run.iter().filter_map(|piece| if let Piece::Byte(byte) = piece { Some(*byte) } else { None }).collect();
        let text = match run[0] {
            Piece::Value(value) => {
                units.push(value);
                continue;
            }
            Piece::Universal(letter) => letter.to_string(),
            Piece::Byte(_) => String::from_utf8_lossy(&bytes).into(),
        };
        match element {
            IntType::UShort => units.extend(text.encode_utf16().map(u32::from)),
            _ => units.extend(text.chars().map(u32::from)),
        }
    }
    units
}

fn integer(text: &str) -> Option<Expr> {
    use IntType::*;
    let digits = text.trim_end_matches(['u', 'l']);
    let suffix = &text[digits.len()..];
    let (radix, digits) = match digits.as_bytes() {
        [b'0', b'x', ..] => (16, &digits[2..]),
        [b'0', b'b', ..] => (2, &digits[2..]),
        [b'0', ..] => (8, digits),
        _ => (10, digits),
    };
    let value = i128::from(u64::from_str_radix(digits, radix).ok()?);
    let is_allowed =
        |int: &IntType| if suffix.contains('u') { !int.is_signed() } else { int.is_signed() || radix != 10 };
    let candidates = [Int, UInt, Long, ULong, LongLong, ULongLong].into_iter().skip(2 * suffix.matches('l').count());
    candidates.filter(is_allowed).find(|int| value <= int.range().1).map(|int| Expr::number(value, Type::Int(int)))
}

/// The correctly rounded value. `via_long_double` gives none if rounding twice might give another.
fn parse_float(text: &str, float: FloatType, via_long_double: bool) -> Option<f64> {
    let decimal = |text: &str| match float {
        FloatType::Float => text.parse::<f32>().ok().map(f64::from),
        FloatType::Double => text.parse::<f64>().ok(),
    };
    let (mantissa, exponent, radix) = match text.strip_prefix("0x") {
        Some(hex) => hex.split_once('p').map(|(mantissa, exponent)| (mantissa, exponent, 16))?,
        None if !text.contains(['.', 'e']) => return None,
        None if !via_long_double => return decimal(text),
        None => text.split_once('e').map_or((text, "0", 10), |(mantissa, exponent)| (mantissa, exponent, 10)),
    };
    let (digits, shift) = leading_digits(mantissa, radix)?;
    let exponent = i64::from(exponent.parse::<i32>().ok()?);
    let rounded = |digits: u128| match radix {
        16 => Some(round_binary(digits, exponent + 4 * shift, float)),
        _ => decimal(&format!("{digits}e{}", exponent + shift)),
    };
    let slack = if via_long_double { digits >> 63 } else { 0 };
    rounded(digits - slack).filter(|&low| Some(low) == rounded(digits + slack))
}

/// A mantissa as about 100 bits and a power of the radix. The lowest bit records dropped digits.
fn leading_digits(mantissa: &str, radix: u32) -> Option<(u128, i64)> {
    const FULL: u128 = 1 << 100;
    let (whole, fraction) = mantissa.split_once('.').unwrap_or((mantissa, ""));
    let (mut digits, mut shift) = (0, -(fraction.len() as i64));
    for letter in whole.chars().chain(fraction.chars()) {
        let digit = u128::from(letter.to_digit(radix)?);
        if digits < FULL {
            digits = digits * u128::from(radix) + digit;
        } else {
            (digits, shift) = (digits | u128::from(digit != 0), shift + 1);
        }
    }
    while (1..FULL).contains(&digits) {
        (digits, shift) = (digits * u128::from(radix), shift - 1);
    }
    Some((digits, shift))
}

/// `digits` times 2 to the `exponent`, rounded to nearest with ties to even.
fn round_binary(digits: u128, exponent: i64, float: FloatType) -> f64 {
    let (precision, lowest) = if float == FloatType::Float { (24, -149) } else { (53, -1074) };
    let dropped = (i64::from(128 - digits.leading_zeros()) - precision).max(lowest - exponent);
    if digits == 0 || dropped > 120 {
        return 0.0;
    }
    let (kept, rest, half) = (digits >> dropped, digits & ((1 << dropped) - 1), 1 << (dropped - 1));
    let kept = kept + u128::from(rest > half || rest == half && kept & 1 == 1);
    // Two factors, because the power alone may be out of range.
    let scale = (exponent + dropped).min(2000);
    let power = |exponent: i64| f64::from_bits(((exponent + 1023) as u64) << 52);
    kept as f64 * power(scale / 2) * power(scale - scale / 2)
}
