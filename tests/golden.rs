//! Holds the generated kernels, patches and diagnostics against `golden/`. `scripts/golden` refreshes them.

use std::path::Path;
use std::process::Command;
use std::{env, fs};

use libtest_mimic::{Arguments, Failed, Trial};
use similar::TextDiff;

const FIXTURES: &[&str] = &[
    "core/saxpy",
    "core/matmul_flat",
    "core/stencil_vla",
    "traps/c_semantics",
    "traps/call_sites",
    "traps/page_edges",
    "language/marked_loop",
    "language/nbody",
    "language/spmv_csr",
    "collectives/reductions",
    "collectives/histogram",
    "collectives/scan_compact",
    "collectives/softmax_rows",
    "residency/time_loop",
    "refusals/memory_dependence",
    "refusals/rand",
    "refusals/unknown_extent",
];

fn main() -> std::process::ExitCode {
    let trials = FIXTURES.iter().map(|&name| Trial::test(name, move || check(name))).collect();
    libtest_mimic::run(&Arguments::from_args(), trials).exit_code()
}

fn check(name: &str) -> Result<(), Failed> {
    let root = Path::new(env!("CARGO_MANIFEST_DIR"));
    let source = root.join(format!("fixtures/kernels/{name}.c"));
    let stem = source.file_stem().unwrap().to_string_lossy();
    let text = fs::read_to_string(&source)?;
    let header = |key: &'static str| text.lines().filter_map(move |line| line.strip_prefix(key));
    let output = Command::new(env!("CARGO_BIN_EXE_kernlift"))
        .args(["rewrite", &format!("{stem}.c")])
        .args(header("// options:").flat_map(str::split_whitespace))
        .arg("--")
        .args(header("// flags:").flat_map(str::split_whitespace))
        .current_dir(source.parent().unwrap())
        .env("NO_COLOR", "1")
        .env_remove("CC")
        .output()?;
    let (patch, diagnostics) = (String::from_utf8(output.stdout)?, String::from_utf8(output.stderr)?);
    if output.status.code() != Some(header("// expect: refuse").count() as i32) {
        return Err(format!("rewrite: {}\n{diagnostics}", output.status).into());
    }

    let new_file = section(&patch, &format!("{stem}.kernlift.cl"));
    let added = new_file.split_inclusive('\n').skip_while(|line| !line.starts_with("@@"));
    let kernels: String = added.filter_map(|line| line.strip_prefix('+')).collect();
    let edits = section(&patch, &format!("{stem}.c")) + &section(&patch, &format!("{stem}.kernlift.h"));
    if output.status.success() && (kernels.is_empty() || edits.is_empty()) {
        return Err("the patch lacks the kernel file or the edits".into());
    }
    [("kernlift.cl", kernels), ("patch", edits), ("stderr", diagnostics)]
        .iter()
        .try_for_each(|(ending, text)| hold(&root.join(format!("golden/{name}.{ending}")), text))
}

/// The part of a patch that changes one file.
fn section(patch: &str, file: &str) -> String {
    let starts = patch.match_indices("\n+++ b/").map(|(at, _)| patch[..at].rfind('\n').map_or(0, |before| before + 1));
    let bounds: Vec<usize> = starts.chain([patch.len()]).collect();
    let mut sections = bounds.windows(2).map(|pair| &patch[pair[0]..pair[1]]);
    sections.find(|text| text.lines().nth(1) == Some(&format!("+++ b/{file}"))).unwrap_or_default().into()
}

/// An empty text has no file.
fn hold(path: &Path, text: &str) -> Result<(), Failed> {
    let stored = if path.exists() { fs::read_to_string(path)? } else { String::new() };
    if stored == text {
        return Ok(());
    }
    if env::var_os("KERNLIFT_TEST_REFRESH").is_none() {
        let changes = TextDiff::from_lines(stored.as_str(), text).unified_diff().to_string();
        return Err(format!("{} differs; `scripts/golden` accepts the change\n{changes}", path.display()).into());
    }
    fs::create_dir_all(path.parent().unwrap())?;
    Ok(if text.is_empty() { fs::remove_file(path) } else { fs::write(path, text) }?)
}
