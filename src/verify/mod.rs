//! Builds the original and the rewritten program, runs both, and compares them.
//!
//! The rewritten program runs device and host on each call and goes on with the host's results, so an error in one
//! call cannot hide or cause one in the next, and its output must equal the original's.

mod build;
mod inputs;
mod output;
pub mod process;
mod races;
mod report;
mod timing;

use std::ffi::OsString;
use std::fs;
use std::path::{Path, PathBuf};
use std::time::Duration;

use bstr::ByteSlice;
use serde::Serialize;

pub use build::{Build, Program};
pub use inputs::Driver;
pub use output::Difference;
pub use process::Input;
pub use races::Races;
pub use report::{Calls, Generated, Mismatch};
pub use timing::Timing;

use crate::base::FloatMode;
use crate::pipeline::{self, File, Kernel, Outcome, Request, Stop};
use crate::runtime;
use crate::workspace::mirror::scratch_folder;
use crate::workspace::{Disk, failed};
use process::Run;

/// How to build and run the user's program.
#[derive(Clone)]
pub struct Trial {
    pub build: Build,
    pub input: Input,
    /// For each build and each run.
    pub limit: Duration,
    /// For the compiler, beside the user's.
    pub flags: Vec<String>,
    /// The program runs in its scratch folder, and not in the working directory.
    pub is_confined: bool,
    pub tolerance: Option<f64>,
}

/// What to do beside comparing the calls.
pub struct Extras {
    /// Calls the functions, in place of a program.
    pub driver: Option<Driver>,
    pub races: bool,
    pub timing: bool,
}

pub struct Verdict<'a> {
    pub kernels: Vec<KernelResult<'a>>,
    pub original_status: String,
    pub rewritten_status: String,
    pub differences: Vec<Difference>,
    pub runtime_messages: Vec<String>,
    /// Kernel files in the tree that were verified in place of the freshly generated ones.
    pub edited_kernel_files: Vec<PathBuf>,
    /// Those that were not, because they come from other source or options.
    pub stale_kernel_files: Vec<PathBuf>,
    /// `None` for a whole program.
    pub inputs: Option<Vec<Generated>>,
    pub races: Option<Races>,
    pub timing: Option<Timing>,
}

pub struct KernelResult<'a> {
    pub kernel: &'a Kernel,
    pub calls: Calls,
    pub rounding: Option<Rounding>,
}

/// What a second trial in the source's order says about a mismatch.
#[derive(Clone, Copy, Debug, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Rounding {
    Sensitive,
    NotTheCause,
    Unknown,
}

impl Verdict<'_> {
    pub fn passes(&self) -> bool {
        self.kernels.iter().all(|kernel| kernel.calls.passes())
            && self.ends_alike()
            && self.races.as_ref().is_none_or(Races::passes)
    }

    /// In their exit status and their output.
    pub fn ends_alike(&self) -> bool {
        self.original_status == self.rewritten_status
            && self.differences.iter().all(|difference| difference.is_harmless)
    }

    pub fn device(&self) -> Option<&str> {
        self.kernels.iter().find_map(|kernel| kernel.calls.device.as_deref().filter(|name| !name.is_empty()))
    }
}

impl Trial {
    pub fn tolerance_setting(&self) -> Option<(&'static str, OsString)> {
        self.tolerance.map(|tolerance| ("KERNLIFT_VERIFY_TOLERANCE", format!("{tolerance:e}").into()))
    }

    /// `outcome` is that of `request`, which is for verification.
    pub fn verify<'a>(&self, request: &Request, outcome: &'a Outcome, extras: &Extras) -> Result<Verdict<'a>, Stop> {
        let scratch = scratch_folder()?;
        let driver = extras.driver.as_ref();
        let trial = driver.map_or(Ok(self.clone()), |driver| driver.trial(self, request, scratch.path()))?;
        Bench { trial, scratch: scratch.path(), driver }.verify(request, outcome, extras)
    }
}

/// A trial under way.
struct Bench<'a> {
    trial: Trial,
    scratch: &'a Path,
    driver: Option<&'a Driver>,
}

/// A run of a rewritten program.
struct Checked {
    run: Run,
    /// For each of the outcome's kernels.
    calls: Vec<Calls>,
    inputs: Vec<Generated>,
}

