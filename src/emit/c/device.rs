//! The text of a kernel file.

use super::{FileScope, Home, Printer, cuda, dialect};
use crate::base::{FloatMode, Options, Span, Target};
use crate::ir::{Module, RoutineKind};

#[derive(Clone, Debug)]
pub struct DeviceText {
    pub text: String,
    pub needs_double: bool,
    pub uses_float: bool,
    pub uses_float_divide_or_sqrt: bool,
}

/// The kernels with all that they need. `place` turns a span into "file:line".
pub fn print_device(modules: &[&Module], options: &Options, place: &dyn Fn(Span) -> String) -> DeviceText {
    let dialect = match options.target {
        Target::OpenCl => &dialect::OPENCL,
        Target::Cuda => &cuda::CUDA,
    };
    let mut printer = Printer::new(dialect, Home::Nothing);
    printer.file.spells_out_wrapping = options.signed_wraps;
    printer.announce(modules);
    let mut routines = Vec::new();
    for routine in modules.iter().flat_map(|module| &module.routines) {
        let prefix = if routine.kind == RoutineKind::Kernel { dialect.kernel_prefix } else { dialect.function_prefix };
        routines.push(printer.routine(routine, prefix, place).text);
    }

    let file = printer.file;
    let contracts = options.float_mode == FloatMode::Fast;
    let (opening, closing) = match options.target {
        Target::OpenCl => (opencl_pragmas(&file, contracts), None),
        Target::Cuda => (format!("/* For NVRTC, with --fmad={contracts}. */\nnamespace kernlift {{"), Some("}".into())),
    };
    let parts: Vec<String> = [opening].into_iter().chain(file.definitions).chain(routines).chain(closing).collect();
    DeviceText {
        text: parts.join("\n\n") + "\n",
        needs_double: file.uses_double,
        uses_float: file.uses_float,
        uses_float_divide_or_sqrt: file.uses_float_divide_or_sqrt,
    }
}

fn opencl_pragmas(file: &FileScope, contracts: bool) -> String {
    let extensions = file.uses_double.then_some(&"cl_khr_fp64").into_iter().chain(&file.extensions);
    let mut pragmas: Vec<_> = extensions.map(|name| format!("#pragma OPENCL EXTENSION {name} : enable")).collect();
    pragmas.push(format!("#pragma OPENCL FP_CONTRACT {}", if contracts { "ON" } else { "OFF" }));
    pragmas.join("\n")
}
