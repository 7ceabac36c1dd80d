//! The part of `explain` that shows where arrays stay on the device between calls.

use serde_json::{Value, json};

use super::console::Console;
use crate::pipeline::Region;

pub fn text(region: &Region, console: &Console) -> String {
    let place = format!("{} to line {}", console.place(&region.place), region.last_line);
    let mut text = match (region.is_kept, region.notes.is_empty()) {
        (true, true) => format!("region: arrays stay on the device from {place}, and no statement forces a copy\n"),
        (true, false) => format!("region: arrays stay on the device from {place}\n"),
        (false, _) => format!("no region: arrays do not stay on the device from {place}\n"),
    };
    for (place, note) in &region.notes {
        text += &format!("    {}: {note}\n", console.place(place));
    }
    text
}

pub fn to_json(region: &Region, console: &Console) -> Value {
    let notes = region.notes.iter().map(|(place, note)| json!({"place": console.place_json(place), "text": note}));
    json!({
        "place": console.place_json(&region.place),
        "last_line": region.last_line,
        "kept": region.is_kept,
        "notes": Value::from_iter(notes),
    })
}
