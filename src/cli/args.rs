//! The command line.

use std::path::PathBuf;

use clap::{Args, Parser, Subcommand, ValueEnum};

use crate::base::{DispatchAt, FloatMode};
use crate::pipeline::{Request, Source, Stop};
use crate::source::foreign::Family;
use crate::workspace::sources::{Inputs, Sources};

const EXAMPLES: &str = "\
Put `#pragma kernlift kernel` or `// kernlift kernel` before a function or a loop, then:
  kernlift rewrite sim.c -- -DN=4096           show the patch
  kernlift verify sim.c --args '100 0.5'       run it on a device, against the original
  kernlift rewrite -p build --write            apply it to a whole project

Exit status: 0 done; 1 a mark was refused, verification failed or the output is stale; 2 wrong usage or a missing tool.";

/// Moves ordinary C functions and loops onto a GPU, and verifies the result.
#[derive(Parser)]
#[command(name = "kernlift", version, after_help = EXAMPLES)]
pub struct Cli {
    #[command(subcommand)]
    pub command: Command,
    /// The form of the report on standard output
    #[arg(long, global = true, value_enum, default_value = "text")]
    pub format: Format,
}

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
pub enum Format {
    Text,
    Json,
}

#[derive(Subcommand)]
pub enum Command {
    /// Print the patch that offloads the marked code, or apply it
    Rewrite(Rewrite),
    /// Build the original and the rewritten program, run both, and compare every kernel call
    Verify(Verify),
    /// Show what runs in parallel and why, what is copied, and what is checked at run time; or explain a code such as K0303
    Explain(Analysis),
    /// Fail, and show the patch, if the generated code no longer matches the source
    Check(Analysis),
    /// Take a rewrite out again, byte for byte
    Revert(Revert),
    /// List the OpenCL devices, and the one that a rewritten program chooses
    Devices {
        /// The C compiler that builds the query
        #[arg(long, value_name = "COMMAND", env = "CC", default_value = "cc")]
        cc: String,
    },
}

#[derive(Args)]
pub struct Input {
    /// C files, or folders of them
    pub files: Vec<PathBuf>,
    /// Take files and flags from compile_commands.json, or from the one in this folder
    #[arg(short = 'p', value_name = "DATABASE")]
    pub database: Option<PathBuf>,
    /// The C compiler [default: the database's, $CC or cc]
    #[arg(long, value_name = "COMMAND")]
    cc: Option<String>,
    /// Compiler flags
    #[arg(last = true)]
    flags: Vec<String>,
}

#[derive(Args)]
pub struct Analysis {
    #[command(flatten)]
    pub input: Input,
    /// Mark a function without editing the source
    #[arg(long, value_name = "NAME", value_delimiter = ',')]
    kernel: Vec<String>,
    /// Take these pragmas as marks
    #[arg(long, value_enum, value_delimiter = ',')]
    from: Vec<Pragmas>,
    /// How far floating-point arithmetic may be reordered [default: default; fast under -ffast-math]
    #[arg(long, value_enum)]
    fp: Option<Fp>,
    /// Where a marked function chooses between the device and its own code
    #[arg(long, value_enum, default_value = "calls")]
    at: At,
    /// Move arrays to the device and back in every call
    #[arg(long)]
    no_regions: bool,
    /// The kernels' language
    #[arg(long, value_enum, default_value = "opencl")]
    target: Target,
    /// Offload the other marks when one is refused
    #[arg(long)]
    pub keep_going: bool,
}

#[derive(Args)]
pub struct Rewrite {
    #[command(flatten)]
    pub analysis: Analysis,
    /// Edit the files in place
    #[arg(long, conflicts_with = "output")]
    pub write: bool,
    /// With --write, also replace or remove kernel files that you have edited
    #[arg(long, requires = "write")]
    pub force: bool,
    /// Write the rewritten files and the project's headers under this folder
    #[arg(short, long, value_name = "DIR")]
    pub output: Option<PathBuf>,
}

#[derive(Args)]
pub struct Revert {
    #[command(flatten)]
    pub input: Input,
    /// Also remove kernel files that you have edited
    #[arg(long)]
    pub force: bool,
}

#[derive(Args)]
pub struct Verify {
    #[command(flatten)]
    pub analysis: Analysis,
    /// The program's arguments, quoted as in a shell
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true, conflicts_with = "run")]
    pub args: Option<String>,
    /// The program's standard input [default: what is piped to kernlift]
    #[arg(long, value_name = "FILE")]
    pub stdin: Option<PathBuf>,
    /// The time limit for each build and each run
    #[arg(long, value_name = "SECONDS", default_value = "300", value_parser = positive)]
    pub timeout: f64,
    /// The relative error allowed where results need not be bit-identical [default: 1e-4 for float, 1e-9 for double]
    #[arg(long, value_name = "ERROR", value_parser = not_negative)]
    pub tolerance: Option<f64>,
    /// Build with this shell command, in a scratch copy of the working directory
    #[arg(long, value_name = "COMMAND", requires = "run")]
    pub build: Option<String>,
    /// Run the program with this shell command, after --build
    #[arg(long, value_name = "COMMAND", requires = "build")]
    pub run: Option<String>,
}

#[derive(Clone, Copy, ValueEnum)]
enum Pragmas {
    Openmp,
    Openacc,
    Scop,
}

#[derive(Clone, Copy, ValueEnum)]
enum Fp {
    /// Element-wise arithmetic is bit-identical; sums and products may be reordered
    Default,
    /// Everything keeps the source's order
    Strict,
    /// Fusing and any order are allowed
    Fast,
}

#[derive(Clone, Copy, ValueEnum)]
enum At {
    /// Each call goes to a launcher
    Calls,
    /// Inside the function, so for callers that kernlift cannot see as well
    Definition,
}

#[derive(Clone, Copy, ValueEnum)]
enum Target {
    Opencl,
}

fn not_negative(text: &str) -> Result<f64, &'static str> {
    text.parse().ok().filter(|number| (0.0..=1e9).contains(number)).ok_or("expected a number from 0 to 1e9")
}

fn positive(text: &str) -> Result<f64, &'static str> {
    not_negative(text).ok().filter(|&number| number > 0.0).ok_or("expected a number above 0, up to 1e9")
}

impl Input {
    pub fn sources(&self) -> Result<Sources, Stop> {
        let from_environment = std::env::var("CC").ok().filter(|_| self.database.is_none());
        let compiler = self.cc.as_deref().or(from_environment.as_deref());
        Inputs { paths: &self.files, database: self.database.as_deref(), compiler, flags: &self.flags }.read()
    }
}

impl Analysis {
    pub fn request(&self, sources: Vec<Source>) -> Request {
        let Target::Opencl = self.target;
        let family = |pragmas: &Pragmas| match pragmas {
            Pragmas::Openmp => Family::OpenMp,
            Pragmas::Openacc => Family::OpenAcc,
            Pragmas::Scop => Family::Scop,
        };
        Request {
            sources,
            kernels: self.kernel.clone(),
            from: self.from.iter().map(family).collect(),
            float_mode: self.fp.map(|mode| match mode {
                Fp::Default => FloatMode::Default,
                Fp::Strict => FloatMode::Strict,
                Fp::Fast => FloatMode::Fast,
            }),
            dispatch_at: match self.at {
                At::Calls => DispatchAt::Calls,
                At::Definition => DispatchAt::Definition,
            },
            has_regions: !self.no_regions,
            for_verification: false,
        }
    }
}
