//! Doing a profile's actions to the running server.
//!
//! A broadcast's text stays text: it cannot start a second command, and it reaches a program only
//! through the environment.

use std::fs::File;
use std::io::{Read, Write};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use base64::Engine;
use serde_json::Value;
use ureq::Agent;
use ureq::http::{Method, Request};
use worldkeep::limits::GAME_ANSWER_BYTES_MAX;
use worldkeep::ops::rcon::{Client, RconError};
use worldkeep::server::http_client;

use super::native;
use super::process::{Tree, errand};
use super::profile::{Action, Means, Profile};

/// What an action's placeholders stand for.
#[derive(Default, Clone, Copy)]
pub struct Words<'a> {
    pub text: &'a str,
    /// Until a restart.
    pub seconds: Option<u64>,
}

/// The link was dropped after the command had been sent, which is how some games answer an exit.
#[derive(Debug, thiserror::Error)]
#[error("the server closed the connection without an answer")]
pub struct HungUp;

pub struct Game {
    address: Option<String>,
    user: Option<String>,
    password: Option<String>,
    save_dir: Option<PathBuf>,
    is_worldkeep: bool,
    agent: Agent,
    /// Kept, since games log each new connection.
    rcon: Option<Client>,
    stdin: File,
}

pub fn http_agent(ca: Option<&Path>) -> Result<Agent> {
    Ok(http_client(ca)?.max_redirects(0).max_idle_connections(0).build().new_agent())
}

impl Game {
    pub fn new(
        profile: &Profile,
        (password, ca): (Option<String>, Option<&Path>),
        save_dir: Option<PathBuf>,
        stdin: File,
    ) -> Result<Self> {
        let (address, user) = (profile.address.clone(), profile.user.clone());
        let is_worldkeep = profile.save.is_worldkeep;
        for action in profile.all_actions().filter(|_| !is_worldkeep) {
            let needs_password = match &action.means {
                Means::Rcon(_) => true,
                Means::Http { path, .. } if !path.contains("://") => user.is_some(),
                _ => continue,
            };
            ensure!(address.is_some(), "the profile has no `address`: give one, or --address");
            ensure!(
                password.is_some() || !needs_password,
                "this profile needs the game's admin password, in WORLDKEEP_RCON_PASSWORD or --password-file"
            );
        }
        let agent = http_agent(ca)?;
        Ok(Self { address, user, password, save_dir, is_worldkeep, agent, rcon: None, stdin })
    }

    /// For a server that is about to start.
    pub fn forget_connection(&mut self) {
        self.rcon = None;
    }

    /// The server's URL and its password or token.
    pub fn http_access(&self) -> Result<(String, Option<String>)> {
        let (url, secret) = match self.save_dir.as_deref().filter(|_| self.is_worldkeep) {
            Some(data) => native::access(data).map(|(url, token)| (url, Some(token)))?,
            None => (String::new(), self.password.clone()),
        };
        let url = self.address.clone().unwrap_or(url);
        let scheme = if url.contains("://") { "" } else { "http://" };
        Ok((format!("{scheme}{}", url.trim_end_matches('/')), secret))
    }

    /// Gives the server's answer.
    pub fn ask(
        &mut self,
        action: &Action,
        words: Words,
        tree: &Tree,
        limit: Duration,
    ) -> Result<String> {
        let text = words.text.replace(char::is_control, " ");
        let text = action.spaces.as_ref().map_or(text.clone(), |with| text.replace(' ', with));
        let words = Words { text: &text, ..words };
        let answer = match &action.means {
            Means::Rcon(command) => {
                // Only what has no message is harmless to send twice.
                self.rcon.take_if(|_| !words.text.is_empty());
                self.rcon(&fill_line(command, words), limit)?
            }
            Means::Http { method, path, json } => {
                self.http(method, path, json.as_ref().and_then(|it| fill_json(it, words)), limit)?
            }
            Means::Stdin(line) => {
                let sent = self.stdin.write_all((fill_line(line, words) + "\n").as_bytes());
                sent.map(|()| String::new()).context("the server is not reading its input")?
            }
            Means::Signal(signal) => {
                tree.signal(*signal);
                String::new()
            }
            Means::Run(program) => {
                let mut command = command(program, self.save_dir.as_deref());
                command
                    .env("TEXT", words.text)
                    .envs(words.seconds.map(|it| ("SECONDS_LEFT", it.to_string())));
                errand::run(&mut command, limit)?.into_stdout()?
            }
        };
        match &action.expect {
            Some(part) if !answer.contains(part) => {
                bail!("the answer lacks {part:?}: {answer:.200}")
            }
            _ => Ok(answer),
        }
    }

