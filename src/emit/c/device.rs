//! The text of a kernel file.

use super::{FileScope, Home, Printer, cuda, dialect};
use crate::base::{FloatMode, Options, Span, Target};
use crate::ir::{Module, Routine, RoutineKind};

/// The ends of the names of kernels that are slow to build, and of which a program uses few. The runtime builds each
/// kind when it first needs one.
const PARTS: [&str; 10] =
    ["columns", "column_totals", "tiles", "pairs", "small_tiles", "tile_sums", "blocks", "sweeps", "turned", "strips"];
const PLAIN: &str = "plain";
const PROMISED_ARGUMENT_BYTES: u64 = 1 << 10;
const PROMISED_LOCAL_BYTES: u64 = 32 << 10;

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
        routines.push((part_of(routine), printer.routine(routine, prefix, place).text));
    }
    let routines = in_parts(routines);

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

fn part_of(routine: &Routine) -> Option<&str> {
    let role =
        routine.name.rsplit_once("_kernel").map(|(_, rest)| rest.trim_start_matches(|c: char| c.is_ascii_digit()));
    let part = PARTS.into_iter().find(|part| role.and_then(|role| role.strip_prefix('_')) == Some(part));
    // Tiles take long to build. A kernel that asks for more than OpenCL promises must not take others along if it fails.
    let stands_alone = part.is_some_and(|part| part.ends_with("tiles"))
        || routine.argument_bytes() > PROMISED_ARGUMENT_BYTES
        || routine.local_bytes() > PROMISED_LOCAL_BYTES;
    (routine.kind == RoutineKind::Kernel).then_some(if stands_alone { &routine.name } else { part.unwrap_or(PLAIN) })
}

fn in_parts(routines: Vec<(Option<&str>, String)>) -> Vec<String> {
    let has_parts = routines.iter().any(|(part, _)| part.is_some_and(|part| part != PLAIN));
    let section = |run: &[(Option<&str>, String)]| {
        let text = run.iter().map(|(_, text)| text.as_str()).collect::<Vec<_>>().join("\n\n");
        match run[0].0.filter(|_| has_parts) {
            Some(part) => format!("#if !defined(KERNLIFT_PART) || defined(KERNLIFT_PART_{part})\n{text}\n#endif"),
            None => text,
        }
    };
    routines.chunk_by(|a, b| a.0 == b.0).map(section).collect()
}

fn opencl_pragmas(file: &FileScope, contracts: bool) -> String {
    let extensions = file.uses_double.then_some(&"cl_khr_fp64").into_iter().chain(&file.extensions);
    let mut pragmas: Vec<_> = extensions.map(|name| format!("#pragma OPENCL EXTENSION {name} : enable")).collect();
    pragmas.push(format!("#pragma OPENCL FP_CONTRACT {}", if contracts { "ON" } else { "OFF" }));
    pragmas.join("\n")
}
