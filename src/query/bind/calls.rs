//! Functions and aggregates: their names, and what each takes and gives.

use std::cmp::Ordering;

use sqlparser::ast::{self as sql, Expr as E, Ident};
use worldkeep_schema::Type;

use super::literal::construct;
use super::names::{matches, parts, suggestion, unknown};
use super::{Binder, Typed, refuse, unsupported};
use crate::query::error::{Result, excerpt, fault};
use crate::query::plan::{Aggregate, Expr, Fold, Function as F};
use crate::query::value::number::Arithmetic;
use crate::query::value::{Class, time};
use crate::query::{Kind, Value};

const ANY: usize = usize::MAX;

/// Each function's name, and the fewest and most arguments that it takes.
#[rustfmt::skip]
const FUNCTIONS: &[(&str, usize, usize)] = &[
    ("count", 1, 1), ("sum", 1, 1), ("avg", 1, 1), ("min", 1, 1), ("max", 1, 1),
    ("coalesce", 1, ANY), ("ifnull", 2, 2), ("nullif", 2, 2), ("greatest", 1, ANY), ("least", 1, ANY),
    ("abs", 1, 1), ("sign", 1, 1), ("round", 1, 2), ("floor", 1, 1), ("ceil", 1, 1), ("ceiling", 1, 1),
    ("trunc", 1, 1), ("mod", 2, 2), ("sqrt", 1, 1), ("power", 2, 2), ("pow", 2, 2), ("ln", 1, 1),
    ("exp", 1, 1), ("lower", 1, 1), ("upper", 1, 1), ("length", 1, 1), ("char_length", 1, 1),
    ("cardinality", 1, 1), ("substr", 2, 3), ("replace", 3, 3), ("strpos", 2, 2), ("btrim", 1, 2),
    ("ltrim", 1, 2), ("rtrim", 1, 2), ("concat", 1, ANY), ("variant", 1, 1), ("now", 0, 0),
    ("current_timestamp", 0, 0), ("date_trunc", 2, 2), ("date_part", 2, 2), ("to_timestamp", 1, 1),
    ("in_box", 5, 6), ("within", 4, 5), ("near", 3, 4),
];

