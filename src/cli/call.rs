//! `worldkeep call`.

use anyhow::Result;
use serde_json::Value;
use ureq::http::Method;
use worldkeep_schema::{ReducerDef, Type};

use super::Output;
use super::remote::{Remote, escaped, world_path};

/// Call a reducer, and wait until the call is durable; with no token, as a new guest
#[derive(clap::Args)]
pub struct Args {
    /// The world
    world: String,
    /// The reducer
    reducer: String,
    /// Its arguments: text and numbers as they are, anything else as JSON
    #[arg(allow_negative_numbers = true)]
    args: Vec<String>,
    #[command(flatten)]
    remote: Remote,
}

pub fn run(Args { world, reducer, args, remote }: &Args, output: Output) -> Result<()> {
    let (remote, path) = (remote.signed_in()?, world_path(world));
    let mut described = remote.request(Method::GET, &path, Vec::new())?;
    let reducers: Vec<ReducerDef> = serde_json::from_value(described["reducers"].take())?;
    // With a reducer that is not listed the call goes ahead, so that the server says why not.
    let params =
        reducers.iter().find(|def| def.name == *reducer).map_or(&[][..], |def| &def.params);
    let values =
        args.iter().enumerate().map(|(at, text)| as_json(params.get(at).map(|p| &p.ty), text));
    let path = format!("{path}/call/{}", escaped(reducer));
    let answer =
        remote.request(Method::POST, &path, serde_json::to_vec(&values.collect::<Value>())?)?;
    output.print(&answer, &format!("committed at transaction {}", answer["txn"]))
}

/// Scalars go as strings, which the server parses exactly; `007` stays text for a string.
fn as_json(ty: Option<&Type>, text: &str) -> Value {
    match ty {
        Some(Type::Option(_)) if text == "null" => Value::Null,
        Some(Type::Option(inner)) => as_json(Some(inner), text),
        Some(Type::Bool | Type::Vec(_) | Type::Struct { .. } | Type::Enum { .. }) | None => {
            serde_json::from_str(text).unwrap_or_else(|_| text.into())
        }
        Some(_) => text.into(),
    }
}
