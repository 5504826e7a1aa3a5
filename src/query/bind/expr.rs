//! Operators, conditions and subqueries.

use sqlparser::ast::{self as sql, BinaryOperator as Op, Expr as E};
use worldkeep_schema::Type;

use super::literal::{construct, data_type, start};
use super::names::field;
use super::{Binder, Typed, refuse, unsupported};
use crate::limits::SQL_EXPRESSION_DEPTH_MAX;
use crate::query::error::{Result, excerpt, fault};
use crate::query::plan::{Candidates, Comparison, Expr, Function, Select};
use crate::query::value::number::Arithmetic;
use crate::query::{Kind, Value};

impl Binder<'_> {
    pub(super) fn descend(&mut self) -> Result<()> {
        self.depth += 1;
        if self.depth > SQL_EXPRESSION_DEPTH_MAX {
            return Err(fault!(
                Limit,
                "an expression is deeper than the limit of {SQL_EXPRESSION_DEPTH_MAX}"
            ));
        }
        self.check_budget()
    }

    pub(super) fn expr(&mut self, expr: &E) -> Result<Typed> {
        let bound = self.descend().and_then(|()| self.node(expr));
        self.depth -= 1;
        bound.map_err(|error| if error.place().is_some() { error } else { error.at(start(expr)) })
    }

    pub(super) fn expr_as(&mut self, expr: &E, kind: impl Into<Kind>) -> Result<Typed> {
        let typed = self.expr(expr)?;
        self.require(typed, kind).map_err(|error| error.at(start(expr)))
    }

    /// A condition's conjuncts, in a clause that may hold no aggregate.
    pub(super) fn conditions(
        &mut self,
        clause: &'static str,
        expr: Option<&E>,
    ) -> Result<Vec<Expr>> {
        self.scope().without_aggregates = Some(clause);
        expr.map_or(Ok(Vec::new()), |expr| {
            Ok(self.expr_as(expr, Type::Bool)?.expr.into_conjuncts())
        })
    }

    /// Only dispatches, since its frame is on the stack once for each level of an expression.
    fn node(&mut self, expr: &E) -> Result<Typed> {
        match expr {
            E::Identifier(name) => self.path(&[name]),
            E::CompoundIdentifier(path) => self.path(&path.iter().collect::<Vec<_>>()),
            E::CompoundFieldAccess { root, access_chain } => self.access(root, access_chain),
            E::Value(literal) => self.literal(&literal.value),
            E::Interval(interval) => self.interval(interval),
            E::Nested(inner) => self.expr(inner),
            E::BinaryOp { op: op @ (Op::And | Op::Or), .. } => self.chain(op, expr),
            E::BinaryOp { left, op, right } => self.binary(left, op, right),
            E::UnaryOp { op, expr } => self.unary(op, expr),
            E::In { expr, target, negated, global: false } => {
                self.membership(expr, target, *negated)
            }
            E::Between { expr, negated, low, high } => self.between(expr, [low, high], *negated),
            E::Like { negated, any: false, expr, pattern, escape_char } => {
                self.like([expr, pattern], escape_char.as_deref(), false, *negated)
            }
            E::ILike { negated, any: false, expr, pattern, escape_char } => {
                self.like([expr, pattern], escape_char.as_deref(), true, *negated)
            }
            E::Case { case_token: _, end_token: _, operand, conditions, else_result } => {
                self.case(operand.as_deref(), conditions, else_result.as_deref())
            }
            E::Function(call) => self.function(call),
            _ => self.rarer(expr),
        }
    }

    #[inline(never)]
    fn rarer(&mut self, expr: &E) -> Result<Typed> {
        let negated = matches!(
            expr,
            E::IsNotNull(_)
                | E::IsNotTrue(_)
                | E::IsNotFalse(_)
                | E::IsDistinctFrom(..)
                | E::Exists { negated: true, .. }
        );
        let (function, args) = match expr {
            E::IsNull(of) | E::IsNotNull(of) => (Function::IsNull, vec![self.expr(of)?]),
            E::IsTrue(of) | E::IsNotTrue(of) | E::IsFalse(of) | E::IsNotFalse(of) => {
                let truth = Value::Bool(matches!(expr, E::IsTrue(_) | E::IsNotTrue(_)));
                (Function::Same, vec![self.expr_as(of, Type::Bool)?, truth.into()])
            }
            E::IsDistinctFrom(left, right) | E::IsNotDistinctFrom(left, right) => {
                let sides = vec![self.expr(left)?, self.expr(right)?];
                (Function::Same, self.align(sides)?.0)
            }
            E::Exists { subquery, negated: _ } => {
                return Ok(
                    Typed::condition(Expr::Exists(self.query(subquery)?.0)).negated_if(negated)
                );
            }
            E::Subquery(query) => {
                return self
                    .one_column(query)
                    .map(|(select, kind)| Typed { expr: Expr::Scalar(select), kind });
            }
            E::Cast {
                kind: sql::CastKind::Cast | sql::CastKind::DoubleColon,
                expr,
                data_type: ty,
                format: None,
            } => {
                let typed = self.expr(expr)?;
                return self.cast(typed, data_type(ty)?);
            }
            E::TypedString(sql::TypedString { data_type: ty, value, uses_odbc_syntax: _ }) => {
                let typed = self.literal(&value.value)?;
                return self.cast(typed, data_type(ty)?);
            }
            _ => return self.keyword_call(expr),
        };
        Ok(Typed::call(function, args, Type::Bool).negated_if(negated))
    }

    /// A run of ANDs or of ORs, flattened without recursion.
    #[inline(never)]
    fn chain(&mut self, joiner: &Op, whole: &E) -> Result<Typed> {
        let (mut pending, mut all) = (vec![whole], Vec::new());
        while let Some(next) = pending.pop() {
            match next {
                E::BinaryOp { left, op, right } if op == joiner => {
                    pending.extend([&**right, &**left])
                }
                E::Nested(inner) => pending.push(inner),
                _ if *joiner == Op::And => {
                    all.extend(self.expr_as(next, Type::Bool)?.expr.into_conjuncts())
                }
                _ => all.push(self.expr_as(next, Type::Bool)?.expr),
            }
        }
        Ok(Typed::condition(if *joiner == Op::And { Expr::And(all) } else { Expr::Or(all) }))
    }

    #[inline(never)]
    fn binary(&mut self, left: &E, op: &Op, right: &E) -> Result<Typed> {
        let (left, right) = (self.expr(left)?, self.expr(right)?);
        match op {
            Op::Eq => self.compare(Comparison::Equal, left, right),
            Op::NotEq => self.compare(Comparison::NotEqual, left, right),
            Op::Lt => self.compare(Comparison::Less, left, right),
            Op::LtEq => self.compare(Comparison::AtMost, left, right),
            Op::Gt => self.compare(Comparison::Greater, left, right),
            Op::GtEq => self.compare(Comparison::AtLeast, left, right),
            Op::Plus => self.arithmetic(Arithmetic::Add, left, right),
            Op::Minus => self.arithmetic(Arithmetic::Subtract, left, right),
            Op::Multiply => self.arithmetic(Arithmetic::Multiply, left, right),
            Op::Divide => self.arithmetic(Arithmetic::Divide, left, right),
            Op::Modulo => self.arithmetic(Arithmetic::Remainder, left, right),
            Op::StringConcat => Ok(self.concat(Function::Concat, vec![left, right])),
            other => Err(unsupported(format_args!("the operator {}", excerpt(&other.to_string())))),
        }
    }

    #[inline(never)]
    fn unary(&mut self, op: &sql::UnaryOperator, expr: &E) -> Result<Typed> {
        let factor = match op {
            sql::UnaryOperator::Not => return Ok(self.expr_as(expr, Type::Bool)?.negated_if(true)),
            sql::UnaryOperator::Minus => -1,
            sql::UnaryOperator::Plus => 1,
            other => return Err(unsupported(format_args!("the operator {other}"))),
        };
        let typed = self.expr(expr)?;
        let class = typed.kind.class();
        if !(class.is_number() || typed.kind == Kind::Null || typed.kind.is(&Type::Duration)) {
            return Err(fault!(Type, "{} has no sign", typed.kind));
        }
        let is_f32 = typed.kind.is(&Type::F32);
        let product = self.arithmetic(Arithmetic::Multiply, typed, Value::Int(factor).into())?;
        if is_f32 { self.cast(product, Type::F32.into()) } else { Ok(product) }
    }

    #[inline(never)]
    fn between(&mut self, expr: &E, [low, high]: [&E; 2], negated: bool) -> Result<Typed> {
        let (typed, low, high) = (self.expr(expr)?, self.expr(low)?, self.expr(high)?);
        let again = self.repeat(&typed)?;
        let from = self.compare(Comparison::AtLeast, typed, low)?;
        let to = self.compare(Comparison::AtMost, again, high)?;
        Ok(Typed::condition(Expr::And(vec![from.expr, to.expr])).negated_if(negated))
    }

    fn one_column(&mut self, query: &sql::Query) -> Result<(Box<Select>, Kind)> {
        match self.query(query)? {
            (select, columns) if columns.len() == 1 => Ok((select, columns[0].kind.clone())),
            (_, columns) => {
                Err(fault!(Type, "this subquery must give one column, not {}", columns.len()))
            }
        }
    }

    #[inline(never)]
    fn membership(&mut self, expr: &E, target: &sql::InTarget, negated: bool) -> Result<Typed> {
        let sought = self.expr(expr)?;
        let (sought, candidates) = match target {
            sql::InTarget::List(list) => {
                let items =
                    std::iter::once(Ok(sought)).chain(list.iter().map(|item| self.expr(item)));
                let items = items.collect::<Result<_>>()?;
                let mut list: Vec<_> =
                    self.align(items)?.0.into_iter().map(|item| item.expr).collect();
                (list.remove(0), candidates(list))
            }
            sql::InTarget::Subquery(query) => {
                let (mut select, kind) = self.one_column(query)?;
                // Standing for the output, so that a literal there is not converted row by row.
                let output = Typed { expr: Expr::Now, kind };
                let mut sides = self.align(vec![sought, output])?.0;
                if sides[1].expr != Expr::Now {
                    select.outputs =
                        vec![Expr::Call(Function::Variant, std::mem::take(&mut select.outputs))];
                }
                (sides.swap_remove(0).expr, Candidates::Query(select))
            }
            other => return Err(unsupported(format_args!("IN {}", construct(other)))),
        };
        Ok(Typed::condition(Expr::In(Box::new(sought), candidates)).negated_if(negated))
    }

    #[inline(never)]
    fn like(
        &mut self,
        [text, pattern]: [&E; 2],
        escape: Option<&E>,
        fold_case: bool,
        negated: bool,
    ) -> Result<Typed> {
        let args = [self.expr_as(text, Type::String)?, self.expr_as(pattern, Type::String)?];
        let escape =
            match escape.map(|escape| self.expr(escape)).transpose()?.map(|typed| typed.expr) {
                None => Some('\\'),
                Some(Expr::Const(Value::Text(text))) if text.chars().count() <= 1 => {
                    text.chars().next()
                }
                Some(_) => {
                    return Err(fault!(Syntax, "ESCAPE takes a literal of one character, or ''"));
                }
            };
        Ok(Typed::call(Function::Like { fold_case, escape }, args, Type::Bool).negated_if(negated))
    }

    #[inline(never)]
    fn case(
        &mut self,
        operand: Option<&E>,
        arms: &[sql::CaseWhen],
        otherwise: Option<&E>,
    ) -> Result<Typed> {
        let operand = operand.map(|operand| self.expr(operand)).transpose()?;
        let (mut conditions, mut results) = (Vec::new(), Vec::new());
        for sql::CaseWhen { condition, result } in arms {
            conditions.push(match &operand {
                None => self.expr_as(condition, Type::Bool)?.expr,
                Some(operand) => {
                    let (left, right) = (self.repeat(operand)?, self.expr(condition)?);
                    self.compare(Comparison::Equal, left, right)
                        .map_err(|e| e.at(start(condition)))?
                        .expr
                }
            });
            results.push(self.expr(result)?);
        }
        results.push(otherwise.map_or(Ok(Value::Null.into()), |otherwise| self.expr(otherwise))?);
        let (results, kind) = self.unify(results)?;
        let mut conditions = conditions.into_iter();
        let parts =
            results.into_iter().flat_map(|result| conditions.next().into_iter().chain([result]));
        Ok(Typed { expr: Expr::Case(parts.collect()), kind })
    }

    /// Fields and subscripts, as in `t.items[1].name`.
    #[inline(never)]
    fn access(&mut self, root: &E, chain: &[sql::AccessExpr]) -> Result<Typed> {
        fn name(step: &sql::AccessExpr) -> Option<&sql::Ident> {
            if let sql::AccessExpr::Dot(E::Identifier(name)) = step { Some(name) } else { None }
        }
        let (mut typed, rest) = match root {
            E::Identifier(first) => {
                let path: Vec<_> =
                    std::iter::once(first).chain(chain.iter().map_while(name)).collect();
                (self.path(&path)?, &chain[path.len() - 1..])
            }
            _ => (self.expr(root)?, chain),
        };
        for step in rest {
            self.descend()?;
            refuse!(None; matches!(step, sql::AccessExpr::Subscript(sql::Subscript::Slice { .. })) => "a slice");
            typed = match (step, name(step), typed.kind.ty()) {
                (_, Some(name), _) => field(typed, name)?,
                (
                    sql::AccessExpr::Subscript(sql::Subscript::Index { index }),
                    _,
                    Some(Type::Vec(item)),
                ) => {
                    let kind = Kind::from((**item).clone());
                    Typed::call(
                        Function::Item(kind.clone()),
                        [typed, self.expr_as(index, Type::I64)?],
                        kind,
                    )
                }
                (sql::AccessExpr::Subscript(_), ..) => {
                    return Err(fault!(Type, "{} is not a vector", typed.kind));
                }
                _ => return Err(fault!(Syntax, "expected a field's name after the dot")),
            };
        }
        self.depth -= rest.len();
        Ok(typed)
    }
}

fn candidates(list: Vec<Expr>) -> Candidates {
    let constant = |item: &Expr| match item {
        Expr::Const(value) if !value.is_null() => Some(value.clone()),
        _ => None,
    };
    let Some(mut values) = list.iter().map(constant).collect::<Option<Vec<_>>>() else {
        return Candidates::List(list);
    };
    values.sort_by(Value::compare);
    values.dedup_by(|a, b| a.compare(b).is_eq());
    Candidates::Constants(values)
}
