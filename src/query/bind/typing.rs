//! Which types go together, and the conversions that a statement need not spell out.
//!
//! A literal or a parameter takes its type from what it meets. Nothing else is converted unasked,
//! except numbers among themselves and an enum to its variant's name.

use worldkeep_schema::Type;

use super::names::suggestion;
use super::{Binder, Typed};
use crate::query::error::{Result, excerpt, fault};
use crate::query::plan::{Comparison, Expr, Function};
use crate::query::value::Class;
use crate::query::value::number::Arithmetic;
use crate::query::{Kind, Value};

impl Typed {
    pub(super) fn call(
        function: Function,
        args: impl IntoIterator<Item = Self>,
        kind: impl Into<Kind>,
    ) -> Self {
        let args = args.into_iter().map(|arg| arg.expr).collect();
        Self { expr: Expr::Call(function, args), kind: kind.into() }
    }

    pub(super) fn condition(expr: Expr) -> Self {
        Self { expr, kind: Type::Bool.into() }
    }

    pub(super) fn negated_if(self, negated: bool) -> Self {
        if negated { Self::call(Function::Not, [self], Type::Bool) } else { self }
    }

    fn is_text_literal(&self) -> bool {
        matches!(self.expr, Expr::Const(Value::Text(_)))
    }

    /// Whether it is an integer so small that sums and products of two fit an `i64`.
    fn is_small(&self) -> bool {
        match &self.expr {
            Expr::Const(Value::Int(number)) => i32::try_from(*number).is_ok(),
            Expr::Stored(column) => {
                column.kind.limits().is_some_and(|(_, most)| most <= u32::MAX.into())
            }
            _ => false,
        }
    }
}

fn merge(a: Kind, b: &Kind) -> Result<Kind> {
    let fits_i64 = |kind: &Kind| kind.limits().is_some_and(|(_, most)| most <= i64::MAX as u128);
    Ok(match (a.class(), b.class()) {
        (Class::Null, _) => b.clone(),
        (_, Class::Null) => a,
        _ if a == *b => a,
        (Class::Int, Class::Int) if fits_i64(&a) && fits_i64(b) => Type::I64.into(),
        (Class::Int, Class::Int) => Kind::Integer,
        (x, y) if x.is_number() && y.is_number() => Type::F64.into(),
        (Class::Text, _) if b.variants().is_some() => a,
        (_, Class::Text) if a.variants().is_some() => b.clone(),
        _ => return Err(fault!(Type, "{a} and {b} do not go together; CAST one of them")),
    })
}

/// The type in which all of `items` can be compared.
fn common(items: &[Typed]) -> Result<Kind> {
    let is_literal = |item: &&Typed| matches!(item.expr, Expr::Const(_));
    let mut kind = Kind::Null;
    for item in items.iter().filter(|item| !is_literal(item)) {
        kind = merge(kind, &item.kind)?;
    }
    for item in items.iter().filter(is_literal).filter(|item| !item.is_text_literal()) {
        let adapts = match item.kind.class() {
            Class::Int => kind.is(&Type::F32) || kind.class().is_time(),
            Class::Float => kind.is(&Type::F32),
            Class::Bytes => kind.is(&Type::Identity),
            _ => false,
        };
        kind = if adapts { kind } else { merge(kind, &item.kind)? };
    }
    // A bare name cannot be made into a variant that has fields, so such enums compare as names.
    let Some(variants) = kind.variants() else {
        return Ok(if kind == Kind::Null { Kind::text() } else { kind });
    };
    let mut by_name = false;
    for item in items {
        match &item.expr {
            Expr::Const(Value::Text(name)) if !name.starts_with('{') => {
                if !variants.iter().any(|variant| variant.name == **name) {
                    let hint = suggestion(name, variants.iter().map(|variant| &*variant.name));
                    return Err(fault!(
                        UnknownName,
                        "{kind} has no variant `{}`{hint}",
                        excerpt(name)
                    ));
                }
                by_name = true;
            }
            Expr::Parameter(_) if item.kind == Kind::Null => by_name = true,
            _ => {}
        }
    }
    Ok(if by_name && variants.iter().any(|variant| !variant.fields.is_empty()) {
        Kind::text()
    } else {
        kind
    })
}

