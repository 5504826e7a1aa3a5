//! Literals, the names of types, and saying where and what a piece of syntax is.

use std::fmt::{self, Write};

use sqlparser::ast::{self as sql, DataType as D};
use worldkeep_schema::Type;

use super::names::{at, parts, unknown};
use super::{Binder, Typed, refuse, unsupported};
use crate::query::error::{Result, excerpt, fault};
use crate::query::plan::Expr;
use crate::query::text::place;
use crate::query::{Kind, Place, Value};

impl From<Value> for Typed {
    fn from(value: Value) -> Self {
        Self { kind: value.kind(), expr: Expr::Const(value) }
    }
}

/// The name of a node's variant, as words in capitals. It prints nothing below the node.
pub(super) fn construct(node: &impl fmt::Debug) -> String {
    struct FirstWord(String);
    impl Write for FirstWord {
        fn write_str(&mut self, text: &str) -> fmt::Result {
            let mut after_small = false;
            for character in text.chars().take_while(char::is_ascii_alphanumeric) {
                self.0.extend((after_small && character.is_uppercase()).then_some(' '));
                self.0.push(character.to_ascii_uppercase());
                after_small = character.is_lowercase();
            }
            Err(fmt::Error)
        }
    }
    let mut name = FirstWord(String::new());
    let _ = write!(name, "{node:?}");
    name.0
}

/// Where an expression starts, or a place soon after.
pub(super) fn start(mut expr: &sql::Expr) -> Option<Place> {
    use sql::Expr as E;
    loop {
        expr = match expr {
            E::Identifier(name) => return at(name),
            E::CompoundIdentifier(path) => return at(path.first()?),
            E::Value(value) | E::TypedString(sql::TypedString { value, .. }) => {
                return place(value.span.start);
            }
            E::Function(call) => return at(call.name.0.first()?.as_ident()?),
            E::Case { case_token, .. } => return place(case_token.0.span.start),
            E::Subquery(subquery) | E::Exists { subquery, .. } => return query_start(subquery),
            E::Tuple(items) | E::Array(sql::Array { elem: items, .. }) => items.first()?,
            E::BinaryOp { left: expr, .. }
            | E::AnyOp { left: expr, .. }
            | E::AllOp { left: expr, .. }
            | E::UnaryOp { expr, .. }
            | E::Cast { expr, .. }
            | E::In { expr, .. }
            | E::Between { expr, .. }
            | E::Like { expr, .. }
            | E::ILike { expr, .. }
            | E::SimilarTo { expr, .. }
            | E::Extract { expr, .. }
            | E::Substring { expr, .. }
            | E::Trim { expr, .. }
            | E::Position { expr, .. }
            | E::Collate { expr, .. }
            | E::AtTimeZone { timestamp: expr, .. }
            | E::CompoundFieldAccess { root: expr, .. }
            | E::Interval(sql::Interval { value: expr, .. })
            | E::Nested(expr)
            | E::IsNull(expr)
            | E::IsNotNull(expr)
            | E::IsTrue(expr)
            | E::IsFalse(expr)
            | E::IsNotTrue(expr)
            | E::IsNotFalse(expr)
            | E::IsDistinctFrom(expr, _)
            | E::IsNotDistinctFrom(expr, _) => expr,
            _ => return None,
        };
    }
}

pub(super) fn query_start(query: &sql::Query) -> Option<Place> {
    let mut body = &*query.body;
    loop {
        body = match body {
            sql::SetExpr::Select(select) => return place(select.select_token.0.span.start),
            sql::SetExpr::Query(query) => &query.body,
            sql::SetExpr::SetOperation { right, .. } => right,
            _ => return None,
        };
    }
}

const NAMED_TYPES: &[(&str, Type)] = &[
    ("u8", Type::U8),
    ("u16", Type::U16),
    ("u32", Type::U32),
    ("u64", Type::U64),
    ("u128", Type::U128),
    ("i8", Type::I8),
    ("i16", Type::I16),
    ("i32", Type::I32),
    ("i64", Type::I64),
    ("i128", Type::I128),
    ("f32", Type::F32),
    ("f64", Type::F64),
    ("identity", Type::Identity),
    ("duration", Type::Duration),
    ("interval", Type::Duration),
    ("text", Type::String),
    ("timestamp", Type::Timestamp),
    ("integer", Type::I32),
    ("bigint", Type::I64),
    ("boolean", Type::Bool),
];