impl Binder<'_> {
    #[inline(never)]
    pub(super) fn function(&mut self, call: &sql::Function) -> Result<Typed> {
        let sql::Function {
            name,
            uses_odbc_syntax: _,
            parameters,
            args,
            within_group,
            filter,
            null_treatment,
            over,
        } = call;
        refuse! { None;
            over.is_some() => "a window function (OVER)",
            !within_group.is_empty() => "WITHIN GROUP",
            null_treatment.is_some() => "IGNORE NULLS or RESPECT NULLS",
            !matches!(parameters, sql::FunctionArguments::None) => "a second list of arguments",
        }
        let (name, fewest, most) = match parts(name)?[..] {
            [schema, name] if matches(schema, "pg_catalog") => signature(name)?,
            [name] => signature(name)?,
            _ => return Err(unsupported("a function in a schema")),
        };
        let (args, distinct) = arguments(args, name)?;
        if !(fewest..=most).contains(&args.len()) {
            let wanted = match most {
                ANY => format!("{fewest} or more arguments"),
                1 => "1 argument".into(),
                _ if most == fewest => format!("{most} arguments"),
                _ => format!("{fewest} or {most} arguments"),
            };
            return Err(fault!(Type, "{name} takes {wanted}, not {}", args.len()));
        }
        let fold = match name {
            "count" => Fold::Count,
            "sum" => Fold::Sum,
            "avg" => Fold::Average,
            "min" => Fold::Min,
            "max" => Fold::Max,
            _ if distinct || filter.is_some() => {
                return Err(fault!(
                    Syntax,
                    "{name} is not an aggregate, so it takes no DISTINCT or FILTER"
                ));
            }
            "in_box" | "within" | "near" => {
                return self.spatial(name, &args.into_iter().flatten().collect::<Vec<_>>());
            }
            _ => return self.scalar(name, args.into_iter().flatten()),
        };
        self.aggregate(fold, args[0], distinct, filter.as_deref())
    }

    /// Functions that are written with keywords between their arguments.
    #[inline(never)]
    pub(super) fn keyword_call(&mut self, expr: &E) -> Result<Typed> {
        match expr {
            E::Extract { field, syntax: _, expr } => {
                let part = match field {
                    sql::DateTimeField::Custom(name) => name.value.clone(),
                    other => other.to_string(),
                };
                let args = vec![Value::from(part.as_str()).into(), self.expr(expr)?];
                self.apply("date_part", args)
            }
            E::Position { expr, r#in } => self.scalar("strpos", [&**r#in, expr]),
            E::Substring { expr, substring_from, substring_for, special: _, shorthand: _ } => {
                let mut args = vec![self.expr(expr)?];
                args.push(
                    substring_from
                        .as_ref()
                        .map_or(Ok(Value::Int(1).into()), |from| self.expr(from))?,
                );
                args.extend(substring_for.as_ref().map(|count| self.expr(count)).transpose()?);
                self.apply("substr", args)
            }
            E::Trim { trim_where, trim_what, expr, trim_characters } => {
                let name = match trim_where {
                    Some(sql::TrimWhereField::Leading) => "ltrim",
                    Some(sql::TrimWhereField::Trailing) => "rtrim",
                    Some(sql::TrimWhereField::Both) | None => "btrim",
                };
                let characters =
                    trim_what.as_deref().into_iter().chain(trim_characters.iter().flatten());
                refuse!(None; characters.clone().count() > 1 => "TRIM with more than 2 arguments");
                self.scalar(name, std::iter::once(&**expr).chain(characters))
            }
            E::AnyOp { .. } | E::AllOp { .. } => Err(unsupported("a comparison with ANY or ALL")),
            E::Like { .. } | E::ILike { .. } => Err(unsupported("LIKE ANY")),
            E::Cast { format: Some(_), .. } => Err(unsupported("CAST with FORMAT")),
            E::Cast { kind, .. } => Err(unsupported(construct(kind))),
            E::Tuple(_) => Err(unsupported("a row of values in brackets")),
            other => Err(unsupported(construct(other))),
        }
    }

    fn scalar<'e>(&mut self, name: &str, args: impl IntoIterator<Item = &'e E>) -> Result<Typed> {
        let args = args.into_iter().map(|arg| self.expr(arg)).collect::<Result<_>>()?;
        self.apply(name, args)
    }

    pub(super) fn concat(&mut self, function: F, args: Vec<Typed>) -> Typed {
        Typed::call(
            function,
            args.into_iter().map(|arg| self.settle(arg, &Kind::text())),
            Type::String,
        )
    }

    /// The number of arguments is already checked.
    #[inline(never)]
    fn apply(&mut self, name: &str, mut args: Vec<Typed>) -> Result<Typed> {
        use Type::{F64, I64, String as Text};
        let first = args.first().map_or(Kind::Null, |arg| arg.kind.clone());
        let rounded = if first.class() == Class::Int { Kind::Integer } else { F64.into() };
        let is_vector = matches!(first.ty(), Some(Type::Vec(_) | Type::Bytes));
        let (function, takes, kind): (_, &[Type], Kind) = match name {
            "coalesce" | "ifnull" => {
                return self
                    .unify(args)
                    .map(|(all, kind)| Typed { expr: Expr::Coalesce(all), kind });
            }
            "nullif" | "greatest" | "least" => {
                let function = match name {
                    "nullif" => F::NullIf,
                    "least" => F::Extreme(Ordering::Less),
                    _ => F::Extreme(Ordering::Greater),
                };
                return self
                    .unify(args)
                    .map(|(all, kind)| Typed { expr: Expr::Call(function, all), kind });
            }
            "mod" => return self.arithmetic(Arithmetic::Remainder, args.remove(0), args.remove(0)),
            "concat" => return Ok(self.concat(F::ConcatPresent, args)),
            "now" | "current_timestamp" => {
                return Ok(Typed { expr: Expr::Now, kind: Type::Timestamp.into() });
            }
            "to_timestamp" => {
                let seconds = self.require(args.remove(0), F64)?;
                let second = Value::Duration(worldkeep_schema::Duration::from_secs(1));
                let span = self.arithmetic(Arithmetic::Multiply, second.into(), seconds)?;
                return self.arithmetic(
                    Arithmetic::Add,
                    Value::Timestamp(Default::default()).into(),
                    span,
                );
            }
            "date_trunc" => (
                F::StartOf(unit(&args.remove(0), time::UNITS)?),
                &[Type::Timestamp],
                Type::Timestamp.into(),
            ),
            "date_part" => {
                let of_span = args[1].kind.is(&Type::Duration);
                let part = unit(
                    &args.remove(0),
                    if of_span { time::SPAN_PARTS } else { time::MOMENT_PARTS },
                )?;
                let kind = if matches!(part, "epoch" | "second") { F64 } else { I64 };
                (F::Extract(part), if of_span { &[] } else { &[Type::Timestamp] }, kind.into())
            }
            "variant" if first.variants().is_some() => (F::Variant, &[], Text.into()),
            "variant" => return Err(fault!(Type, "expected an enum, found {first}")),
            "abs" if first.is(&Type::F32) || first.is(&Type::Duration) => (F::Abs, &[], first),
            "abs" => (F::Abs, &[F64], rounded),
            "sign" => (F::Sign, &[F64], I64.into()),
            "round" => (F::Round, &[F64, I64], rounded),
            "floor" => (F::Floor, &[F64], rounded),
            "ceil" | "ceiling" => (F::Ceil, &[F64], rounded),
            "trunc" => (F::Truncate, &[F64], rounded),
            "sqrt" => (F::Sqrt, &[F64], F64.into()),
            "power" | "pow" => (F::Power, &[F64, F64], F64.into()),
            "ln" => (F::Ln, &[F64], F64.into()),
            "exp" => (F::Exp, &[F64], F64.into()),
            "length" | "char_length" | "cardinality" => {
                (F::Length, if is_vector { &[] } else { &[Text] }, I64.into())
            }
            "lower" => (F::Lower, &[Text], Text.into()),
            "upper" => (F::Upper, &[Text], Text.into()),
            "substr" => (F::Substring, &[Text, I64, I64], Text.into()),
            "replace" => (F::Replace, &[Text, Text, Text], Text.into()),
            "strpos" => (F::Position, &[Text, Text], I64.into()),
            "btrim" | "ltrim" | "rtrim" => (
                F::Trim { start: name != "rtrim", end: name != "ltrim" },
                &[Text, Text],
                Text.into(),
            ),
            _ => unreachable!("`{name}` is listed, so it has an arm"),
        };
        let checked = args.into_iter().enumerate().map(|(at, arg)| match takes.get(at) {
            Some(ty) => self.require(arg, ty.clone()).map_err(|error| error.inside(name)),
            None => Ok(arg),
        });
        Ok(Typed::call(function, checked.collect::<Result<Vec<_>>>()?, kind))
    }

    fn aggregate(
        &mut self,
        fold: Fold,
        arg: Option<&E>,
        distinct: bool,
        filter: Option<&E>,
    ) -> Result<Typed> {
        if let Some(clause) = self.scope().without_aggregates.replace("another aggregate") {
            return Err(fault!(Syntax, "an aggregate cannot be in {clause}"));
        }
        let typed = arg.map_or(Ok(Value::Bool(true).into()), |arg| self.expr(arg))?;
        let Typed { expr: mut of, kind } = self.settle(typed, &Type::F64.into());
        if let Some(filter) = filter {
            of = Expr::Case(vec![
                self.expr_as(filter, Type::Bool)?.expr,
                of,
                Expr::Const(Value::Null),
            ]);
        }
        let kind = match (fold, kind.class()) {
            (Fold::Count, _) => Type::I64.into(),
            (Fold::Min | Fold::Max, _) | (_, Class::Duration) => kind,
            (Fold::Sum, Class::Int | Class::Null) => Kind::Integer,
            (_, Class::Int | Class::Float | Class::Null) => Type::F64.into(),
            _ => return Err(fault!(Type, "values of {kind} cannot be added up")),
        };
        let scope = self.scope();
        scope.without_aggregates = None;
        if of.reads(|source| source == scope.id) {
            return Err(fault!(Syntax, "an aggregate cannot be in another aggregate"));
        }
        let is_own = |source| scope.tables.iter().any(|table| table.id == source);
        refuse!(None; of.reads(|source| source < scope.id) && !of.reads(is_own) => "an aggregate of only an outer query's columns");
        let aggregate = Aggregate { fold, of, distinct };
        let at =
            scope.aggregates.iter().position(|known| *known == aggregate).unwrap_or_else(|| {
                scope.aggregates.push(aggregate);
                scope.aggregates.len() - 1
            });
        if at >= crate::limits::SQL_COLUMNS_MAX {
            return Err(fault!(Limit, "the query is past the limit of {at} aggregates"));
        }
        Ok(Typed { expr: Expr::Computed(scope.id, at), kind })
    }
}