impl Binder<'_> {
    /// Gives a parameter of no type yet this one.
    pub(super) fn settle(&mut self, mut typed: Typed, kind: &Kind) -> Typed {
        if let Expr::Parameter(at) = typed.expr {
            if self.parameters[at] == Kind::Null {
                self.parameters[at] = kind.clone();
            }
            typed.kind = self.parameters[at].clone();
        }
        typed
    }

    /// Makes an expression comparable with values of type `to`.
    pub(super) fn coerce(&mut self, typed: Typed, to: &Kind) -> Result<Typed> {
        let typed = self.settle(typed, to);
        let converted = match &typed.expr {
            Expr::Const(text @ Value::Text(_)) => Some(text.given_for(to)?),
            Expr::Const(number @ Value::Int(_)) if to.class().is_time() => Some(number.cast(to)?),
            Expr::Const(bytes @ Value::Bytes(_)) if to.is(&Type::Identity) => Some(bytes.cast(to)?),
            Expr::Const(number @ Value::F64(_)) if to.is(&Type::F32) => number.cast(to).ok(),
            _ => None,
        };
        match converted {
            Some(value) => Ok(value.into()),
            None if typed.kind.compares_with(to) => Ok(typed),
            None if to.class() == Class::Text && typed.kind.variants().is_some() => {
                Ok(Typed::call(Function::Variant, [typed], Type::String))
            }
            None => Err(fault!(Type, "expected {to}, found {}", typed.kind)),
        }
    }

    /// [`coerce`](Self::coerce), for a place in which a float will not do for an integer.
    pub(super) fn require(&mut self, typed: Typed, to: impl Into<Kind>) -> Result<Typed> {
        let to = to.into();
        let typed = self.coerce(typed, &to)?;
        if to.class() == Class::Int && typed.kind.class() == Class::Float {
            return Err(fault!(Type, "expected an integer, found {}", typed.kind));
        }
        Ok(typed)
    }

    /// Makes expressions comparable with each other.
    pub(super) fn align(&mut self, items: Vec<Typed>) -> Result<(Vec<Typed>, Kind)> {
        let items: Vec<_> = items.into_iter().map(|item| self.settle(item, &Kind::Null)).collect();
        let kind = common(&items)?;
        let items = items.into_iter().map(|item| self.coerce(item, &kind));
        Ok((items.collect::<Result<_>>()?, kind))
    }

    /// Gives expressions one type, since any of them may be the result.
    pub(super) fn unify(&mut self, items: Vec<Typed>) -> Result<(Vec<Expr>, Kind)> {
        if items.iter().all(|item| item.expr == Expr::Const(Value::Null)) {
            return Ok((items.into_iter().map(|item| item.expr).collect(), Kind::Null));
        }
        let (items, kind) = self.align(items)?;
        let mut exprs = Vec::new();
        for item in items {
            let may_differ = match kind.class() {
                Class::Float => item.kind != kind,
                Class::Int => matches!(item.expr, Expr::Const(_) | Expr::Parameter(_)),
                _ => false,
            };
            exprs.push(if may_differ { self.cast(item, kind.clone())?.expr } else { item.expr });
        }
        Ok((exprs, kind))
    }

    pub(super) fn compare(
        &mut self,
        comparison: Comparison,
        left: Typed,
        right: Typed,
    ) -> Result<Typed> {
        let sides = self.align(vec![left, right])?.0.into_iter().map(|side| side.expr);
        let sides = sides.collect::<Box<[_]>>().try_into().expect("two sides");
        Ok(Typed::condition(Expr::Compare(comparison, sides)))
    }

    pub(super) fn cast(&mut self, typed: Typed, kind: Kind) -> Result<Typed> {
        let typed = self.settle(typed, &kind);
        match &typed.expr {
            _ if !typed.kind.casts_to(&kind) => {
                Err(fault!(Type, "{} cannot be cast to {kind}", typed.kind))
            }
            // A cast that fails may be in a branch that is never taken.
            Expr::Const(value) if typed.is_text_literal() || value.cast(&kind).is_ok() => {
                Ok(Typed { expr: Expr::Const(value.cast(&kind)?), kind })
            }
            _ => Ok(Typed::call(Function::Cast(kind.clone()), [typed], kind)),
        }
    }

    pub(super) fn arithmetic(
        &mut self,
        op: Arithmetic,
        left: Typed,
        right: Typed,
    ) -> Result<Typed> {
        use Arithmetic::{Add, Divide, Multiply, Subtract};
        use Class::{Duration, Int, Null, Timestamp};
        let left = self.operand(op, left, &right.kind)?;
        let right = self.operand(op, right, &left.kind)?;
        let both_u32 = left.kind.is(&Type::U32) && right.kind.is(&Type::U32);
        let kind = match (left.kind.class(), op, right.kind.class()) {
            (Int, _, Int)
                if left.is_small() && right.is_small() && !(op == Multiply && both_u32) =>
            {
                Type::I64.into()
            }
            (Int | Null, _, Int | Null) => Kind::Integer,
            (a, _, b) if [a, b].iter().all(|class| class.is_number() || *class == Null) => {
                Type::F64.into()
            }
            (Timestamp, Add | Subtract, Duration | Null) | (Duration | Null, Add, Timestamp) => {
                Type::Timestamp.into()
            }
            (Timestamp | Null, Subtract, Timestamp)
            | (Duration | Null, Add | Subtract, Duration | Null) => Type::Duration.into(),
            (Duration, Multiply | Divide, factor) | (factor, Multiply, Duration)
                if factor.is_number() || factor == Null =>
            {
                Type::Duration.into()
            }
            _ => {
                let verb =
                    format!("{op:?}").to_lowercase().replace("remainder", "take the remainder of");
                return Err(fault!(Type, "cannot {verb} {} and {}", left.kind, right.kind));
            }
        };
        if let (Expr::Const(a), Expr::Const(b)) = (&left.expr, &right.expr)
            && !(a.is_null() || b.is_null())
            && let Ok(value) = op.apply(a, b)
        {
            return Ok(value.into());
        }
        Ok(Typed::call(Function::Arithmetic(op), [left, right], kind))
    }

    /// Types a text literal or an open parameter by the other operand.
    fn operand(&mut self, op: Arithmetic, typed: Typed, other: &Kind) -> Result<Typed> {
        let kind = match other.class() {
            Class::Duration if !matches!(op, Arithmetic::Add | Arithmetic::Subtract) => Type::F64,
            Class::Timestamp | Class::Duration => Type::Duration,
            Class::Float => Type::F64,
            _ => Type::I64,
        };
        let is_moment = |text: &Value| {
            other.class().is_time()
                && text.cast(&Type::Duration.into()).is_err()
                && text.cast(&Type::Timestamp.into()).is_ok()
        };
        match &typed.expr {
            Expr::Const(text @ Value::Text(_)) if is_moment(text) => {
                self.require(typed, Type::Timestamp)
            }
            Expr::Const(Value::Text(_)) => self.require(typed, kind),
            _ => Ok(self.settle(typed, &kind.into())),
        }
    }
}
