//! Turning values of one type into another: for migrations, and for clients built on an older schema.
//!
//! Fields and variants are matched by name, or by position where one side is a tuple. A conversion
//! never changes a value silently: one that does not fit is an error.

use crate::types::read_variant;
use crate::{Data, DecodeError, Field, Reader, Type, Variant, put_varint};

/// Why types, or one value, cannot be converted.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct ConvertError(String);

impl From<DecodeError> for ConvertError {
    fn from(error: DecodeError) -> Self {
        Self(error.to_string())
    }
}

#[derive(Debug, Clone)]
enum Step {
    Copy(Type),
    Number { from: Type, to: Type },
    Wrap(Box<Step>),
    Unwrap(Box<Step>),
    Option(Box<Step>),
    Vec(Box<Step>),
    Fields(Fields),
    Enum(Vec<Variant>, Vec<Option<(u16, Fields)>>),
}

#[derive(Debug, Clone)]
struct Fields {
    from: Vec<Type>,
    /// For each new field: the old one's position and its step, or the value to fill in.
    to: Vec<Result<(usize, Step), Vec<u8>>>,
}

/// A way from one type to another, and what it does besides copying.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct Conversion {
    step: Step,
    /// The paths of fields that the new type lacks. Their values are lost.
    pub dropped: Vec<String>,
    /// The fields that the old type lacks, by path. They get their type's zero.
    pub added: Vec<Field>,
    /// Whether some values of the old type do not fit the new one.
    pub may_fail: bool,
}

impl Conversion {
    /// Plans a conversion. Integers change width and sign, floats change width, a value becomes
    /// optional or stops being so, and fields and variants come, go and move.
    pub fn between(from: &Type, to: &Type) -> Result<Self, ConvertError> {
        let step = Step::Copy(Type::Bool);
        let mut conversion = Self { step, dropped: Vec::new(), added: Vec::new(), may_fail: false };
        conversion.step = conversion.plan(from, to, "")?;
        Ok(conversion)
    }

    /// Like [`between`](Self::between), for argument lists and rows.
    pub fn between_fields(from: &[Field], to: &[Field]) -> Result<Self, ConvertError> {
        let as_struct =
            |fields: &[Field]| Type::Struct { name: String::new(), fields: fields.into() };
        Self::between(&as_struct(from), &as_struct(to))
    }

    /// For each field of `to`, the position of the field of `from` that it continues.
    pub fn field_sources(from: &[Field], to: &[Field]) -> impl Iterator<Item = Option<usize>> {
        let is_tuple = |fields: &[Field]| fields.first().is_some_and(|field| field.name == "0");
        let by_position = is_tuple(from) || is_tuple(to);
        to.iter().enumerate().map(move |(at, new)| match by_position {
            true => (at < from.len()).then_some(at),
            false => from.iter().position(|old| old.name == new.name),
        })
    }

    /// Whether every value keeps its bytes.
    pub fn is_identity(&self) -> bool {
        matches!(self.step, Step::Copy(_))
    }

    /// Reads one value of the old type and appends it as the new.
    pub fn apply(&self, reader: &mut Reader<'_>, out: &mut Vec<u8>) -> Result<(), ConvertError> {
        self.step.apply(reader, out)
    }

    fn plan(&mut self, from: &Type, to: &Type, path: &str) -> Result<Step, ConvertError> {
        let step = match (from, to) {
            _ if from == to => return Ok(Step::Copy(from.clone())),
            (Type::Option(from), Type::Option(to)) => {
                Step::Option(self.plan(from, to, path)?.into())
            }
            (Type::Vec(from), Type::Vec(to)) => Step::Vec(self.plan(from, to, path)?.into()),
            (_, Type::Option(to)) => Step::Wrap(self.plan(from, to, path)?.into()),
            (Type::Option(from), _) => {
                self.may_fail = true;
                Step::Unwrap(self.plan(from, to, path)?.into())
            }
            (Type::Struct { fields: from, .. }, Type::Struct { fields: to, .. }) => {
                Step::Fields(self.plan_fields(from, to, path)?)
            }
            (Type::Enum { variants: from, .. }, Type::Enum { variants: to, .. }) => {
                let each = from.iter().map(|old| self.plan_variant(old, to, path));
                Step::Enum(from.clone(), each.collect::<Result<_, _>>()?)
            }
            (Type::F32, Type::F64) | (Type::F64, Type::F32) => {
                self.may_fail |= *to == Type::F32;
                Step::Number { from: from.clone(), to: to.clone() }
            }
            _ if from.is_integer() && to.is_integer() => {
                let keeps_sign = to.is_signed_integer() || !from.is_signed_integer();
                self.may_fail |= !(keeps_sign && to.plain_width() > from.plain_width());
                Step::Number { from: from.clone(), to: to.clone() }
            }
            _ if path.is_empty() => return Err(ConvertError(format!("{from} cannot become {to}"))),
            _ => return Err(ConvertError(format!("`{path}`: {from} cannot become {to}"))),
        };
        Ok(if step.keeps_bytes() { Step::Copy(from.clone()) } else { step })
    }

    fn plan_variant(
        &mut self,
        old: &Variant,
        to: &[Variant],
        path: &str,
    ) -> Result<Option<(u16, Fields)>, ConvertError> {
        let Some(tag) = to.iter().position(|new| new.name == old.name) else {
            self.may_fail = true;
            return Ok(None);
        };
        let fields = self.plan_fields(&old.fields, &to[tag].fields, &joined(path, &old.name))?;
        Ok(Some((tag as u16, fields)))
    }

