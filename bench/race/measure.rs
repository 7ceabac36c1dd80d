//! Runs the built programs, and reads what they print.

use std::path::Path;
use std::process::Command;
use std::time::Instant;

use crate::Failure;
use crate::cases::{Case, Size};
use crate::results::{Cell, Column, Row, Samples};
use crate::versions::Version;

#[derive(clap::Args)]
pub struct Patience {
    /// Timed calls after the warm-up, and whole processes
    #[arg(long, default_value_t = 5)]
    runs: usize,
    /// The seconds after which a measurement is not repeated
    #[arg(long, default_value_t = 2.0)]
    enough: f64,
    /// The seconds that one process may take
    #[arg(long, default_value_t = 60)]
    timeout: u32,
}

pub struct Meter<'a> {
    pub work: &'a Path,
    pub patience: &'a Patience,
}

struct Run {
    cell: Cell,
    process_ms: f64,
    log: String,
}

/// One program at one size.
struct Subject<'a> {
    meter: &'a Meter<'a>,
    case: &'a Case,
    size: Size,
}

impl Meter<'_> {
    pub fn measure(&self, case: &Case, size: Size, column: Column, earlier: Row) -> Cell {
        let subject = Subject { meter: self, case, size };
        let measured = match column {
            Column::Kernels => subject.kernels(),
            Column::Cold => subject.cold(),
            Column::Warm => subject.warm(earlier),
            _ => subject.calls(column.versions()[0]),
        };
        measured.unwrap_or_else(|failure| Cell { trouble: Some(failure.to_string()), ..Cell::default() })
    }
}

impl Subject<'_> {
    fn command(&self, version: Version, calls_after_first: usize, offload: &str) -> Command {
        let Meter { work, patience } = self.meter;
        let mut command = Command::new("timeout");
        command.arg(patience.timeout.to_string()).arg(version.executable(self.case, work));
        command.args(self.case.arguments(self.size).split(','));
        command.env("BENCH_RUNS", calls_after_first.to_string()).env("KERNLIFT_OFFLOAD", offload);
        command.env("KERNLIFT_CACHE", work.join("cache")).env("BENCH_SECONDS", patience.enough.to_string());
        command
    }

    fn calls(&self, version: Version) -> Result<Cell, Failure> {
        let mut command = self.command(version, self.meter.patience.runs, "always");
        let is_on_host = matches!(version, Version::Original | Version::Openmp);
        // A long call on the host needs no warm-up, and is not made twice.
        let Run { mut cell, process_ms, .. } = run(command.env("BENCH_WARM_UP", if is_on_host { "0" } else { "1" }))?;
        if matches!(version, Version::Target | Version::Openacc) && cell.facts["peer_has_device"] == 0.0 {
            return Err("no device".into());
        }
        if cell.ms.0.len() > 1 {
            cell.ms.0.remove(0);
        } else if version == Version::Original {
            cell.original_process_ms.0.push(process_ms);
        }
        Ok(cell)
    }

    /// A run of its own, since statistics make transfers wait. It also shows that every call ran on the device.
    fn kernels(&self) -> Result<Cell, Failure> {
        let statistics = tempfile::NamedTempFile::new()?;
        let mut command = self.command(Version::Kernlift, self.meter.patience.runs, "always");
        command.env("KERNLIFT_STATS", statistics.path()).env("KERNLIFT_LOG", "1").env("BENCH_WARM_UP", "1");
        // A piece would still be in the device's cache.
        command.env("KERNLIFT_SIZES", "piece_kb=99999999");
        let Run { mut cell, log, .. } = run(&mut command)?;
        std::fs::write(Version::Kernlift.executable(self.case, self.meter.work).with_extension("log"), &log)?;
        let statistics: serde_json::Value = serde_json::from_slice(&std::fs::read(statistics.path())?)?;
        let marks = statistics["kernels"].as_array().ok_or("no statistics")?;
        if marks.iter().any(|mark| mark["host_calls"].as_u64() > mark["empty_calls"].as_u64().or(Some(0))) {
            return Err("on the host".into());
        }
        let microseconds = |line: &str| line.strip_suffix(" us")?.rsplit_once(" took ")?.1.parse::<f64>().ok();
        let passes = log.split("end of pass\n").take(cell.ms.0.len()).skip(1);
        cell.ms = Samples(passes.map(|pass| pass.lines().filter_map(microseconds).sum::<f64>() / 1e3).collect());
        cell.device = statistics["device"].as_str().map(String::from);
        Ok(cell)
    }

    fn cold(&self) -> Result<Cell, Failure> {
        self.repeat(|cell| {
            let empty = tempfile::tempdir()?;
            let mut command = self.command(Version::Kernlift, 0, "auto");
            // The drivers have caches of their own.
            for cache in ["KERNLIFT_CACHE", "CUDA_CACHE_PATH", "POCL_CACHE_DIR"] {
                command.env(cache, empty.path().join(cache));
            }
            add_process(cell, &mut command)
        })
    }

    fn warm(&self, earlier: Row) -> Result<Cell, Failure> {
        const LONG_MS: f64 = 1500.0;
        let long_original =
            earlier.cell(Column::Original).filter(|cell| cell.original_process_ms.median() > Some(LONG_MS));
        let mut cell = self.repeat(|cell| {
            if long_original.is_none() {
                cell.original_process_ms.0.push(run(&mut self.command(Version::Original, 0, "auto"))?.process_ms);
            }
            add_process(cell, &mut self.command(Version::Kernlift, 0, "auto"))
        })?;
        cell.original_process_ms.0.extend(long_original.iter().flat_map(|long| &long.original_process_ms.0));
        Ok(cell)
    }

    /// Processes of a few milliseconds are noisy, and cheap to run more often.
    fn repeat(&self, mut once: impl FnMut(&mut Cell) -> Result<(), Failure>) -> Result<Cell, Failure> {
        let (Patience { runs, enough, .. }, start) = (self.meter.patience, Instant::now());
        let mut cell = Cell::default();
        loop {
            once(&mut cell)?;
            let spent = start.elapsed().as_secs_f64();
            if spent > *enough || (cell.ms.0.len() >= *runs && spent > enough / 8.0) {
                return Ok(cell);
            }
        }
    }
}

fn add_process(cell: &mut Cell, command: &mut Command) -> Result<(), Failure> {
    let run = run(command)?;
    cell.ms.0.push(run.process_ms);
    cell.facts = run.cell.facts;
    Ok(())
}

fn run(command: &mut Command) -> Result<Run, Failure> {
    const TIMED_OUT: i32 = 124;
    let start = Instant::now();
    let output = command.output()?;
    let process_ms = start.elapsed().as_secs_f64() * 1e3;
    let log = String::from_utf8_lossy(&output.stderr).into_owned();
    if !output.status.success() {
        eprintln!("{command:?}: {}\n{}", output.status, log.lines().last().unwrap_or_default());
        return Err(if output.status.code() == Some(TIMED_OUT) { "too long" } else { "failed" }.into());
    }
    let mut cell = Cell::default();
    for (name, value) in String::from_utf8(output.stdout)?.lines().filter_map(|line| line.split_once(' ')) {
        match (name, value.parse::<f64>()?) {
            (_, value) if !value.is_finite() => return Err("wrong".into()),
            ("pass_ms", ms) => cell.ms.0.push(ms),
            (_, value) => _ = cell.facts.insert(name.into(), value),
        }
    }
    Ok(Run { cell, process_ms, log })
}
