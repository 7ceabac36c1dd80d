//! Compile-time assertions in the C that kernlift writes.

/// The line that must come before any [`static_assertion`]. It may be repeated.
pub const ASSERTION_PRELUDE: &str = "#define KERNLIFT_APART";

/// Both arguments are C. `KERNLIFT_APART` keeps glibc from replacing `_Static_assert` under `-std=c99` by a form
/// without the message.
pub fn static_assertion(fact: &str, message: &str) -> String {
    format!("__extension__ _Static_assert KERNLIFT_APART({fact}, {message})")
}
