//! A scratch project in which tests drive the real binary.

// Each test crate uses its own part of this module.
#![allow(dead_code)]

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use serde_json::Value;
use tempfile::TempDir;
use walkdir::WalkDir;

pub const STRICT: &str = "-std=c99 -O1 -ffp-contract=off -Wall -Wextra -Wpedantic -Werror -Wno-unknown-pragmas";

pub fn fixture(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("fixtures").join(name)
}

pub struct Project {
    scratch: TempDir,
}

#[derive(Debug)]
pub struct Done {
    pub status: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

impl Done {
    #[track_caller]
    pub fn exits(self, status: i32) -> Done {
        assert_eq!(self.status, Some(status), "stdout:\n{}\nstderr:\n{}", self.stdout, self.stderr);
        self
    }

    /// On either stream.
    #[track_caller]
    pub fn says(self, text: &str) -> Done {
        assert_contains(&format!("{}{}", self.stdout, self.stderr), text);
        self
    }

    pub fn json(&self) -> Value {
        serde_json::from_str(&self.stdout).expect("standard output is JSON")
    }
}

#[track_caller]
pub fn assert_contains(text: &str, part: &str) {
    assert!(text.contains(part), "{part:?} is missing from:\n{text}");
}

impl Project {
    pub fn new(files: &[(&str, &str)]) -> Project {
        let project = Project { scratch: TempDir::new().unwrap() };
        fs::create_dir(project.path("")).unwrap();
        files.iter().for_each(|(name, text)| project.write(name, text));
        project
    }

    /// A copy of a folder of `fixtures/`.
    pub fn from_fixture(name: &str) -> Project {
        let project = Project::new(&[]);
        files_under(&fixture(name)).iter().for_each(|(name, text)| project.write(name, text));
        project
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.scratch.path().join("my project").join(name)
    }

    pub fn write(&self, name: &str, text: impl AsRef<[u8]>) {
        fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        fs::write(self.path(name), text).unwrap();
    }

    #[track_caller]
    pub fn read(&self, name: &str) -> String {
        String::from_utf8_lossy(&fs::read(self.path(name)).unwrap()).into()
    }

    #[track_caller]
    pub fn replace(&self, name: &str, old: &str, new: &str) {
        assert_contains(&self.read(name), old);
        self.write(name, self.read(name).replace(old, new));
    }

    pub fn files(&self) -> BTreeMap<String, Vec<u8>> {
        files_under(&self.path(""))
    }

    /// Runs a shell command in the project, with `kernlift` on the path. `..` is scratch space too.
    pub fn sh(&self, command: &str) -> Done {
        let binaries = Path::new(env!("CARGO_BIN_EXE_kernlift")).parent().unwrap();
        let mut shell = Command::new("sh");
        shell.args(["-c", command]).current_dir(self.path("")).env_remove("CC").env_remove("CLICOLOR_FORCE");
        shell.env("PATH", format!("{}:{}", binaries.display(), std::env::var("PATH").unwrap()));
        let output = shell.env("KERNLIFT_CACHE", self.scratch.path().join("cache")).output().unwrap();
        let [stdout, stderr] = [output.stdout, output.stderr].map(|bytes| String::from_utf8_lossy(&bytes).into());
        Done { status: output.status.code(), stdout, stderr }
    }

    /// Runs a command that must succeed.
    #[track_caller]
    pub fn ok(&self, command: &str) -> Done {
        self.sh(command).exits(0)
    }

    /// Runs a rewritten program, and gives its output and each mark's number of calls on the device.
    #[track_caller]
    pub fn run_on_device(&self, program: &str) -> (String, BTreeMap<String, u64>) {
        let output = self.ok(&format!("KERNLIFT_OFFLOAD=always KERNLIFT_STATS=../stats.json {program}")).stdout;
        let stats: Value = serde_json::from_str(&self.read("../stats.json")).unwrap();
        let mut calls = BTreeMap::new();
        for kernel in stats["kernels"].as_array().unwrap() {
            *calls.entry(kernel["name"].as_str().unwrap().into()).or_default() +=
                kernel["device_calls"].as_u64().unwrap();
        }
        (output, calls)
    }

    /// Rewrites in place, and checks what holds for every rewrite: the program builds without a warning and prints
    /// the same, these marks run on the device this often, a second rewrite changes nothing, and `revert` restores
    /// every byte. Gives what the first rewrite said, and leaves the project rewritten.
    #[track_caller]
    pub fn round_trip(&self, files: &str, options: &str, flags: &str, expected: &[(&str, u64)]) -> Done {
        let build = format!("cc {STRICT} {flags} {files} -o ../program -lm");
        let (before, wanted) = (self.files(), self.ok(&format!("{build} && ../program")).stdout);
        let rewrite = format!("kernlift rewrite {files} {options} --write -- {flags}");
        let first = self.ok(&rewrite);
        self.ok(&format!("clang {STRICT} {flags} {files} -fsyntax-only && {build}"));
        let (output, calls) = self.run_on_device("../program");
        assert_eq!(output, wanted);
        assert_eq!(calls, expected.iter().map(|&(name, count)| (name.to_string(), count)).collect());

        let after = self.files();
        self.ok(&rewrite).says("nothing changes");
        self.ok(&format!("kernlift revert {files} -- {flags}"));
        assert!(self.files() == before, "revert leaves a difference");
        after.iter().for_each(|(name, text)| self.write(name, text));
        first
    }
}

fn files_under(folder: &Path) -> BTreeMap<String, Vec<u8>> {
    let files = WalkDir::new(folder).into_iter().map(Result::unwrap).filter(|entry| entry.file_type().is_file());
    let name = |path: &Path| path.strip_prefix(folder).unwrap().to_string_lossy().into();
    files.map(|file| (name(file.path()), fs::read(file.path()).unwrap())).collect()
}
