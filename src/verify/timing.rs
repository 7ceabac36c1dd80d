//! Times the rewritten program as a user would build it. One that verifies also copies what a region would keep.

use std::fs;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::{Bench, KernelResult};
use crate::pipeline::{self, Request, Stop};
use crate::workspace::Disk;

#[derive(Serialize)]
pub struct Timing {
    /// The whole runs. Generated inputs have none.
    pub original_ms: Option<f64>,
    pub rewritten_ms: Option<f64>,
    /// Starting the device and building the kernels.
    pub startup_ms: f64,
    pub kernels: Vec<KernelTiming>,
}

#[derive(Serialize)]
pub struct KernelTiming {
    pub name: String,
    pub host_ms: f64,
    pub transfer_ms: f64,
    pub kernel_ms: f64,
}

#[derive(Deserialize)]
struct Statistics {
    startup_ms: f64,
    build_ms: f64,
    kernels: Vec<Entry>,
}

#[derive(Deserialize)]
struct Entry {
    name: String,
    place: String,
    transfer_ms: f64,
    kernel_ms: f64,
}

impl Bench<'_> {
    pub(super) fn time(
        &self,
        request: &Request,
        original: Option<Duration>,
        results: &[KernelResult],
    ) -> Result<Timing, Stop> {
        let request = Request { for_verification: false, ..request.clone() };
        let outcome = pipeline::rewrite(&Disk::default(), &request)?;
        let path = self.scratch.join("statistics.json");
        let run =
            self.run_rewritten("timed", &request, &outcome, "", vec![("KERNLIFT_STATS", path.clone().into())])?.run;
        let statistics: Statistics = serde_json::from_slice(&fs::read(path).unwrap_or_default()).map_err(|_| {
            Stop::Refused(format!("the timed program ended with {}, and left no statistics", run.status))
        })?;
        let timing = |KernelResult { kernel, calls, .. }: &KernelResult| {
            let own =
                statistics.kernels.iter().find(|each| each.name == kernel.name && each.place == kernel.reported_place);
            let (transfer_ms, kernel_ms) = own.map_or((0.0, 0.0), |each| (each.transfer_ms, each.kernel_ms));
            KernelTiming { name: kernel.name.clone(), host_ms: calls.host_ms, transfer_ms, kernel_ms }
        };
        let milliseconds = |time: Duration| time.as_secs_f64() * 1e3;
        Ok(Timing {
            original_ms: original.map(milliseconds),
            rewritten_ms: original.map(|_| milliseconds(run.time)),
            startup_ms: statistics.startup_ms + statistics.build_ms,
            kernels: results.iter().map(timing).collect(),
        })
    }
}

impl Timing {
    /// Over all marks: on the host, in transfers and in kernels.
    pub fn totals(&self) -> [f64; 3] {
        let add = |[host, transfers, kernels]: [f64; 3], each: &KernelTiming| {
            [host + each.host_ms, transfers + each.transfer_ms, kernels + each.kernel_ms]
        };
        self.kernels.iter().fold([0.0; 3], add)
    }
}
