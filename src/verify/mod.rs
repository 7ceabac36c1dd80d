//! Builds the original and the rewritten program, runs both, and compares them.
//!
//! The rewritten program runs device and host on each call and goes on with the host's results, so an error in one
//! call cannot hide or cause one in the next, and its output must equal the original's.

mod build;
mod output;
mod process;
mod report;

use std::fs;
use std::path::{Path, PathBuf};
use std::time::Duration;

use bstr::ByteSlice;
use serde::Serialize;

pub use build::Build;
pub use output::Difference;
pub use process::Input;
pub use report::{Calls, Mismatch};

use crate::base::FloatMode;
use crate::pipeline::{self, Kernel, Outcome, Request, Stop};
use crate::workspace::mirror::scratch_folder;
use crate::workspace::{Disk, failed};
use process::Run;

pub struct Trial {
    pub build: Build,
    pub input: Input,
    /// For each build and each run.
    pub limit: Duration,
    pub tolerance: Option<f64>,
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
            && self.original_status == self.rewritten_status
            && self.differences.iter().all(|difference| difference.is_harmless)
    }

    pub fn device(&self) -> Option<&str> {
        self.kernels.iter().find_map(|kernel| kernel.calls.device.as_deref().filter(|name| !name.is_empty()))
    }
}

impl Trial {
    /// `outcome` is that of `request`, which is for verification.
    pub fn verify<'a>(&self, request: &Request, outcome: &'a Outcome) -> Result<Verdict<'a>, Stop> {
        let scratch = scratch_folder()?;
        let reverted = pipeline::revert(&Disk::default(), &request.sources)?;
        let original = self.program("original", scratch.path(), request, &reverted)?;
        let first = self.run(&original, &[])?;
        let edited_kernel_files: Vec<_> = edited_kernels(outcome).map(|kernels| kernels.path.into()).collect();
        let (mut rewritten, calls) = self.run_rewritten("rewritten", scratch.path(), request, outcome)?;
        let runtime_messages = output::take_runtime_messages(&mut rewritten);

        let mut differences = output::differences(&first, &first, &rewritten);
        if differences.iter().any(|difference| !difference.is_harmless) {
            differences = output::differences(&first, &self.run(&original, &[])?, &rewritten);
        }
        let result = |(kernel, calls)| KernelResult { kernel, calls, rounding: None };
        let mut kernels: Vec<_> = outcome.kernels.iter().zip(calls).map(result).collect();
        if edited_kernel_files.is_empty() && request.float_mode != Some(FloatMode::Strict) {
            self.judge_rounding(scratch.path(), request, &mut kernels);
        }
        let stale = changed_kernels(outcome).filter(|kernels| !kernels.has_same_key);
        let stale_kernel_files = stale.map(|kernels| kernels.path.into()).collect();
        let (original_status, rewritten_status) = (first.status, rewritten.status);
        Ok(Verdict {
            kernels,
            original_status,
            rewritten_status,
            differences,
            runtime_messages,
            edited_kernel_files,
            stale_kernel_files,
        })
    }

    /// Also gives the calls of each of the outcome's kernels.
    fn run_rewritten(
        &self,
        name: &str,
        scratch: &Path,
        request: &Request,
        outcome: &Outcome,
    ) -> Result<(Run, Vec<Calls>), Stop> {
        let program = self.program(name, scratch, request, outcome)?;
        let (kernel_folder, report) = (scratch.join(format!("{name}-kernels")), scratch.join(format!("{name}.jsonl")));
        fs::create_dir(&kernel_folder).map_err(failed(&kernel_folder))?;
        for SavedKernels { path, text, .. } in edited_kernels(outcome) {
            fs::write(kernel_folder.join(path.file_name().unwrap_or_default()), text)
                .map_err(failed(&kernel_folder))?;
        }
        let mut environment = vec![
            ("KERNLIFT_OFFLOAD", "always".into()),
            ("KERNLIFT_KERNEL_DIR", kernel_folder.into()),
            ("KERNLIFT_VERIFY_REPORT", report.clone().into()),
        ];
        environment
            .extend(self.tolerance.map(|tolerance| ("KERNLIFT_VERIFY_TOLERANCE", format!("{tolerance:e}").into())));
        let run = self.run(&program, &environment)?;
        Ok((run, report::read(&fs::read(&report).unwrap_or_default(), &outcome.kernels)?))
    }

    fn judge_rounding(&self, scratch: &Path, request: &Request, kernels: &mut [KernelResult]) {
        let is_suspect = |result: &&mut KernelResult| result.calls.mismatches > 0 && !result.kernel.is_exact;
        let suspects: Vec<&mut KernelResult> = kernels.iter_mut().filter(is_suspect).collect();
        if suspects.is_empty() {
            return;
        }
        let request = Request { float_mode: Some(FloatMode::Strict), ..request.clone() };
        let strict = pipeline::rewrite(&Disk::default(), &request).and_then(|mut outcome| {
            // The tree's kernel files are for the other mode.
            outcome.files.iter_mut().for_each(|file| file.before = None);
            let (_, calls) = self.run_rewritten("strict", scratch, &request, &outcome)?;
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

fn edited_kernels(outcome: &Outcome) -> impl Iterator<Item = SavedKernels<'_>> {
    changed_kernels(outcome).filter(|kernels| kernels.has_same_key)
}
