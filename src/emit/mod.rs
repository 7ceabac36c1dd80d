//! From IR to text.

mod c;
mod files;
pub mod origins;
mod program;

pub use c::{DeviceText, HostText, comment, print_device, print_host, print_host_args, quoted};
pub use files::{FileRequest, GeneratedFiles, generated_files, is_edited, sealed};
