//! Builds one version of the program in a scratch folder.

use std::ffi::OsString;
use std::fs::{self, Permissions};
use std::io;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use walkdir::{DirEntry, WalkDir};

use super::Trial;
use super::process::{self, Input, Run};
use crate::pipeline::{Outcome, Request, Source, Stop};
use crate::workspace::failed;
use crate::workspace::mirror::Mirror;

/// The kernels do not fuse a multiplication and an addition unless told to, so the host must not either.
const NO_FUSING: &str = "-ffp-contract=off";
const SHOWN_BUILD_LINES: usize = 40;

pub enum Build {
    /// All sources make one program, which runs in the working directory.
    Compiler { link_flags: Vec<String>, args: Vec<String> },
    /// Shell commands, which run in a copy of a folder.
    Commands { build: String, run: String, folder: PathBuf },
}

pub(super) struct Program {
    /// "the original program".
    name: String,
    folder: PathBuf,
}

impl Trial {
    pub(super) fn program(
        &self,
        name: &str,
        scratch: &Path,
        request: &Request,
        outcome: &Outcome,
    ) -> Result<Program, Stop> {
        let program = Program { name: format!("the {name} program"), folder: scratch.join(name) };
        fs::create_dir(&program.folder).map_err(failed(&program.folder))?;
        match &self.build {
            Build::Compiler { link_flags, .. } => self.compile(&program, &request.sources, outcome, link_flags)?,
            Build::Commands { build, folder, .. } => {
                copy_project(folder, &program.folder, outcome)?;
                let mut command = shell(build, &program.folder);
                let wrappers = scratch.join("compilers");
                command.env("PATH", path_without_fusing(&wrappers, &request.sources[0]).map_err(failed(&wrappers))?);
                self.build_step(&program, command, str::to_string)?;
            }
        }
        Ok(program)
    }

    pub(super) fn run(&self, program: &Program, environment: &[(&str, OsString)]) -> Result<Run, Stop> {
        let mut command = match &self.build {
            Build::Commands { run, .. } => shell(run, &program.folder),
            Build::Compiler { args, .. } => {
                let mut command = Command::new(program.folder.join("program"));
                command.arg0("program").args(args);
                command
            }
        };
        command.env_remove("KERNLIFT_VERIFY_TOLERANCE").envs(environment.iter().cloned());
        let mut run = process::run(&program.name, command, &self.input, self.limit)?;
        for line in run.stdout.iter_mut().chain(&mut run.stderr) {
            *line = line.replace(&*program.folder.to_string_lossy(), ".");
        }
        Ok(run)
    }

    fn compile(
        &self,
        program: &Program,
        sources: &[Source],
        outcome: &Outcome,
        link_flags: &[String],
    ) -> Result<(), Stop> {
        let sources: Vec<&Source> =
            sources.iter().filter(|source| source.name.extension().is_some_and(|end| end == "c")).collect();
        let first = sources.first().ok_or_else(|| Stop::Usage("verify needs the C files of a whole program".into()))?;
        let mirror = Mirror::new(&sources, &outcome.texts())?;
        let real_paths = |text: &str| String::from_utf8_lossy(&mirror.with_real_paths(text.as_bytes())).into();
        let mut link = mirror.compiler(first);
        link.args(["-x", "none"]);
        for (position, source) in sources.iter().enumerate() {
            let object = program.folder.join(format!("{position}.o"));
            let mut command = mirror.compiler(source);
            // An unoptimised host would flatter the device.
            command.args((!source.flags.iter().any(|flag| flag.starts_with("-O"))).then_some("-O2"));
            command.args(["-w", NO_FUSING, "-c", "-o"]).arg(&object).arg(mirror.name_of(source));
            self.build_step(program, command, real_paths)?;
            link.arg(object);
        }
        link.args(["-w", "-o"]).arg(program.folder.join("program")).args(link_flags).arg("-lm");
        self.build_step(program, link, |text| {
            format!("{text}\nverify needs all files of one program with `main`, and its libraries after `--`; or use --build and --run")
        })
    }

