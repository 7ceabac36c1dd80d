//! Rewrites, builds and runs each program of `fixtures/kernels`, and compares it with the original.
//! `fixtures/kernels/README.md` describes the headers and the environment variables.

#[path = "drivers/nvrtc.rs"]
mod nvrtc;

use std::collections::BTreeSet;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::{env, fs};

use libtest_mimic::{Arguments, Failed, Trial};
use serde::Deserialize;

type Checked<T = ()> = Result<T, Failed>;

const STRICT: &str = "-O2 -ffp-contract=off -Wall -Wextra -Wpedantic -Werror -Wno-unknown-pragmas";
const OCLGRIND_DRIVER: &str = "/usr/lib/oclgrind/liboclgrind-rt-icd.so";
const RUN_SCRIPT: &str = r#"#!/bin/sh
# Runs and compares the programs in this folder. Arguments pick some by name.
cd "$(dirname "$0")" && KERNLIFT_TEST_BUILT=$PWD exec ./compare "$@"
"#;

#[derive(Clone, Copy, PartialEq)]
enum Mode {
    Normal,
    Oclgrind,
    /// Build, for another machine.
    Export,
    /// Run what `Export` built.
    Built,
    /// Only compile the CUDA kernels.
    Nvrtc,
}

struct Suite {
    mode: Mode,
    sources: PathBuf,
    work: PathBuf,
}

struct Fixture<'a> {
    suite: &'a Suite,
    /// "core/saxpy.c".
    file: &'a str,
    text: String,
    work: PathBuf,
}

#[derive(Deserialize)]
struct Stats {
    device: Option<String>,
    kernels: Vec<Kernel>,
}

#[derive(Debug, Deserialize)]
struct Kernel {
    name: String,
    device_calls: u64,
    host_calls: u64,
    empty_calls: u64,
    max_work_items: u64,
    bytes_to_device: u64,
    bytes_from_device: u64,
}

fn main() -> std::io::Result<std::process::ExitCode> {
    let suite: &Suite = Box::leak(Box::new(Suite::from_environment()?));
    let mut trials = Vec::new();
    for path in glob::glob(&format!("{}/*/*.c", glob::Pattern::escape(&suite.sources.to_string_lossy()))).unwrap() {
        let file = path.unwrap().strip_prefix(&suite.sources).unwrap().to_string_lossy().into_owned();
        trials.push(Trial::test(file.trim_end_matches(".c").to_string(), move || Fixture::new(suite, &file)?.check()));
    }
    assert!(!trials.is_empty(), "no programs in {}", suite.sources.display());
    Ok(libtest_mimic::run(&Arguments::from_args(), trials).exit_code())
}

impl Suite {
    fn from_environment() -> std::io::Result<Suite> {
        let sources = Path::new(env!("CARGO_MANIFEST_DIR")).join("fixtures/kernels");
        if let Some(folder) = env::var_os("KERNLIFT_TEST_BUILT") {
            return Ok(Suite { mode: Mode::Built, sources: folder.clone().into(), work: folder.into() });
        }
        if let Some(folder) = env::var_os("KERNLIFT_TEST_EXPORT") {
            let work = std::path::absolute(folder)?;
            fs::create_dir_all(&work)?;
            fs::copy(env::current_exe()?, work.join("compare"))?;
            Command::new("strip").arg(work.join("compare")).status()?;
            fs::write(work.join("run"), RUN_SCRIPT)?;
            fs::set_permissions(work.join("run"), fs::Permissions::from_mode(0o755))?;
            return Ok(Suite { mode: Mode::Export, sources, work });
        }
        let (mode, folder) = match env::var_os("KERNLIFT_TEST_OCLGRIND") {
            Some(_) => (Mode::Oclgrind, "oclgrind"),
            None if env::var_os(nvrtc::VARIABLE).is_some() => (Mode::Nvrtc, "nvrtc"),
            None => (Mode::Normal, "fixtures"),
        };
        Ok(Suite { mode, sources, work: Path::new(env!("CARGO_TARGET_TMPDIR")).join(folder) })
    }
}

impl<'a> Fixture<'a> {
    fn new(suite: &'a Suite, file: &'a str) -> Checked<Self> {
        let text = fs::read_to_string(suite.sources.join(file))?;
        Ok(Fixture { suite, file, text, work: suite.work.join(file.trim_end_matches(".c")) })
    }

    fn headers(&self, key: &str) -> impl Iterator<Item = &str> {
        let prefix = format!("// {key}:");
        self.text.lines().filter_map(move |line| Some(line.strip_prefix(&prefix)?.trim()))
    }

