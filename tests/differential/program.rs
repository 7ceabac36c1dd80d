//! Rewrites, builds and runs one program of random functions.

use std::path::{Path, PathBuf};
use std::process::{Command, Output};
use std::{env, fmt, fs};

use serde_json::Value;

use crate::function::{Function, program};

/// The hooks of `driver.c`, and a trap at undefined behaviour.
const WATCHED: &str = "-w -fsanitize=thread,undefined -fsanitize-trap=undefined -fsanitize-coverage=trace-pc \
                       -mllvm -tsan-instrument-read-before-write";
/// A CPU device gets real groups, lanes and tiles only if it is told to. Programs take these in turn.
const SIZES: [&str; 6] = [
    "barriers=1 share_memory=0 team=64 lanes=8 tile=2 tile_parts=2 pairs=2 sweeps=2 turn=2 strips=2 alternate=1",
    "barriers=1 share_memory=0 team=16 lanes=0 group=16 groups_per_unit=2 blocks=2 strips=2 wave_side=8 wave_length=5",
    "barriers=1 share_memory=0 team=8 piece_kb=0 staged_kb=1 copy_chunk_kb=4 copy_threads=2",
    "share_memory=1",
    "barriers=1 share_memory=0 team=256 lanes=64 group=256 most_groups=3 tile=2 tile_side=128 sweeps=2 turn=2 \
     group_work=24000",
    "share_memory=0 blocks=2 piece_kb=1 piece_items=1 wave_side=4 wave_length=7",
];
/// Optimising the launchers and kernels takes three quarters of a run, so only one program in so many has it.
const OPTIMISED_EVERY: u64 = 7;
/// The others run on one thread from the last work-item to the first, which shows a dependence more surely than a race.
const BACKWARD: &str = "
#define get_local_id(d) (get_local_size(d) - 1 - get_local_id(d))
#define get_group_id(d) (get_num_groups(d) - 1 - get_group_id(d))
#define get_global_id(d) (2 * get_global_offset(d) + get_global_size(d) - 1 - get_global_id(d))
";
const RUN_SCRIPT: &str = r#"#!/bin/sh
# Usage: run [PROCESSES]
# Runs the programs in this folder, which print each difference that they find. Processes take turns on a GPU, which
# is slow, so only a first pass of tiny calls has many of them. It fills the cache of kernels.
cd "$(dirname "$0")" || exit 2
pass() {
    printf '%s\n' from*[0-9] | KERNLIFT_OFFLOAD=always xargs -P "$1" -I PROGRAM sh -c \
        "KERNLIFT_STATS=PROGRAM.$2.json KERNLIFT_SIZES=\$(cat PROGRAM.sizes) ./PROGRAM $2"
}
pass "${1:-1}" 300
status=$?
pass 2 400000 && exit "$status"
"#;

#[derive(Clone, Copy, PartialEq)]
pub enum Device {
    Default,
    /// The same, with the groups that it has for users.
    WithoutBarriers,
    /// Oclgrind.
    Simulator,
    /// The same, on smaller calls.
    RaceDetector,
}

pub struct Program {
    pub folder: PathBuf,
    first_seed: u64,
}

#[derive(Debug)]
pub struct Failure {
    pub seed: u64,
    pub what: String,
}

pub struct Marks {
    pub all: usize,
    pub accepted: usize,
}

#[derive(Default)]
pub struct Tally {
    pub marks: usize,
    pub accepted: usize,
    pub device_calls: u64,
    pub host_calls: u64,
}

impl fmt::Display for Tally {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let Tally { marks, accepted, device_calls, host_calls } = self;
        let calls = device_calls + host_calls;
        write!(out, "{accepted} of {marks} marks accepted, {device_calls} of their {calls} calls on the device")
    }
}

fn complaint(step: &str, output: &Output) -> String {
    let said = String::from_utf8_lossy(&output.stderr);
    let lines: Vec<_> = said.lines().collect();
    let first = lines.iter().position(|line| line.contains("panicked") || line.contains(": error")).unwrap_or(0);
    format!("{step}: {}\n{}", output.status, lines[first..lines.len().min(first + 12)].join("\n"))
}

/// The seed in the first name such as `f12` or `f12_kernlift`.
fn seed_in(text: &str) -> Option<u64> {
    text.split(|c: char| !c.is_ascii_alphanumeric()).find_map(|word| word.strip_prefix('f')?.parse().ok())
}

impl Program {
    pub fn new(folder: PathBuf, functions: &[Function]) -> Program {
        _ = fs::remove_dir_all(&folder);
        fs::create_dir_all(&folder).unwrap();
        fs::write(folder.join("functions.c"), program(functions)).unwrap();
        fs::write(folder.join("driver.h"), include_str!("driver.h")).unwrap();
        fs::write(folder.join("driver.c"), include_str!("driver.c")).unwrap();
        Program { folder, first_seed: functions[0].seed }
    }

