//! Races the programs of `bench/programs`: as written, with OpenMP, with two directive compilers, and through kernlift.

mod cases;
mod chart;
mod measure;
mod results;
mod tables;
mod versions;

use std::path::PathBuf;
use std::process::ExitCode;

use clap::Parser;
use rayon::prelude::*;

use cases::Size;
use results::{Column, Results};
use tables::Ceilings;
use versions::{Toolchain, Version};

type Failure = Box<dyn std::error::Error + Send + Sync>;

/// Builds and times the programs of bench/cases, checks their results, and prints the tables of docs/performance.md.
#[derive(Parser)]
#[command(name = "scripts/bench")]
struct Options {
    /// The starts of names in bench/cases, or `race` or `extra` for a set
    #[arg(default_value = "race")]
    names: Vec<String>,
    /// What to measure now
    #[arg(long, value_delimiter = ',', default_value = "original,openmp,target,openacc,kernlift,kernels,cold,warm")]
    columns: Vec<Column>,
    #[arg(long, value_delimiter = ',', default_value = "large,small")]
    sizes: Vec<Size>,
    /// Holds the programs, and results.json, to which each run adds
    #[arg(long, default_value = "target/race")]
    work: PathBuf,
    /// Only build, for a machine that lacks a compiler
    #[arg(long)]
    build_only: bool,
    /// Only print the results so far
    #[arg(long)]
    report_only: bool,
    /// Versions that the work folder already holds
    #[arg(long, value_delimiter = ',')]
    built: Vec<Version>,
    /// Also draw the large size into this SVG file
    #[arg(long)]
    chart: Option<PathBuf>,
    /// How many one-core runs go side by side
    #[arg(long, default_value_t = 1)]
    jobs: usize,
    #[command(flatten)]
    patience: measure::Patience,
    #[command(flatten)]
    toolchain: Toolchain,
    #[command(flatten)]
    ceilings: Ceilings,
    /// Cargo passes this
    #[arg(long, hide = true)]
    bench: bool,
}

fn race(options: &Options) -> Result<bool, Failure> {
    let cases = cases::select(&options.names)?;
    std::fs::create_dir_all(&options.work)?;
    let work = options.work.canonicalize()?;
    let mut results = Results::open(work.join("results.json"))?;
    if !options.report_only {
        let mut versions: Vec<_> = options.columns.iter().flat_map(|column| column.versions()).copied().collect();
        versions.retain(|version| !options.built.contains(version));
        versions.sort();
        versions.dedup();
        let builds = cases.iter().flat_map(|case| versions.iter().map(move |&version| (case, version)));
        let builds: Vec<_> = builds.filter(|(case, version)| case.has(*version)).collect();
        builds.par_iter().try_for_each(|(case, version)| options.toolchain.build(case, *version, &work))?;
        if options.build_only {
            return Ok(true);
        }
        let meter = measure::Meter { work: &work, patience: &options.patience };
        for &column in &options.columns {
            let runs = options.sizes.iter().flat_map(|&size| cases.iter().map(move |case| (case, size)));
            let runs: Vec<_> = runs.filter(|(case, size)| column.suits(case, *size)).collect();
            let jobs = if column == Column::Original { options.jobs } else { 1 };
            let measured: Vec<_> = rayon::ThreadPoolBuilder::new().num_threads(jobs).build()?.install(|| {
                let one_by_one = runs.par_iter().with_max_len(1);
                one_by_one.map(|&(case, size)| meter.measure(case, size, column, results.row(case, size))).collect()
            });
            for (&(case, size), cell) in runs.iter().zip(measured) {
                results.record(case, size, column, cell);
            }
            results.save()?;
        }
    }
    tables::print(&cases, &options.sizes, &results, &options.ceilings);
    if let Some(path) = &options.chart {
        std::fs::write(path, chart::draw(&cases, &results))?;
    }
    Ok(cases.iter().all(|case| options.sizes.iter().all(|&size| results.row(case, size).kernlift_is_right())))
}

fn main() -> ExitCode {
    match race(&Options::parse()) {
        Ok(is_right) => ExitCode::from(u8::from(!is_right)),
        Err(failure) => {
            eprintln!("error: {failure}");
            ExitCode::from(2)
        }
    }
}
