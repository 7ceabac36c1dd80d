//! A verdict as JUnit XML: a test for each mark, one for the program's ending and one for races.

use maud::html;

use super::super::console::Console;
use super::words;
use crate::verify::Verdict;

pub struct Case {
    name: String,
    class: String,
    seconds: f64,
    passes: bool,
    lines: Vec<String>,
}

impl Case {
    /// What kept the verification from running or ending.
    pub fn stopped(class: String, message: &str) -> Case {
        Case {
            name: "verify".into(),
            class,
            seconds: 0.0,
            passes: false,
            lines: message.lines().map(String::from).collect(),
        }
    }
}

pub fn cases(verdict: &Verdict, console: &Console) -> Vec<Case> {
    let whole =
        |name: &str, passes, lines| Case { name: name.into(), class: "program".into(), seconds: 0.0, passes, lines };
    let marks = verdict.kernels.iter().map(|result| Case {
        name: result.kernel.name.clone(),
        class: console.name(&result.kernel.place.path),
        seconds: (result.calls.host_ms + result.calls.device_ms) / 1e3,
        passes: result.calls.passes(),
        lines: words::remarks(result, verdict),
    });
    let races = verdict.races.iter().map(|races| whole("races", races.passes(), words::races(races)));
    marks.chain([whole("status and output", verdict.ends_alike(), words::ending(verdict))]).chain(races).collect()
}

pub fn document(cases: &[Case]) -> String {
    let failures = cases.iter().filter(|case| !case.passes).count();
    let seconds: f64 = cases.iter().map(|case| case.seconds).sum();
    let suites = html! {
        testsuites tests=(cases.len()) failures=(failures) {
            "\n"
            testsuite name="kernlift verify" tests=(cases.len()) failures=(failures) errors="0" time=(format!("{seconds:.3}")) {
                @for case in cases {
                    "\n"
                    testcase name=(case.name) classname=(case.class) time=(format!("{:.3}", case.seconds)) {
                        @if !case.passes {
                            failure message=(case.lines.first().map_or("", String::as_str)) { (case.lines.join("\n")) }
                        } @else if !case.lines.is_empty() {
                            system-out { (case.lines.join("\n")) }
                        }
                    }
                }
                "\n"
            }
            "\n"
        }
    };
    // XML has no way to write these, and a program may print them.
    let is_forbidden = |letter: char| matches!(letter, '\0'..='\x08' | '\x0B'..='\x1F' | '\u{FFFE}' | '\u{FFFF}');
    format!("<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n{}\n", suites.0.replace(is_forbidden, "\u{FFFD}"))
}
