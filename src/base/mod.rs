//! What every stage shares: places, diagnostics and options.

mod code;
mod diagnostic;
mod options;
mod span;

pub use code::Code;
pub use diagnostic::{Diagnostic, Severity};
pub use options::{DispatchAt, FloatMode, Options};
pub use span::Span;
