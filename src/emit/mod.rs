//! From IR to text.

mod files;

pub use files::{FileRequest, GeneratedFiles, generated_files};
