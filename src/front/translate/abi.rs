//! What the user's compiler decides about types: from predefined macros, flags and `#pragma pack`.

use crate::front::Unit;
use crate::front::lexer::Lexer;
use crate::front::unit::DirectiveKind;
use crate::ir::IntType;

#[derive(Clone, Debug)]
pub struct Abi {
    pub char: IntType,
    pub wide_char: IntType,
    pub long_double_size: u64,
    pub is_x86: bool,
    pub is_clang: bool,
    pub is_c23: bool,
    pub short_enums: bool,
    pub float_literals: bool,
    packing: Packing,
    /// Why no code for this target can be offloaded.
    pub refusal: Option<&'static str>,
}

/// The limit on the alignment of a record's members.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Packing {
    Natural,
    AtMost(u64),
    Unknown,
}

impl Abi {
    pub fn of(unit: &Unit) -> Abi {
        let text = |name| unit.macro_at(name, 0).map(String::from_utf8_lossy);
        let number = |name| text(name).and_then(|text| text.trim_end_matches('L').parse::<i64>().ok());
        let differs = |name, usual| number(name).is_some_and(|value| value != usual);
        let refusal =
            if differs("__SIZEOF_INT__", 4) || differs("__SIZEOF_LONG__", 8) || differs("__SIZEOF_POINTER__", 8) {
                Some("the compiler's target does not have 32-bit `int` with 64-bit `long` and pointers")
            } else if differs("__FLT_EVAL_METHOD__", 0) && differs("__FLT_EVAL_METHOD__", 16) {
                Some("the compiler evaluates floating point with excess precision, which no device has")
            } else if text("__BYTE_ORDER__").is_some_and(|order| order != "__ORDER_LITTLE_ENDIAN__") {
                Some("the compiler's target is not little-endian")
            } else {
                None
            };
        let wide_char = match text("__WCHAR_TYPE__") {
            Some(name) if name.contains("short") => IntType::UShort,
            Some(name) if name.contains("unsigned") => IntType::UInt,
            _ => IntType::Int,
        };
        Abi {
            char: IntType::Char { signed: text("__CHAR_UNSIGNED__").is_none() },
            wide_char,
            long_double_size: number("__SIZEOF_LONG_DOUBLE__").map_or(16, i64::unsigned_abs),
            is_x86: text("__x86_64__").is_some(),
            is_clang: text("__clang__").is_some(),
            is_c23: number("__STDC_VERSION__") > Some(201710),
            short_enums: number("__ARM_SIZEOF_MINIMAL_ENUM") == Some(1),
            float_literals: false,
            packing: Packing::Natural,
            refusal,
        }
    }

    pub fn read_flag(&mut self, flag: &str) {
        match flag {
            "-fshort-enums" | "-fno-short-enums" => self.short_enums = flag == "-fshort-enums",
            // clang accepts this flag and ignores it.
            "-fsingle-precision-constant" => self.float_literals = !self.is_clang,
            "-fno-single-precision-constant" => self.float_literals = false,
            "-fno-pack-struct" => self.packing = Packing::Natural,
            _ if ["-fpack-struct", "-mms-bitfields", "-fsso-struct"].iter().any(|start| flag.starts_with(start)) => {
                self.packing = Packing::Unknown;
            }
            _ => {}
        }
    }

    /// The packing in force at a token.
    pub fn packing_at(&self, unit: &Unit, token: u32) -> Packing {
        let (mut current, mut saved) = (Packing::Natural, Vec::new());
        let before = unit.directives.iter().take_while(|directive| directive.next_token <= token);
        for pragma in before.filter(|directive| directive.kind == DirectiveKind::Pragma) {
            let words = Lexer::fragment(&unit.bytes, pragma.rest.clone()).map(|word| &unit.bytes[word.range()]);
            let words: Vec<_> = words.filter(|word| !matches!(*word, b"(" | b")" | b",")).collect();
            let limit = |word: &[u8]| match str::from_utf8(word).ok().and_then(|word| word.parse::<u64>().ok()) {
                Some(0) => Packing::Natural,
                Some(limit @ (1 | 2 | 4 | 8 | 16)) => Packing::AtMost(limit),
                _ => Packing::Unknown,
            };
            current = match (&unit.bytes[pragma.name.clone()], &words[..]) {
                (b"pack", []) => Packing::Natural,
                (b"pack", [b"push", rest @ ..]) => {
                    saved.push(current);
                    rest.last().map_or(current, |word| limit(word))
                }
                (b"pack", [b"pop"]) => saved.pop().unwrap_or(current),
                (b"pack", [word]) => limit(word),
                (b"pack" | b"ms_struct" | b"scalar_storage_order" | b"options" | b"align", _) => {
                    return Packing::Unknown;
                }
                _ => current,
            };
        }
        if self.packing == Packing::Natural { current } else { self.packing }
    }
}
