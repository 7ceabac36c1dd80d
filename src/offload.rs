//! From one mark to all that is generated for it.

use crate::base::{Code, Diagnostic, Options};
use crate::ir::{Mark, Offload, Report};

pub struct Compiled {
    pub offload: Offload,
    pub report: Report,
    pub notes: Vec<Diagnostic>,
}

pub fn compile(mark: &Mark, _options: &Options) -> Result<Compiled, Vec<Diagnostic>> {
    Err(vec![Diagnostic::error(Code::NoLoop, mark.function.span, "no loop can be offloaded")])
}
