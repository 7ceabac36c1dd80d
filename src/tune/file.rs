//! Puts a search's results into a tuning file, and keeps what else it holds.

use super::Tuning;
use super::channel::Shape;
use super::search::spelled;

pub const FILE_NAME: &str = "kernlift.tuning";
const HEADINGS: [&str; 2] = ["kernlift tuning 1", "kernlift tuning 2"];

/// The lines after the first, or `None` if the text is no tuning file of a known format.
pub fn body(text: &str) -> Option<Vec<String>> {
    let mut lines = text.trim_start_matches('\u{feff}').lines();
    lines.next().is_none_or(|first| HEADINGS.contains(&first)).then(|| lines.map(String::from).collect())
}

pub fn merged(mut lines: Vec<String>, tuning: &Tuning) -> String {
    let heading = format!("[{}]", tuning.device);
    let start = 1 + lines.iter().rposition(|line| line.trim() == heading).unwrap_or_else(|| {
        lines.push(heading);
        lines.len() - 1
    });
    let end = (start..lines.len()).find(|&at| lines[at].trim_start().starts_with('[')).unwrap_or(lines.len());
    let mut section: Vec<String> = lines.drain(start..end).collect();
    for each in tuning.classes.iter().filter(|each| each.search.times.is_some()) {
        let (mark, shape) = (&each.mark, each.shape);
        if each.is_transfer {
            let is_replaced =
                |line: &str| line.split_once('=').is_some_and(|(name, _)| each.names.iter().any(|own| own == name));
            section.retain(|line| !is_replaced(line) || line.contains([' ', ',']));
            section.extend(spelled(&each.search.best).split_whitespace().map(String::from));
        } else {
            section.retain(|line| call_of(line).is_none_or(|(name, other)| name != mark || !other.is_like(shape)));
            // A line without entries keeps those of a neighbouring class from these calls.
            let Shape { work, read, written } = shape;
            let line = format!("call {mark} work={work} read={read} written={written}: {}", spelled(&each.search.best));
            section.push(line.trim_end().into());
        }
    }
    lines.splice(start..start, section);
    format!("{}\n{}\n", HEADINGS[1], lines.join("\n"))
}

fn call_of(line: &str) -> Option<(&str, Shape)> {
    let mut words = line.strip_prefix("call ")?.split(':').next()?.split_whitespace();
    let mark = words.next()?;
    let mut figure = || words.next()?.split_once('=')?.1.parse().ok();
    Some((mark, Shape { work: figure()?, read: figure()?, written: figure()? }))
}
