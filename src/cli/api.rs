//! `api`.

use super::console::Console;
use crate::runtime;

pub fn api(console: &mut Console) -> bool {
    console.print_bytes(runtime::API.as_bytes());
    console.field("header", runtime::API);
    true
}
