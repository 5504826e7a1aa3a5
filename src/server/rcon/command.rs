//! Reading a line as an action, with the arguments that its HTTP route would take.

use serde_json::{Value, json};
use worldkeep_schema::{Field, Type};

use crate::limits::PLAYERS_PAGE_MAX;
use crate::server::{Permission, Refusal};

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Verb {
    Help,
    Info,
    Players,
    /// The same, in Palworld's columns.
    ShowPlayers,
    Broadcast,
    Kick,
    Ban,
    Unban,
    Bans,
    Save,
    Backup,
    Shutdown,
    CancelShutdown,
    Sql,
    Call,
}

impl Verb {
    /// Also takes the names that Palworld, Minecraft and Source have.
    fn named(word: &str) -> Option<Self> {
        Some(match &*word.to_ascii_lowercase() {
            "help" | "?" => Self::Help,
            "info" | "status" => Self::Info,
            "players" | "list" => Self::Players,
            "showplayers" => Self::ShowPlayers,
            "broadcast" | "say" => Self::Broadcast,
            "kick" | "kickplayer" => Self::Kick,
            "ban" | "banplayer" => Self::Ban,
            "unban" | "unbanplayer" | "pardon" => Self::Unban,
            "bans" | "banlist" => Self::Bans,
            "save" | "save-all" => Self::Save,
            "backup" => Self::Backup,
            "shutdown" | "doexit" | "stop" => Self::Shutdown,
            "sql" => Self::Sql,
            "call" => Self::Call,
            _ => return None,
        })
    }

    /// Its name in the audit log, and what it needs.
    pub fn action(self) -> (&'static str, Permission) {
        match self {
            Self::Help => ("help", Permission::ReadPublic),
            Self::Info => ("info", Permission::ReadEverything),
            Self::Players | Self::ShowPlayers => ("players", Permission::ReadEverything),
            Self::Broadcast => ("broadcast", Permission::Operate),
            Self::Kick => ("kick", Permission::Operate),
            Self::Ban => ("ban", Permission::Ban),
            Self::Unban => ("unban", Permission::Ban),
            Self::Bans => ("bans", Permission::Ban),
            Self::Save => ("save", Permission::OperateSaves),
            Self::Backup => ("backup", Permission::OperateSaves),
            Self::Shutdown => ("shutdown", Permission::Operate),
            Self::CancelShutdown => ("cancel-shutdown", Permission::Operate),
            Self::Sql => ("sql", Permission::ReadPublic),
            Self::Call => ("call", Permission::Call),
        }
    }
}

pub(super) const HELP: &str = "\
help
info                                 the version, worlds and players
players [WORLD]                      who is connected
broadcast [--world WORLD] TEXT       tell the players something
kick TARGET [REASON]                 disconnect an identity, an address or a range
ban TARGET [--for TIME] [REASON]     and keep it out, for good or for a time such as 12h
unban TARGET
bans
save [WORLD]                         answers once the snapshots are durable
backup [WORLD]                       into the server's folder of backups
shutdown [SECONDS [TEXT]]            count down, save and stop
shutdown cancel
sql [WORLD] STATEMENT                WORLD is needed if there are several
call [WORLD] REDUCER [ARGUMENT...]   text with spaces goes in double quotes";

pub(super) struct Command<'a> {
    pub verb: Verb,
    pub arguments: Value,
    /// A reducer's arguments, which are not for the audit log.
    pub words: &'a str,
}

/// What is left of a line.
struct Words<'a>(&'a str);

impl<'a> Words<'a> {
    fn next(&mut self) -> Option<&'a str> {
        let text = self.0.trim();
        let (word, rest) = text.split_once(char::is_whitespace).unwrap_or((text, ""));
        self.0 = rest;
        Some(word).filter(|word| !word.is_empty())
    }

    fn next_if(&mut self, holds: impl FnOnce(&str) -> bool) -> Option<&'a str> {
        let mut ahead = Self(self.0);
        ahead.next().filter(|word| holds(word)).inspect(|_| self.0 = ahead.0)
    }

    fn need(&mut self, what: &str) -> Result<&'a str, Refusal> {
        self.next().ok_or_else(|| usage(format!("{what} is missing")))
    }

    fn option(&mut self, flag: &str) -> Result<Option<&'a str>, Refusal> {
        let given = self.next_if(|word| word.eq_ignore_ascii_case(flag));
        given.map(|_| self.need(&format!("the value of {flag}"))).transpose()
    }

    /// The rest, without the quotes that a script may have put round it.
    fn text(&mut self) -> Option<&'a str> {
        let text = std::mem::take(&mut self.0).trim();
        let inner = text.strip_prefix('"').and_then(|text| text.strip_suffix('"'));
        Some(inner.filter(|inner| !inner.contains('"')).unwrap_or(text)).filter(|it| !it.is_empty())
    }

    /// The world that the next word names, or else the only one.
    fn world(&mut self, worlds: &[String]) -> Result<String, Refusal> {
        let named = self.next_if(|word| worlds.iter().any(|it| it.eq_ignore_ascii_case(word)));
        match (named, worlds) {
            (Some(name), _) => Ok(name.to_ascii_lowercase()),
            (None, [only]) => Ok(only.clone()),
            (None, []) => Err(Refusal::NotFound("the server has no world".into())),
            (None, _) => Err(usage(format!("name a world first: {}", worlds.join(", ")))),
        }
    }
}

