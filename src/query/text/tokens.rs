//! Tokens made ready for the parser: parameters numbered, keywords that are names marked as names,
//! and anything that would nest too deeply refused.

use std::any::TypeId;
use std::collections::HashMap;

use sqlparser::dialect::{Dialect, PostgreSqlDialect};
use sqlparser::keywords::Keyword as K;
use sqlparser::tokenizer::{Span, Token, TokenWithSpan, Tokenizer};

use super::place;
use crate::limits::{
    SQL_CHAIN_TOKENS_MAX, SQL_NAME_BYTES_MAX, SQL_NESTING_MAX, SQL_PARAMETERS_MAX, SQL_TABLES_MAX,
};
use crate::query::QueryError;
use crate::query::error::{Result, excerpt, fault};

/// Postgres's tokens without its user-defined operators, so that `a<?` and `a=-1` are three each.
#[derive(Debug)]
pub(super) struct Lexicon;

impl Dialect for Lexicon {
    fn dialect(&self) -> TypeId {
        TypeId::of::<PostgreSqlDialect>()
    }

    fn is_delimited_identifier_start(&self, character: char) -> bool {
        character == '"'
    }

    fn is_identifier_start(&self, character: char) -> bool {
        character.is_alphabetic() || character == '_'
    }

    fn is_identifier_part(&self, character: char) -> bool {
        character.is_alphanumeric() || character == '_'
    }

    fn supports_nested_comments(&self) -> bool {
        true
    }

    fn supports_string_escape_constant(&self) -> bool {
        true
    }

    fn supports_numeric_literal_underscores(&self) -> bool {
        true
    }
}

pub(super) fn too_deep() -> QueryError {
    fault!(Limit, "the statement nests deeper than the limit of {SQL_NESTING_MAX}")
}

/// The tokens of one statement, and the names of its parameters.
pub(super) fn read(
    text: &str,
    bytes_max: usize,
) -> Result<(Vec<TokenWithSpan>, Vec<Option<String>>)> {
    if text.len() > bytes_max {
        return Err(fault!(
            Limit,
            "the statement has {} bytes; the limit is {bytes_max}",
            text.len()
        ));
    }
    let raw = (Tokenizer::new(&Lexicon, text).tokenize_with_location())
        .map_err(|error| fault!(Syntax, "{}", excerpt(&error.message)).at(place(error.location)))?;
    let mut tokens = regroup(raw)?;
    while tokens.pop_if(|last| last.token == Token::SemiColon).is_some() {}
    if let Some(found) = tokens.iter().find(|token| token.token == Token::SemiColon) {
        return Err(fault!(Syntax, "give one statement at a time").at(place(found.span.start)));
    }
    mark_names(&mut tokens);
    check_depth(&tokens)?;
    let parameters = number_parameters(&mut tokens)?;
    Ok((tokens, parameters))
}

/// Drops white space, makes `:name` one token, and makes the `.0` of a tuple field two.
fn regroup(raw: Vec<TokenWithSpan>) -> Result<Vec<TokenWithSpan>> {
    let mut tokens: Vec<TokenWithSpan> = Vec::new();
    for TokenWithSpan { token, span } in raw {
        let touching = tokens.last_mut().filter(|last| last.span.end == span.start);
        match (touching, token) {
            (_, Token::Whitespace(_)) => {}
            (_, Token::Word(word)) if word.value.len() > SQL_NAME_BYTES_MAX => {
                return Err(fault!(Limit, "a name may have {SQL_NAME_BYTES_MAX} bytes")
                    .at(place(span.start)));
            }
            (Some(last), Token::Word(word)) if last.token == Token::Colon => {
                let span = Span::new(last.span.start, span.end);
                *last = TokenWithSpan::new(Token::Placeholder(format!(":{}", word.value)), span);
            }
            // Otherwise `1O0` would be 1 with an alias.
            (Some(TokenWithSpan { token: Token::Number(..), span }), Token::Word(_)) => {
                return Err(fault!(Syntax, "a number runs into a name").at(place(span.start)));
            }
            (Some(last), Token::Number(digits, _))
                if digits.starts_with('.') && is_operand_end(&last.token) =>
            {
                tokens.push(TokenWithSpan::new(Token::Period, span));
                tokens.push(TokenWithSpan::new(Token::make_word(&digits[1..], Some('"')), span));
            }
            (_, token) => tokens.push(TokenWithSpan::new(token, span)),
        }
    }
    Ok(tokens)
}

fn is_operand_end(token: &Token) -> bool {
    matches!(token, Token::Word(_) | Token::RParen | Token::RBracket)
}

fn keyword(token: &Token) -> K {
    if let Token::Word(word) = token { word.keyword } else { K::NoKeyword }
}

/// Games have tables and columns with names that SQL reserves, such as `user` and `from`.
fn mark_names(tokens: &mut [TokenWithSpan]) {
    for at in 0..tokens.len() {
        let token = |at: usize| tokens.get(at).map_or(&Token::EOF, |token| &token.token);
        let (before, after) = (token(at.wrapping_sub(1)), token(at + 1));
        let is_name = match keyword(token(at)) {
            K::NoKeyword => false,
            _ if *before == Token::Period => true,
            K::USER | K::MAP | K::TOP | K::STRUCT | K::FLOOR | K::CEIL | K::SUBSTR => true,
            K::TRIM => *after != Token::LParen,
            K::INTERVAL => !matches!(
                after,
                Token::SingleQuotedString(_) | Token::Number(..) | Token::Placeholder(_)
            ),
            K::FROM => from_is_name(before, after),
            _ => false,
        };
        if let (true, Token::Word(word)) = (is_name, &mut tokens[at].token) {
            // The parser looks for an unquoted `from` by its text. This quote is one that no
            // statement can hold, so the name still matches in any case.
            word.quote_style = word.quote_style.or((word.keyword == K::FROM).then_some('`'));
            word.keyword = K::NoKeyword;
        }
    }
}

