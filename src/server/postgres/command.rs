//! Recognising the statements that concern the session, which the engine does not run.

use super::failure::{Failure, Result, code};
use super::lexer::{Lexeme, Sort, lex};

#[derive(Debug, Clone)]
pub(super) enum Command {
    Begin,
    Commit,
    Rollback,
    Savepoint(String),
    Release(String),
    RollbackTo(String),
    /// With no value, back to that at the start.
    Set {
        name: String,
        value: Option<String>,
        is_local: bool,
    },
    /// Of one setting, or of all.
    Reset(Option<String>),
    Show(Option<String>),
    Deallocate(Option<String>),
    Close(Option<String>),
    DiscardAll,
    /// Asks for what is so already. It is answered with this tag.
    Nothing(&'static str),
}

pub(super) enum Intent {
    Command(Command),
    Write,
    /// A query, or something for the engine to refuse.
    Query,
}

struct Words<'a>(&'a [Lexeme]);

pub(super) fn intent(text: &str) -> Result<Intent> {
    let first = text.split(|c: char| !c.is_alphabetic()).next().unwrap_or_default();
    // Most statements need not be read to the end.
    if let Some(intent) = engine_intent(&first.to_lowercase()) {
        return Ok(intent);
    }
    let lexemes = lex(text);
    let Some((verb, rest)) = lexemes.split_first().filter(|(verb, _)| verb.sort == Sort::Word)
    else {
        return Ok(Intent::Query);
    };
    let mut words = Words(rest);
    match words.command(&verb.text)? {
        Some(command) if words.0.is_empty() => Ok(Intent::Command(command)),
        Some(_) => Err(words.unexpected("the end of the statement")),
        None => Ok(engine_intent(&verb.text).unwrap_or(Intent::Query)),
    }
}

fn engine_intent(verb: &str) -> Option<Intent> {
    match verb {
        "insert" | "update" | "delete" => Some(Intent::Write),
        "select" => Some(Intent::Query),
        _ => None,
    }
}

impl Words<'_> {
    fn command(&mut self, verb: &str) -> Result<Option<Command>> {
        if matches!(verb, "begin" | "commit" | "end" | "rollback" | "abort") {
            _ = self.eat("transaction") || self.eat("work");
        }
        Ok(Some(match verb {
            "begin" => self.modes().map(|_| Command::Begin)?,
            "start" if self.eat("transaction") => self.modes().map(|_| Command::Begin)?,
            "commit" | "end" => Command::Commit,
            "rollback" if self.eat("to") => Command::RollbackTo(self.name_after("savepoint")?),
            "rollback" | "abort" => Command::Rollback,
            "savepoint" => Command::Savepoint(self.name()?),
            "release" => Command::Release(self.name_after("savepoint")?),
            "set" => self.set()?,
            "reset" => Command::Reset(self.all_or(Self::setting)?),
            "show" => Command::Show(self.all_or(Self::setting)?),
            "deallocate" => {
                self.eat("prepare");
                Command::Deallocate(self.all_or(Self::name)?)
            }
            "close" => Command::Close(self.all_or(Self::name)?),
            "discard" if self.eat("all") => Command::DiscardAll,
            "discard" if self.eat("plans") => Command::Nothing("DISCARD PLANS"),
            "discard" if self.eat("sequences") => Command::Nothing("DISCARD SEQUENCES"),
            "discard" if self.eat("temp") || self.eat("temporary") => {
                Command::Nothing("DISCARD TEMP")
            }
            "unlisten" if self.eat("*") => Command::Nothing("UNLISTEN"),
            _ => return Ok(None),
        }))
    }

    /// Takes the words of `phrase`, if all come next.
    fn eat(&mut self, phrase: &str) -> bool {
        let mut rest = self.0.iter();
        let found = phrase.split(' ').all(|word| rest.next().is_some_and(|next| next.is(word)));
        if found {
            self.0 = rest.as_slice();
        }
        found
    }

    fn unexpected(&self, wanted: &str) -> Failure {
        let found = self.0.first().map_or("the end", |next| &next.text);
        Failure::new(code::SYNTAX, format_args!("expected {wanted}, found {found:.100}"))
    }

    fn take(&mut self, wanted: &str, fits: impl Fn(&Lexeme) -> bool) -> Result<String> {
        let next =
            self.0.first().filter(|next| fits(next)).ok_or_else(|| self.unexpected(wanted))?;
        self.0 = &self.0[1..];
        Ok(next.text.clone())
    }

    fn name(&mut self) -> Result<String> {
        self.take("a name", |next| matches!(next.sort, Sort::Word | Sort::QuotedName))
    }

    fn name_after(&mut self, optional: &str) -> Result<String> {
        self.eat(optional);
        self.name()
    }

    fn all_or(&mut self, one: fn(&mut Self) -> Result<String>) -> Result<Option<String>> {
        if self.eat("all") { Ok(None) } else { one(self).map(Some) }
    }

    fn setting(&mut self) -> Result<String> {
        for (phrase, name) in [
            ("time zone", "timezone"),
            ("transaction isolation level", "transaction_isolation"),
            ("session authorization", "session_authorization"),
            ("names", "client_encoding"),
            ("schema", "search_path"),
        ] {
            if self.eat(phrase) {
                return Ok(name.into());
            }
        }
        let name = self.name()?;
        Ok(if self.eat(".") { format!("{name}.{}", self.name()?) } else { name })
    }

    fn set(&mut self) -> Result<Command> {
        if self.eat("session characteristics as transaction") {
            return Ok(self.modes()?.map_or(Command::Nothing("SET"), |read_only| Command::Set {
                name: "default_transaction_read_only".into(),
                value: Some(read_only.to_string()),
                is_local: false,
            }));
        }
        let is_local = !self.eat("session") && self.eat("local");
        if self.eat("transaction") {
            return self.modes().map(|_| Command::Nothing("SET"));
        }
        let name = self.setting()?;
        _ = self.eat("=") || self.eat("to");
        if self.eat("default") {
            return Ok(Command::Set { name, value: None, is_local });
        }
        let mut items = Vec::new();
        while items.is_empty() || self.eat(",") {
            let sign = if self.eat("-") { "-" } else { "" };
            let item = self.take("a value", |next| next.sort != Sort::Parameter)?;
            items.push(format!("{sign}{item}"));
        }
        Ok(Command::Set { name, value: Some(items.join(", ")), is_local })
    }

    /// A transaction's modes. Gives whether it is to be read-only, if they say.
    fn modes(&mut self) -> Result<Option<bool>> {
        const HARMLESS: [&str; 5] = [
            ",",
            "isolation level read committed",
            "isolation level read uncommitted",
            "not deferrable",
            "deferrable",
        ];
        let mut read_only = None;
        loop {
            if self.eat("read only") {
                read_only = Some(true);
            } else if self.eat("read write") {
                read_only = Some(false);
            } else if HARMLESS.iter().any(|mode| self.eat(mode)) {
            } else if self.eat("isolation level") {
                let why = "only READ COMMITTED is supported: each statement sees the latest commit";
                return Err(Failure::new(code::UNSUPPORTED, why)
                    .with_hint("To read one moment with several queries, SET worldkeep.at."));
            } else {
                return Ok(read_only);
            }
        }
    }
}
