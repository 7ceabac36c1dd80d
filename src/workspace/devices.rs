//! Asks the runtime which devices there are, so that the answer is the one that a rewritten program gets.

use std::process::{Command, Output, Stdio};

use serde::{Deserialize, Serialize};

use super::mirror::scratch_folder;
use super::{command, failed};
use crate::base::Target;
use crate::pipeline::Stop;
use crate::runtime;

#[derive(Debug, Deserialize, Serialize)]
pub struct Device {
    pub name: String,
    pub platform: String,
    pub version: String,
    /// "gpu", "cpu" or "other".
    pub kind: String,
    pub compute_units: u64,
    pub memory_bytes: u64,
    pub double: bool,
    pub chosen: bool,
}

/// In the order of `KERNLIFT_DEVICE`'s indices. If none is chosen, the runtime says why on standard error.
pub fn list(compiler: &[String], target: Target) -> Result<Vec<Device>, Stop> {
    let scratch = scratch_folder()?;
    let (source, program) = (scratch.path().join("devices.c"), scratch.path().join("devices"));
    std::fs::write(&source, [runtime::text(target), include_str!("devices.c")].concat()).map_err(failed(&source))?;
    succeed(command(compiler).arg(&source).args(["-w", "-o"]).arg(&program))?;
    let output = succeed(Command::new(&program).env_remove("KERNLIFT_OFFLOAD").env_remove("KERNLIFT_STATS"))?;
    // A driver may print lines of its own.
    Ok(String::from_utf8_lossy(&output.stdout).lines().filter_map(|line| serde_json::from_str(line).ok()).collect())
}

fn succeed(command: &mut Command) -> Result<Output, Stop> {
    let output = command.stderr(Stdio::inherit()).output().map_err(failed(command.get_program().as_ref()))?;
    if !output.status.success() {
        return Err(Stop::Usage(format!("{} ended with {}", command.get_program().display(), output.status)));
    }
    Ok(output)
}
