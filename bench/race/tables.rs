//! The results as Markdown.

use crate::cases::{Case, Size};
use crate::results::{Column, Results, Row};

/// An H100's by default: a measured buffer copy, and the data sheet's arithmetic without tensor cores.
#[derive(clap::Args)]
pub struct Ceilings {
    #[arg(long, default_value_t = 2988.0)]
    gb_per_s: f64,
    #[arg(long, default_value_t = 67.0)]
    float_tflops: f64,
    #[arg(long, default_value_t = 34.0)]
    double_tflops: f64,
}

impl Ceilings {
    /// The share that the kernels reach of whichever ceiling is nearer.
    fn share(&self, row: Row) -> Option<String> {
        let per_ms = [
            ("bytes", "memory", self.gb_per_s * 1e6),
            ("float_operations", "float", self.float_tflops * 1e9),
            ("double_operations", "double", self.double_tflops * 1e9),
        ];
        let least_ms = per_ms.map(|(fact, name, rate)| (row.fact(Column::Kernels, fact).unwrap_or(0.0) / rate, name));
        let (ms, name) = least_ms.into_iter().filter(|(ms, _)| *ms > 0.0).max_by(|a, b| a.0.total_cmp(&b.0))?;
        Some(format!("{:.0}% {name}", 100.0 * ms / row.median(Column::Kernels)?))
    }
}

fn three_digits(value: f64) -> String {
    let decimals = (2.0 - value.log10().floor()).clamp(0.0, 3.0) as usize;
    format!("{value:.decimals$}")
}

fn time(row: Row, column: Column) -> Option<String> {
    if let Some(trouble) = row.trouble(column) {
        return Some(trouble.into());
    }
    let samples = &row.cell(column)?.ms;
    let spread = samples.spread().map(|spread| format!(" ({:.0}%)", 100.0 * spread));
    Some(three_digits(samples.median()?) + &spread.unwrap_or_default())
}

fn original_process(row: Row) -> Option<f64> {
    row.cell(Column::Warm)?.original_process_ms.median()
}

type Heading<'a> = (&'a str, &'a dyn Fn(Row) -> Option<String>);

/// Leaves out the columns that are empty.
fn print_table(cases: &[Case], size: Size, results: &Results, headings: &[Heading]) {
    let rows = || cases.iter().map(|case| (case, results.row(case, size)));
    let headings: Vec<_> = headings.iter().filter(|(_, text)| rows().any(|(_, row)| text(row).is_some())).collect();
    if headings.is_empty() {
        return;
    }
    println!("| program | size | {} |", headings.iter().map(|(name, _)| *name).collect::<Vec<_>>().join(" | "));
    println!("| --- | --- |{}", " ---: |".repeat(headings.len()));
    for (case, row) in rows() {
        let cells: Vec<_> = headings.iter().map(|(_, text)| text(row).unwrap_or("-".into())).collect();
        let unchecked = if row.reference().is_none() { " (unchecked)" } else { "" };
        println!("| {}{unchecked} | {} | {} |", case.name, case.arguments(size).replace(',', ", "), cells.join(" | "));
    }
    println!();
}

pub fn geometric_mean(values: impl Iterator<Item = f64>) -> Option<f64> {
    let logarithms: Vec<_> = values.map(f64::ln).collect();
    (!logarithms.is_empty()).then(|| (logarithms.iter().sum::<f64>() / logarithms.len() as f64).exp())
}

pub fn print(cases: &[Case], sizes: &[Size], results: &Results, ceilings: &Ceilings) {
    let calls: [Heading; 7] = [
        ("one core", &|row| time(row, Column::Original)),
        ("OpenMP", &|row| time(row, Column::Openmp)),
        ("OpenMP target", &|row| time(row, Column::Target)),
        ("OpenACC", &|row| time(row, Column::Openacc)),
        ("kernlift", &|row| time(row, Column::Kernlift)),
        ("CUDA", &|row| time(row, Column::Cuda)),
        ("lead", &|row| Some(three_digits(row.lead()?))),
    ];
    let details: [Heading; 6] = [
        ("kernels", &|row| time(row, Column::Kernels)),
        ("of the ceiling", &|row| ceilings.share(row)),
        ("original process", &|row| original_process(row).map(three_digits)),
        ("cold", &|row| time(row, Column::Cold)),
        ("warm", &|row| time(row, Column::Warm)),
        ("warm / original", &|row| Some(format!("{:.2}", row.median(Column::Warm)? / original_process(row)?))),
    ];
    for &size in sizes {
        print_table(cases, size, results, &calls);
        print_table(cases, size, results, &details);
        if let Some(mean) = geometric_mean(cases.iter().filter_map(|case| results.row(case, size).lead())) {
            println!("{size:?}: the geometric mean of the lead over the better offloading peer is {mean:.2}.\n");
        }
    }
    println!("Device: {}. Milliseconds: the median, and in brackets the range as a share of it.", results.device());
}