    fn rcon(&mut self, command: &str, limit: Duration) -> Result<String> {
        let (address, password) = (self.address.as_deref(), self.password.as_deref());
        let (address, password) = (address.unwrap_or_default(), password.unwrap_or_default());
        // A connection keeps the time limit that it was made with, and a kept one may have died.
        let is_routine = limit <= worldkeep::limits::GAME_ANSWER_TIME_MAX;
        if let Some(mut client) = self.rcon.take().filter(|_| is_routine)
            && let Ok(answer) = client.command(command)
        {
            self.rcon = Some(client);
            return Ok(answer);
        }
        let mut client = Client::connect(address, password, limit)?;
        match client.command(command) {
            Err(RconError::Closed) => Err(HungUp.into()),
            answer => {
                self.rcon = Some(client).filter(|_| is_routine && answer.is_ok());
                Ok(answer?)
            }
        }
    }

    fn http(
        &self,
        method: &Method,
        path: &str,
        json: Option<Value>,
        limit: Duration,
    ) -> Result<String> {
        // The password goes only to the game's own address.
        let (base, secret) =
            if path.contains("://") { Default::default() } else { self.http_access()? };
        let url = format!("{base}{path}");
        let mut request =
            Request::builder().method(method).uri(&url).header("Accept", "application/json");
        if let Some(secret) = secret {
            let basic = |user| base64::prelude::BASE64_STANDARD.encode(format!("{user}:{secret}"));
            let value = self
                .user
                .as_ref()
                .map_or(format!("Bearer {secret}"), |user| format!("Basic {}", basic(user)));
            request = request.header("Authorization", value);
        }
        if json.is_some() {
            request = request.header("Content-Type", "application/json");
        }
        let request = request.body(json.map(|json| json.to_string()).unwrap_or_default())?;
        let request = self.agent.configure_request(request).timeout_global(Some(limit)).build();
        let response = self.agent.run(request).with_context(|| format!("no answer from {url}"))?;
        let (status, mut body) = (response.status(), Vec::new());
        response
            .into_body()
            .into_reader()
            .take(GAME_ANSWER_BYTES_MAX as u64)
            .read_to_end(&mut body)?;
        let body = String::from_utf8_lossy(&body);
        ensure!(status.is_success(), "{url} answered {status}: {:.200}", body.trim());
        Ok(body.into())
    }
}

/// A profile's program, which finds the save through `SAVE_DIR`.
pub fn command(words: &[String], save_dir: Option<&Path>) -> Command {
    let mut command = Command::new(&words[0]);
    command.args(&words[1..]).envs(save_dir.map(|dir| ("SAVE_DIR", dir)));
    command
}

/// Some consoles start a second command after a semicolon.
fn fill_line(template: &str, words: Words) -> String {
    match template.contains("{text}") {
        true => fill(template, Words { text: &words.text.replace(';', ","), ..words }),
        false => fill(template, words),
    }
}

/// In one pass, so that a placeholder in the text is not filled in turn.
fn fill(template: &str, words: Words) -> String {
    let values = [
        ("text}", words.text.to_owned()),
        ("quoted}", Value::from(words.text).to_string()),
        ("seconds}", words.seconds.map(|it| it.to_string()).unwrap_or_default()),
    ];
    let mut pieces = template.split('{');
    let first = pieces.next().unwrap_or_default().to_owned();
    pieces.fold(first, |done, piece| {
        let filled =
            values.iter().find_map(|(name, value)| Some(value.clone() + piece.strip_prefix(name)?));
        done + &filled.unwrap_or_else(|| format!("{{{piece}"))
    })
}

/// `"{seconds}"` alone becomes a number, or is left out if no restart is coming.
fn fill_json(template: &Value, words: Words) -> Option<Value> {
    Some(match template {
        Value::String(text) if text == "{seconds}" => words.seconds?.into(),
        Value::String(text) => fill(text, words).into(),
        Value::Array(items) => items.iter().filter_map(|item| fill_json(item, words)).collect(),
        Value::Object(fields) => fields
            .iter()
            .filter_map(|(key, value)| Some((key.clone(), fill_json(value, words)?)))
            .collect(),
        other => other.clone(),
    })
}

/// The number of players in an answer.
pub fn count(action: &Action, answer: &str) -> Option<u64> {
    match action.count.as_deref().unwrap_or("number") {
        "number" => {
            // Minecraft's colour codes are a section sign and a digit.
            let plain: String = (answer.split('§').enumerate())
                .flat_map(|(index, piece)| piece.chars().skip(index.min(1)))
                .collect();
            plain.split(|c: char| !c.is_ascii_digit()).find(|it| !it.is_empty())?.parse().ok()
        }
        "rows" => {
            Some(answer.lines().filter(|line| !line.trim().is_empty()).skip(1).count() as u64)
        }
        pointer => match serde_json::from_str::<Value>(answer).ok()?.pointer(pointer)? {
            Value::Array(players) => Some(players.len() as u64),
            number => number.as_u64(),
        },
    }
}
