//! The keywords that can stand in a declaration, with the spellings of gcc and clang.

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Keyword {
    Type,
    Tag,
    /// Makes a type from a parenthesised operand.
    TypeOperator,
    /// Takes a parenthesised operand and makes no type.
    Operator,
    Attribute,
    Inline,
    /// A qualifier, a storage class or the like.
    Modifier,
}

pub(super) fn keyword(word: &[u8]) -> Option<Keyword> {
    Some(match word {
        b"void" | b"char" | b"short" | b"int" | b"long" | b"float" | b"double" | b"signed" | b"unsigned" | b"_Bool"
        | b"_Complex" | b"__complex__" | b"__signed" | b"__signed__" | b"__int128" | b"__auto_type" => Keyword::Type,
        b"struct" | b"union" | b"enum" => Keyword::Tag,
        b"typeof" | b"__typeof" | b"__typeof__" | b"typeof_unqual" | b"__typeof_unqual__" | b"_Atomic" | b"_BitInt" => {
            Keyword::TypeOperator
        }
        b"_Alignas" | b"alignas" | b"_Static_assert" | b"static_assert" | b"__asm" | b"__asm__" => Keyword::Operator,
        b"__attribute__" | b"__attribute" | b"__declspec" => Keyword::Attribute,
        b"inline" | b"__inline" | b"__inline__" => Keyword::Inline,
        b"typedef" | b"extern" | b"static" | b"auto" | b"register" | b"_Thread_local" | b"thread_local"
        | b"__thread" | b"constexpr" | b"const" | b"__const" | b"__const__" | b"volatile" | b"__volatile"
        | b"__volatile__" | b"restrict" | b"__restrict" | b"__restrict__" | b"_Noreturn" | b"__extension__"
        | b"_Nullable" | b"_Nonnull" | b"_Null_unspecified" => Keyword::Modifier,
        _ => return None,
    })
}

pub fn is_keyword(word: &[u8]) -> bool {
    keyword(word).is_some()
}
