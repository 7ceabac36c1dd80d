//! `completions` and `man`, both made from the command line's definition.

use std::path::{Path, PathBuf};

use clap::{Args, Command};
use clap_complete::Shell;
use clap_mangen::Man;
use clap_mangen::roff::{Roff, roman};

use super::console::Console;
use crate::pipeline::Stop;
use crate::workspace::failed;

#[derive(Args)]
#[command(after_help = "Examples:
  kernlift completions bash > ~/.local/share/bash-completion/completions/kernlift
  kernlift completions zsh > ~/.zfunc/_kernlift
  kernlift completions fish > ~/.config/fish/completions/kernlift.fish")]
pub struct Completions {
    shell: Shell,
}

#[derive(Args)]
#[command(after_help = "Examples:
  kernlift man | man -l -
  kernlift man -o ~/.local/share/man/man1")]
pub struct Manual {
    /// Write kernlift.1 and a page for each command into this folder
    #[arg(short, long, value_name = "DIR")]
    output: Option<PathBuf>,
}

pub fn completions(args: &Completions, mut definition: Command, console: &mut Console) -> Result<bool, Stop> {
    let mut script = Vec::new();
    clap_complete::generate(args.shell, &mut definition, "kernlift", &mut script);
    console.print_bytes(&script);
    console.field("script", String::from_utf8_lossy(&script));
    Ok(true)
}

pub fn manual(args: &Manual, definition: Command, console: &mut Console) -> Result<bool, Stop> {
    let mut definition = definition.disable_help_subcommand(true);
    definition.build();
    let Some(folder) = &args.output else {
        let text = page(&definition).map_err(failed(Path::new("the manual")))?;
        console.print_bytes(&text);
        console.field("page", String::from_utf8_lossy(&text));
        return Ok(true);
    };
    std::fs::create_dir_all(folder).map_err(failed(folder))?;
    for command in definition.get_subcommands().chain([&definition]) {
        let path = folder.join(Man::new(command.clone()).get_filename());
        page(command).and_then(|text| std::fs::write(&path, text)).map_err(failed(&path))?;
    }
    Ok(true)
}

/// The usual page, but with examples that keep their lines.
fn page(command: &Command) -> std::io::Result<Vec<u8>> {
    let mut text = Vec::new();
    Man::new(command.clone().after_help(None::<&str>)).render(&mut text)?;
    let mut examples = Roff::new();
    for help in command.get_after_help().map(ToString::to_string).iter() {
        examples.control("SH", ["EXAMPLES"]).control("nf", []);
        help.trim_start_matches("Examples:\n").lines().for_each(|line| _ = examples.text([roman(line)]));
        examples.control("fi", []);
    }
    examples.to_writer(&mut text)?;
    Ok(text)
}
