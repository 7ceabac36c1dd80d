//! Runs the kernels in Oclgrind, which simulates a device and reports data races and accesses out of bounds.

use std::ffi::OsString;
use std::fs;
use std::process::Command;

use serde::Serialize;

use super::{Bench, Input, KernelResult, process};
use crate::pipeline::{Outcome, Request, Stop};

/// Oclgrind does not claim these. Its values are not compared, so the kernels can do without.
const WITHOUT_EXACT_FLOATS: &str =
    "#define KERNLIFT_NEEDS_ROUNDED_DIVIDE 0\n#define KERNLIFT_NEEDS_FLOAT_DENORMALS 0\n";

#[derive(Serialize)]
pub struct Races {
    /// Oclgrind's reports.
    pub findings: Vec<String>,
    /// The marks that ran on the device but not in Oclgrind, with the reason.
    pub unchecked: Vec<String>,
}

impl Races {
    pub fn passes(&self) -> bool {
        self.findings.is_empty() && self.unchecked.is_empty()
    }

    /// Oclgrind's library, which its launcher preloads. The runtime prefers a driver that is already loaded.
    pub fn library() -> Result<OsString, Stop> {
        let mut command = Command::new("oclgrind");
        command.args(["printenv", "LD_PRELOAD"]);
        let limit = std::time::Duration::from_secs(60);
        let run = process::run("oclgrind, which --races needs", command, &Input::empty(), limit)?;
        Ok(run.stdout.concat().into())
    }
}

impl Bench<'_> {
    pub(super) fn find_races(
        &self,
        request: &Request,
        outcome: &Outcome,
        results: &[KernelResult],
    ) -> Result<Races, Stop> {
        let log = self.scratch.join("oclgrind.log");
        let mut environment = vec![("LD_PRELOAD", Races::library()?), ("OCLGRIND_LOG", log.clone().into())];
        let settings = [
            ("OCLGRIND_DATA_RACES", "1"),
            ("OCLGRIND_MAX_ERRORS", "10"),
            (if self.driver.is_some() { "KERNLIFT_VERIFY_SIMULATED" } else { "KERNLIFT_VERIFY_FIRST_CALLS" }, "1"),
            ("KERNLIFT_PLATFORM", ""),
            ("KERNLIFT_DEVICE", "Oclgrind"),
        ];
        environment.extend(settings.map(|(name, value)| (name, value.into())));
        let checked = match self.run_rewritten("simulated", request, outcome, WITHOUT_EXACT_FLOATS, environment) {
            Err(Stop::Refused(why)) if why.contains(process::TOO_SLOW) => {
                let help = "Oclgrind is slow, so give a small input, or --generate";
                return Ok(Races { findings: Vec::new(), unchecked: vec![format!("{why}. {help}")] });
            }
            other => other?,
        };
        let log = String::from_utf8_lossy(&fs::read(log).unwrap_or_default()).into_owned();
        let missed = results
            .iter()
            .zip(&checked.calls)
            .filter(|(real, calls)| real.calls.device_calls > 0 && calls.device_calls == 0);
        let unchecked = missed.map(|(real, calls)| {
            let reason =
                calls.host_reason.clone().unwrap_or_else(|| format!("the program ended with {}", checked.run.status));
            format!("{} did not run in Oclgrind: {reason}", real.kernel.name)
        });
        Ok(Races { findings: findings(&log), unchecked: unchecked.collect() })
    }
}

/// A report starts in the first column, and its details are indented.
fn findings(log: &str) -> Vec<String> {
    let mut found: Vec<String> = Vec::new();
    for line in log.lines().filter(|line| !line.trim().is_empty() && !line.starts_with("Oclgrind: ")) {
        match found.last_mut().filter(|_| line.starts_with(['\t', ' '])) {
            Some(last) => *last += &format!("\n{}", line.replace('\t', "  ")),
            None => found.push(line.into()),
        }
    }
    found
}
