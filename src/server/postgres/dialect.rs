//! Rewriting what clients send on their own into SQL that the engine runs.
//!
//! Functions of the session become literals. In a query of the catalog, so do psql's functions, or
//! they become lookups, and its patterns become LIKE. The engine then runs the client's own joins,
//! conditions and order, and refuses whatever was not recognised.

use std::ops::Range;
use std::sync::LazyLock;

use sqlparser::tokenizer::Location;

use super::failure::{Failure, Result};
use super::lexer::{Lexeme, Ruler, Sort, lex, quoted};
use super::parameters::signed_interval;
use super::settings::{SERVER_VERSION, Settings};
use crate::limits::POSTGRES_ARGUMENT_TOKENS_MAX;
use crate::query::{ErrorKind, QueryError};
use crate::server::Role;

/// Looks up what a catalog function gives for an object and a part of it.
macro_rules! answer {
    ($call:literal, $object:literal, $part:literal) => {
        concat!(
            "(SELECT _answer FROM pg_catalog._answers WHERE _call = '",
            $call,
            "' AND _object = (",
            $object,
            ") AND _part = (",
            $part,
            "))"
        )
    };
}

/// In a pattern, `$n` is an argument if a comma or bracket ends it, and otherwise a string.
const CATALOG_RULES: &[(&str, &str)] = &[
    ("collate default", ""),
    (
        "pg_table_is_visible($1)",
        "(($1) IN (SELECT _object FROM pg_catalog._answers WHERE _call = 'visible'))",
    ),
    (
        "$1::regclass",
        "(SELECT _object FROM pg_catalog._answers WHERE _call = 'name' AND _answer = $1)",
    ),
    ("format_type($1, $2)", answer!("type", "$1", "0")),
    ("pg_get_indexdef($1, $2, $3)", answer!("index", "$1", "$2")),
    ("pg_get_indexdef($1)", answer!("index", "$1", "0")),
    ("pg_get_constraintdef($1, $2)", answer!("constraint", "$1", "0")),
    ("pg_get_constraintdef($1)", answer!("constraint", "$1", "0")),
    ("obj_description($1, $2)", answer!("description", "$1", "0")),
    ("col_description($1, $2)", answer!("description", "$1", "$2")),
    ("shobj_description($1, $2)", "NULL"),
    ("pg_get_expr($1, $2, $3)", "($1)"),
    ("pg_get_expr($1, $2)", "($1)"),
    ("pg_get_userbyid($1)", "'owner'"),
    ("pg_encoding_to_char($1)", "'UTF8'"),
    ("pg_size_pretty(pg_table_size($1))", "NULL"),
    ("pg_size_pretty(pg_database_size($1))", "NULL"),
    ("has_database_privilege($1, 'CONNECT')", "true"),
    ("or pg_has_role('pg_read_all_stats', 'USAGE')", ""),
    ("c.reloftype::regtype::text", "''"),
    ("array_to_string(c.reloptions || array($1), $2)", "''"),
    (
        "array_to_string(array(select rolname from pg_roles where oid = any (pol.polroles) $1), $2)",
        "'player'",
    ),
    ("array_to_string(d.datacl, $1)", "NULL"),
    ("array_to_string(n.nspacl, $1)", "NULL"),
    ("array_length(d.datacl, 1)", "NULL"),
    ("array_length(n.nspacl, 1)", "NULL"),
];

/// How psql's questions begin about what no world has: statistics objects, publications, parents,
/// children, foreign keys in both directions, named NOT NULL constraints, and the text of a view.
const ABOUT_NOTHING: &[&str] = &[
    "select oid, stxrelid::regclass,",
    "select pubname, null, null from pg_publication p",
    "select c.oid::regclass from pg_class c, pg_inherits i",
    "select c.oid::regclass, c.relkind, inhdetachpending,",
    "select true as sametable, conname,",
    "select conname, conrelid::regclass as ontable,",
    "select c.conname, a.attname, c.connoinherit,",
    "select pg_get_viewdef($1, true)",
];

type Pattern = Vec<Lexeme>;

static RULES: LazyLock<Vec<(Pattern, &str)>> =
    LazyLock::new(|| CATALOG_RULES.iter().map(|(from, to)| (lex(from), *to)).collect());
static EMPTY: LazyLock<Vec<Pattern>> =
    LazyLock::new(|| ABOUT_NOTHING.iter().map(|start| lex(start)).collect());

