//! The arguments that several commands share. A command's own are in its file.

use std::path::PathBuf;

use clap::{Args, ValueEnum, ValueHint};

use crate::base::{DispatchAt, Family, FloatMode, Target};
use crate::pipeline::Stop;
use crate::workspace::settings::Settings;
use crate::workspace::sources::working_folder;

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
pub enum Format {
    Text,
    Json,
    /// The diagnostics, as SARIF 2.1.0
    Sarif,
    /// For verify
    Junit,
}

#[derive(Args)]
pub struct Input {
    /// C files, folders of them, or - for standard input [default: those of kernlift.toml]
    #[arg(value_hint = ValueHint::AnyPath)]
    pub files: Vec<PathBuf>,
    /// The file that standard input stands for [default: stdin.c]
    #[arg(long, value_name = "FILE")]
    stdin_name: Option<PathBuf>,
    /// Take files and flags from compile_commands.json, or from the one in this folder
    #[arg(short = 'p', value_name = "DATABASE")]
    pub database: Option<PathBuf>,
    /// The C compiler [default: the database's, $CC or cc]
    #[arg(long, value_name = "COMMAND")]
    cc: Option<String>,
    /// Compiler flags
    #[arg(last = true)]
    flags: Vec<String>,
}

#[derive(Args)]
pub struct Analysis {
    #[command(flatten)]
    pub input: Input,
    #[command(flatten)]
    choices: Choices,
}

#[derive(Args)]
pub struct Choices {
    /// Mark a function without editing the source
    #[arg(long, value_name = "NAME", value_delimiter = ',')]
    kernel: Vec<String>,
    /// Take these pragmas as marks
    #[arg(long, value_enum, value_delimiter = ',')]
    from: Vec<Family>,
    /// How far floating-point arithmetic may be reordered [default: default; fast under -ffast-math]
    #[arg(long, value_enum)]
    fp: Option<FloatMode>,
    /// Where a marked function chooses between the device and its own code [default: calls]
    #[arg(long, value_enum)]
    at: Option<DispatchAt>,
    /// Move arrays to the device and back in every call
    #[arg(long)]
    no_regions: bool,
    /// The kernels' language [default: opencl]
    #[arg(long, value_enum)]
    target: Option<Target>,
    /// Offload the other marks when one is refused
    #[arg(long)]
    keep_going: bool,
}

pub fn not_negative(text: &str) -> Result<f64, &'static str> {
    text.parse().ok().filter(|number| (0.0..=1e9).contains(number)).ok_or("expected a number from 0 to 1e9")
}

pub fn positive(text: &str) -> Result<f64, &'static str> {
    not_negative(text).ok().filter(|&number| number > 0.0).ok_or("expected a number above 0, up to 1e9")
}

impl Input {
    /// The project's settings, with these arguments laid over them.
    pub fn settings(&self) -> Result<Settings, Stop> {
        let mut settings = Settings::find(&working_folder()?)?;
        if !self.files.is_empty() {
            settings.files = self.files.clone();
            settings.is_partial = !settings.kernels.is_empty();
        }
        settings.stdin_name = self.stdin_name.clone();
        settings.database = self.database.clone().or(settings.database);
        settings.cc = self.cc.clone().or(settings.cc);
        settings.flags.extend(self.flags.iter().cloned());
        Ok(settings)
    }
}

impl Analysis {
    pub fn settings(&self) -> Result<Settings, Stop> {
        Ok(self.choices.over(self.input.settings()?))
    }
}

impl Choices {
    pub fn over(&self, mut settings: Settings) -> Settings {
        settings.is_partial &= self.kernel.is_empty();
        settings.kernels.extend(self.kernel.iter().cloned());
        settings.from.extend(&self.from);
        settings.fp = self.fp.or(settings.fp);
        settings.at = self.at.or(settings.at);
        settings.regions = self.no_regions.then_some(false).or(settings.regions);
        settings.target = self.target.or(settings.target);
        settings.keep_going |= self.keep_going;
        settings
    }
}
