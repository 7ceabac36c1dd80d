//! Standard output and standard error, as text or as one JSON object.

use std::io::{ErrorKind, Write};
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use annotate_snippets::{AnnotationKind, Group, Level, Origin, Renderer, Snippet};
use serde_json::{Map, Value, json};

use super::args::Format;
use super::sarif;
use crate::base::{Code, Severity};
use crate::pipeline::{Message, Place, Stop};
use crate::workspace::sources::working_folder;

const JSON_VERSION: u32 = 1;

pub struct Console {
    format: Format,
    /// The report so far, under `--format json`.
    json: Option<Map<String, Value>>,
    /// What goes into the log, under `--format sarif`.
    findings: Vec<Message>,
    pub folder: PathBuf,
    /// The exit status of a command that has not done all that was asked.
    pub failure_status: u8,
    write_error: Option<std::io::Error>,
}

/// Words to put under a place, and whether they are the main point.
pub type Label<'a> = (&'a Place, String, bool);

impl Console {
    pub fn new(format: Format) -> Console {
        let json = (format == Format::Json).then(|| Map::from_iter([("version".into(), json!(JSON_VERSION))]));
        Console {
            format,
            json,
            findings: Vec::new(),
            failure_status: 1,
            folder: working_folder().unwrap_or_default(),
            write_error: None,
        }
    }

    /// A path as the user would type it.
    pub fn name(&self, path: &Path) -> String {
        path.strip_prefix(&self.folder).unwrap_or(path).display().to_string()
    }

    pub fn place(&self, place: &Place) -> String {
        format!("{}:{}", self.name(&place.path), place.line)
    }

    pub fn place_json(&self, place: &Place) -> Value {
        json!({"file": self.name(&place.path), "line": place.line, "column": place.column})
    }

    /// A member of the JSON report.
    pub fn field(&mut self, name: &str, value: impl Into<Value>) {
        if let Some(report) = &mut self.json {
            report.insert(name.into(), value.into());
        }
    }

    /// Part of the text report, which may hold colours.
    pub fn print(&mut self, text: &str) {
        if self.format == Format::Text {
            let result = writeln!(anstream::stdout(), "{text}");
            self.keep_error(result);
        }
    }

    /// Part of the text report, byte for byte.
    pub fn print_bytes(&mut self, bytes: &[u8]) {
        if self.format == Format::Text {
            self.write(bytes);
        }
    }

    fn write(&mut self, bytes: &[u8]) {
        let mut out = std::io::stdout();
        self.keep_error(out.write_all(bytes).and_then(|()| out.flush()));
    }

    /// Results for SARIF, which the other reports give in their own way.
    pub fn findings(&mut self, messages: impl IntoIterator<Item = Message>) {
        if self.format == Format::Sarif {
            self.findings.extend(messages);
        }
    }

    /// The whole report, under `--format junit`.
    pub fn junit(&mut self, document: &str) {
        if self.format == Format::Junit {
            self.write(document.as_bytes());
        }
    }

    /// A reader that stops early, as `head` does, is no failure.
    fn keep_error(&mut self, result: std::io::Result<()>) {
        self.write_error =
            self.write_error.take().or(result.err().filter(|error| error.kind() != ErrorKind::BrokenPipe));
    }

    pub fn note(&self, text: &str) {
        complain(&render(Group::with_title(Level::NOTE.secondary_title(text))));
    }

    pub fn error(&self, text: &str) {
        complain(&render(Group::with_title(Level::ERROR.secondary_title(text))));
    }

    pub fn coded_error(&self, code: Code, text: &str, help: &str) {
        complain(&render(Level::ERROR.primary_title(text).id(code.to_string()).element(Level::HELP.message(help))));
    }

    pub fn diagnostics(&mut self, messages: &[Message]) {
        self.field("diagnostics", Value::from_iter(messages.iter().map(|message| self.message_json(message))));
        self.findings(messages.iter().cloned());
        for message in messages.iter().filter(|_| self.json.is_none()) {
            let level = if message.severity == Severity::Error { Level::ERROR } else { Level::NOTE };
            let is_main = |place: &Place| *place == message.place;
            let mut labels: Vec<Label> =
                message.labels.iter().map(|(place, text)| (place, text.clone(), is_main(place))).collect();
            if !labels.iter().any(|(_, _, is_main)| *is_main) {
                labels.push((&message.place, String::new(), true));
            }
            labels.sort_by_key(|(_, _, is_main)| !is_main);
            let title = level.primary_title(&message.text).id(message.code.to_string());
            let help = message.help.iter().map(|help| Level::HELP.message(help));
            complain(&(render(self.annotate(Group::with_title(title), &labels).elements(help)) + "\n"));
        }
    }

    /// Adds the source lines of these labels, one excerpt for each file.
    pub fn annotate<'a>(&self, mut group: Group<'a>, labels: &[Label]) -> Group<'a> {
        for (position, (first, ..)) in labels.iter().enumerate() {
            let in_file = |(place, ..): &&Label| place.path == first.path;
            if labels[..position].iter().any(|label| in_file(&label)) {
                continue;
            }
            let annotation = |(place, words, is_main): &Label| {
                let kind = if *is_main { AnnotationKind::Primary } else { AnnotationKind::Context };
                kind.span(place.range.clone()).label((!words.is_empty()).then(|| words.clone()))
            };
            let (name, annotations) = (self.name(&first.path), labels.iter().filter(in_file).map(annotation));
            group = match &*first.file_text {
                "" => group.element(Origin::path(name).line(first.line as usize)),
                text => group.element(Snippet::source(text.to_string()).path(name).annotations(annotations)),
            };
        }
        group
    }

    pub fn message_json(&self, message: &Message) -> Value {
        let label = |(place, text): &(Place, String)| json!({"place": self.place_json(place), "text": text});
        json!({
            "severity": if message.severity == Severity::Error { "error" } else { "note" },
            "code": message.code.to_string(),
            "message": message.text,
            "place": self.place_json(&message.place),
            "labels": Value::from_iter(message.labels.iter().map(label)),
            "help": message.help,
        })
    }

    pub fn finish(mut self, result: Result<bool, Stop>) -> ExitCode {
        let mut status = match &result {
            Ok(true) => 0,
            Err(Stop::Usage(_)) => 2,
            _ => self.failure_status,
        };
        if let Err(stop) = &result {
            match stop {
                Stop::InvalidC(text) => complain(text.trim_end()),
                _ => self.error(stop.text().trim_end()),
            }
            self.field("error", stop.text());
        }
        self.field("ok", status == 0);
        if let Some(report) = self.json.take() {
            self.write(format!("{:#}\n", Value::Object(report)).as_bytes());
        }
        if self.format == Format::Sarif {
            let failure = result.as_ref().err().map(Stop::text);
            self.write(format!("{:#}\n", sarif::log(&self.findings, failure, status, &self.folder)).as_bytes());
        }
        if let Some(error) = &self.write_error {
            self.error(&format!("cannot write to standard output: {error}"));
            status = 2;
        }
        ExitCode::from(status)
    }
}

/// With colours, which the streams drop unless they are a terminal.
pub fn render(group: Group) -> String {
    Renderer::styled().render(&[group])
}

fn complain(text: &str) {
    // There is no other place to report that standard error is closed.
    _ = writeln!(anstream::stderr(), "{text}");
}

pub fn count(number: usize, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}
