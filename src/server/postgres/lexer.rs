//! A statement as tokens that know their bytes, for what is recognised before the engine sees it.

use std::ops::Range;

use sqlparser::dialect::PostgreSqlDialect;
use sqlparser::tokenizer::{Location, Token, Tokenizer};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Sort {
    /// An unquoted word, in lower case.
    Word,
    QuotedName,
    /// A string, without its quotes and escapes.
    Text,
    Parameter,
    Other,
}

#[derive(Debug)]
pub(super) struct Lexeme {
    pub sort: Sort,
    pub text: String,
    /// With the `pg_catalog.` before it, which is no token of its own.
    pub bytes: Range<usize>,
}

impl Lexeme {
    /// Whether it is this word or symbol.
    pub fn is(&self, text: &str) -> bool {
        matches!(self.sort, Sort::Word | Sort::Other) && self.text == text
    }
}

/// Turns lines and columns, given in rising order, into bytes.
pub(super) struct Ruler<'a> {
    rest: std::str::Chars<'a>,
    here: Location,
    length: usize,
}

impl<'a> Ruler<'a> {
    pub fn new(text: &'a str) -> Self {
        Self { rest: text.chars(), here: Location::new(1, 1), length: text.len() }
    }

    pub fn byte_at(&mut self, location: Location) -> usize {
        while self.here < location {
            match self.rest.next() {
                Some('\n') => self.here = Location::new(self.here.line + 1, 1),
                Some(_) => self.here.column += 1,
                None => break,
            }
        }
        self.length - self.rest.as_str().len()
    }
}

/// Text that is not SQL has no tokens, and is left for the engine to explain.
pub(super) fn lex(text: &str) -> Vec<Lexeme> {
    let tokens = Tokenizer::new(&PostgreSqlDialect {}, text).tokenize_with_location();
    let (mut lexemes, mut ruler) = (Vec::<Lexeme>::new(), Ruler::new(text));
    for token in tokens.unwrap_or_default() {
        let mut bytes = ruler.byte_at(token.span.start)..ruler.byte_at(token.span.end);
        let (sort, text) = match token.token {
            Token::Whitespace(_) | Token::SemiColon => continue,
            Token::Word(word) if word.quote_style.is_some() => (Sort::QuotedName, word.value),
            Token::Word(word) => (Sort::Word, word.value.to_lowercase()),
            Token::SingleQuotedString(text) | Token::EscapedStringLiteral(text) => {
                (Sort::Text, text)
            }
            Token::Placeholder(name) => (Sort::Parameter, name),
            other => (Sort::Other, other.to_string()),
        };
        if let [.., schema, dot] = &lexemes[..]
            && schema.is("pg_catalog")
            && dot.is(".")
        {
            bytes.start = schema.bytes.start;
            lexemes.truncate(lexemes.len() - 2);
        }
        lexemes.push(Lexeme { sort, text, bytes });
    }
    lexemes
}

/// Text as a SQL string.
pub(super) fn quoted(text: &str) -> String {
    format!("'{}'", text.replace('\'', "''"))
}
