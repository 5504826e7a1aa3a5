//! Evaluating an expression on the current rows.

use std::rc::Rc;

use foldhash::HashSet;
use smallvec::SmallVec;

use super::{Current, Run, Stop, functions};
use crate::query::Value;
use crate::query::budget::Lease;
use crate::query::error::{Result, fault};
use crate::query::plan::{Candidates, Expr, Function, Select, Source, Stored};
use crate::store::Row;

/// The values that a subquery gave.
pub(super) struct Answer {
    /// For IN, all of them, each canonical.
    pub set: HashSet<Value>,
    /// Otherwise the only one, or whether there were rows.
    value: Value,
    lease: Lease,
}

/// What a subquery is asked.
#[derive(Clone, Copy)]
pub(super) enum Question {
    Exists,
    Scalar,
    Set,
}

impl Stored {
    #[inline]
    pub fn read(&self, row: Row<'_>) -> Value {
        if self.leaves.len() == 1 {
            return Value::decode(&self.kind, self.options, row.leaf(self.leaves.start));
        }
        let mut bytes = Vec::new();
        row.encode_leaves(self.leaves.clone(), &mut bytes);
        Value::decode(&self.kind, self.options, &bytes)
    }
}

impl<'a> Run<'a> {
    pub fn eval(&mut self, expr: &'a Expr) -> Result<Value> {
        let value = match expr {
            Expr::Const(value) => value.clone(),
            Expr::Stored(column) => {
                self.row(column.source).map_or(Value::Null, |row| column.read(row))
            }
            Expr::Computed(source, at) => match self.current.get(source.0) {
                Some(Current::Computed(values)) => values[*at].clone(),
                _ => Value::Null,
            },
            Expr::Slot(source) => {
                self.row(*source).map_or(Value::Null, |row| Value::Int(row.id.0.into()))
            }
            Expr::Parameter(at) => self.arguments[*at].clone(),
            Expr::Sender => Value::Identity(self.context.viewer.identity),
            Expr::Now => Value::Timestamp(self.context.now),
            Expr::Compare(comparison, sides) => {
                match (self.eval(&sides[0])?, self.eval(&sides[1])?) {
                    (Value::Null, _) | (_, Value::Null) => Value::Null,
                    (left, right) => Value::Bool(comparison.holds(left.compare(&right))),
                }
            }
            Expr::And(all) => self.connective(all, false)?,
            Expr::Or(all) => self.connective(all, true)?,
            Expr::Case(parts) => self.case(parts)?,
            Expr::Coalesce(all) => {
                let mut values = all.iter().map(|item| self.eval(item));
                values.find(|value| !matches!(value, Ok(Value::Null))).unwrap_or(Ok(Value::Null))?
            }
            Expr::In(sought, candidates) => self.membership(sought, candidates)?,
            Expr::Call(function, args) => self.call(function, args)?,
            Expr::Exists(select) => self.answer(select, Question::Exists)?.value.clone(),
            Expr::Scalar(select) => self.answer(select, Question::Scalar)?.value.clone(),
            Expr::Spatial(spatial) => self.is_inside(spatial)?,
        };
        // Whatever uses the value next does work in proportion to its size.
        self.meter.step(1 + value.heap_bytes() / 16)?;
        Ok(value)
    }

    /// Whether all the conditions are true. They are tried in order, up to the first that is not.
    #[inline]
    pub fn holds(&mut self, conditions: impl IntoIterator<Item = &'a Expr>) -> Result<bool> {
        for condition in conditions {
            if !matches!(self.eval(condition)?, Value::Bool(true)) {
                return Ok(false);
            }
        }
        Ok(true)
    }

    /// Whether the rules of `source` let its current row be seen.
    #[inline]
    pub fn admits(&mut self, source: &'a Source) -> Result<bool> {
        for rule in &source.rules {
            // A rule that fails admits nothing. Its error would tell of a hidden row.
            self.meter.swap_memory();
            let verdict = self.try_eval(rule);
            self.meter.swap_memory();
            if matches!(verdict?, Some(Value::Bool(true))) {
                return Ok(true);
            }
        }
        Ok(source.rules.is_empty())
    }

    /// The value, unless computing it fails for any reason but the budget.
    pub(super) fn try_eval(&mut self, expr: &'a Expr) -> Result<Option<Value>> {
        unless_invalid(self.eval(expr))
    }

