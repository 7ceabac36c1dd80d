//! The ways in which a program is built.

use std::path::{Path, PathBuf};
use std::process::Command;

use crate::Failure;
use crate::cases::Case;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, clap::ValueEnum)]
pub enum Version {
    Original,
    Openmp,
    Target,
    Openacc,
    Kernlift,
    Cuda,
}

impl Version {
    pub fn executable(self, case: &Case, work: &Path) -> PathBuf {
        work.join(format!("{}-{self:?}", case.name).to_lowercase())
    }
}

#[derive(clap::Args)]
pub struct Toolchain {
    /// The kernlift to use
    #[arg(long, default_value = env!("CARGO_BIN_EXE_kernlift"))]
    tool: PathBuf,
    #[arg(long, default_value = "gcc -O3 -march=native")]
    cc: String,
    #[arg(long, default_value = "clang-19 -O3 -fopenmp --offload-arch=sm_90 -foffload-lto")]
    target_cc: String,
    #[arg(
        long,
        default_value = "gcc-12 -O3 -no-pie -fopenacc -foffload=nvptx-none -foffload-options=-lm \
                         -foffload-options=nvptx-none=-misa=sm_80"
    )]
    openacc_cc: String,
}

impl Toolchain {
    pub fn build(&self, case: &Case, version: Version, work: &Path) -> Result<(), Failure> {
        let executable = version.executable(case, work);
        let file = format!("{}.c", case.program);
        let mut folder = PathBuf::from("bench/programs");
        if matches!(version, Version::Kernlift | Version::Cuda) {
            let target = if version == Version::Cuda { "cuda" } else { "opencl" };
            let rewritten = executable.with_extension("out");
            let mut rewrite = Command::new(self.tool.canonicalize()?);
            rewrite.current_dir(folder).args(["rewrite", &file, "--target", target, "-o"]).arg(&rewritten);
            succeed(rewrite.arg("--").args(&case.flags))?;
            folder = rewritten;
        }
        let (compiler, flags): (_, &[_]) = match version {
            Version::Target => (&self.target_cc, &["-DTARGET"]),
            Version::Openacc => (&self.openacc_cc, &[]),
            Version::Openmp => (&self.cc, &["-fopenmp", "-foffload=disable"]),
            Version::Original | Version::Kernlift | Version::Cuda => (&self.cc, &[]),
        };
        let words = shlex::split(compiler).ok_or("a compiler's command has an open quote")?;
        let (program, options) = words.split_first().ok_or("a compiler's command is empty")?;
        let mut compile = Command::new(program);
        compile.args(options).args(flags).args(&case.flags).arg(folder.join(file));
        succeed(compile.arg("-o").arg(executable).arg("-lm"))
    }
}

fn succeed(command: &mut Command) -> Result<(), Failure> {
    let output = command.output().map_err(|error| format!("{command:?}: {error}"))?;
    if output.status.success() {
        return Ok(());
    }
    Err(format!("{command:?} failed:\n{}", String::from_utf8_lossy(&output.stderr)).into())
}
