//! The arguments of the commands that build and run the user's program.

use std::path::{Path, PathBuf};
use std::time::Duration;

use clap::Args;

use super::args::positive;
use crate::pipeline::Stop;
use crate::verify::{Build, Input, Trial};
use crate::workspace::sources::words;

#[derive(Args)]
pub struct Running {
    /// The program's arguments, quoted as in a shell
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true, conflicts_with = "run")]
    pub args: Option<String>,
    /// The program's standard input [default: what is piped to kernlift]
    #[arg(long, value_name = "FILE")]
    stdin: Option<PathBuf>,
    /// The time limit for each build and each run
    #[arg(long, value_name = "SECONDS", default_value = "300", value_parser = positive)]
    timeout: f64,
    /// Build with this shell command, in a scratch copy of the working directory
    #[arg(long, value_name = "COMMAND", requires = "run")]
    pub build: Option<String>,
    /// Run the program with this shell command
    #[arg(long, value_name = "COMMAND")]
    pub run: Option<String>,
}

impl Running {
    /// `folder` is the working directory.
    pub fn trial(&self, link_flags: Vec<String>, folder: &Path) -> Result<Trial, Stop> {
        let build = match &self.run {
            Some(run) => Build::Commands { build: self.build.clone(), run: run.clone(), folder: folder.into() },
            None => {
                let text = self.args.as_deref().filter(|text| !text.trim().is_empty());
                let args = text.map(|text| words(text, "--args")).transpose()?.unwrap_or_default();
                Build::Compiler { link_flags, args }
            }
        };
        let (input, limit) = (Input::open(self.stdin.as_deref())?, Duration::from_secs_f64(self.timeout));
        Ok(Trial { build, input, limit, flags: Vec::new(), is_confined: false, tolerance: None })
    }
}
