//! Talking to a running server over HTTP.

use std::time::Duration;

use anyhow::{Context, Result, bail};
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::Value;
use ureq::http::{Method, Request};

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
    server: String,
    /// A token; the owner's is in the server's DIR/admin.token [default: a new guest's]
    #[arg(long, env = "WORLDKEEP_TOKEN", hide_env_values = true)]
    token: Option<String>,
}

/// Text as one part of a URL, whatever it holds.
pub fn escaped(text: &str) -> String {
    utf8_percent_encode(text, NON_ALPHANUMERIC).to_string()
}

impl Remote {
    /// The same server, with a new guest's token if none was given.
    pub fn signed_in(&self) -> Result<Self> {
        if self.token.is_some() {
            return Ok(self.clone());
        }
        let guest = self.request(Method::POST, "/v1/identity", None)?;
        Ok(Self { token: guest["token"].as_str().map(String::from), ..self.clone() })
    }

    /// The server's answer, or its refusal as an error.
    pub fn request(&self, method: Method, path: &str, body: Option<&Value>) -> Result<Value> {
        let server = self.server.trim_end_matches('/');
        let scheme = if server.contains("://") { "" } else { "http://" };
        let mut request = Request::builder().method(method).uri(format!("{scheme}{server}{path}"));
        if let Some(token) = &self.token {
            request = request.header("Authorization", format!("Bearer {}", token.trim()));
        }
        let request = request.header("Content-Type", "application/json");
        let request = request.body(body.map(Value::to_string).unwrap_or_default());
        let config = ureq::config::Config::builder().http_status_as_error(false).proxy(None);
        let agent = config.timeout_connect(Some(CONNECT_TIMEOUT)).build().new_agent();
        let mut response = (agent.run(request.context("--server or --token is not valid")?))
            .with_context(|| format!("no answer from a server at {server}"))?;
        let status = response.status();
        let answer: Option<Value> = serde_json::from_reader(response.body_mut().as_reader()).ok();
        match answer {
            Some(answer) if status.is_success() => Ok(answer),
            Some(answer) if answer["error"].is_string() => {
                bail!("{}", answer["error"].as_str().unwrap_or_default())
            }
            _ => bail!("{server} answered {status}, and not as a Worldkeep server does"),
        }
    }
}
