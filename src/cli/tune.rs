//! `tune`: searches the sizes, shows the result and saves it.

use std::fs::{self, Permissions};
use std::io::{ErrorKind, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use clap::Args;
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use serde_json::{Value, json};

use super::analyse;
use super::args::{Analysis, not_negative, positive};
use super::console::{Console, count};
use super::running::Running;
use super::table::{grouped, table};
use crate::pipeline::{Request, Stop};
use crate::tune::{Class, Tuner, Tuning, file, spelled};
use crate::verify::Trial;
use crate::workspace::failed;
use crate::workspace::sources::Sources;

#[derive(Args)]
#[command(mut_arg("run", |run| run.requires("build")), after_help = "Examples:
  kernlift tune sim.c --args '4096 100'
  kernlift tune --build make --run './sim 512; ./sim 8192' --budget 300      two shapes")]
pub struct Tune {
    #[command(flatten)]
    analysis: Analysis,
    #[command(flatten)]
    running: Running,
    /// The time for the search, beside building and running the program
    #[arg(long, value_name = "SECONDS", default_value = "60", value_parser = positive)]
    budget: f64,
    /// The relative error allowed where results need not be bit-identical [default: 1e-4 for float, 1e-9 for double]
    #[arg(long, value_name = "ERROR", value_parser = not_negative)]
    tolerance: Option<f64>,
    /// The tuning file to write or update
    #[arg(short, long, value_name = "FILE", default_value = file::FILE_NAME)]
    output: PathBuf,
}

pub fn tune(args: &Tune, console: &mut Console) -> Result<bool, Stop> {
    let earlier = earlier_lines(&args.output)?;
    let folder = args.output.parent().filter(|folder| *folder != Path::new("")).unwrap_or(Path::new("."));
    folder.read_dir().map_err(failed(folder))?;
    let settings = args.analysis.settings()?;
    let settings = if args.running.build.is_some() { settings.or_working_folder() } else { settings };
    let Sources { sources, link_flags } = settings.sources()?;
    let request = Request { for_verification: true, has_regions: false, ..settings.request(sources) };
    let outcome = analyse(&request, console)?;
    if outcome.is_refused() && !settings.keep_going {
        return Ok(false);
    }
    if outcome.kernels.is_empty() {
        return Err(Stop::Refused("no code is offloaded, so there is nothing to tune".into()));
    }
    let trial = Trial { tolerance: args.tolerance, ..args.running.trial(link_flags, &console.folder)? };
    let budget = Duration::from_secs_f64(args.budget);
    let style = ProgressStyle::with_template("{elapsed:>4} {bar:30} {wide_msg}").expect("the template is valid");
    let bar = ProgressBar::new(budget.as_millis() as u64).with_style(style).with_finish(ProgressFinish::AndClear);
    bar.enable_steady_tick(Duration::from_millis(500));
    let on_settled = |class: &Class| {
        let tried = count(class.search.tried.len(), "candidate");
        bar.suspend(|| console.note(&format!("{}: tried {tried}", subject(class))));
    };
    let tuning = Tuner { trial: &trial, budget, bar: &bar, on_settled: &on_settled }.tune(&request, &outcome)?;
    drop(bar);

    let is_measured = tuning.classes.iter().any(|class| class.search.times.is_some());
    console.print(&text(&tuning, args.budget));
    console.field("device", tuning.device.as_str());
    console.field("classes", Value::from_iter(tuning.classes.iter().map(to_json)));
    console.field("cut_short", tuning.is_cut_short);
    if !is_measured {
        return Err(Stop::Refused("no call could be measured, so nothing is saved".into()));
    }
    save(&args.output, folder, &file::merged(earlier, &tuning)).map_err(failed(&args.output))?;
    console.field("file", args.output.display().to_string());
    console.note(&match args.output.ends_with(file::FILE_NAME) {
        true => format!("saved {}; programs in and below its folder read it", args.output.display()),
        false => format!("saved {}; name it in KERNLIFT_TUNING", args.output.display()),
    });
    Ok(!outcome.is_refused())
}

fn earlier_lines(path: &Path) -> Result<Vec<String>, Stop> {
    let text = match fs::read(path) {
        Err(error) if error.kind() == ErrorKind::NotFound => Vec::new(),
        other => other.map_err(failed(path))?,
    };
    let foreign =
        || Stop::Usage(format!("{} is no tuning file that this kernlift reads; move it away", path.display()));
    file::body(&String::from_utf8_lossy(&text)).ok_or_else(foreign)
}

/// A program does not take a file from a folder above its own if others may write it.
fn save(path: &Path, folder: &Path, text: &str) -> std::io::Result<()> {
    let mut new = tempfile::Builder::new().permissions(Permissions::from_mode(0o644)).tempfile_in(folder)?;
    new.write_all(text.as_bytes())?;
    new.persist(path).map(drop).map_err(|error| error.error)
}

fn subject(class: &Class) -> String {
    if class.is_transfer { format!("transfers of {}", class.mark) } else { class.mark.clone() }
}

fn text(tuning: &Tuning, budget: f64) -> String {
    let heading = ["kernel", "calls", "operations", "bytes", "tried", "default ms", "tuned ms", "gain", "sizes"];
    let row = |class: &Class| {
        let (shape, search) = (class.shape, &class.search);
        let times = search.times.map(|(usual, best)| {
            [format!("{usual:.3}"), format!("{best:.3}"), format!("{:.2}", usual / best.max(1e-9))]
        });
        let sizes = match search.times {
            None => "not measured".into(),
            Some(_) if search.best.is_empty() => "the defaults".into(),
            Some(_) => spelled(&search.best),
        };
        let calls = if class.is_transfer { "-".into() } else { grouped(class.calls) };
        let first = [
            subject(class),
            calls,
            grouped(shape.work),
            grouped(shape.read + shape.written),
            search.tried.len().to_string(),
        ];
        [&first[..], &times.unwrap_or(["-"; 3].map(String::from)), &[sizes]].concat()
    };
    let rows: Vec<Vec<String>> =
        std::iter::once(heading.map(String::from).to_vec()).chain(tuning.classes.iter().map(row)).collect();
    let mut lines = vec![format!("device: {}\n", tuning.device)];
    lines.extend(table(&rows, 1..8));
    for class in &tuning.classes {
        lines.extend(class.search.rejected.iter().map(|(choice, reason)| {
            let sizes = if choice.is_empty() { "the defaults".into() } else { spelled(choice) };
            format!("{}: rejected {sizes}: {reason}", subject(class))
        }));
    }
    if tuning.is_cut_short {
        lines.push(
            "the program was stopped early, and calls of other shapes may follow; a larger --budget waits longer"
                .into(),
        );
    }
    if tuning.classes.iter().any(|class| !class.search.is_complete) {
        lines.push(format!("not every search came to its end in the budget of {budget} s"));
    }
    lines.join("\n")
}

fn to_json(class: &Class) -> Value {
    let search = &class.search;
    let rejected = search.rejected.iter().map(|(sizes, reason)| json!({"sizes": sizes, "reason": reason}));
    json!({
        "name": class.mark,
        "transfers": class.is_transfer,
        "shape": class.shape,
        "calls": class.calls,
        "searched": class.names,
        "tried": search.tried.len(),
        "complete": search.is_complete,
        "default_ms": search.times.map(|(usual, _)| usual),
        "tuned_ms": search.times.map(|(_, best)| best),
        "sizes": search.best,
        "rejected": Value::from_iter(rejected),
    })
}