pub(super) fn data_type(ty: &D) -> Result<Kind> {
    use sql::ExactNumberInfo::None as Plain;
    Ok(Kind::from(match ty {
        D::Bool | D::Boolean => Type::Bool,
        D::SmallInt(None) | D::Int2(None) => Type::I16,
        D::Int(None) | D::Integer(None) | D::Int4(None) => Type::I32,
        D::BigInt(None) | D::Int8(None) => Type::I64,
        D::Real | D::Float4 => Type::F32,
        D::Float(Plain) | D::Float8 | D::Double(Plain) | D::DoublePrecision => Type::F64,
        D::Text | D::Varchar(None) | D::CharacterVarying(None) | D::String(None) => Type::String,
        D::Bytea | D::Bytes(None) | D::Blob(None) => Type::Bytes,
        D::Timestamp(None, _) => Type::Timestamp,
        D::Interval { fields: None, precision: None } => Type::Duration,
        D::Varchar(_) | D::Timestamp(..) | D::Float(_) | D::Interval { .. } => {
            return Err(unsupported("a length or precision on a type"));
        }
        D::Custom(name, modifiers) if modifiers.is_empty() => {
            let [name] = parts(name)?[..] else { return Err(unsupported("a qualified type")) };
            let found = NAMED_TYPES.iter().find(|named| name.value.eq_ignore_ascii_case(named.0));
            found
                .ok_or_else(|| unknown("type", name, NAMED_TYPES.iter().map(|named| named.0)))?
                .1
                .clone()
        }
        other => return Err(unsupported(format_args!("the type {}", construct(other)))),
    }))
}

impl Binder<'_> {
    pub(super) fn literal(&mut self, literal: &sql::Value) -> Result<Typed> {
        use sql::Value as V;
        Ok(Typed::from(match literal {
            V::Null => Value::Null,
            V::Boolean(flag) => Value::Bool(*flag),
            V::Number(digits, false) => {
                let is_float = digits.contains(['.', 'e', 'E']);
                let kind = if is_float { Type::F64.into() } else { Kind::Integer };
                (Value::from(&*digits.replace('_', "")).cast(&kind))
                    .map_err(|_| fault!(Value, "the number {} is too large", excerpt(digits)))?
            }
            V::SingleQuotedString(text) | V::EscapedStringLiteral(text) => text.as_str().into(),
            V::DollarQuotedString(text) => text.value.as_str().into(),
            V::HexStringLiteral(digits) => {
                Value::from(digits.as_str()).cast(&Type::Bytes.into())?
            }
            V::Placeholder(name) if name.eq_ignore_ascii_case(":sender") => {
                return Ok(Typed { expr: Expr::Sender, kind: Type::Identity.into() });
            }
            V::Placeholder(name) => {
                let at = name
                    .strip_prefix('$')
                    .and_then(|digits| digits.parse::<usize>().ok()?.checked_sub(1));
                let found =
                    at.and_then(|at| Some((Expr::Parameter(at), self.parameters.get(at)?.clone())));
                let (expr, kind) =
                    found.ok_or_else(|| fault!(Syntax, "write a parameter as $1, ? or :name"))?;
                return Ok(Typed { expr, kind });
            }
            other => return Err(unsupported(construct(other))),
        }))
    }

    pub(super) fn interval(&mut self, interval: &sql::Interval) -> Result<Typed> {
        let sql::Interval {
            value,
            leading_field,
            leading_precision,
            last_field,
            fractional_seconds_precision,
        } = interval;
        refuse! { None;
            last_field.is_some() => "INTERVAL ... TO",
            leading_precision.or(*fractional_seconds_precision).is_some() => "a precision on INTERVAL",
        }
        let amount = match (self.expr(value)?, leading_field) {
            (amount, None) => amount,
            (Typed { expr: Expr::Const(amount), .. }, Some(unit)) => {
                Value::from(&*format!("{amount} {unit}")).into()
            }
            _ => return Err(unsupported("a unit after an INTERVAL that is not a literal")),
        };
        self.cast(amount, Type::Duration.into())
    }
}