fn usage(fault: String) -> Refusal {
    Refusal::Invalid(format!("{fault}; `help` lists the commands"))
}

/// The line's verb, and the rest of it.
pub(super) fn verb_of(line: &str) -> Result<(Verb, &str), Refusal> {
    let mut words = Words(line);
    let word = words.need("a command")?;
    let verb = Verb::named(word.strip_prefix('/').unwrap_or(word));
    match verb.ok_or_else(|| usage(format!("there is no command `{word:.32}`")))? {
        Verb::Shutdown if words.next_if(|word| word.eq_ignore_ascii_case("cancel")).is_some() => {
            Ok((Verb::CancelShutdown, words.0))
        }
        verb => Ok((verb, words.0)),
    }
}

impl<'a> Command<'a> {
    pub fn parse(verb: Verb, rest: &'a str, worlds: &[String]) -> Result<Self, Refusal> {
        let mut words = Words(rest);
        let lower = |world: Option<&str>| world.map(str::to_ascii_lowercase);
        let arguments = match verb {
            Verb::Help => return Ok(Self { verb, arguments: json!({}), words: "" }),
            Verb::Info | Verb::Bans | Verb::CancelShutdown => json!({}),
            Verb::Players => json!({ "world": lower(words.next()) }),
            Verb::ShowPlayers => json!({ "world": lower(words.next()), "limit": PLAYERS_PAGE_MAX }),
            Verb::Save | Verb::Backup => {
                // As in Minecraft's `save-all flush`.
                words.next_if(|word| word == "flush" && !worlds.iter().any(|it| it == word));
                json!({ "world": lower(words.next()) })
            }
            Verb::Broadcast => {
                let world = lower(words.option("--world")?);
                json!({ "world": world, "text": words.text().unwrap_or_default() })
            }
            Verb::Kick => json!({ "target": words.need("TARGET")?, "reason": words.text() }),
            Verb::Ban => {
                let (target, expires) = (words.need("TARGET")?, words.option("--for")?);
                json!({ "target": target, "expires": expires, "reason": words.text() })
            }
            Verb::Unban => json!({ "target": words.need("TARGET")? }),
            Verb::Shutdown => {
                let seconds = words.next().map_or(Ok(0), |word| {
                    let fault = |_| usage(format!("`{word:.32}` is not a number of seconds"));
                    word.parse::<u64>().map_err(fault)
                });
                json!({ "seconds": seconds?, "text": words.text() })
            }
            Verb::Sql => {
                json!({ "world": words.world(worlds)?, "sql": words.text().unwrap_or("") })
            }
            Verb::Call => {
                let (world, reducer) = (words.world(worlds)?, words.need("REDUCER")?);
                let arguments = json!({ "world": world, "reducer": reducer });
                return Ok(Self { verb, arguments, words: words.0 });
            }
        };
        match words.next() {
            Some(extra) => Err(usage(format!("`{extra:.32}` is one word too many"))),
            None => Ok(Self { verb, arguments, words: "" }),
        }
    }
}

/// A reducer's arguments as JSON. A word is text unless its type says otherwise, since the server
/// parses numbers from text exactly.
pub(super) fn call_arguments(mut rest: &str, params: &[Field]) -> Result<Value, Refusal> {
    let mut values = Vec::new();
    while !rest.trim().is_empty() {
        if rest.trim_start().starts_with(['"', '[', '{']) {
            let mut stream = serde_json::Deserializer::from_str(rest).into_iter::<Value>();
            let at = values.len() + 1;
            let fault = |why| Refusal::Invalid(format!("argument {at} is not JSON: {why}"));
            values.extend(stream.next().transpose().map_err(fault)?);
            rest = &rest[stream.byte_offset()..];
        } else {
            let mut words = Words(rest);
            let ty = params.get(values.len()).map(|param| &param.ty);
            values.push(word_as(ty, words.need("an argument")?));
            rest = words.0;
        }
    }
    Ok(values.into())
}

fn word_as(ty: Option<&Type>, word: &str) -> Value {
    match (ty, word) {
        (Some(Type::Option(_)), "null") => Value::Null,
        (Some(Type::Option(inner)), _) => word_as(Some(inner), word),
        (Some(Type::Bool), "true" | "false") => (word == "true").into(),
        _ => word.into(),
    }
}