    fn plan_fields(
        &mut self,
        from: &[Field],
        to: &[Field],
        path: &str,
    ) -> Result<Fields, ConvertError> {
        let (mut used, mut steps) = (vec![false; from.len()], Vec::new());
        for (new, source) in to.iter().zip(Self::field_sources(from, to)) {
            let path = joined(path, &new.name);
            steps.push(match source {
                Some(source) => {
                    used[source] = true;
                    Ok((source, self.plan(&from[source].ty, &new.ty, &path)?))
                }
                None => {
                    self.added.push(Field { name: path, ty: new.ty.clone() });
                    Err(new.ty.zero())
                }
            });
        }
        let unused = from.iter().zip(used).filter(|(_, used)| !used);
        self.dropped.extend(unused.map(|(field, _)| joined(path, &field.name)));
        Ok(Fields { from: from.iter().map(|field| field.ty.clone()).collect(), to: steps })
    }
}

fn joined(path: &str, name: &str) -> String {
    if path.is_empty() { name.into() } else { format!("{path}.{name}") }
}

impl Step {
    fn keeps_bytes(&self) -> bool {
        match self {
            Self::Copy(_) => true,
            Self::Number { .. } | Self::Wrap(_) | Self::Unwrap(_) => false,
            Self::Option(inner) | Self::Vec(inner) => inner.keeps_bytes(),
            Self::Fields(fields) => fields.keep_bytes(),
            Self::Enum(_, variants) => variants.iter().enumerate().all(|(at, variant)| {
                matches!(variant, Some((tag, fields)) if usize::from(*tag) == at && fields.keep_bytes())
            }),
        }
    }

    fn apply(&self, reader: &mut Reader<'_>, out: &mut Vec<u8>) -> Result<(), ConvertError> {
        match self {
            Self::Copy(ty) => out.extend_from_slice(ty.take(reader)?),
            Self::Number { from, to } => convert_number(from, to, from.take(reader)?, out)?,
            Self::Wrap(inner) => {
                out.push(1);
                inner.apply(reader, out)?;
            }
            Self::Unwrap(inner) if reader.flag()? => inner.apply(reader, out)?,
            Self::Unwrap(_) => {
                return Err(ConvertError("a value is absent where one is needed".into()));
            }
            Self::Option(inner) => {
                let present = reader.flag()?;
                out.push(present.into());
                if present {
                    inner.apply(reader, out)?;
                }
            }
            Self::Vec(item) => {
                let count = reader.count()?;
                put_varint(out, count as u64);
                (0..count).try_for_each(|_| item.apply(reader, out))?;
            }
            Self::Fields(fields) => fields.apply(reader, out)?,
            Self::Enum(variants, steps) => {
                let (tag, old) = read_variant(variants, reader)?;
                let Some((tag, fields)) = &steps[usize::from(tag)] else {
                    return Err(ConvertError(format!(
                        "the other type has no variant `{}`",
                        old.name
                    )));
                };
                tag.encode(out);
                fields.apply(reader, out)?;
            }
        }
        Ok(())
    }
}

impl Fields {
    fn keep_bytes(&self) -> bool {
        let mut to = self.to.iter().enumerate();
        self.from.len() == self.to.len()
            && to.all(|(at, field)| matches!(field, Ok((source, step)) if *source == at && step.keeps_bytes()))
    }

    fn apply(&self, reader: &mut Reader<'_>, out: &mut Vec<u8>) -> Result<(), ConvertError> {
        let values = self.from.iter().map(|ty| ty.take(reader)).collect::<Result<Vec<_>, _>>()?;
        for field in &self.to {
            match field {
                Ok((source, step)) => step.apply(&mut Reader::new(values[*source]), out)?,
                Err(zero) => out.extend_from_slice(zero),
            }
        }
        Ok(())
    }
}

fn convert_number(
    from: &Type,
    to: &Type,
    value: &[u8],
    out: &mut Vec<u8>,
) -> Result<(), ConvertError> {
    let misfit =
        |shown: &dyn std::fmt::Display| Err(ConvertError(format!("{shown} does not fit {to}")));
    match from {
        Type::F32 => f64::from(f32::from_bytes(value)?).encode(out),
        Type::F64 => match f64::from_bytes(value)? {
            wide if f64::from(wide as f32) == wide || wide.is_nan() => (wide as f32).encode(out),
            wide => return misfit(&wide),
        },
        _ => {
            let is_negative = from.is_signed_integer() && value[value.len() - 1] >= 0x80;
            let extension = if is_negative { 0xff } else { 0 };
            let mut wide = [extension; 16];
            wide[..value.len()].copy_from_slice(value);
            let (kept, cut) = wide.split_at(to.plain_width().expect("an integer"));
            let reads_negative = to.is_signed_integer() && kept[kept.len() - 1] >= 0x80;
            if reads_negative != is_negative || cut.iter().any(|&byte| byte != extension) {
                return match is_negative {
                    true => misfit(&i128::from_le_bytes(wide)),
                    false => misfit(&u128::from_le_bytes(wide)),
                };
            }
            out.extend_from_slice(kept);
        }
    }
    Ok(())
}
