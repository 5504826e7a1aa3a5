//! Talking to a running server over HTTP.

use std::io::{BufReader, Read};
use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, Result, bail};
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::Value;
use ureq::http::{Method, Request, StatusCode};
use worldkeep::server::http_client;

const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);

/// The flags of every command that talks to a server.
#[derive(clap::Args, Clone)]
pub struct Remote {
    /// The server's URL
    #[arg(
        long,
        env = "WORLDKEEP_SERVER",
        default_value = "http://127.0.0.1:7700",
        value_name = "URL"
    )]
    pub server: String,
    /// A token; the owner's is in the server's DIR/admin.token
    #[arg(long, env = "WORLDKEEP_TOKEN", hide_env_values = true)]
    pub token: Option<String>,
    /// PEM certificates to trust for an https server [default: the public authorities]
    #[arg(long, env = "WORLDKEEP_CA", value_name = "FILE")]
    pub ca: Option<PathBuf>,
}

/// Text as one part of a URL, whatever it holds.
pub fn escaped(text: &str) -> String {
    utf8_percent_encode(text, NON_ALPHANUMERIC).to_string()
}

pub fn world_path(world: &str) -> String {
    format!("/v1/worlds/{}", escaped(world))
}

/// Text that players or modules wrote, with nothing in it that a terminal would obey.
pub fn printable(text: &str) -> String {
    let reorders = |c| matches!(c, '\u{200e}' | '\u{200f}' | '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
    let is_plain = |c: char| c == '\n' || c == '\t' || !(c.is_control() || reorders(c));
    text.chars()
        .map(|c| if is_plain(c) { c.to_string() } else { c.escape_default().to_string() })
        .collect()
}

/// Likewise, and kept to one line.
pub fn one_line(text: &str) -> String {
    printable(text).replace('\n', "\\n").replace('\t', "\\t")
}

impl Remote {
    pub fn new(server: &str, token: &str) -> Self {
        Self { server: server.into(), token: Some(token.into()), ca: None }
    }

    /// The same server, with a new guest's token if none was given.
    pub fn signed_in(&self) -> Result<Self> {
        if self.token.is_some() {
            return Ok(self.clone());
        }
        let guest = self.request(Method::POST, "/v1/identity", Vec::new())?;
        Ok(Self { token: guest["token"].as_str().map(String::from), ..self.clone() })
    }

    /// The server's answer, or its refusal as an error.
    pub fn request(&self, method: Method, path: &str, body: Vec<u8>) -> Result<Value> {
        let answer = serde_json::from_reader(BufReader::new(self.stream(method, path, body)?));
        answer.with_context(|| format!("{} did not answer as a Worldkeep server does", self.server))
    }

    /// The server's answer as it arrives, or its refusal as an error.
    pub fn stream(&self, method: Method, path: &str, body: Vec<u8>) -> Result<impl Read + use<>> {
        let server = self.server.trim_end_matches('/');
        let scheme = if server.contains("://") { "" } else { "http://" };
        let mut request = Request::builder().method(method).uri(format!("{scheme}{server}{path}"));
        if let Some(token) = &self.token {
            request = request.header("Authorization", format!("Bearer {}", token.trim()));
        }
        let request = request.body(body);
        let config = http_client(self.ca.as_deref())?;
        let agent = config.timeout_connect(Some(CONNECT_TIMEOUT)).build().new_agent();
        let request = request.context("--server or --token is not valid")?;
        let mut response = agent.run(request).map_err(|why| {
            let hint = match why.to_string() {
                why if why.contains("UnknownIssuer") => " (--ca FILE trusts a private certificate)",
                why if why.starts_with("protocol") => " (one with --tls needs https://)",
                _ => "",
            };
            anyhow::Error::new(why).context(format!("no answer from a server at {server}{hint}"))
        })?;
        let status = response.status();
        if status.is_success() {
            return Ok(response.into_body().into_reader());
        }
        let answer: Option<Value> = serde_json::from_reader(response.body_mut().as_reader()).ok();
        match answer {
            _ if status == StatusCode::UNAUTHORIZED && self.token.is_none() => {
                bail!(
                    "this needs the owner's token, from the server's DIR/admin.token: pass --token or set WORLDKEEP_TOKEN"
                )
            }
            Some(answer) if answer["error"].is_string() => {
                bail!("{}", printable(answer["error"].as_str().unwrap_or_default()))
            }
            _ => bail!("{server} answered {status}, and not as a Worldkeep server does"),
        }
    }
}
