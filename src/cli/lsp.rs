//! `lsp`.

use clap::Args;

#[derive(Args)]
#[command(after_help = "An editor starts this command. docs/editors.md has the set-ups for VS Code, Neovim and Helix.")]
pub struct Lsp {
    /// Talk on standard input and output, as it does anyway; some editors pass this
    #[arg(long)]
    stdio: bool,
}
