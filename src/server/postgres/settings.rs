//! What SET and SHOW reach. A setting is honoured, or makes no difference, or is refused.

use std::collections::BTreeMap;
use std::time::Duration;

use super::failure::{Failure, Result, code};
use crate::history::Moment;
use crate::limits::POSTGRES_SETTING_BYTES_MAX;
use crate::query::Value;
use crate::server::{Permission, Role};

/// The oldest that today's drivers all accept. psql asks less of a catalog, the older it is.
pub(super) const SERVER_VERSION: &str = concat!("14.0 (Worldkeep ", env!("CARGO_PKG_VERSION"), ")");

const AT: &str = "worldkeep.at";
const READ_ONLY: &str = "default_transaction_read_only";
const TIMEOUT: &str = "statement_timeout";

#[derive(Clone, Copy)]
enum Takes {
    /// Only its own value, or one of these ways to say the same.
    Same(&'static [&'static str]),
    /// It changes nothing that this server does.
    Anything,
    Flag,
    Milliseconds,
    Moment,
    SearchPath,
}

struct Setting {
    name: &'static str,
    default: &'static str,
    takes: Takes,
    /// Whether the client is told its value unasked.
    is_reported: bool,
}

const fn reported(name: &'static str, default: &'static str, takes: Takes) -> Setting {
    Setting { name, default, takes, is_reported: true }
}

const fn quiet(name: &'static str, default: &'static str, takes: Takes) -> Setting {
    Setting { name, default, takes, is_reported: false }
}

const FIXED: Takes = Takes::Same(&[]);

const SETTINGS: &[Setting] = &[
    reported("application_name", "", Takes::Anything),
    quiet("bytea_output", "hex", FIXED),
    reported("client_encoding", "UTF8", Takes::Same(&["utf-8", "'utf-8'", "unicode", "sql_ascii"])),
    quiet("client_min_messages", "notice", Takes::Anything),
    reported("DateStyle", "ISO, MDY", Takes::Same(&["iso", "iso, ymd", "iso, dmy"])),
    quiet("default_transaction_isolation", "read committed", FIXED),
    reported(READ_ONLY, "off", Takes::Flag),
    quiet("extra_float_digits", "1", Takes::Anything),
    quiet("idle_in_transaction_session_timeout", "0", FIXED),
    reported("in_hot_standby", "off", FIXED),
    reported("integer_datetimes", "on", FIXED),
    reported("IntervalStyle", "postgres", FIXED),
    quiet("jit", "off", Takes::Anything),
    quiet("lock_timeout", "0", Takes::Anything),
    quiet("search_path", "public", Takes::SearchPath),
    reported("server_encoding", "UTF8", FIXED),
    reported("server_version", SERVER_VERSION, FIXED),
    quiet("server_version_num", "140000", FIXED),
    reported("standard_conforming_strings", "on", Takes::Same(&["true"])),
    quiet(TIMEOUT, "0", Takes::Milliseconds),
    reported("TimeZone", "UTC", Takes::Same(&["etc/utc", "gmt", "0", "+00:00", "local"])),
    quiet("transaction_isolation", "read committed", FIXED),
    quiet(AT, "latest", Takes::Moment),
];

fn setting(name: &str) -> Result<&'static Setting> {
    SETTINGS.iter().find(|setting| setting.name.eq_ignore_ascii_case(name)).ok_or_else(|| {
        Failure::new(code::UNKNOWN_OBJECT, format_args!("there is no setting `{name:.64}`"))
            .with_hint("SHOW ALL lists the settings.")
    })
}