    pub(super) fn eval_all(
        &mut self,
        exprs: impl IntoIterator<Item = &'a Expr>,
    ) -> Result<Vec<Value>> {
        let (exprs, mut lease) = (exprs.into_iter(), None);
        let mut values = Vec::with_capacity(exprs.size_hint().0);
        for expr in exprs {
            values.push(self.held(expr, &mut lease)?);
        }
        Ok(values)
    }

    /// Evaluates one of many values that are held together, such as a row's.
    #[inline]
    pub(super) fn held(&mut self, expr: &'a Expr, lease: &mut Option<Lease>) -> Result<Value> {
        let value = self.eval(expr)?;
        if value.heap_bytes() > 0 {
            lease.get_or_insert_with(|| self.meter.lease()).grow(value.heap_bytes())?;
        }
        Ok(value)
    }

    /// AND, which false decides, or OR, which true does.
    fn connective(&mut self, all: &'a [Expr], decisive: bool) -> Result<Value> {
        let mut outcome = Value::Bool(!decisive);
        for item in all {
            match self.eval(item)? {
                Value::Bool(flag) if flag == decisive => return Ok(Value::Bool(decisive)),
                Value::Null => outcome = Value::Null,
                _ => {}
            }
        }
        Ok(outcome)
    }

    fn case(&mut self, parts: &'a [Expr]) -> Result<Value> {
        let (arms, otherwise) = parts.as_chunks();
        for [condition, result] in arms {
            if self.holds([condition])? {
                return self.eval(result);
            }
        }
        self.eval(&otherwise[0])
    }

    #[inline(never)]
    fn call(&mut self, function: &Function, args: &'a [Expr]) -> Result<Value> {
        let (mut values, mut lease) = (SmallVec::<[Value; 3]>::new(), None);
        for arg in args {
            values.push(self.held(arg, &mut lease)?);
        }
        functions::apply(function, &values, &mut self.meter)
    }

    #[inline(never)]
    fn membership(&mut self, sought: &'a Expr, candidates: &'a Candidates) -> Result<Value> {
        let sought = self.eval(sought)?;
        let (mut found, mut unknown) = (false, sought.is_null());
        match candidates {
            Candidates::Constants(values) => {
                found = values.binary_search_by(|value| value.compare(&sought)).is_ok()
            }
            Candidates::List(list) => {
                for item in list {
                    let item = self.eval(item)?;
                    unknown |= item.is_null();
                    found = !item.is_null() && item.compare(&sought).is_eq();
                    if found {
                        break;
                    }
                }
            }
            Candidates::Query(select) => {
                let set = &self.answer(select, Question::Set)?.set;
                found = !unknown && set.contains(&sought.canonical());
                unknown = !set.is_empty() && (unknown || set.contains(&Value::Null));
            }
        }
        Ok(if unknown && !found { Value::Null } else { Value::Bool(found) })
    }

    #[inline(never)]
    pub(super) fn answer(&mut self, select: &'a Select, question: Question) -> Result<Rc<Answer>> {
        if let Some(answer) = self.answers.get(&(select as *const _)) {
            return Ok(answer.clone());
        }
        let value = if let Question::Exists = question { Value::Bool(false) } else { Value::Null };
        let (mut answer, mut rows) =
            (Answer { set: HashSet::default(), value, lease: self.meter.lease() }, 0);
        Stop::finish(self.select(select, &mut |_, mut row| {
            rows += 1;
            match question {
                Question::Exists => {
                    answer.value = Value::Bool(true);
                    return Err(Stop::Enough);
                }
                Question::Scalar if rows > 1 => {
                    return Err(
                        fault!(Value, "a subquery used as a value gave more than one row").into()
                    );
                }
                Question::Scalar => {
                    answer.value = row.swap_remove(0);
                    answer.lease.grow(answer.value.heap_bytes())?;
                }
                Question::Set => {
                    let bytes = 2 * size_of::<Value>() + row[0].heap_bytes();
                    if answer.set.insert(row.swap_remove(0).canonical()) {
                        answer.lease.grow(bytes)?;
                    }
                }
            }
            Ok(())
        }))?;
        let answer = Rc::new(answer);
        if !self.route(select)?.is_correlated {
            self.answers.insert(select, answer.clone());
        }
        Ok(answer)
    }
}

/// Turns an error about a value into `None`.
pub(super) fn unless_invalid<T>(result: Result<T>) -> Result<Option<T>> {
    match result {
        Err(error) if error.is_about_a_value() => Ok(None),
        other => other.map(Some),
    }
}
