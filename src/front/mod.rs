//! From C text to the typed IR.

pub mod declarations;
mod keywords;
pub mod lexer;
pub mod opencl;
pub mod unit;

pub use keywords::is_keyword;
pub use unit::Unit;
mod translate;
pub use translate::{Reference, Translator};