fn signature(name: &Ident) -> Result<(&'static str, usize, usize)> {
    let found = FUNCTIONS.iter().find(|function| matches(name, function.0));
    found
        .copied()
        .ok_or_else(|| unknown("function", name, FUNCTIONS.iter().map(|function| function.0)))
}

/// The arguments, with `None` for the star of `count(*)`, and whether DISTINCT is before them.
fn arguments<'e>(
    args: &'e sql::FunctionArguments,
    name: &str,
) -> Result<(Vec<Option<&'e E>>, bool)> {
    let sql::FunctionArgumentList { duplicate_treatment, args, clauses } = match args {
        sql::FunctionArguments::None => return Ok((Vec::new(), false)),
        sql::FunctionArguments::Subquery(_) => {
            return Err(fault!(Syntax, "put the subquery in brackets of its own"));
        }
        sql::FunctionArguments::List(list) => list,
    };
    if let Some(clause) = clauses.first() {
        return Err(unsupported(format_args!(
            "{} among a function's arguments",
            construct(clause)
        )));
    }
    let distinct = *duplicate_treatment == Some(sql::DuplicateTreatment::Distinct);
    let args = args.iter().map(|arg| match arg {
        sql::FunctionArg::Unnamed(sql::FunctionArgExpr::Expr(expr)) => Ok(Some(expr)),
        sql::FunctionArg::Unnamed(sql::FunctionArgExpr::Wildcard)
            if name == "count" && !distinct =>
        {
            Ok(None)
        }
        sql::FunctionArg::Unnamed(_) => Err(unsupported("a star anywhere but in count(*)")),
        _ => Err(unsupported("a named argument")),
    });
    Ok((args.collect::<Result<_>>()?, distinct))
}

fn unit(given: &Typed, units: &[&'static str]) -> Result<&'static str> {
    let Expr::Const(Value::Text(name)) = &given.expr else {
        return Err(fault!(Type, "the unit must be a literal, such as 'hour'"));
    };
    let singular = name.strip_suffix(['s', 'S']).unwrap_or(name);
    units.iter().copied().find(|unit| unit.eq_ignore_ascii_case(singular)).ok_or_else(|| {
        let hint = suggestion(name, units.iter().copied());
        fault!(UnknownName, "the unit `{}` is not one of {}{hint}", excerpt(name), units.join(", "))
    })
}