/// What the session's functions give.
pub(super) struct Facts {
    pub world: String,
    pub role: Role,
    pub process: i32,
    pub settings: Settings,
}

pub(super) struct Translation<'a> {
    original: &'a str,
    pub text: String,
    /// Each replaced part, as bytes of the original and of the text.
    edits: Vec<(Range<usize>, Range<usize>)>,
    is_about_catalog: bool,
}

impl<'a> Translation<'a> {
    pub fn new(original: &'a str, facts: &Facts) -> Result<Self> {
        let all = lex(original);
        let is_about_catalog = all.windows(2).any(|pair| {
            let name = original[pair[1].bytes.clone()].to_ascii_lowercase();
            name.starts_with("pg_catalog.") || pair[0].is("from") && name.starts_with("pg_")
        });
        let mut this = Self { original, text: String::new(), edits: Vec::new(), is_about_catalog };
        if is_about_catalog && EMPTY.iter().any(|start| matched(start, &all).is_some()) {
            this.replace(0..original.len(), "SELECT NULL WHERE false");
            return Ok(this);
        }
        let (mut at, mut depth, mut in_outputs) = (0, 0, false);
        while let Some(first) = all.get(at) {
            let (rest, before) = (&all[at..], at.checked_sub(1).map(|at| &all[at]));
            let follows = |words: &[&str]| before.is_some_and(|it| words.iter().any(|w| it.is(w)));
            let mut found = None;
            if !follows(&[".", ":", "as"]) {
                found = session_function(rest, facts)?.or_else(|| interval_literal(rest));
                if is_about_catalog && found.is_none() {
                    found = like(rest).or_else(|| catalog_rule(original, rest));
                }
            }
            let Some((length, mut replacement)) = found else {
                depth += i32::from(first.is("(")) - i32::from(first.is(")"));
                if depth == 0 && (first.is("select") || first.is("from")) {
                    in_outputs = first.is("select");
                }
                at += 1;
                continue;
            };
            let ends_output = rest.get(length).is_none_or(|next| next.is(",") || next.is("from"));
            let is_output = in_outputs && depth == 0 && follows(&["select", ","]) && ends_output;
            if is_output && first.sort == Sort::Word {
                replacement += &format!(" AS \"{}\"", first.text);
            }
            this.replace(first.bytes.start..rest[length - 1].bytes.end, &replacement);
            at += length;
        }
        this.text += &original[this.copied()..];
        Ok(this)
    }

    fn copied(&self) -> usize {
        self.edits.last().map_or(0, |(old, _)| old.end)
    }

    fn replace(&mut self, old: Range<usize>, replacement: &str) {
        self.text += &self.original[self.copied()..old.start];
        let start = self.text.len();
        self.text += &format!(" {replacement} ");
        self.edits.push((old, start..self.text.len()));
    }

    /// The engine's error about the text, with its place in the original.
    pub fn explain(&self, error: QueryError) -> Failure {
        let offset = error.place().map(|place| {
            let location = Location::new(place.line as u64, place.column as u64);
            let byte = Ruler::new(&self.text).byte_at(location);
            let byte = match self.edits.iter().rfind(|(_, new)| new.start <= byte) {
                Some((old, new)) if byte < new.end => old.start,
                Some((old, new)) => old.end + byte - new.end,
                None => byte,
            };
            self.original[..byte].chars().count()
        });
        let may_be_lacking = !matches!(error.kind(), ErrorKind::Denied | ErrorKind::Limit);
        let mut failure = Failure::from(error);
        failure.offset = offset;
        match self.is_about_catalog && may_be_lacking {
            true => failure.with_hint(
                "Worldkeep has only a part of the Postgres catalog. psql's \\d, \\dt, \\di, \\dv, \
                 \\dn and \\l work, and \\dv *.* lists the catalog's tables.",
            ),
            false => failure,
        }
    }
}

/// How many tokens to replace, and with what.
type Found = Option<(usize, String)>;