/// Whether `from` stands where only an operand can.
fn from_is_name(before: &Token, after: &Token) -> bool {
    const BEFORE: &[K] = &[
        K::WHERE,
        K::AND,
        K::OR,
        K::NOT,
        K::BY,
        K::ON,
        K::SET,
        K::CASE,
        K::WHEN,
        K::THEN,
        K::ELSE,
        K::AS,
        K::HAVING,
        K::BETWEEN,
    ];
    const AFTER: &[K] =
        &[K::FROM, K::AS, K::ASC, K::DESC, K::NULLS, K::LIMIT, K::HAVING, K::ORDER, K::IS, K::IN];
    let ends_operand = match after {
        Token::Word(word) => AFTER.contains(&word.keyword),
        other => matches!(
            other,
            Token::Comma | Token::RParen | Token::Period | Token::Eq | Token::DoubleColon
        ),
    };
    match before {
        Token::Comma => ends_operand || !matches!(after, Token::Word(_) | Token::LParen),
        Token::Word(word) if word.keyword == K::SELECT => {
            ends_operand || !matches!(after, Token::Word(_) | Token::LParen)
        }
        Token::Word(word) => {
            BEFORE.contains(&word.keyword) || (word.keyword == K::DISTINCT && ends_operand)
        }
        Token::LParen
        | Token::Eq
        | Token::Neq
        | Token::Lt
        | Token::LtEq
        | Token::Gt
        | Token::GtEq
        | Token::Plus
        | Token::Minus
        | Token::Div
        | Token::Mod
        | Token::StringConcat => true,
        _ => ends_operand && *before == Token::Mul,
    }
}

/// Bounds the depth of the tree that the parser would build. Its own limit misses what it builds
/// in loops: chains of operators, joins and set operations.
fn check_depth(tokens: &[TokenWithSpan]) -> Result<()> {
    /// One level of brackets. An item's depth is at most its tokens plus its deepest bracket's.
    #[derive(Default)]
    struct Level {
        tokens: usize,
        inner: usize,
        deepest_item: usize,
    }
    let (mut level, mut outer, mut joins) = (Level::default(), Vec::new(), 0);
    for TokenWithSpan { token, span } in tokens {
        level.tokens += 1;
        match token {
            Token::LParen | Token::LBracket | Token::LBrace => {
                outer.push(std::mem::take(&mut level))
            }
            Token::RParen | Token::RBracket | Token::RBrace => {
                let closed = std::mem::replace(&mut level, outer.pop().unwrap_or_default());
                level.inner = level.inner.max(closed.deepest_item);
            }
            Token::Comma => (level.tokens, level.inner) = (0, 0),
            _ => {}
        }
        level.deepest_item = level.deepest_item.max(level.tokens + level.inner);
        joins += usize::from(matches!(
            keyword(token),
            K::JOIN | K::UNION | K::EXCEPT | K::INTERSECT | K::MINUS
        ));
        let error = if outer.len() > SQL_NESTING_MAX {
            too_deep()
        } else if level.deepest_item > SQL_CHAIN_TOKENS_MAX {
            fault!(
                Limit,
                "an expression is past the limit of {SQL_CHAIN_TOKENS_MAX} tokens; use IN for a long list"
            )
        } else if joins >= SQL_TABLES_MAX {
            fault!(Limit, "the statement is past the limit of {SQL_TABLES_MAX} tables")
        } else {
            continue;
        };
        return Err(error.at(place(span.start)));
    }
    Ok(())
}

/// Rewrites each `?` and `:name` as `$n`.
fn number_parameters(tokens: &mut [TokenWithSpan]) -> Result<Vec<Option<String>>> {
    let (mut names, mut numbers, mut style) = (Vec::new(), HashMap::new(), None);
    for TokenWithSpan { token, span } in tokens {
        let Token::Placeholder(text) = token else { continue };
        if text.eq_ignore_ascii_case(":sender") {
            continue;
        }
        let (mark, rest) = text.split_at(1);
        let (at, next) = (place(span.start), names.len() + 1);
        if *style.get_or_insert_with(|| (mark.to_owned(), rest.is_empty()))
            != (mark.to_owned(), rest.is_empty())
        {
            return Err(fault!(Syntax, "write all parameters one way: $1, ? or :name").at(at));
        }
        let number = match (mark, rest) {
            ("?", "") => next,
            (":", name) => *numbers.entry(name.to_owned()).or_insert(next),
            (_, digits) => digits.parse().unwrap_or(0),
        };
        if !(1..=SQL_PARAMETERS_MAX).contains(&number) {
            return Err(
                fault!(Syntax, "parameters are numbered from 1 to {SQL_PARAMETERS_MAX}").at(at)
            );
        }
        names.resize(names.len().max(number), (mark == ":").then(|| rest.to_owned()));
        *text = format!("${number}");
    }
    Ok(names)
}
