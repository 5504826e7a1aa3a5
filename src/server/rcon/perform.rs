//! Carrying out an RCON command, and putting it in the audit log.

use std::sync::Arc;

use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use super::command::{Command, Verb, call_arguments, verb_of};
use super::wording;
use crate::history::Moment;
use crate::query::Statement;
use crate::server::admin::aside;
use crate::server::audit::{Actor, Via};
use crate::server::lifecycle::Shared;
use crate::server::sql::{Reply, Request};
use crate::server::{Pass, Refusal};

/// Gives the command's output, which starts with `error: ` if it failed.
pub(super) async fn run(shared: &Arc<Shared>, pass: &Pass, line: &[u8]) -> String {
    let Ok(line) = str::from_utf8(line) else {
        return wording::error(&Refusal::Invalid("the command is not UTF-8".into()));
    };
    if line.trim().is_empty() {
        return String::new();
    }
    // A line that is no command is not recorded, since it may be a password typed too soon.
    let (verb, rest) = match verb_of(line) {
        Ok(found) => found,
        Err(why) => return wording::error(&why),
    };
    let _in_progress = shared.admin.in_progress.read().await;
    let running = shared.worlds.all().into_iter().map(|world| world.name().into());
    let worlds: Vec<_> = running.chain(shared.worlds.stopped().into_keys()).collect();
    let (outcome, arguments) = match Command::parse(verb, rest, &worlds) {
        Ok(command) => (perform(shared, pass, &command).await, command.arguments),
        Err(why) => (Err(why), json!({})),
    };
    let (actor, audit) = (Actor::new(&shared.gate, pass, Via::Rcon), &shared.admin.audit);
    let entry = actor.did(verb.action().0, arguments, outcome.as_ref().map_err(Refusal::to_string));
    match verb {
        Verb::Help => {}
        _ if outcome.is_err() && !actor.is_operator() => audit.note_refusal(entry),
        // Panels ask for these every few seconds.
        Verb::Info | Verb::Players | Verb::ShowPlayers | Verb::Bans => audit.note(entry),
        _ => audit.record(entry).await,
    }
    outcome.map_or_else(|why| wording::error(&why), |answer| wording::answer(verb, &answer))
}

fn request<T: DeserializeOwned>(arguments: &Value) -> Result<T, Refusal> {
    T::deserialize(arguments).map_err(|why| Refusal::Invalid(why.to_string()))
}

async fn perform(
    shared: &Arc<Shared>,
    pass: &Pass,
    Command { verb, arguments, words }: &Command<'_>,
) -> Result<Value, Refusal> {
    let (caller, gate) = (pass.caller(), shared.gate.clone());
    let text = |name: &str| arguments[name].as_str().unwrap_or_default();
    caller.role.require(verb.action().1)?;
    match verb {
        Verb::Help => Ok(Value::Null),
        Verb::Info => Ok(shared.info()),
        Verb::Players | Verb::ShowPlayers => shared.list_players(request(arguments)?).await,
        Verb::Bans => aside(move || Ok(gate.list_bans())).await,
        // A replayed world refuses a write by itself.
        Verb::Sql => sql(shared, pass, text("world"), text("sql")).await,
        _ if shared.is_replay => Err(Refusal::replaying()),
        Verb::Broadcast => shared.broadcast(request(arguments)?).await,
        Verb::Kick => shared.kick(caller, request(arguments)?).await,
        Verb::Ban => {
            let ban = request(arguments)?;
            aside(move || gate.ban(caller, ban)).await
        }
        Verb::Unban => {
            let target = text("target").to_owned();
            aside(move || gate.unban(caller, &target)).await
        }
        Verb::Save => shared.save(request(arguments)?).await,
        Verb::Backup => shared.back_up(request(arguments)?).await,
        Verb::Shutdown => shared.shut_down(request(arguments)?).await,
        Verb::CancelShutdown => shared.cancel_shutdown().await,
        Verb::Call => {
            let (world, reducer) = (shared.worlds.get(text("world"))?, text("reducer"));
            let (_, schema) = world.schema();
            let def = schema.reducers.iter().find(|def| def.name == reducer);
            let values = call_arguments(words, def.map_or(&[], |def| &def.params))?;
            Ok(json!({ "txn": world.call(reducer, caller, &values).await?.0 }))
        }
    }
}

async fn sql(shared: &Shared, pass: &Pass, world: &str, text: &str) -> Result<Value, Refusal> {
    let (at, cancel, own) = (Moment::Latest, Default::default(), text.to_owned());
    let answer =
        shared.run_sql(Request { pass, world, at, cancel, via: Via::Rcon }, move |job, context| {
            Ok(match job.execute(context, (&Statement::prepare(&own, context)?, &own), &[])? {
                Reply::Rows(rows) => json!({ "table": wording::table(&rows)? }),
                Reply::Changed { rows, txn } => json!({ "changed": rows, "txn": txn.0 }),
            })
        });
    answer.await.map_err(|error| error.into_refusal(text))
}