    fn words(&self, key: &str) -> Vec<&str> {
        self.headers(key).flat_map(str::split_whitespace).collect()
    }

    fn number<T: std::str::FromStr>(&self, key: &str) -> Checked<Option<T>> {
        self.headers(key).next().map(|text| text.parse().map_err(|_| format!("bad `{key}` header").into())).transpose()
    }

    fn flags(&self) -> Vec<&str> {
        let smaller = (self.suite.mode == Mode::Oclgrind).then_some("-DLARGE=5003");
        self.words("flags").into_iter().chain(smaller).collect()
    }

    fn check(&self) -> Checked {
        let mode = self.suite.mode;
        if mode == Mode::Nvrtc {
            return self.compile_for_cuda();
        }
        if mode != Mode::Built && !self.rewrite_and_build()? {
            return Ok(());
        }
        if mode == Mode::Export {
            fs::remove_dir_all(self.work.join("out"))?;
            return Ok(fs::write(self.suite.work.join(self.file), &self.text)?);
        }
        let wanted = succeed("the original", self.limited(self.work.join("original")))?;
        // A CPU device works in the host's memory, which hides a missing or an excessive copy.
        self.run(&wanted, "share_memory=0").map_err(|why| format!("with copies: {}", why.message().unwrap_or("")))?;
        for variant in self.headers("variant") {
            self.check_variant(&wanted, variant)
                .map_err(|why| format!("{variant}: {}", why.message().unwrap_or("")))?;
        }
        for sizes in self.headers("sizes") {
            self.run(&wanted, sizes).map_err(|why| format!("{sizes}: {}", why.message().unwrap_or("")))?;
        }
        for pieces in self.headers("pieces") {
            self.check_pieces(&wanted, pieces).map_err(|why| format!("{pieces}: {}", why.message().unwrap_or("")))?;
        }
        if mode == Mode::Oclgrind { Ok(()) } else { self.run(&wanted, "").map(drop) }
    }

    fn check_variant(&self, wanted: &str, variant: &str) -> Checked {
        let [role, marks, sizes] = variant.splitn(3, ' ').collect::<Vec<_>>()[..] else {
            return Err("bad header".into());
        };
        let log = self.run(wanted, &format!("barriers=1 {sizes}"))?;
        let launches = log.lines().filter_map(|line| line.split_once(": launched "));
        let is_wanted = |launch: &str| {
            let rest = launch.rsplit_once("_kernel").map(|(_, rest)| rest.trim_start_matches(char::is_numeric));
            rest.is_some_and(|rest| rest.starts_with(&format!("_{role},")))
        };
        let found: BTreeSet<&str> = launches.filter(|(_, launch)| is_wanted(launch)).map(|(mark, _)| mark).collect();
        if found.len() == marks.parse::<usize>()? { Ok(()) } else { Err(format!("it ran for {found:?}").into()) }
    }

    fn check_pieces(&self, wanted: &str, header: &str) -> Checked {
        let (marks, sizes) = header.split_once(' ').ok_or("bad header")?;
        let log = self.run(wanted, &format!("share_memory=0 {sizes}"))?;
        let divided = log.lines().filter(|line| line.contains(" iterations go in "));
        let found: BTreeSet<&str> = divided.filter_map(|line| line.split(": ").nth(1)).collect();
        if found.len() == marks.parse::<usize>()? {
            Ok(())
        } else {
            Err(format!("these went in pieces: {found:?}").into())
        }
    }

    /// False after a refusal that the program allows.
    fn rewrite_and_build(&self) -> Checked<bool> {
        if self.work.exists() {
            fs::remove_dir_all(&self.work)?;
        }
        fs::create_dir_all(&self.work)?;
        self.check_explanation()?;
        let out = self.work.join("out");
        let output = self.kernlift("rewrite").arg("-o").arg(&out).arg("--").args(self.flags()).output()?;
        let said = String::from_utf8_lossy(&output.stderr);
        let names_line = said.split(&format!("{}:", self.file)).skip(1).any(|rest| rest.starts_with(char::is_numeric));
        let refused = output.status.code() == Some(1) && names_line;
        let rewritten = out.join(self.file);
        match self.words("expect")[..] {
            ["refuse", code] if refused && said.contains(&format!("error[{code}]")) && !out.exists() => {
                return Ok(false);
            }
            // Under --keep-going, the marks that were not refused must still be right.
            ["same"] if refused && !rewritten.exists() => return Ok(false),
            ["same"] if refused => {}
            ["same" | "device"] if output.status.success() => {}
            ref expected => return Err(format!("expected {expected:?}; rewrite: {}\n{said}", output.status).into()),
        }
        self.build(&self.suite.sources.join(self.file), "original")?;
        self.build(&rewritten, "rewritten")?;
        Ok(true)
    }

