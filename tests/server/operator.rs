//! A server with RCON, and an operator's ways to it.

use std::sync::Arc;
use std::time::Duration;

use serde_json::Value;
use ureq::http::Request;
use worldkeep::log::{FileDisk, IoMode};
use worldkeep::ops::rcon;
use worldkeep::server::{Config, RconConfig};
use worldkeep_client::{Announcement, Client, Event};

use crate::lobby;
use crate::players::{ROUND, eventually};
use crate::site::Site;

pub const PASSWORD: &str = "correct hörse";
pub const PATIENCE: Duration = Duration::from_secs(120);

/// Serves the world `lobby` from two shards.
pub fn site(adjust: impl FnOnce(&mut Config)) -> Site {
    Site::with("lobby", Arc::new(FileDisk::new(IoMode::Auto).unwrap()), |config| {
        config.modules = config.modules.clone().with("lobby", lobby::module());
        config.shards = 2.try_into().unwrap();
        config.rcon = Some(RconConfig::new(config.listen, PASSWORD));
        adjust(config);
    })
}

impl Site {
    pub fn rcon_address(&self) -> String {
        self.server.addresses().rcon.unwrap().to_string()
    }

    pub fn rcon(&self) -> rcon::Client {
        rcon::Client::connect(&self.rcon_address(), PASSWORD, PATIENCE).unwrap()
    }

    /// Sends `line`, such as `GET /v1/info`. An answer that is not JSON is null.
    pub fn send(&self, token: &str, line: &str, body: &str) -> (u16, Value) {
        let (method, path) = line.split_once(' ').unwrap();
        let request = Request::builder()
            .method(method)
            .uri(self.server.addresses().http.clone() + path)
            .header("Authorization", format!("Bearer {token}"));
        let config = ureq::config::Config::builder().http_status_as_error(false).proxy(None);
        let mut response = config.build().new_agent().run(request.body(body).unwrap()).unwrap();
        let answer = serde_json::from_reader(response.body_mut().as_reader());
        (response.status().as_u16(), answer.unwrap_or_default())
    }

    /// The answer to the owner, who must succeed.
    #[track_caller]
    pub fn ask(&self, line: &str, body: &str) -> Value {
        let (status, answer) = self.send(&self.server.owner_token(), line, body);
        assert_eq!(status, 200, "{line}: {answer}");
        answer
    }

    #[track_caller]
    pub fn audit(&self, parameters: &str) -> Vec<Value> {
        let page = self.ask(&format!("GET /v1/audit?{parameters}"), "");
        page["entries"].as_array().unwrap().clone()
    }
}

/// Polls until at least `count` announcements have come.
#[track_caller]
pub fn announcements(client: &mut Client, count: usize) -> Vec<Announcement> {
    let mut heard = Vec::new();
    eventually(|| {
        for event in client.poll(ROUND).unwrap() {
            if let Event::Announced(announcement) = event {
                heard.push(announcement);
            }
        }
        (heard.len() >= count).then_some(())
    });
    heard
}

/// Polls until the server tells the client not to come back.
#[track_caller]
pub fn rejection(client: &mut Client) -> String {
    eventually(|| {
        client.poll(ROUND).unwrap().into_iter().find_map(|event| match event {
            Event::Rejected { reason } => Some(reason),
            _ => None,
        })
    })
}
