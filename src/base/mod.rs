//! What every stage shares: places, diagnostics and options.

mod assertion;
mod code;
mod diagnostic;
mod edit;
mod options;
mod path;
mod span;
mod sync;
mod words;

pub use assertion::{ASSERTION_PRELUDE, static_assertion};
pub use code::Code;
pub use diagnostic::{Diagnostic, Severity};
pub use edit::Edit;
pub use options::{DispatchAt, Family, FloatMode, Options, Target};
pub use path::common_folder;
pub use span::Span;
pub use sync::lock;
pub use words::{identifiers, is_name_part, is_name_start};