    fn compile_for_cuda(&self) -> Checked {
        if self.words("expect").contains(&"refuse") {
            return Ok(());
        }
        let out = tempfile::tempdir()?;
        let output = self.kernlift("rewrite").arg("-o").arg(out.path()).arg("--").args(self.flags()).output()?;
        let files: Vec<PathBuf> = glob::glob(&format!("{}/**/*.cu", out.path().display()))?.flatten().collect();
        let is_refused = self.words("expect") == ["same"] && output.status.code() == Some(1);
        if files.is_empty() && !is_refused {
            return Err(format!("no kernels\n{}", String::from_utf8_lossy(&output.stderr)).into());
        }
        files.iter().try_for_each(|file| Ok(nvrtc::compile(&fs::read_to_string(file)?)?))
    }

    fn check_explanation(&self) -> Checked {
        if self.headers("explain").next().is_none() {
            return Ok(());
        }
        let output = self.kernlift("explain").arg("--").args(self.flags()).output()?;
        let said = String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into_owned();
        // A quoted header line would contain its own phrase.
        let is_said = |phrase: &&str| said.lines().any(|line| line.contains(phrase) && !line.contains("// explain:"));
        match self.headers("explain").find(|phrase| !is_said(phrase)) {
            Some(phrase) => Err(format!("explain does not say `{phrase}`:\n{said}").into()),
            None => Ok(()),
        }
    }

    fn kernlift(&self, action: &str) -> Command {
        let mut command = self.limited(env!("CARGO_BIN_EXE_kernlift"));
        command.args([action, self.file]).args(self.words("options")).current_dir(&self.suite.sources);
        // Oclgrind has no correctly rounded float division, which a program with a tolerance can do without.
        if self.suite.mode == Mode::Oclgrind
            && self.headers("tolerance").next().is_some()
            && self.words("options").is_empty()
        {
            command.args(["--fp", "fast"]);
        }
        if self.suite.mode == Mode::Nvrtc || env::var_os("KERNLIFT_TEST_CUDA").is_some() {
            command.args(["--target", "cuda"]);
        }
        command.env("NO_COLOR", "1");
        command
    }

    /// Optimising the runtime, and each kernel for each group size, takes most of the time. One fixture in four pays that.
    fn is_hasty(&self) -> bool {
        let number: usize = self
            .work
            .file_name()
            .into_iter()
            .flat_map(|name| name.as_encoded_bytes())
            .map(|byte| usize::from(*byte))
            .sum();
        !number.is_multiple_of(4) && env::var_os("KERNLIFT_TEST_THOROUGH").is_none()
    }

    fn build(&self, source: &Path, name: &str) -> Checked {
        let mut command = self.limited(env::var("CC").unwrap_or("cc".into()));
        command.args(STRICT.split(' ')).args((name == "rewritten" && self.is_hasty()).then_some("-O0"));
        command.args(self.flags()).arg(source).arg("-o").arg(self.work.join(name)).arg("-lm");
        succeed(&format!("building the {name} program"), command).map(drop)
    }

    /// Runs elsewhere than beside the files, and ends a program that hangs.
    fn limited(&self, program: impl AsRef<std::ffi::OsStr>) -> Command {
        let mut command = Command::new("timeout");
        command.arg(if self.suite.mode == Mode::Oclgrind { "1200" } else { "240" }).arg(program);
        command.current_dir("/").stdin(Stdio::null());
        command
    }

