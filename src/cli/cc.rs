//! `cc`.

use std::ffi::OsString;

use clap::Args;

use super::args::Choices;
use super::console::Console;
use super::with_threads;
use crate::launcher::{self, Step};
use crate::pipeline::Stop;
use crate::workspace::settings::Settings;

#[derive(Args)]
#[command(after_help = "Examples:
  make CC=\"kernlift cc gcc\"
  make CC=\"kernlift cc --from openmp clang\"
  cmake -B build -DCMAKE_C_COMPILER_LAUNCHER='kernlift;cc' -DCMAKE_C_LINKER_LAUNCHER='kernlift;cc'")]
pub struct Cc {
    #[command(flatten)]
    choices: Choices,
    /// The compiler and its arguments
    #[arg(required = true, trailing_var_arg = true, allow_hyphen_values = true, value_name = "COMPILER")]
    command: Vec<OsString>,
}

pub fn cc(args: &Cc, console: &mut Console) -> Result<bool, Stop> {
    let status = launcher::run_unchanged(&args.command)?;
    if status != 0 {
        console.failure_status = status;
        return Ok(false);
    }
    if args.command.iter().any(|word| word.to_str().is_none()) {
        console.note("nothing is offloaded, since the command is not UTF-8");
    }
    let Some(mut step) = Step::read(&args.command) else { return Ok(true) };
    let settings = args.choices.over(Settings::find(step.first_source())?);
    let mut messages = Vec::new();
    let result =
        if step.may_offload(&settings) { with_threads(|| step.offload(&settings, &mut messages)) } else { Ok(true) };
    step.record_objects();
    console.diagnostics(&messages);
    result
}
