//! Samples a run's call stacks, and turns their addresses into lines of source.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::fs;
use std::ops::Range;
use std::path::{Component, Path, PathBuf};
use std::process::Command;

use crate::pipeline::{Candidate, File, Request, Stop};
use crate::verify::{Input, Trial, process};
use crate::workspace::mirror::scratch_folder;
use crate::workspace::{self, failed};

const SAMPLER: &str = include_str!("sampler.c");

pub struct Profile {
    /// The frames at each address, the inlined ones too.
    frames: Vec<Vec<Frame>>,
    /// Each stack's positions in `frames`, with the number of its samples.
    stacks: HashMap<Vec<usize>, usize>,
    pub samples: usize,
    /// How the run ended, if it failed.
    pub failure: Option<String>,
}

struct Frame {
    function: String,
    line: Option<(PathBuf, u32)>,
}

/// Code that a process has loaded from a file.
struct Loaded<'a> {
    addresses: Range<u64>,
    base: u64,
    path: &'a str,
}

impl Profile {
    /// `files` are the project's, and `folder` is the working directory.
    pub fn measure(trial: &Trial, request: &Request, files: &[File], folder: &Path) -> Result<Profile, Stop> {
        let scratch = scratch_folder()?;
        let [source, library, samples] = ["sampler.c", "sampler.so", "samples"].map(|name| scratch.path().join(name));
        fs::write(&source, SAMPLER).and_then(|()| fs::write(&samples, "")).map_err(failed(&source))?;
        let mut command = workspace::command(&request.sources[0].compiler);
        command.args(["-O1", "-shared", "-fPIC", "-o"]).args([&library, &source]);
        trial.build_step("the sampler, which needs Linux,", command, str::to_string)?;

        let program = trial.program("measured", scratch.path(), request, files)?;
        let environment = [
            ("LD_PRELOAD", library.into()),
            ("KERNLIFT_SAMPLES", samples.clone().into()),
            ("KERNLIFT_OFFLOAD", "never".into()),
        ];
        let run = trial.run(&program, &environment)?;
        let text = String::from_utf8_lossy(&fs::read(&samples).map_err(failed(&samples))?).into_owned();
        let failure = (!run.succeeded).then(|| format!("{}\n{}", run.status, run.last_lines()).trim_end().to_string());
        let stacks = read_stacks(&text);
        if stacks.is_empty() {
            let cause = "it is too short, or the program is linked statically".to_string();
            let cause = failure.map_or(cause, |failure| format!("it ended with {failure}"));
            return Err(Stop::Refused(format!("the run gave no sample: {cause}")));
        }

        let mut wanted: BTreeMap<&str, BTreeSet<u64>> = BTreeMap::new();
        for &(path, offset) in stacks.iter().flatten() {
            wanted.entry(path).or_default().insert(offset);
        }
        let in_project = |path: &Path| {
            let path = normal(path);
            let path = path.strip_prefix(&program.folder).map_or(path.clone(), |rest| folder.join(rest));
            path.canonicalize().unwrap_or(path)
        };
        let (mut frames, mut positions) = (Vec::new(), HashMap::new());
        for (path, offsets) in wanted {
            for (offset, found) in offsets.iter().zip(look_up(trial, path, &offsets, in_project)?) {
                positions.insert((path, *offset), frames.len());
                frames.push(found);
            }
        }
        let mut profile = Profile { frames, stacks: HashMap::new(), samples: stacks.len(), failure };
        for stack in stacks {
            let stack = stack.iter().filter_map(|address| positions.get(address).copied()).collect();
            *profile.stacks.entry(stack).or_default() += 1;
        }
        Ok(profile)
    }

    /// Whether the program was built with `-g`, so that loops and inlined functions can be told apart.
    pub fn has_lines_of(&self, files: &[File]) -> bool {
        let mut lines = self.frames.iter().flatten().filter_map(|frame| frame.line.as_ref());
        lines.any(|(path, _)| files.iter().any(|file| file.path == *path))
    }

    pub fn share(&self, candidate: &Candidate) -> f64 {
        let is_in = |frame: &Frame, by_name: bool| match &frame.line {
            Some((path, line)) => candidate.lines.contains(line) && *path == candidate.place.path,
            None => by_name && frame.function == candidate.function,
        };
        // Without lines, a call may come from any part of the function.
        let [as_top, as_caller] = [true, candidate.is_function].map(|counts| {
            Vec::from_iter(self.frames.iter().map(|frames| frames.iter().any(|frame| is_in(frame, counts))))
        });
        let is_hit =
            |stack: &[usize]| stack.first().is_some_and(|&at| as_top[at]) || stack.iter().any(|&at| as_caller[at]);
        let hits = self.stacks.iter().filter(|(stack, _)| is_hit(stack));
        hits.map(|(_, count)| count).sum::<usize>() as f64 / self.samples as f64
    }
}

/// Each stack as files and addresses in them.
fn read_stacks(text: &str) -> Vec<Vec<(&str, u64)>> {
    let number = |word: &str| u64::from_str_radix(word, 16).ok();
    let mut code: HashMap<&str, Vec<Loaded>> = HashMap::new();
    for line in text.lines() {
        if let ["m", process, first, end, base, path] = line.splitn(6, ' ').collect::<Vec<_>>()[..]
            && let (Some(first), Some(end), Some(base)) = (number(first), number(end), number(base))
        {
            code.entry(process).or_default().push(Loaded { addresses: first..end, base, path });
        }
    }
    let stack = |line: &str| {
        let mut words = line.strip_prefix("s ")?.split(' ');
        let loaded = code.get(words.next()?)?;
        // After an exec, the later program counts.
        let locate = |address: u64| {
            let holder = loaded.iter().rfind(|each| each.addresses.contains(&address))?;
            Some((holder.path, address.wrapping_sub(holder.base)))
        };
        Some(words.filter_map(number).filter_map(locate).collect())
    };
    text.lines().filter_map(stack).collect()
}

/// The frames at each of these addresses of a file.
fn look_up(
    trial: &Trial,
    file: &str,
    offsets: &BTreeSet<u64>,
    in_project: impl Fn(&Path) -> PathBuf,
) -> Result<Vec<Vec<Frame>>, Stop> {
    let mut command = Command::new("addr2line");
    command.args(["--addresses", "--functions", "--inlines", "--exe", file]);
    let input: String = offsets.iter().map(|offset| format!("{offset:#x}\n")).collect();
    let run =
        process::run("addr2line, from binutils", command, &Input::from(std::io::Cursor::new(input)), trial.limit)?;
    let frame = |pair: &[String]| {
        let line = pair[1].split(" (discriminator").next().and_then(|place| place.rsplit_once(':'));
        let line = line.and_then(|(path, line)| Some((path, line.parse().ok().filter(|&line| line > 0)?)));
        // A compiler's copies of a function are named like `f.constprop.0`.
        let function = pair[0].split('.').next().unwrap_or_default().into();
        Frame { function, line: line.map(|(path, line)| (in_project(Path::new(path)), line)) }
    };
    let answers = run.stdout.split(|line| line.starts_with("0x")).skip(1);
    Ok(answers.map(|lines| lines.chunks_exact(2).map(frame).collect()).collect())
}

/// Without `.` and `..`.
fn normal(path: &Path) -> PathBuf {
    let mut result = PathBuf::new();
    for part in path.components() {
        if part != Component::ParentDir || !result.pop() {
            result.push(part);
        }
    }
    result
}
