//! The spelling tables.

use super::opencl_names;
use crate::ir::{IntType, Space};

/// In a template, `$0` is an argument, `@0` the same as an operand, `$T` the result's type, `$A` the first argument's
/// and `$D` that argument as `x`, `y` or `z`. A name such as `clz:4` is for a first argument, or cell, of that size.
pub type Templates = &'static [(&'static str, &'static str)];

pub struct Dialect {
    pub int: fn(IntType) -> &'static str,
    pub long_long_suffix: &'static str,
    pub space: fn(Space) -> &'static str,
    /// For `float`, then `double`.
    pub infinity: [&'static str; 2],
    pub nan: [&'static str; 2],
    /// What replaces those in a constant table.
    pub table_numbers: &'static [(&'static str, &'static str)],
    pub is_reserved: fn(&str) -> bool,
    /// The start of the names of copied records, tables and functions.
    pub copy_prefix: &'static str,
    pub function_prefix: &'static str,
    pub kernel_prefix: &'static str,
    pub table_prefix: &'static str,
    pub group_prefix: &'static str,
    /// The start of each library function's name, or `None` if they are overloaded.
    pub math_prefix: Option<&'static str>,
    pub math: Templates,
    pub intrinsics: Templates,
    /// Those that differ for 64-bit cells, each with the extension that it needs.
    pub wide_atomics: &'static [(&'static str, &'static str, &'static str)],
    /// Support files that come before the common ones, and how the OpenCL C of those is respelled.
    pub support: &'static [&'static str],
    pub support_spellings: &'static [(&'static str, &'static str)],
    /// There are no compound literals, braces do not narrow, and a jump must not pass an initialiser.
    pub is_cplusplus: bool,
    pub assertion: &'static str,
    /// The user's compiler sees the text, so unused names must be marked.
    pub silences_warnings: bool,
    /// Types that cannot be compiled are named all the same.
    pub is_prose: bool,
}

pub const HOST: Dialect = Dialect {
    int: IntType::c_name,
    long_long_suffix: "LL",
    space: |_| "",
    infinity: ["__builtin_inff()", "__builtin_inf()"],
    nan: ["__builtin_nanf(\"\")", "__builtin_nan(\"\")"],
    table_numbers: &[],
    is_reserved: is_c_keyword,
    copy_prefix: "kernlift_copy_of_",
    function_prefix: "static inline ",
    kernel_prefix: "",
    table_prefix: "static const ",
    group_prefix: "",
    math_prefix: Some("__builtin_"),
    math: &[],
    intrinsics: &[
        ("min", "(@0 < @1 ? @0 : @1)"),
        ("max", "(@0 > @1 ? @0 : @1)"),
        ("bits", "(union { $A from; $T to; }){$0}.to"),
    ],
    wide_atomics: &[],
    support: &[],
    support_spellings: &[],
    is_cplusplus: false,
    assertion: "(@0 ? (void)0 : __builtin_abort())",
    silences_warnings: true,
    is_prose: false,
};

/// The user's C, for messages.
pub const SOURCE: Dialect = Dialect {
    infinity: ["INFINITY"; 2],
    nan: ["NAN"; 2],
    math_prefix: Some(""),
    intrinsics: &[],
    silences_warnings: false,
    is_prose: true,
    ..HOST
};

/// The results for 0 and NaN are the implementation's, so these are the host's.
pub const ILOGB: (&str, &str) = match cfg!(all(target_arch = "aarch64", target_os = "linux")) {
    true => ("ilogb", "(@0 == 0 ? -0x7fffffff : isnan($0) ? 0x7fffffff : ilogb($0))"),
    false => ("ilogb", "(@0 == 0 || isnan($0) ? ~0x7fffffff : ilogb($0))"),
};

const BASE_ATOMICS: &str = "cl_khr_int64_base_atomics";
const EXTENDED_ATOMICS: &str = "cl_khr_int64_extended_atomics";

pub const OPENCL: Dialect = Dialect {
    int: opencl_int,
    long_long_suffix: "L",
    space: |space| match space {
        Space::Private => "",
        Space::Global => "__global ",
        Space::Local => "__local ",
        Space::Constant => "__constant ",
    },
    infinity: ["INFINITY", "(double)INFINITY"],
    nan: ["NAN", "(double)NAN"],
    // Some drivers define these as calls.
    table_numbers: &[("INFINITY", "(1.0f / 0.0f)"), ("NAN", "(0.0f / 0.0f)")],
    is_reserved: opencl_names::is_reserved,
    copy_prefix: "",
    function_prefix: "static ",
    kernel_prefix: "__kernel ",
    table_prefix: "__constant ",
    group_prefix: "__local ",
    math_prefix: None,
    math: &[
        ("abs", "($T)abs($0)"),
        ILOGB,
        ("lround", "($T)round($0)"),
        ("llround", "($T)round($0)"),
        ("lrint", "($T)rint($0)"),
        ("llrint", "($T)rint($0)"),
        ("nearbyint", "rint($0)"),
        ("scalbn", "ldexp($0, $1)"),
        ("scalbln", "ldexp($0, convert_int_sat($1))"),
        ("isinf_sign", "(isinf($0) ? (@0 < 0 ? -1 : 1) : 0)"),
        ("popcount", "($T)popcount($0)"),
        ("clz", "($T)clz($0)"),
        ("ctz", "($T)popcount(~@0 & (@0 - 1))"),
    ],
    intrinsics: &[
        ("global_id", "($T)get_global_id($0)"),
        ("local_id", "($T)get_local_id($0)"),
        ("group_id", "($T)get_group_id($0)"),
        ("local_size", "($T)get_local_size($0)"),
        ("global_size", "($T)get_global_size($0)"),
        ("group_count", "($T)get_num_groups($0)"),
        ("barrier", "barrier(CLK_LOCAL_MEM_FENCE)"),
        ("global_barrier", "barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE)"),
        ("bits", "as_$T($0)"),
    ],
    wide_atomics: &[
        ("atomic_add", "atom_add", BASE_ATOMICS),
        ("atomic_xchg", "atom_xchg", BASE_ATOMICS),
        ("atomic_cmpxchg", "atom_cmpxchg", BASE_ATOMICS),
        ("atomic_min", "atom_min", EXTENDED_ATOMICS),
        ("atomic_max", "atom_max", EXTENDED_ATOMICS),
        ("atomic_and", "atom_and", EXTENDED_ATOMICS),
        ("atomic_or", "atom_or", EXTENDED_ATOMICS),
        ("atomic_xor", "atom_xor", EXTENDED_ATOMICS),
    ],
    support: &[],
    support_spellings: &[],
    is_cplusplus: false,
    // Lowering replaces assertions; one that is left fails to build instead of vanishing.
    assertion: "assert($0)",
    silences_warnings: false,
    is_prose: false,
};

fn opencl_int(int: IntType) -> &'static str {
    let [signed, unsigned] = match int.bytes() {
        1 => ["char", "uchar"],
        2 => ["short", "ushort"],
        4 => ["int", "uint"],
        _ => ["long", "ulong"],
    };
    if int.is_signed() { signed } else { unsigned }
}

/// The keywords of C up to C23 and of GNU C, except those that start with an underscore.
pub fn is_c_keyword(name: &str) -> bool {
    "alignas alignof asm auto bool break case char const constexpr continue default defined do double else enum \
     extern false float for goto if inline int long nullptr register restrict return short signed sizeof static \
     static_assert struct switch thread_local true typedef typeof typeof_unqual union unsigned void volatile while"
        .split(' ')
        .any(|keyword| keyword == name)
}
