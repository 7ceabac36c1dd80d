//! The large size as a dot chart: each version's time over kernlift's, on a logarithmic axis.

use maud::{Markup, html};

use crate::cases::{Case, Size};
use crate::results::{Column, Results};
use crate::tables::geometric_mean;

const WIDTH: usize = 820;
const ROW_HEIGHT: usize = 20;
const TOP: usize = 84;
const TICKS: [f64; 10] = [0.1, 0.3, 1.0, 3.0, 10.0, 30.0, 100.0, 300.0, 1000.0, 3000.0];

/// Shapes differ as well as colours.
const SERIES: [(Column, &str, &str, &str); 4] = [
    (Column::Original, "one core", "#999999", "M-4-4l8 8m0-8l-8 8"),
    (Column::Openmp, "OpenMP on the CPU", "#009e73", "M0-4.5l4.5 8h-9z"),
    (Column::Target, "clang OpenMP target", "#0072b2", "M-4 0a4 4 0 1 0 8 0a4 4 0 1 0-8 0"),
    (Column::Openacc, "gcc OpenACC", "#d55e00", "M0-4.5l4.5 4.5l-4.5 4.5l-4.5-4.5z"),
];

fn position(ratio: f64) -> usize {
    (295.0 + 125.0 * ratio.clamp(0.1, 10000.0).log10()) as usize
}

fn marker(x: usize, y: usize, colour: &str, shape: &str) -> Markup {
    html! { path transform={ "translate(" (x) " " (y) ")" } d=(shape) fill=(colour) stroke=(colour) stroke-width="1.5" {} }
}

pub fn draw(cases: &[Case], results: &Results) -> String {
    let rows = cases.iter().map(|case| (&case.name, results.row(case, Size::Large)));
    let mut rows: Vec<_> = rows.filter_map(|(name, row)| Some((name, row, row.lead()?))).collect();
    rows.sort_by(|a, b| b.2.total_cmp(&a.2));
    let mean = geometric_mean(rows.iter().map(|(.., lead)| *lead)).unwrap_or(f64::NAN);
    let bottom = TOP + ROW_HEIGHT * rows.len();
    let chart = html! {
        svg xmlns="http://www.w3.org/2000/svg" width=(WIDTH) height=(bottom + 40) font-family="sans-serif" font-size="12" {
            rect width="100%" height="100%" fill="white" {}
            text x="10" y="20" font-size="15" font-weight="bold" {
                (format!("kernlift is {mean:.1} times as fast as the better offloading peer (geometric mean)"))
            }
            text x="10" y="38" fill="#555" { (results.device()) ", large sizes, transfers included" }
            @for (index, (_, name, colour, shape)) in SERIES.into_iter().enumerate() {
                (marker(170 + 160 * index, 56, colour, shape))
                text x=(180 + 160 * index) y="60" { (name) }
            }
            @for tick in TICKS {
                @let x = position(tick);
                line x1=(x) x2=(x) y1=(TOP - 12) y2=(bottom - 8) stroke=(if tick == 1.0 { "black" } else { "#ddd" }) {}
                text x=(x) y=(bottom + 8) text-anchor="middle" { (tick) }
            }
            text x=(WIDTH / 2 + 60) y=(bottom + 28) text-anchor="middle" {
                "time over kernlift's: kernlift loses to whatever is left of the black line"
            }
            @for (index, (name, row, _)) in rows.iter().enumerate() {
                @let y = TOP + ROW_HEIGHT * index;
                text x="150" y=(y + 4) text-anchor="end" { (name) }
                line x1="160" x2=(WIDTH - 20) y1=(y) y2=(y) stroke="#eee" {}
                @for (column, _, colour, shape) in SERIES {
                    @if let Some((theirs, ours)) = row.median(column).zip(row.median(Column::Kernlift)) {
                        (marker(position(theirs / ours), y, colour, shape))
                    }
                }
            }
        }
    };
    chart.into_string() + "\n"
}