    fn build_step(&self, program: &Program, command: Command, reword: impl Fn(&str) -> String) -> Result<(), Stop> {
        let what = format!("the build of {}", program.name);
        let run = process::run(&what, command, &Input::empty(), self.limit)?;
        if run.succeeded {
            return Ok(());
        }
        let lines = [run.stdout, run.stderr].concat();
        let shown = lines[lines.len().saturating_sub(SHOWN_BUILD_LINES)..].join("\n");
        Err(Stop::Refused(format!("{what} failed with {}\n{}", run.status, reword(&shown))))
    }
}

fn shell(text: &str, folder: &Path) -> Command {
    let mut command = Command::new("sh");
    command.arg("-c").arg(text).current_dir(folder);
    command
}

/// A `PATH` on which the compilers add [`NO_FUSING`], whatever the build does with its flags.
fn path_without_fusing(wrappers: &Path, source: &Source) -> io::Result<OsString> {
    let path = std::env::var_os("PATH").unwrap_or_default();
    let folders: Vec<PathBuf> = std::env::split_paths(&path).collect();
    let quote = |text: &str| shlex::try_quote(text).map(String::from).map_err(io::Error::other);
    fs::create_dir_all(wrappers)?;
    for name in ["cc", "gcc", "clang", &source.compiler[0]] {
        if !name.contains('/') && folders.iter().any(|folder| folder.join(name).is_file()) {
            let (path, program) = (quote(&path.to_string_lossy())?, quote(name)?);
            fs::write(wrappers.join(name), format!("#!/bin/sh\nPATH={path}\nexec {program} \"$@\" {NO_FUSING}\n"))?;
            fs::set_permissions(wrappers.join(name), Permissions::from_mode(0o755))?;
        }
    }
    std::env::join_paths(std::iter::once(wrappers.into()).chain(folders)).map_err(io::Error::other)
}

/// Copies a folder with its times, and then writes the sources anew, so that a build remakes all that depends on them.
fn copy_project(from: &Path, to: &Path, outcome: &Outcome) -> Result<(), Stop> {
    if let Some(outside) = outcome.changes().find(|file| !file.path.starts_with(from)) {
        return Err(Stop::Usage(format!(
            "--build copies the working directory, which does not hold {}",
            outside.path.display()
        )));
    }
    // A CMake cache names the real tree, and would build that.
    let is_left_out = |entry: &DirEntry| {
        [".git", "CMakeCache.txt", "CMakeFiles"].iter().any(|name| entry.file_name() == *name)
            || entry.path().join("CMakeCache.txt").exists()
            || Some(entry.path()) == to.parent()
    };
    for entry in WalkDir::new(from).min_depth(1).into_iter().filter_entry(|entry| !is_left_out(entry)) {
        let entry = entry.map_err(|error| failed(from)(error.into()))?;
        copy_entry(&entry, from, to).map_err(failed(entry.path()))?;
    }
    for file in &outcome.files {
        let Ok(name) = file.path.strip_prefix(from) else { continue };
        let copy = to.join(name);
        // A read-only copy cannot be written, and one in a folder that is left out is not needed.
        let is_needed = fs::remove_file(&copy).is_ok() || copy.parent().is_some_and(Path::is_dir);
        file.after.iter().filter(|_| is_needed).try_for_each(|text| fs::write(&copy, text)).map_err(failed(&copy))?;
    }
    Ok(())
}

fn copy_entry(entry: &DirEntry, from: &Path, to: &Path) -> io::Result<()> {
    let moved = |path: &Path| path.strip_prefix(from).map_or(path.into(), |name| to.join(name));
    let (path, kind) = (entry.path(), entry.file_type());
    if kind.is_dir() {
        fs::create_dir(moved(path))?;
    } else if kind.is_symlink() {
        symlink(path.canonicalize().map(|target| moved(&target)).or_else(|_| fs::read_link(path))?, moved(path))?;
    } else if kind.is_file() {
        fs::copy(path, moved(path))?;
        fs::File::open(moved(path))?.set_modified(entry.metadata()?.modified()?)?;
    }
    Ok(())
}
