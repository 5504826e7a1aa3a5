//! `worldkeep token`.

use anyhow::Result;
use serde_json::json;
use ureq::http::Method;
use worldkeep::server::Role;

use super::{print_list, term, text};
use crate::cli::Output;
use crate::cli::remote::{Remote, escaped};

#[derive(clap::Subcommand)]
pub enum Command {
    /// Make a token with an identity of its own; it is shown this once
    Create {
        /// owner, admin, read-only, service or player
        #[arg(long)]
        role: Role,
        /// A name to list and revoke it by
        #[arg(long)]
        name: Option<String>,
        /// How long it lasts, such as 12h or 30d [default: until it is revoked]
        #[arg(long, value_name = "TIME")]
        expires: Option<String>,
        #[command(flatten)]
        remote: Remote,
    },
    /// List the tokens that have been made and are still good
    List(Remote),
    /// End a token and close its connections; a guest loses its identity for good
    Revoke {
        /// A token's name or identity, or a player's identity
        which: String,
        #[command(flatten)]
        remote: Remote,
    },
    /// Replace the owner's token, in admin.token too; every other token stays good
    Rotate(Remote),
    /// Show the identity and the role of the token in use
    Show(Remote),
}

pub fn run(command: Command, output: Output) -> Result<()> {
    match command {
        Command::Create { role, name, expires, remote } => {
            let body = json!({ "role": role, "name": name, "expires": expires }).to_string();
            let made = remote.request(Method::POST, "/v1/tokens", body.into())?;
            let (identity, term) = (text(&made["identity"]), term(&made));
            eprintln!("This {role} token, of identity {identity}, {term}, is shown only once.");
            output.print(&made, &text(&made["token"]))
        }
        Command::List(remote) => {
            let tokens = remote.request(Method::GET, "/v1/tokens", Vec::new())?;
            print_list(output, &tokens, "no tokens", |token| {
                let [identity, role, name] = ["identity", "role", "name"].map(|k| text(&token[k]));
                format!("{identity}  {role:<9}  {:<26}  {name}", term(token))
            })
        }
        Command::Revoke { which, remote } => {
            let path = format!("/v1/tokens/{}", escaped(&which));
            let gone = remote.request(Method::DELETE, &path, Vec::new())?;
            let [role, identity] = ["role", "identity"].map(|key| text(&gone[key]));
            output.print(&gone, &format!("revoked the {role} token of {identity}"))
        }
        Command::Rotate(remote) => {
            let new = remote.request(Method::POST, "/v1/owner-token", Vec::new())?;
            if new["warning"].is_string() {
                eprintln!("warning: {}", text(&new["warning"]));
            }
            eprintln!("If the old token leaked, see `worldkeep token list` for any that it made.");
            output.print(&new, &text(&new["token"]))
        }
        Command::Show(remote) => {
            let who = remote.request(Method::GET, "/v1/whoami", Vec::new())?;
            output.print(&who, &format!("{}  {}", text(&who["identity"]), text(&who["role"])))
        }
    }
}
