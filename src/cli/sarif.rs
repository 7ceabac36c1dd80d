//! Diagnostics as a SARIF 2.1.0 log.

use std::collections::BTreeSet;
use std::path::Path;

use serde_json::{Value, json};

use crate::base::{Code, Severity};
use crate::pipeline::{Message, Place};
use crate::workspace::uri_path;

const SCHEMA: &str = "https://docs.oasis-open.org/sarif/sarif/v2.1.0/errata01/os/schemas/sarif-schema-2.1.0.json";
const ROOT: &str = "SRCROOT";

/// `failure` is why the command stopped. Files in `folder` are named from there.
pub fn log(messages: &[Message], failure: Option<&str>, status: u8, folder: &Path) -> Value {
    let rule = |code: Code| {
        json!({
            "id": code.to_string(),
            "shortDescription": text(code.title()),
            "help": {"text": escaped(&code.page()), "markdown": escaped(&code.page())},
        })
    };
    let codes: BTreeSet<Code> = messages.iter().map(|message| message.code).collect();
    let notifications = failure.map(|why| json!({"level": "error", "message": text(why)}));
    json!({
        "$schema": SCHEMA,
        "version": "2.1.0",
        "runs": [{
            "tool": {"driver": {
                "name": "kernlift",
                "version": env!("CARGO_PKG_VERSION"),
                "rules": Value::from_iter(codes.into_iter().map(rule)),
            }},
            "invocations": [{
                "executionSuccessful": failure.is_none(),
                "exitCode": status,
                "toolExecutionNotifications": Value::from_iter(notifications),
            }],
            "originalUriBaseIds": {ROOT: {"uri": format!("file://{}", uri_path(&folder.join("")))}},
            "columnKind": "unicodeCodePoints",
            "results": Value::from_iter(messages.iter().map(|message| result(message, folder))),
        }],
    })
}

fn result(message: &Message, folder: &Path) -> Value {
    let related = message.labels.iter().enumerate().map(
        |(id, (place, words))| json!({"id": id, "physicalLocation": location(place, folder), "message": text(words)}),
    );
    let help = message.help.iter().map(|help| format!("\nhelp: {help}"));
    json!({
        "ruleId": message.code.to_string(),
        "level": if message.severity == Severity::Error { "error" } else { "note" },
        "message": text(&std::iter::once(message.text.clone()).chain(help).collect::<String>()),
        "locations": [{"physicalLocation": location(&message.place, folder)}],
        "relatedLocations": Value::from_iter(related),
    })
}

fn location(place: &Place, folder: &Path) -> Value {
    let artifact = match place.path.strip_prefix(folder) {
        Ok(name) => json!({"uri": uri_path(name), "uriBaseId": ROOT}),
        Err(_) => json!({"uri": format!("file://{}", uri_path(&folder.join(&place.path)))}),
    };
    let (start, length) = (place.column.max(1), place.file_text.get(place.range.clone()).unwrap_or("").chars().count());
    let region = json!({"startLine": place.line.max(1), "startColumn": start, "endColumn": start + length});
    json!({"artifactLocation": artifact, "region": region})
}

fn text(words: &str) -> Value {
    json!({"text": escaped(words)})
}

/// Single braces would stand for a message's arguments.
fn escaped(words: &str) -> String {
    words.replace('{', "{{").replace('}', "}}")
}
