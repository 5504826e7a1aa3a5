//! Cutting a script into statements, at the semicolons outside strings, names and comments.

use sqlparser::tokenizer::{Location, Token, Tokenizer};

use super::tokens::Lexicon;

/// The statements in `text`, without their semicolons, and leaving out empty ones.
///
/// From a fault such as an unclosed string onwards the text is one statement, whose
/// [preparation](crate::query::Statement::prepare) then reports the fault. Memory grows with the
/// text, so bound that first.
pub fn split(text: &str) -> Vec<&str> {
    let (mut statements, rest) = cut(text);
    statements.extend(rest);
    statements
}

/// Whether every statement in `text` has its semicolon, so that a shell need read no further.
pub fn is_complete(text: &str) -> bool {
    cut(text).1.is_none()
}

/// The statements that a semicolon ends, and the one after them.
fn cut(text: &str) -> (Vec<&str>, Option<&str>) {
    let mut tokens = Vec::new();
    let is_broken =
        Tokenizer::new(&Lexicon, text).tokenize_with_location_into_buf(&mut tokens).is_err();
    let (mut characters, mut here) = (text.chars(), Location::new(1, 1));
    let mut offset_of = |location: Location| {
        while here < location
            && let Some(character) = characters.next()
        {
            here = match character {
                '\n' => Location::new(here.line + 1, 1),
                _ => Location::new(here.line, here.column + 1),
            };
        }
        text.len() - characters.as_str().len()
    };
    let (mut statements, mut start, mut is_empty) = (Vec::new(), 0, true);
    for token in tokens {
        match token.token {
            Token::Whitespace(_) => {}
            Token::SemiColon => {
                let end = offset_of(token.span.start);
                statements.extend((!is_empty).then(|| text[start..end].trim()));
                (start, is_empty) = (offset_of(token.span.end), true);
            }
            _ => is_empty = false,
        }
    }
    (statements, (is_broken || !is_empty).then(|| text[start..].trim()))
}