    /// Gives the log.
    fn run(&self, wanted: &str, sizes: &str) -> Checked<String> {
        let (stats_file, races) = (self.work.join("stats.json"), self.work.join("oclgrind.log"));
        fs::write(&stats_file, "")?;
        let mut command = self.limited(self.work.join("rewritten"));
        command.env("KERNLIFT_OFFLOAD", "always").env("KERNLIFT_STATS", &stats_file);
        command.env("KERNLIFT_CACHE", self.suite.work.join("cache"));
        command.env("KERNLIFT_SIZES", format!("{} {sizes}", env::var("KERNLIFT_SIZES").unwrap_or_default()));
        if self.is_hasty() {
            command.env("POCL_WORK_GROUP_SPECIALIZATION", "0");
        }
        if self.suite.mode == Mode::Oclgrind {
            // The `oclgrind` launcher preloads its library, which a program that loads OpenCL itself never calls.
            fs::write(&races, "")?;
            command.env("OCL_ICD_VENDORS", OCLGRIND_DRIVER).env("OCLGRIND_DATA_RACES", "1");
            command.env("OCLGRIND_LOG", &races).env("OCLGRIND_MAX_ERRORS", "5").env("OCLGRIND_LOCAL_MEM_SIZE", "49152");
        }
        let log_file = self.work.join("log");
        command.env("KERNLIFT_LOG", "1").stderr(fs::File::create(&log_file)?);
        let got = succeed("the rewritten program", command);
        let log = String::from_utf8_lossy(&fs::read(log_file)?).into_owned();
        let last_lines = log.lines().skip(log.lines().count().saturating_sub(25)).collect::<Vec<_>>().join("\n");
        let got = got.map_err(|why| format!("{}{last_lines}", why.message().unwrap_or("")))?;
        if self.suite.mode == Mode::Oclgrind && fs::metadata(&races)?.len() > 0 {
            return Err(format!("Oclgrind reports:\n{}", fs::read_to_string(&races)?).into());
        }
        compare(wanted, &got, self.number("tolerance")?.unwrap_or(1e-9))?;
        if self.words("expect") == ["device"] {
            let stats = serde_json::from_slice(&fs::read(stats_file)?);
            self.check_device_use(
                &stats.map_err(|why| format!("KERNLIFT_STATS is unreadable: {why}"))?,
                !sizes.is_empty(),
            )?;
        }
        Ok(log)
    }

    fn check_device_use(&self, Stats { device, kernels }: &Stats, counts_bytes: bool) -> Checked {
        let device = device.as_deref().unwrap_or("no device");
        let is_mark = |line: &&str| line.split_whitespace().skip(1).take(2).eq(["kernlift", "kernel"]);
        let marks = self.text.lines().filter(is_mark).count();
        let parallel = kernels.iter().filter(|kernel| kernel.device_calls > 0 && kernel.max_work_items > 1);
        let parallel: Vec<_> = parallel.map(|kernel| &kernel.name).collect();
        let host_calls: u64 = kernels.iter().map(|kernel| kernel.host_calls - kernel.empty_calls).sum();
        let expected_host_calls = self.number("host-calls")?.unwrap_or(0);
        let moved: u64 = kernels.iter().map(|kernel| kernel.bytes_to_device + kernel.bytes_from_device).sum();
        let most_moved = self.number("max-bytes")?.filter(|_| counts_bytes).unwrap_or(u64::MAX);
        let problem = if self.suite.mode == Mode::Oclgrind && !device.contains("Oclgrind") {
            "the device is not Oclgrind".into()
        } else if parallel.len() < marks {
            format!("of {marks} marks, only {parallel:?} ran in parallel")
        } else if host_calls != expected_host_calls {
            format!("{host_calls} calls fell back to the host, and {expected_host_calls} should")
        } else if moved > most_moved {
            format!("{moved} bytes moved, and at most {most_moved} may")
        } else {
            return Ok(());
        };
        let lines: Vec<_> = kernels.iter().map(|kernel| format!("{kernel:?}")).collect();
        Err(format!("on {device}, {problem}\n{}", lines.join("\n")).into())
    }
}

fn succeed(step: &str, mut command: Command) -> Checked<String> {
    let output = command.output()?;
    if !output.status.success() {
        let said = String::from_utf8_lossy(&output.stderr);
        let start: Vec<_> = said.lines().take(25).collect();
        return Err(format!("{step}: {}\n{}", output.status, start.join("\n")).into());
    }
    Ok(String::from_utf8_lossy(&output.stdout).into())
}

/// Decimals may differ by the relative tolerance; all other words match exactly.
fn compare(wanted: &str, got: &str, tolerance: f64) -> Checked {
    let decimal = |word: &str| word.parse::<f64>().ok().filter(|_| word.contains(['.', 'e']));
    let agree = |(a, b): (&str, &str)| {
        a == b || decimal(a).zip(decimal(b)).is_some_and(|(a, b)| (a - b).abs() <= tolerance * a.abs().max(b.abs()))
    };
    for (number, (wanted, got)) in (1..).zip(wanted.lines().zip(got.lines())) {
        let (a, b) = (wanted.split_whitespace(), got.split_whitespace());
        if a.clone().count() != b.clone().count() || !a.zip(b).all(agree) {
            return Err(format!("WRONG RESULT in line {number}: `{got}`, and the original prints `{wanted}`").into());
        }
    }
    match (wanted.lines().count(), got.lines().count()) {
        (0, _) => Err("the original prints nothing".into()),
        (wanted, got) if wanted != got => Err(format!("{got} lines, and the original prints {wanted}").into()),
        _ => Ok(()),
    }
}