impl Bench<'_> {
    fn verify<'a>(&self, request: &Request, outcome: &'a Outcome, extras: &Extras) -> Result<Verdict<'a>, Stop> {
        let original = self.driver.is_none().then(|| self.run_original(request)).transpose()?;
        let Checked { mut run, calls, inputs } = self.run_rewritten("rewritten", request, outcome, "", Vec::new())?;
        let runtime_messages = output::take_runtime_messages(&mut run);

        let mut differences = Vec::new();
        if let Some((program, first)) = &original {
            differences = output::differences(first, first, &run);
            if differences.iter().any(|difference| !difference.is_harmless) {
                differences = output::differences(first, &self.trial.run(program, &[])?, &run);
            }
        }
        let edited_kernel_files: Vec<_> = edited_kernels(outcome).map(|kernels| kernels.path.into()).collect();
        let result = |(kernel, calls)| KernelResult { kernel, calls, rounding: None };
        let mut kernels: Vec<_> = outcome.kernels.iter().zip(calls).map(result).collect();
        if edited_kernel_files.is_empty() && request.float_mode != Some(FloatMode::Strict) {
            self.judge_rounding(request, &mut kernels);
        }
        let stale = changed_kernels(outcome).filter(|kernels| !kernels.has_same_key);
        let original = original.map(|(_, first)| first);
        let time = || self.time(request, original.as_ref().map(|first| first.time), &kernels);
        Ok(Verdict {
            races: extras.races.then(|| self.find_races(request, outcome, &kernels)).transpose()?,
            timing: (extras.timing && kernels.iter().any(|each| each.calls.device_calls > 0)).then(time).transpose()?,
            kernels,
            original_status: original.map_or("exit status 0".into(), |first| first.status),
            rewritten_status: run.status,
            differences,
            runtime_messages,
            edited_kernel_files,
            stale_kernel_files: stale.map(|kernels| kernels.path.into()).collect(),
            inputs: self.driver.map(|_| inputs),
        })
    }

    fn run_original(&self, request: &Request) -> Result<(Program, Run), Stop> {
        let reverted = pipeline::revert(&Disk::default(), &request.sources)?;
        let program = self.trial.program("original", self.scratch, request, &reverted.files)?;
        let run = self.trial.run(&program, &[])?;
        Ok((program, run))
    }

    /// `after_runtime` is C that follows the runtime's header.
    fn run_rewritten(
        &self,
        name: &str,
        request: &Request,
        outcome: &Outcome,
        after_runtime: &str,
        mut environment: Vec<(&str, OsString)>,
    ) -> Result<Checked, Stop> {
        let mut files = with_runtime(outcome, "", after_runtime);
        self.driver.inspect(|driver| driver.add_calls(request, &mut files));
        let program = self.trial.program(name, self.scratch, request, &files)?;
        let report = self.scratch.join(format!("{name}.jsonl"));
        let kernel_folder = copy_edited_kernels(outcome, &self.scratch.join(format!("{name}-kernels")))?;
        environment.extend([
            ("KERNLIFT_OFFLOAD", "always".into()),
            ("KERNLIFT_KERNEL_DIR", kernel_folder.into()),
            ("KERNLIFT_VERIFY_REPORT", report.clone().into()),
        ]);
        environment.extend(self.trial.tolerance_setting());
        let run = self.trial.run(&program, &environment)?;
        let (calls, inputs) = report::read(&fs::read(&report).unwrap_or_default(), &outcome.kernels)?;
        Ok(Checked { run, calls, inputs })
    }

    fn judge_rounding(&self, request: &Request, kernels: &mut [KernelResult]) {
        let is_suspect = |result: &&mut KernelResult| result.calls.mismatches > 0 && !result.kernel.is_exact;
        let suspects: Vec<&mut KernelResult> = kernels.iter_mut().filter(is_suspect).collect();
        if suspects.is_empty() {
            return;
        }
        let request = Request { float_mode: Some(FloatMode::Strict), ..request.clone() };
        let strict = pipeline::rewrite(&Disk::default(), &request).and_then(|mut outcome| {
            // The tree's kernel files are for the other mode.
            outcome.files.iter_mut().for_each(|file| file.before = None);
            let Checked { calls, .. } = self.run_rewritten("strict", &request, &outcome, "", Vec::new())?;
            Ok(outcome.kernels.into_iter().zip(calls).collect::<Vec<_>>())
        });
        for suspect in suspects {
            let is_same = |(kernel, _): &&(Kernel, Calls)| kernel.place == suspect.kernel.place;
            suspect.rounding = Some(match strict.iter().flatten().find(is_same) {
                Some((_, calls)) if calls.passes() => Rounding::Sensitive,
                Some((_, calls)) if calls.mismatches > 0 => Rounding::NotTheCause,
                _ => Rounding::Unknown,
            });
        }
    }
}

/// The outcome's files, with this C before and after the runtime.
pub fn with_runtime(outcome: &Outcome, before: &str, after: &str) -> Vec<File> {
    let mut files = outcome.files.clone();
    for file in files.iter_mut().filter(|file| file.path.ends_with(runtime::FILE_NAME)) {
        file.after = file.after.take().map(|text| [before.as_bytes(), &text, after.as_bytes()].concat());
    }
    files
}

/// A kernel file on disk that differs from the generated one.
struct SavedKernels<'a> {
    path: &'a Path,
    text: &'a [u8],
    /// It has the generated file's interface key, so the program can load it.
    has_same_key: bool,
}

fn changed_kernels(outcome: &Outcome) -> impl Iterator<Item = SavedKernels<'_>> {
    outcome.changes().filter(|file| file.holds_kernels()).filter_map(|file| {
        let (text, generated) = (file.before.as_deref()?, file.after.as_deref()?);
        Some(SavedKernels { path: &file.path, text, has_same_key: text.lines().next() == generated.lines().next() })
    })
}

/// Makes a folder of the kernel files that the user has edited, for `KERNLIFT_KERNEL_DIR`.
pub fn copy_edited_kernels(outcome: &Outcome, folder: &Path) -> Result<PathBuf, Stop> {
    fs::create_dir(folder).map_err(failed(folder))?;
    for SavedKernels { path, text, .. } in edited_kernels(outcome) {
        fs::write(folder.join(path.file_name().unwrap_or_default()), text).map_err(failed(folder))?;
    }
    Ok(folder.into())
}

fn edited_kernels(outcome: &Outcome) -> impl Iterator<Item = SavedKernels<'_>> {
    changed_kernels(outcome).filter(|kernels| kernels.has_same_key)
}
