//! Refuses kernels that a GPU's compiler would.

use crate::base::{Code, Diagnostic};
use crate::ir::{Module, Routine};

/// NVIDIA's compilers take 4 KB, of which CUDA's kernels need a little for their offset.
const MOST_ARGUMENT_BYTES: u64 = 4_000;
/// What CUDA lets a kernel declare.
const MOST_LOCAL_BYTES: u64 = 48 << 10;

pub fn excess(device: &Module) -> Option<Diagnostic> {
    let of = |kernel: &Routine| {
        let needs = [
            (kernel.argument_bytes(), MOST_ARGUMENT_BYTES, "arguments", "use fewer arrays"),
            (kernel.local_bytes(), MOST_LOCAL_BYTES, "local memory", "keep fewer running values or results"),
        ];
        let (_, most, what, cure) = needs.into_iter().find(|(bytes, most, ..)| bytes > most)?;
        let message = format!("this loop's kernel would need more than {most} bytes of {what}");
        Some(
            Diagnostic::error(Code::TooLarge, kernel.span, message)
                .help(format!("split it into loops that each {cure}")),
        )
    };
    device.routines.iter().find_map(of)
}
