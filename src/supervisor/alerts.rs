//! Telling the operator: in the log, in the status, and through a webhook.
//!
//! A webhook that is slow or down never holds the supervisor up.

use std::sync::mpsc::{self, Receiver, SyncSender};
use std::time::Duration;

use anyhow::{Result, ensure};
use serde_json::{Value, json};
use ureq::Agent;
use ureq::http::Uri;
use worldkeep::limits::{ALERTS_QUEUED_MAX, ALERTS_SHOWN_MAX, GAME_ANSWER_TIME_MAX};

use super::control::{Alert, Control};
use super::game::http_agent;

const PAUSES_BEFORE_TRIES: [u64; 4] = [0, 1, 3, 10];
/// How long a supervisor that is ending waits for its last alerts to leave.
const FLUSH_TIME: Duration = Duration::from_secs(15);

pub struct Alerts {
    control: Control,
    name: String,
    /// The queue, and a channel that closes once it has been emptied.
    webhook: Option<(SyncSender<Value>, Receiver<()>)>,
}

impl Alerts {
    pub fn new(control: Control, name: String, webhook: Option<String>) -> Result<Self> {
        let Some(url) = webhook else { return Ok(Self { control, name, webhook: None }) };
        // The URL is a secret, and so is in no message.
        let is_url =
            url.parse::<Uri>().is_ok_and(|url| matches!(url.scheme_str(), Some("http" | "https")));
        ensure!(is_url, "the webhook must be a URL that starts with http:// or https://");
        let (agent, (queue, queued)) = (http_agent(None)?, mpsc::sync_channel(ALERTS_QUEUED_MAX));
        let (emptied, until_emptied) = mpsc::channel();
        std::thread::Builder::new().name("webhook".into()).spawn(move || {
            queued.iter().for_each(|body| post(&agent, &url, &body));
            drop(emptied);
        })?;
        Ok(Self { control, name, webhook: Some((queue, until_emptied)) })
    }

    pub fn raise(&self, kind: &str, text: &str) {
        // It may quote the game, and so its players.
        let text: String =
            text.chars().take(1500).map(|c| if c.is_control() { ' ' } else { c }).collect();
        tracing::warn!(alert = kind, "{text}");
        let alert = Alert { time_ms: crate::times::now_ms(), kind: kind.into(), text };
        if let Some((queue, _)) = &self.webhook {
            let line = format!("{:.200}: {}", self.name, alert.text);
            _ = queue.try_send(json!({
                "version": 1, "name": self.name, "kind": kind, "time_ms": alert.time_ms, "message": alert.text,
                // What Slack and Discord show, with nothing in it that they would take for a mention.
                "text": line.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;"),
                "content": line, "allowed_mentions": { "parse": [] },
            }));
        }
        self.control.update(|status| {
            status.alerts.insert(0, alert);
            status.alerts.truncate(ALERTS_SHOWN_MAX);
        });
    }
}

impl Drop for Alerts {
    fn drop(&mut self) {
        if let Some((queue, until_emptied)) = self.webhook.take() {
            drop(queue);
            _ = until_emptied.recv_timeout(FLUSH_TIME);
        }
    }
}

fn post(agent: &Agent, url: &str, body: &Value) {
    let mut failure = String::new();
    for pause in PAUSES_BEFORE_TRIES {
        std::thread::sleep(Duration::from_secs(pause));
        let request = agent.post(url).config().timeout_global(Some(GAME_ANSWER_TIME_MAX)).build();
        match request.content_type("application/json").send(body.to_string()) {
            Ok(response) if response.status().is_success() => return,
            Ok(response) => failure = format!("it answered {}", response.status()),
            Err(why) => failure = why.to_string().replace(url, "the webhook"),
        }
    }
    tracing::error!("an alert did not reach the webhook: {failure}");
}