fn session_function(lexemes: &[Lexeme], facts: &Facts) -> Result<Found> {
    let (name, argument, length) = match lexemes {
        [name, open, close, ..] if open.is("(") && close.is(")") => (name, None, 3),
        [name, open, text, close, ..]
            if open.is("(") && text.sort == Sort::Text && close.is(")") =>
        {
            (name, Some(&text.text), 4)
        }
        _ => (&lexemes[0], None, 1),
    };
    let literal = match (name.text.as_str(), argument, length) {
        _ if name.sort != Sort::Word => return Ok(None),
        ("version", _, 3) => quoted(&format!("PostgreSQL {SERVER_VERSION}")),
        ("current_database", _, 3) | ("current_catalog", _, 1) => quoted(&facts.world),
        ("current_schema", None, _) => quoted("public"),
        ("current_user" | "session_user", _, 1) => quoted(&facts.role.to_string()),
        ("current_setting", Some(name), _) => quoted(facts.settings.get(name)?.1),
        ("pg_backend_pid", _, 3) => format!("{}::int", facts.process),
        // Pools send it to clean a connection. None can be held.
        ("pg_advisory_unlock_all", _, 3) => quoted(""),
        _ => return Ok(None),
    };
    Ok(Some((length, literal)))
}

fn interval_literal(lexemes: &[Lexeme]) -> Found {
    let [text, cast, ty, ..] = lexemes else { return None };
    let is_one = text.sort == Sort::Text && cast.is("::") && ty.is("interval");
    let micros = signed_interval(is_one.then_some(&text.text)?).filter(|_| text.text.contains('-'));
    Some((1, format!("'{}'", micros?)))
}

/// A match against a regular expression of the sort that psql makes from `*` and `?`.
fn like(lexemes: &[Lexeme]) -> Found {
    let (operator, length) = match lexemes {
        [word, open, operator, close, ..]
            if word.is("operator") && open.is("(") && close.is(")") =>
        {
            (operator, 4)
        }
        _ => (&lexemes[0], 1),
    };
    let (_, verb) =
        [("~", "LIKE"), ("!~", "NOT LIKE")].into_iter().find(|(o, _)| operator.is(o))?;
    let regex =
        lexemes.get(length).filter(|next| next.sort == Sort::Text)?.text.strip_prefix('^')?;
    let whole = regex.strip_prefix('(').and_then(|regex| regex.strip_suffix(")$"));
    let (mut characters, mut pattern) = (whole.unwrap_or(regex).chars().peekable(), String::new());
    while let Some(character) = characters.next() {
        match character {
            '.' => pattern.push(characters.next_if_eq(&'*').map_or('_', |_| '%')),
            '\\' => pattern.extend(['\\', characters.next_if(char::is_ascii_punctuation)?]),
            '_' | '%' => pattern.extend(['\\', character]),
            _ if "^$*+?()[]{}|".contains(character) => return None,
            _ => pattern.push(character),
        }
    }
    pattern.extend(whole.is_none().then_some('%'));
    Some((length + 1, format!("{verb} {}", quoted(&pattern))))
}

fn catalog_rule(original: &str, lexemes: &[Lexeme]) -> Found {
    let (replacement, (length, arguments)) =
        RULES.iter().find_map(|(pattern, to)| Some((to, matched(pattern, lexemes)?)))?;
    let mut parts = replacement.split('$');
    let mut text = parts.next()?.to_owned();
    for part in parts {
        let (number, rest) = part.split_at(1);
        text.extend([&original[arguments[number.parse::<usize>().ok()? - 1].clone()], rest]);
    }
    Some((length, text))
}

/// If `lexemes` start with the pattern: how many do, and the bytes of each `$n`.
fn matched(pattern: &[Lexeme], lexemes: &[Lexeme]) -> Option<(usize, Vec<Range<usize>>)> {
    let (mut at, mut arguments) = (0, Vec::new());
    let ends_argument = |lexeme: &Lexeme| lexeme.is(",") || lexeme.is(")");
    for (position, wanted) in pattern.iter().enumerate() {
        let next = lexemes.get(at)?;
        let length = match wanted.sort {
            Sort::Parameter if pattern.get(position + 1).is_some_and(ends_argument) => {
                let mut depth = 0;
                lexemes[at..].iter().take(POSTGRES_ARGUMENT_TOKENS_MAX).position(|lexeme| {
                    let is_end = depth == 0 && ends_argument(lexeme);
                    depth += i32::from(lexeme.is("(")) - i32::from(lexeme.is(")"));
                    is_end
                })?
            }
            Sort::Parameter => usize::from(next.sort == Sort::Text),
            sort => usize::from(sort == next.sort && wanted.text == next.text),
        };
        let last = lexemes[at..at + length].last()?;
        arguments
            .extend((wanted.sort == Sort::Parameter).then_some(next.bytes.start..last.bytes.end));
        at += length;
    }
    Some((at, arguments))
}