    /// The limit is on processor time, so that a busy machine causes no failure.
    fn command(&self, seconds: &str, program: &str, args: &str) -> Command {
        let mut command = Command::new("prlimit");
        command.args([&format!("--cpu={seconds}"), "--", program]).args(args.split(' ')).current_dir(&self.folder);
        command
    }

    fn compile(&self, compiler: &str, args: &str) -> Result<String, String> {
        let output = self.command("600", compiler, args).output().unwrap();
        match output.status.success() {
            true => Ok(String::from_utf8_lossy(&output.stderr).into()),
            false => Err(complaint(compiler, &output)),
        }
    }

    fn number(&self) -> u64 {
        self.first_seed % crate::shrink::VARIANT / crate::BATCH
    }

    fn is_optimised(&self) -> bool {
        self.number().is_multiple_of(OPTIMISED_EVERY)
    }

    fn sizes(&self) -> &'static str {
        SIZES[self.number() as usize % SIZES.len()]
    }

    pub fn rewrite(&self) -> Result<Marks, String> {
        let args = "rewrite functions.c --keep-going --format json -o out";
        let output = self.command("120", env!("CARGO_BIN_EXE_kernlift"), args).output().unwrap();
        let report: Value = serde_json::from_slice(&output.stdout).map_err(|_| complaint("rewrite", &output))?;
        if !report["error"].is_null() || String::from_utf8_lossy(&output.stderr).contains("panicked") {
            return Err(format!("{}\n{}", complaint("rewrite", &output), report["error"]));
        }
        fs::write(self.folder.join("report.json"), &output.stdout).unwrap();
        if let Ok(kernels) = fs::read_to_string(self.folder.join("out/functions.kernlift.cl"))
            && !self.is_optimised()
        {
            // The program prefers a kernel file beside it, whose first line has the interface key.
            let (key, code) = kernels.split_once('\n').unwrap();
            fs::write(self.folder.join("functions.kernlift.cl"), [key, BACKWARD, code].concat()).unwrap();
        }
        let all = fs::read_to_string(self.folder.join("functions.c")).unwrap().matches("// kernlift kernel").count();
        Ok(Marks { all, accepted: report["kernels"].as_array().map_or(0, Vec::len) })
    }

    /// The rewrite has had the launchers compiled already.
    pub fn check_kernels(&self) -> Result<(), String> {
        let kernels = "out/functions.kernlift.cl";
        if self.folder.join(kernels).exists() {
            self.compile("clang", &format!("-w -cl-std=CL1.2 -fsyntax-only {kernels}"))?;
        }
        Ok(())
    }

    /// Returns the warnings in generated code, of kinds that the random code does not cause itself.
    pub fn build(&self) -> Result<Vec<Failure>, String> {
        let cc = env::var("CC").unwrap_or("cc".into());
        let source = if self.folder.join("out/functions.c").exists() { "out/functions.c" } else { "functions.c" };
        self.compile("clang", &format!("{WATCHED} -ffp-contract=off -DFUNCTIONS=written -c functions.c -o written.o"))?;
        // Before version 16, clang leaves block copies to the library's own name.
        self.compile("objcopy", "--redefine-sym memcpy=__tsan_memcpy --redefine-sym memset=__tsan_memset written.o")?;
        let level = u8::from(self.is_optimised());
        let said =
            self.compile(&cc, &format!("-O{level} -ffp-contract=off -Wall -Wextra -DFUNCTIONS=rewritten -c {source}"))?;
        self.compile(&cc, "-O1 -Wall -Wextra -Werror driver.c written.o functions.o -lm -o driver")?;

        let (mut seed, mut warnings) = (self.first_seed, Vec::new());
        for line in said.lines().filter(|line| !line.starts_with(' ')) {
            seed = seed_in(line).unwrap_or(seed);
            warnings.extend(line.rsplit_once(" [-W").map(|(_, kind)| (seed, kind, line)));
        }
        let is_ours = |line: &str| line.split(':').next().is_some_and(|file| file.contains("kernlift"));
        let is_users =
            |seed, kind| warnings.iter().any(|other| (other.0, other.1) == (seed, kind) && !is_ours(other.2));
        let new = warnings.iter().filter(|(seed, kind, line)| is_ours(line) && !is_users(*seed, *kind));
        let mut failures: Vec<_> = new.map(|(seed, _, line)| Failure { seed: *seed, what: line.to_string() }).collect();
        failures.dedup_by_key(|failure| failure.seed);
        Ok(failures)
    }

    pub fn run(&self, device: Device, tally: &mut Tally) -> Result<Vec<Failure>, String> {
        let sizes = format!("{} {}", self.sizes(), if device == Device::WithoutBarriers { "barriers=0" } else { "" });
        let sizes = sizes.trim_end();
        let is_simulated = matches!(device, Device::Simulator | Device::RaceDetector);
        let mut failures: Vec<Failure> = Vec::new();
        // A fault ends the driver, which then starts again at the next function.
        loop {
            let after = failures.last().map_or(String::new(), |failure| format!(" {}", failure.seed));
            let mut command = self.command(
                "3000",
                "./driver",
                &format!("{}{after}", if device == Device::RaceDetector { 3_000 } else { 400_000 }),
            );
            command.env("KERNLIFT_OFFLOAD", "always").env("KERNLIFT_STATS", "stats.json").env("KERNLIFT_CACHE", "off");
            command.env("KERNLIFT_SIZES", format!("{sizes} {}", env::var("KERNLIFT_SIZES").unwrap_or_default()));
            // A planted fault is an edit.
            command.env("KERNLIFT_SOURCE_DIR", "off");
            command.env("POCL_WORK_GROUP_SPECIALIZATION", "0").env("POCL_CACHE_DIR", self.folder.join("pocl"));
            if !self.is_optimised() {
                command.env("POCL_EXTRA_BUILD_FLAGS", "-cl-opt-disable").env("POCL_DEVICES", "basic");
            }
            if is_simulated {
                command.env("OCL_ICD_VENDORS", "/usr/lib/oclgrind/liboclgrind-rt-icd.so");
                command.env("OCLGRIND_LOG", "oclgrind.log");
            }
            if device == Device::RaceDetector {
                command.env("OCLGRIND_DATA_RACES", "1").env("OCLGRIND_MAX_ERRORS", "100000");
            }
            let output = command.output().unwrap();
            let said = String::from_utf8_lossy(&output.stdout);
            let failure = |line: &str| Some(Failure { seed: seed_in(line)?, what: format!("{line} ({sizes})") });
            failures.extend(said.lines().filter_map(failure));
            // An `assert` of the original's only drops its call, and Oclgrind counts warnings although they are off.
            let is_noise = |line: &str| line.contains(": Assertion ") || is_simulated && line.ends_with(" generated.");
            let is_quiet = String::from_utf8_lossy(&output.stderr).lines().all(is_noise);
            match output.status.code() {
                Some(3) => continue,
                Some(0 | 1) if is_quiet => break,
                _ => return Err(complaint("the driver", &output)),
            }
        }
        let log = fs::read_to_string(self.folder.join("oclgrind.log")).unwrap_or_default();
        // A probe looks at a bound before it raises it atomically, which is harmless.
        let reports = log.split("\n\n").filter(|what| !(what.contains("_probe") && what.contains("race")));
        let reports = reports.filter_map(|what| Some(Failure { seed: seed_in(what)?, what: what.into() }));
        failures.extend(reports);
        failures.sort_by_key(|failure| failure.seed);
        failures.dedup_by_key(|failure| failure.seed);

        let stats: Value =
            serde_json::from_slice(&fs::read(self.folder.join("stats.json")).unwrap_or_default()).unwrap_or_default();
        for kernel in stats["kernels"].as_array().into_iter().flatten() {
            tally.device_calls += kernel["device_calls"].as_u64().unwrap();
            tally.host_calls += kernel["host_calls"].as_u64().unwrap();
        }
        Ok(failures)
    }

    /// PoCL miscompiles some kernels with barriers, which it gets only under `barriers=1`. Such a failure is PoCL's if
    /// Oclgrind runs the same kernels rightly, and PoCL the ones that users get.
    pub fn fails_by_pocls_barriers(&self, what: &str) -> bool {
        let passes = |device| self.run(device, &mut Tally::default()).is_ok_and(|failures| failures.is_empty());
        self.sizes().contains("barriers=1")
            && !what.contains("[-W")
            && self.rewrite().and_then(|_| self.build()).is_ok()
            && !passes(Device::Default)
            && passes(Device::WithoutBarriers)
            && passes(Device::Simulator)
    }

    pub fn export(&self, folder: &Path, first: u64) {
        fs::create_dir_all(folder).unwrap();
        self.compile("strip", "driver").unwrap();
        fs::copy(self.folder.join("driver"), folder.join(format!("from{first}"))).unwrap();
        // A GPU has its own sizes in every other turn, and never the host's memory or a CPU's blocks.
        let sizes = if (self.number() / SIZES.len() as u64).is_multiple_of(2) { self.sizes() } else { "" };
        fs::write(folder.join(format!("from{first}.sizes")), format!("{sizes} share_memory=0 blocks=0")).unwrap();
        fs::write(folder.join("run"), RUN_SCRIPT).unwrap();
        fs::set_permissions(folder.join("run"), std::os::unix::fs::PermissionsExt::from_mode(0o755)).unwrap();
    }
}
