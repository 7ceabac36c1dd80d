//! Shows that a long request is running, with a button that cancels it.

use gen_lsp_types::{self as lsp, ProgressToken};
use lsp_server::RequestId;
use serde_json::{Value, json};

use super::client::Client;
use super::server::Job;

/// The token under which the server reports on a request that brings none.
pub fn token_for(id: &RequestId) -> ProgressToken {
    ProgressToken::String(format!("kernlift/{id}"))
}

pub struct Progress<'a> {
    client: &'a Client,
    /// `None` if the editor shows no progress.
    token: Option<ProgressToken>,
}

impl<'a> Progress<'a> {
    pub fn begin(job: &'a Job, given: Option<ProgressToken>, title: &str, message: &str) -> Self {
        let client = &job.server.client;
        let create = || {
            let params = lsp::WorkDoneProgressCreateParams::new(token_for(&job.id));
            client.ask::<lsp::WorkDoneProgressCreateRequest>(params).ok().map(|()| token_for(&job.id))
        };
        let progress = Progress { client, token: given.or_else(|| client.can.shows_progress.then(create)?) };
        let (title, message) = (title.into(), Some(message.into()));
        progress.send(json!(lsp::WorkDoneProgressBegin { title, message, cancellable: Some(true), percentage: None }));
        progress
    }

    pub fn report(&self, message: &str) {
        self.send(json!(lsp::WorkDoneProgressReport { message: Some(message.into()), ..Default::default() }));
    }

    pub fn end(self, message: &str) {
        self.send(json!(lsp::WorkDoneProgressEnd { message: Some(message.into()) }));
    }

    fn send(&self, value: Value) {
        if let Some(token) = self.token.clone() {
            self.client.notify::<lsp::ProgressNotification>(lsp::ProgressParams { token, value });
        }
    }
}
