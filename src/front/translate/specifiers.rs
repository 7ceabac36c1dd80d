//! Declaration specifiers and attributes.

use lang_c::ast::*;
use lang_c::span::Node;

use super::Checked;
use super::context::{Context, Symbol};
use super::ctype::{Access, CType, Extent, Kind, LONG_DOUBLE};
use super::syntax::ENUM_BASE;
use crate::ir::{FloatType, IntType};

/// The type of a variable that takes its initialiser's.
pub const AUTO_TYPE: &str = "__auto_type";

/// What lang-c has two enums for.
#[derive(Clone, Copy)]
pub enum Specifier<'n> {
    Type(&'n Node<TypeSpecifier>),
    Qualifier(&'n TypeQualifier),
    Storage(&'n StorageClassSpecifier),
    Attributes(&'n [Node<Extension>]),
}

impl<'n> From<&'n Node<DeclarationSpecifier>> for Specifier<'n> {
    fn from(node: &'n Node<DeclarationSpecifier>) -> Self {
        match &node.node {
            DeclarationSpecifier::TypeSpecifier(ty) => Specifier::Type(ty),
            DeclarationSpecifier::TypeQualifier(qualifier) => Specifier::Qualifier(&qualifier.node),
            DeclarationSpecifier::StorageClass(storage) => Specifier::Storage(&storage.node),
            DeclarationSpecifier::Extension(attributes) => Specifier::Attributes(attributes),
            DeclarationSpecifier::Function(_) | DeclarationSpecifier::Alignment(_) => Specifier::Attributes(&[]),
        }
    }
}

impl<'n> From<&'n Node<SpecifierQualifier>> for Specifier<'n> {
    fn from(node: &'n Node<SpecifierQualifier>) -> Self {
        match &node.node {
            SpecifierQualifier::TypeSpecifier(ty) => Specifier::Type(ty),
            SpecifierQualifier::TypeQualifier(qualifier) => Specifier::Qualifier(&qualifier.node),
            SpecifierQualifier::Extension(attributes) => Specifier::Attributes(attributes),
        }
    }
}

pub struct Specified {
    pub ty: CType,
    pub storage: Option<StorageClassSpecifier>,
    pub attributes: Attributes,
}

#[derive(Clone, Default)]
pub struct Attributes {
    pub is_packed: bool,
    pub align: Option<u64>,
    pub has_cleanup: bool,
    pub enum_base: Option<IntType>,
    /// The size in bytes that `mode` gives an integer.
    pub mode: Option<u64>,
    /// What the type is, if an attribute makes its layout unknown.
    pub unknown: Option<&'static str>,
}

const ODD_LAYOUT: &str = "a type with a layout attribute";

impl Attributes {
    /// The base type of a declaration as these attributes change it.
    pub fn applied_to(&self, ty: CType) -> CType {
        match (self.unknown, self.mode, ty.as_int()) {
            (Some(name), ..) => CType::opaque(name, None),
            (_, Some(bytes), Some(int)) => CType { kind: Kind::Int(int_of_size(bytes, int.is_signed())), ..ty },
            (_, Some(_), None) => CType::opaque(ODD_LAYOUT, None),
            _ => ty,
        }
    }
}

pub fn int_of_size(bytes: u64, is_signed: bool) -> IntType {
    let int = [IntType::SChar, IntType::Short, IntType::Int]
        .into_iter()
        .find(|int| int.bytes() == bytes)
        .unwrap_or(IntType::Long);
    if is_signed { int } else { int.to_unsigned() }
}

pub fn with_qualifier(ty: CType, qualifier: &TypeQualifier) -> CType {
    match qualifier {
        TypeQualifier::Const => ty.qualified(true, Access::Plain),
        TypeQualifier::Volatile => ty.qualified(false, Access::Volatile),
        TypeQualifier::Atomic => ty.qualified(false, Access::Atomic),
        _ => ty,
    }
}

fn sized(name: &str, size: u64) -> CType {
    CType::opaque(name, Some(Extent { size, align: size }))
}

/// The type names that a compiler knows without a declaration.
pub fn builtin_type(name: &str, is_c23: bool) -> Option<CType> {
    Some(match name {
        "bool" if is_c23 => IntType::Bool.into(),
        "__int128_t" | "__uint128_t" | "__float128" | "__float80" => sized(name, 16),
        "__fp16" | "__bf16" => sized(name, 2),
        "__builtin_va_list" => CType::opaque("va_list", None),
        "__builtin_ms_va_list" | "__builtin_sysv_va_list" | "__ibm128" | AUTO_TYPE => CType::opaque(name, None),
        _ => return None,
    })
}

impl Context<'_> {
    pub fn specifiers<'n, T>(&mut self, nodes: &'n [T]) -> Checked<Specified>
    where
        Specifier<'n>: From<&'n T>,
    {
        let all: Vec<Specifier> = nodes.iter().map(Specifier::from).collect();
        let (mut named, mut keywords, mut storage, mut attributes) = (None, Vec::new(), None, Attributes::default());
        let mut rest = all.iter().peekable();
        while let Some(specifier) = rest.next() {
            match specifier {
                Specifier::Type(node) => {
                    // The attributes right after a `}` belong to the type that it ends.
                    let mut own = Attributes::default();
                    while let Some(Specifier::Attributes(list)) =
                        rest.next_if(|next| has_body(&node.node) && matches!(next, Specifier::Attributes(_)))
                    {
                        self.attributes(list, &mut own);
                    }
                    match self.named_type(node, &own)? {
                        Some(ty) => named = Some(ty),
                        None => keywords.push(&node.node),
                    }
                }
                Specifier::Storage(StorageClassSpecifier::ThreadLocal) | Specifier::Qualifier(_) => {}
                Specifier::Storage(class) => storage = Some((*class).clone()),
                Specifier::Attributes(list) => self.attributes(list, &mut attributes),
            }
        }
        let mut ty = named.filter(|_| keywords.is_empty()).unwrap_or_else(|| self.keyword_type(&keywords));
        for specifier in all {
            if let Specifier::Qualifier(qualifier) = specifier {
                ty = with_qualifier(ty, qualifier);
            }
        }
        Ok(Specified { ty, storage, attributes })
    }

    fn named_type(&mut self, node: &Node<TypeSpecifier>, attributes: &Attributes) -> Checked<Option<CType>> {
        Ok(Some(match &node.node {
            TypeSpecifier::Void => Kind::Void.into(),
            TypeSpecifier::Bool => IntType::Bool.into(),
            TypeSpecifier::Atomic(name) => self.type_name(name)?.qualified(false, Access::Atomic),
            TypeSpecifier::Struct(record) => self.record(record, attributes)?,
            TypeSpecifier::Enum(enumeration) => self.enumeration(enumeration, attributes)?,
            TypeSpecifier::TypeOf(operand) => match &operand.node {
                TypeOf::Type(name) => self.type_name(name)?,
                TypeOf::Expression(expression) => match self.as_typedef(expression) {
                    Some(ty) => ty,
                    None => self.operand_type(expression, CType::is_variably_modified)?,
                },
            },
            TypeSpecifier::TypedefName(identifier) => {
                let name = self.name(identifier);
                match self.typedef(&name) {
                    Some(ty) => ty,
                    None => {
                        return self
                            .unreadable(node, format!("kernlift cannot tell the variable `{name}` from the type"));
                    }
                }
            }
            _ => return Ok(None),
        }))
    }

    /// The type that a lone name stands for, where lang-c takes it for an expression.
    pub fn as_typedef(&mut self, node: &Node<Expression>) -> Option<CType> {
        let Expression::Identifier(identifier) = &node.node else { return None };
        self.typedef(&self.name(identifier))
    }

    fn typedef(&mut self, name: &str) -> Option<CType> {
        match self.lookup(name) {
            Some(Symbol::Type(ty)) => Some(ty),
            Some(_) => None,
            None => builtin_type(name, true),
        }
    }

    fn keyword_type(&self, keywords: &[&TypeSpecifier]) -> CType {
        use TS18661FloatFormat::*;
        use TypeSpecifier::*;
        let count = |wanted: TypeSpecifier| keywords.iter().filter(|&&keyword| *keyword == wanted).count();
        let extended = keywords.iter().find_map(|keyword| match keyword {
            TS18661Float(float) => Some((&float.format, float.width)),
            _ => None,
        });
        let real = match extended {
            Some((BinaryInterchange, 32)) => Kind::Float(FloatType::Float).into(),
            Some((BinaryInterchange, 64) | (BinaryExtended, 32)) => Kind::Float(FloatType::Double).into(),
            Some((BinaryInterchange, width)) => sized(&format!("_Float{width}"), width as u64 / 8),
            Some((BinaryExtended, 64)) => sized("_Float64x", 16),
            Some((DecimalExtended, 128)) => {
                sized(if count(Unsigned) > 0 { "unsigned __int128" } else { "__int128" }, 16)
            }
            Some(_) => CType::unknown(),
            None if count(Double) > 0 && count(Long) > 0 => self.long_double(),
            None if count(Double) > 0 || keywords == [&Complex] => Kind::Float(FloatType::Double).into(),
            None if count(Float) > 0 => Kind::Float(FloatType::Float).into(),
            None => {
                let int = match count(Long) {
                    _ if count(Char) > 0 && count(Signed) > 0 => IntType::SChar,
                    _ if count(Char) > 0 => self.abi().char,
                    _ if count(Short) > 0 => IntType::Short,
                    0 => IntType::Int,
                    1 => IntType::Long,
                    _ => IntType::LongLong,
                };
                CType::from(if count(Unsigned) > 0 { int.to_unsigned() } else { int })
            }
        };
        if count(Complex) == 0 {
            return real;
        }
        let extent = self.scalar_extent(&real).map(|part| Extent { size: 2 * part.size, ..part });
        CType::opaque(&format!("{} complex", self.describe(&real)), extent)
    }

    pub fn long_double(&self) -> CType {
        sized(LONG_DOUBLE, self.abi().long_double_size)
    }

    pub fn attributes(&mut self, list: &[Node<Extension>], found: &mut Attributes) {
        for extension in list {
            let Extension::Attribute(attribute) = &extension.node else { continue };
            match (attribute.name.node.trim_matches('_'), attribute.arguments.first()) {
                ("packed", _) => found.is_packed = true,
                ("cleanup", _) => found.has_cleanup = true,
                ("aligned", operand) => match operand.map_or(Some(16), |operand| self.constant_int(operand).ok()) {
                    Some(0) => {}
                    Some(align @ 1..0x1_0000_0000) => found.align = found.align.max(Some(align as u64)),
                    _ => found.unknown = Some(ODD_LAYOUT),
                },
                ("mode", Some(Node { node: Expression::Identifier(mode), .. })) => {
                    match mode.node.name.trim_matches('_') {
                        "QI" | "byte" => found.mode = Some(1),
                        "HI" => found.mode = Some(2),
                        "SI" => found.mode = Some(4),
                        "DI" | "word" | "pointer" => found.mode = Some(8),
                        _ => found.unknown = Some(ODD_LAYOUT),
                    }
                }
                (ENUM_BASE, Some(operand)) => match self.type_of(operand).ok().and_then(|ty| ty.as_int()) {
                    Some(int) => found.enum_base = Some(int),
                    None => found.unknown = Some(ODD_LAYOUT),
                },
                (name, _) => found.unknown = Some(if name.contains("vector") { "a vector type" } else { ODD_LAYOUT }),
            }
        }
    }
}

fn has_body(specifier: &TypeSpecifier) -> bool {
    match specifier {
        TypeSpecifier::Struct(record) => record.node.declarations.is_some(),
        TypeSpecifier::Enum(enumeration) => !enumeration.node.enumerators.is_empty(),
        _ => false,
    }
}
