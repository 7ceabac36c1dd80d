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
use crate::pipeline::{File, Request, Source, Stop};
use crate::workspace::failed;
use crate::workspace::mirror::Mirror;

/// The kernels do not fuse a multiplication and an addition unless told to, so the host must not either.
const NO_FUSING: &str = "-ffp-contract=off";

#[derive(Clone)]
pub enum Build {
    /// All sources make one program, which runs in the working directory.
    Compiler { link_flags: Vec<String>, args: Vec<String> },
    /// Shell commands, which run in a copy of a folder. Without a build, the folder itself is used.
    Commands { build: Option<String>, run: String, folder: PathBuf },
}

pub struct Program {
    /// "the original program".
    name: String,
    pub folder: PathBuf,
}

impl Trial {
    /// Builds `files` as they are to be.
    pub fn program(&self, name: &str, scratch: &Path, request: &Request, files: &[File]) -> Result<Program, Stop> {
        let program = Program { name: format!("the {name} program"), folder: scratch.join(name) };
        fs::create_dir(&program.folder).map_err(failed(&program.folder))?;
        match &self.build {
            Build::Compiler { link_flags, .. } => self.compile(&program, &request.sources, files, link_flags)?,
            Build::Commands { build: None, folder, .. } => return Ok(Program { folder: folder.clone(), ..program }),
            Build::Commands { build: Some(build), folder, .. } => {
                copy_project(folder, &program.folder, files)?;
                let mut command = shell(build, &program.folder);
                let wrappers = scratch.join("compilers");
                let path = path_with_flags(&wrappers, &request.sources[0], &self.flags).map_err(failed(&wrappers))?;
                command.env("PATH", path);
                self.build_step(&program.name, command, str::to_string)?;
            }
        }
        Ok(program)
    }

    pub fn run(&self, program: &Program, environment: &[(&str, OsString)]) -> Result<Run, Stop> {
        let mut command = match &self.build {
            Build::Commands { run, .. } => shell(run, &program.folder),
            Build::Compiler { args, .. } => {
                let mut command = Command::new(program.folder.join("program"));
                command.arg0("program").args(args);
                if self.is_confined {
                    command.current_dir(&program.folder);
                }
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
        files: &[File],
        link_flags: &[String],
    ) -> Result<(), Stop> {
        let sources: Vec<&Source> =
            sources.iter().filter(|source| source.name.extension().is_some_and(|end| end == "c")).collect();
        let first = sources
            .first()
            .ok_or_else(|| Stop::Usage("only headers are given; name a C file that includes them".into()))?;
        let texts = files.iter().filter_map(|file| Some((file.path.clone(), file.after.clone()?)));
        let mirror = Mirror::new(&sources, &texts.collect())?;
        let real_paths = |text: &str| String::from_utf8_lossy(&mirror.with_real_paths(text.as_bytes())).into();
        let mut link = mirror.compiler(first);
        link.args(["-x", "none"]);
        for (position, source) in sources.iter().enumerate() {
            let object = program.folder.join(format!("{position}.o"));
            let mut command = mirror.compiler(source);
            // An unoptimised host would flatter the device.
            command.args((!source.flags.iter().any(|flag| flag.starts_with("-O"))).then_some("-O2"));
            command.args(&self.flags);
            command.args(["-w", NO_FUSING, "-c", "-o"]).arg(&object).arg(mirror.name_of(source));
            self.build_step(&program.name, command, real_paths)?;
            link.arg(object);
        }
        link.args(["-w", "-o"]).arg(program.folder.join("program")).args(link_flags).arg("-lm");
        self.build_step(&program.name, link, |text| {
            format!("{text}\nname all files of one program, and its libraries after `--`; or use --build and --run")
        })
    }

    pub fn build_step(&self, name: &str, command: Command, reword: impl Fn(&str) -> String) -> Result<(), Stop> {
        let what = format!("the build of {name}");
        let run = process::run(&what, command, &Input::empty(), self.limit)?;
        if run.succeeded {
            return Ok(());
        }
        Err(Stop::Refused(format!("{what} failed with {}\n{}", run.status, reword(&run.last_lines()))))
    }
}

fn shell(text: &str, folder: &Path) -> Command {
    let mut command = Command::new("sh");
    command.arg("-c").arg(text).current_dir(folder);
    command
}

/// A `PATH` on which the compilers add these flags and [`NO_FUSING`], whatever the build does with its own.
fn path_with_flags(wrappers: &Path, source: &Source, flags: &[String]) -> io::Result<OsString> {
    let path = std::env::var_os("PATH").unwrap_or_default();
    let folders: Vec<PathBuf> = std::env::split_paths(&path).collect();
    let quote = |text: &str| shlex::try_quote(text).map(String::from).map_err(io::Error::other);
    let flags = shlex::try_join(flags.iter().map(String::as_str)).map_err(io::Error::other)?;
    fs::create_dir_all(wrappers)?;
    for name in ["cc", "gcc", "clang", &source.compiler[0]] {
        if !name.contains('/') && folders.iter().any(|folder| folder.join(name).is_file()) {
            let (path, program) = (quote(&path.to_string_lossy())?, quote(name)?);
            fs::write(
                wrappers.join(name),
                format!("#!/bin/sh\nPATH={path}\nexec {program} \"$@\" {NO_FUSING} {flags}\n"),
            )?;
            fs::set_permissions(wrappers.join(name), Permissions::from_mode(0o755))?;
        }
    }
    std::env::join_paths(std::iter::once(wrappers.into()).chain(folders)).map_err(io::Error::other)
}

/// Copies a folder with its times, and then writes the sources anew, so that a build remakes all that depends on them.
fn copy_project(from: &Path, to: &Path, files: &[File]) -> Result<(), Stop> {
    if let Some(outside) = files.iter().find(|file| file.is_changed() && !file.path.starts_with(from)) {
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
    for file in files {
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
