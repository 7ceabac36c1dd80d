//! Text in columns.

use std::ops::Range;

/// The first row is the heading. The columns in `numbers` are aligned to the right.
pub fn table(rows: &[Vec<String>], numbers: Range<usize>) -> Vec<String> {
    let width = |column: usize| rows.iter().map(|row| row[column].chars().count()).max().unwrap_or(0);
    let widths: Vec<usize> = (0..rows.first().map_or(0, Vec::len)).map(width).collect();
    let cell = |(column, text): (usize, &String)| {
        let padding = " ".repeat(widths[column] - text.chars().count());
        if numbers.contains(&column) { padding + text } else { format!("{text}{padding}") }
    };
    let line = |row: &Vec<String>| row.iter().enumerate().map(cell).collect::<Vec<_>>().join("  ").trim_end().into();
    rows.iter().map(line).collect()
}

/// With commas between thousands.
pub fn grouped(number: u64) -> String {
    if number < 1000 { number.to_string() } else { format!("{},{:03}", grouped(number / 1000), number % 1000) }
}
