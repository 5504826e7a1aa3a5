//! From text to a syntax tree, within the limits on size and nesting.
//!
//! The tree can be thousands of levels deep. Only dropping it is known to fit the stack, so nothing
//! may print it, clone it or ask it for its span.

mod split;
mod tokens;

use sqlparser::ast;
use sqlparser::dialect::PostgreSqlDialect;
use sqlparser::parser::{Parser, ParserError};
use sqlparser::tokenizer::{Location, Token, TokenWithSpan};

use super::error::{Result, excerpt, fault};
use super::{Place, QueryError};
use crate::limits::{SQL_BYTES_MAX, SQL_NESTING_MAX};
pub use split::{is_complete, split};

pub(crate) struct Parsed {
    pub statement: ast::Statement,
    pub explain: bool,
    /// For each parameter, its name if it has one. In the tree all are written `$n`.
    pub parameters: Vec<Option<String>>,
}

/// A row rule.
pub(crate) enum Rule {
    Condition(Box<ast::Expr>),
    Query(Box<ast::Query>),
}

pub(crate) fn place(location: Location) -> Option<Place> {
    let (line, column) = (location.line as usize, location.column as usize);
    (line > 0 && column > 0).then_some(Place { line, column })
}

pub(crate) fn statement(text: &str, bytes_max: usize) -> Result<Parsed> {
    let (mut tokens, parameters) = tokens::read(text, bytes_max)?;
    let explain = word(tokens.first()) == "EXPLAIN";
    tokens.drain(..usize::from(explain));
    let first = tokens.first().ok_or_else(|| fault!(Syntax, "there is no statement"))?;
    let (verb, at) = (word(Some(first)), place(first.span.start));
    let is_keyword = sqlparser::keywords::ALL_KEYWORDS.contains(&verb.as_str());
    match verb.as_str() {
        "SELECT" | "INSERT" | "UPDATE" | "DELETE" | "WITH" | "VALUES" => {}
        _ if first.token == Token::LParen => {}
        _ if explain && is_keyword => {
            return Err(fault!(Unsupported, "EXPLAIN {verb} is not supported").at(at));
        }
        "CREATE" | "ALTER" | "DROP" => {
            return Err(fault!(
                Unsupported,
                "{verb} is not supported; the module declares the tables"
            )
            .at(at));
        }
        _ if is_keyword => return Err(fault!(Unsupported, "{verb} is not supported").at(at)),
        _ => {
            let found = excerpt(&first.token.to_string());
            return Err(fault!(
                Syntax,
                "expected SELECT, INSERT, UPDATE, DELETE or EXPLAIN, found {found}"
            )
            .at(at));
        }
    }
    Ok(Parsed { statement: parse(tokens, |parser| parser.parse_statement())?, explain, parameters })
}

pub(crate) fn rule(text: &str) -> Result<Rule> {
    let (tokens, parameters) = tokens::read(text, SQL_BYTES_MAX)?;
    if !parameters.is_empty() {
        return Err(fault!(Syntax, "a rule can have no parameter but :sender"));
    }
    match word(tokens.first()).as_str() {
        "SELECT" => parse(tokens, |parser| parser.parse_query()).map(Rule::Query),
        _ => parse(tokens, |parser| parser.parse_expr().map(Box::new)).map(Rule::Condition),
    }
}

/// An unquoted word in capitals, or nothing.
fn word(token: Option<&TokenWithSpan>) -> String {
    match token.map(|token| &token.token) {
        Some(Token::Word(word)) if word.quote_style.is_none() => word.value.to_uppercase(),
        _ => String::new(),
    }
}

fn parse<T>(
    tokens: Vec<TokenWithSpan>,
    rule: impl FnOnce(&mut Parser<'_>) -> std::result::Result<T, ParserError>,
) -> Result<T> {
    let end = tokens.last().and_then(|last| place(last.span.end));
    let mut parser = Parser::new(&PostgreSqlDialect {})
        .with_recursion_limit(SQL_NESTING_MAX)
        .with_tokens_with_locations(tokens);
    let tree = rule(&mut parser).map_err(|error| explain_error(error).at(end))?;
    match parser.peek_token() {
        TokenWithSpan { token: Token::EOF, .. } => Ok(tree),
        TokenWithSpan { token, span } => {
            let found = excerpt(&token.to_string());
            Err(fault!(Syntax, "expected the end of the statement, found {found}")
                .at(place(span.start)))
        }
    }
}

fn explain_error(error: ParserError) -> QueryError {
    let (ParserError::ParserError(text) | ParserError::TokenizerError(text)) = error else {
        return tokens::too_deep();
    };
    // The parser gives the place only as the end of its message.
    let located = text.rsplit_once(" at Line: ").and_then(|(message, at)| {
        let (line, column) = at.split_once(", Column: ")?;
        Some((message, place(Location::new(line.parse().ok()?, column.parse().ok()?))))
    });
    let (message, at) = located.unwrap_or((&text, None));
    let message =
        message.replacen("Expected:", "expected", 1).replacen("found: EOF", "found the end", 1);
    fault!(Syntax, "{}", excerpt(&message.replacen("found:", "found", 1))).at(at)
}