/// The values that have been set.
#[derive(Clone, Default)]
pub(super) struct Settings(BTreeMap<&'static str, String>);

impl Settings {
    /// From the start-up message, with the `-c name=value` of its `options`.
    pub fn at_start(parameters: &BTreeMap<String, String>, role: Role) -> Result<Self> {
        let mut settings = Self::default();
        for (name, value) in parameters {
            match name.to_ascii_lowercase().as_str() {
                "user" | "database" => {}
                name if name.starts_with("_pq_.") => {}
                // Drivers send their host's unasked, and are told what they get.
                "timezone" | "datestyle" => {}
                "options" => {
                    for option in value.replace("\\ ", "\0").split_whitespace() {
                        let option = option.trim_start_matches("-c").trim_start_matches("--");
                        let (name, value) = option.split_once('=').unwrap_or((option, ""));
                        if !option.is_empty() {
                            settings.set(name, &value.replace('\0', " "), role)?;
                        }
                    }
                }
                name => settings.set(name, value, role)?,
            }
        }
        Ok(settings)
    }

    pub fn set(&mut self, name: &str, value: &str, role: Role) -> Result<()> {
        let Setting { name, default, takes, .. } = *setting(name)?;
        let invalid = |why: &str| Failure::new(code::BAD_VALUE, format_args!("{name} {why}"));
        if value.len() > POSTGRES_SETTING_BYTES_MAX || value.contains('\0') {
            let most = POSTGRES_SETTING_BYTES_MAX;
            return Err(invalid(&format!("takes at most {most} bytes, with no NUL")));
        }
        let (given, lower) = (Value::from(value), value.to_lowercase());
        let value = match takes {
            Takes::Same(ways) if value.eq_ignore_ascii_case(default) || ways.contains(&&*lower) => {
                default.into()
            }
            Takes::Same(_) => {
                let why = format!("{name} is always `{default}` in Worldkeep");
                return Err(Failure::new(code::UNSUPPORTED, why));
            }
            Takes::Anything => value.into(),
            Takes::Flag => match given.cast(&worldkeep_schema::Type::Bool.into()) {
                Ok(Value::Bool(true)) => "on".into(),
                Ok(_) => "off".into(),
                Err(_) => return Err(invalid("takes on or off")),
            },
            Takes::Milliseconds => {
                let span = || value.parse::<jiff::SignedDuration>().ok();
                let with_unit = || u32::try_from(span()?.as_millis()).ok();
                let milliseconds = value.parse().ok().or_else(with_unit);
                milliseconds.ok_or_else(|| invalid("takes a time such as 500 or '2s'"))?.to_string()
            }
            Takes::Moment => {
                let moment: Moment =
                    value.parse().map_err(|why| Failure::new(code::BAD_VALUE, why))?;
                if moment != Moment::Latest {
                    role.require(Permission::ReadEverything)?;
                }
                moment.to_string()
            }
            Takes::SearchPath => {
                let mut schemas = lower.split(',').map(|schema| schema.trim().trim_matches('"'));
                if !schemas.any(|schema| schema == "public") {
                    return Err(invalid("must include public, where a world's tables are"));
                }
                value.into()
            }
        };
        self.0.insert(name, value);
        Ok(())
    }

    /// Gives a setting the value that it has in `other`.
    pub fn copy(&mut self, name: &str, other: &Self) -> Result<()> {
        let (name, value) = other.get(name)?;
        self.0.insert(name, value.into());
        Ok(())
    }

    /// The name as Postgres spells it, and the value.
    pub fn get(&self, name: &str) -> Result<(&'static str, &str)> {
        setting(name).map(|setting| self.entry(setting))
    }

    fn entry(&self, setting: &Setting) -> (&'static str, &str) {
        (setting.name, self.0.get(setting.name).map_or(setting.default, String::as_str))
    }

    pub fn all(&self) -> impl Iterator<Item = (&'static str, &str)> {
        SETTINGS.iter().map(|setting| self.entry(setting))
    }

    pub fn reported(&self) -> impl Iterator<Item = (&'static str, &str)> {
        SETTINGS.iter().filter(|setting| setting.is_reported).map(|setting| self.entry(setting))
    }

    pub fn moment(&self) -> Moment {
        self.0.get(AT).map_or(Moment::Latest, |at| at.parse().expect("a moment reads back"))
    }

    pub fn is_read_only(&self) -> bool {
        self.0.get(READ_ONLY).is_some_and(|flag| flag == "on")
    }

    pub fn timeout(&self) -> Option<Duration> {
        self.0.get(TIMEOUT)?.parse().ok().filter(|&ms| ms > 0).map(Duration::from_millis)
    }
}
