//! The language server: a third view of the pipeline's `Outcome`, beside the command line and the patch.
//!
//! One thread reads messages and keeps the buffers. Each request runs on a thread of its own, on a snapshot of the
//! buffers as they were when it arrived, and two more threads analyse in the background.

mod actions;
mod analysis;
mod buffers;
mod change;
mod client;
mod commands;
mod diagnostics;
mod edits;
mod links;
mod outline;
mod plans;
mod progress;
mod project;
mod schedule;
mod server;
mod text;
mod trust;
mod uri;
mod verify;

use std::io::{BufRead, ErrorKind};

use gen_lsp_types::InitializeParams;
use lsp_server::{ErrorCode, Message, ResponseError};

use crate::base::lock;
use crate::pipeline::{Stop, first_error};
use client::Client;
use server::Server;

type Answer<T> = Result<T, ResponseError>;

/// Serves standard input and output. Returns whether the client shut the server down before it left.
pub fn serve() -> bool {
    let mut input = std::io::stdin().lock();
    let mut messages = std::iter::from_fn(|| next_message(&mut input)).take_while(|message| !is_exit(message));
    let Some(server) = messages.by_ref().find_map(initialize) else { return false };
    server.run(messages)
}

fn is_exit(message: &Message) -> bool {
    matches!(message, Message::Notification(notification) if notification.method == "exit")
}

fn next_message(input: &mut impl BufRead) -> Option<Message> {
    loop {
        match Message::read(input) {
            Err(error) if error.kind() == ErrorKind::InvalidData => client::reject_unreadable_message(),
            other => return other.ok().flatten(),
        }
    }
}

/// Until this succeeds, requests fail and notifications are dropped.
fn initialize(message: Message) -> Option<Server> {
    let Message::Request(request) = message else { return None };
    let server = match request.method.as_str() {
        "initialize" => parse::<InitializeParams>(request.params).and_then(Client::new).map(Server::new),
        _ => Err(failure(ErrorCode::ServerNotInitialized, "the server is not initialized")),
    };
    client::respond(request.id, server.as_ref().map(Server::introduction).map_err(Clone::clone));
    server.ok()
}

fn parse<T: serde::de::DeserializeOwned>(value: serde_json::Value) -> Answer<T> {
    serde_json::from_value(value).map_err(|error| failure(ErrorCode::InvalidParams, error.to_string()))
}

fn failure(code: ErrorCode, message: impl Into<String>) -> ResponseError {
    ResponseError { code: code as i32, message: message.into(), data: None }
}

fn refusal(message: impl Into<String>) -> ResponseError {
    failure(ErrorCode::RequestFailed, message)
}

fn outdated() -> ResponseError {
    failure(ErrorCode::ContentModified, "the text has changed since")
}

/// Why the pipeline stopped, short enough for a pop-up.
fn describe(stop: &Stop) -> String {
    match stop {
        Stop::InvalidC(messages) => {
            let first = first_error(messages);
            // A fatal error is nearly always a header that is not found.
            let help = if first.contains("fatal error") {
                "; give the flags in compile_commands.json or kernlift.toml"
            } else {
                ""
            };
            format!("the C does not compile: {first}{help}")
        }
        Stop::Usage(text) | Stop::Refused(text) => text.trim().into(),
    }
}
