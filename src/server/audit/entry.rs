//! One line of the audit log. It is bounded, and holds no token and no password.

use std::net::IpAddr;

use serde::Serialize;
use serde_json::{Map, Value};

use crate::limits::AUDIT_TEXT_BYTES_MAX;
use crate::server::{Gate, Pass, Permission, Role};

const VERSION: u32 = 1;
const HIDDEN: &str = "[hidden]";
/// How the server's own tokens start, a fleet host's and an issuer's.
const TOKEN_STARTS: [&str; 4] = ["wk1.", "wkt1.", "wkh1.", "eyJ"];
/// The fields of an answer that say what came of an action.
const RESULT_FIELDS: [&str; 7] =
    ["txn", "changed", "module", "identity", "kicked", "cancelled", "from_txn"];

#[derive(Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub(in crate::server) enum Via {
    Http,
    Rcon,
    Postgres,
}

/// Who acted, and from where.
#[derive(Clone, Serialize)]
pub(in crate::server) struct Actor {
    who: Option<String>,
    role: Option<Role>,
    /// The token's.
    #[serde(skip_serializing_if = "Option::is_none")]
    name: Option<String>,
    via: Via,
    address: IpAddr,
}

impl Actor {
    pub fn new(gate: &Gate, pass: &Pass, via: Via) -> Self {
        let caller = pass.caller();
        Self {
            who: Some(caller.identity.to_string()),
            role: Some(caller.role),
            name: gate.token_name(caller.identity),
            ..Self::stranger(pass.address(), via)
        }
    }

    /// Others' failures are rationed, or they could push everything else out of the log.
    pub fn is_operator(&self) -> bool {
        self.role.is_some_and(|role| role.may(Permission::Operate))
    }

    pub fn stranger(address: IpAddr, via: Via) -> Self {
        Self { who: None, role: None, name: None, via, address: address.to_canonical() }
    }

    /// `arguments` is an object of scalars. The outcome is the answer, or why there is none.
    pub fn did(
        &self,
        action: &'static str,
        arguments: Value,
        outcome: Result<&Value, String>,
    ) -> Entry {
        let Value::Object(mut arguments) = arguments else { unreachable!("they are an object") };
        arguments.retain(|_, value| !(value.is_null() || value.is_array() || value.is_object()));
        let answer = outcome.as_ref().ok();
        let field = |name: &str| Some((name.into(), answer?.get(name)?.clone()));
        Entry {
            time: format!("{:.6}", jiff::Timestamp::now()),
            actor: self.clone(),
            action,
            arguments,
            outcome: if outcome.is_ok() { "ok" } else { "failed" },
            result: RESULT_FIELDS.into_iter().filter_map(field).collect(),
            error: outcome.err(),
        }
    }
}

#[derive(Serialize)]
pub(in crate::server) struct Entry {
    time: String,
    #[serde(flatten)]
    actor: Actor,
    action: &'static str,
    arguments: Map<String, Value>,
    outcome: &'static str,
    #[serde(skip_serializing_if = "Map::is_empty")]
    result: Map<String, Value>,
    #[serde(skip_serializing_if = "Option::is_none")]
    error: Option<String>,
}

#[derive(Serialize)]
struct Line<'a> {
    v: u32,
    seq: u64,
    #[serde(flatten)]
    entry: &'a Entry,
    #[serde(skip_serializing_if = "Option::is_none")]
    skipped: Option<u64>,
}

impl Entry {
    /// Takes secrets out of what the caller wrote, and then cuts it to size.
    pub(super) fn censor(&mut self, password: Option<&str>) {
        let texts = self.arguments.values_mut().filter_map(|value| match value {
            Value::String(text) => Some(text),
            _ => None,
        });
        for text in texts.chain(&mut self.error) {
            let without = password.map(|password| text.replace(password, HIDDEN));
            *text = clipped_without_tokens(without.as_deref().unwrap_or(text));
        }
    }

    pub(super) fn line(&self, seq: u64, skipped: u64) -> Vec<u8> {
        let line = Line { v: VERSION, seq, entry: self, skipped: (skipped > 0).then_some(skipped) };
        let mut bytes = serde_json::to_vec(&line).expect("JSON can be written to memory");
        bytes.push(b'\n');
        bytes
    }
}

fn clipped_without_tokens(mut rest: &str) -> String {
    let is_in_token = |c: char| c.is_ascii_alphanumeric() || matches!(c, '.' | '-' | '_');
    let mut out = String::new();
    while let Some(next) = rest.chars().next() {
        if out.len() >= AUDIT_TEXT_BYTES_MAX {
            return out + "...";
        }
        // A word such as `keyJam` is not the start of one.
        let is_in_word = out.ends_with(|c: char| c.is_ascii_alphabetic());
        if !is_in_word && TOKEN_STARTS.iter().any(|start| rest.starts_with(start)) {
            out += HIDDEN;
            rest = rest.trim_start_matches(is_in_token);
        } else {
            out.push(next);
            rest = &rest[next.len_utf8()..];
        }
    }
    out
}
