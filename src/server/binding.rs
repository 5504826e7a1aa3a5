//! Matching a caller's idea of a reducer to the reducer that a schema has.
//!
//! A caller built on an older schema keeps working while every value that it sends has a place and
//! every place that it leaves out is optional. An absent optional value needs no place.

use worldkeep_net::wire::ARGS_BYTES_MAX;
use worldkeep_schema::{
    Access, Conversion, Field, Reader, ReducerDef, ReducerId, Schema, Trigger, Type,
};

use super::{Permission, Refusal, Role};

pub(super) struct Binding {
    pub reducer: ReducerId,
    conversion: Option<Box<Conversion>>,
    /// The way back, when optional values have no place: it restores the call only if all are absent.
    check: Option<Box<Conversion>>,
}

#[cold]
fn misfit(def: &ReducerDef, why: impl std::fmt::Display) -> Refusal {
    Refusal::Invalid(format!("the arguments do not fit {}: {why}", def.signature()))
}

fn first_needed(fields: &[Field]) -> Option<&str> {
    fields.iter().find(|field| !matches!(field.ty, Type::Option(_))).map(|field| &*field.name)
}

fn no_place(def: &ReducerDef, path: &str) -> Refusal {
    misfit(def, format_args!("there is no place for the value `{path}`"))
}

impl Binding {
    /// `sent` is the types that the caller sends, where it has said.
    pub fn new(
        schema: &Schema,
        name: &str,
        role: Role,
        sent: Option<&[Field]>,
    ) -> Result<Self, Refusal> {
        let missing = || Refusal::NotFound(format!("the world has no reducer `{name:.128}`"));
        let reducer = schema.reducer_id(name).ok_or_else(missing)?;
        let def = &schema.reducers[reducer.index()];
        if def.trigger != Trigger::Call {
            return Err(Refusal::Forbidden(format!(
                "`{name}` is run by the server, and cannot be called"
            )));
        }
        role.require(Permission::Call)?;
        let only =
            |who| Err(Refusal::Forbidden(format!("only the owner may call `{name}`, {who}")));
        match def.access {
            Access::Service if !role.may(Permission::CallService) => {
                return only("or an admin or a service");
            }
            Access::Owner if !role.may(Permission::CallOwner) => return only("or an admin"),
            _ => {}
        }
        let Some(sent) = sent else { return Ok(Self { reducer, conversion: None, check: None }) };
        let conversion =
            Conversion::between_fields(sent, &def.params).map_err(|why| misfit(def, why))?;
        if let Some(needed) = first_needed(&conversion.added) {
            return Err(misfit(def, format_args!("`{needed}` is missing")));
        }
        let mut check = None;
        if let Some(extra) = conversion.dropped.first() {
            let back = Conversion::between_fields(&def.params, sent).ok();
            let back = back.filter(|back| first_needed(&back.added).is_none());
            check = Some(back.ok_or_else(|| no_place(def, extra))?.into());
        }
        Ok(Self {
            reducer,
            conversion: (!conversion.is_identity()).then(|| conversion.into()),
            check,
        })
    }

    /// The arguments as the reducer takes them, checked.
    #[inline]
    pub fn args<'a>(
        &self,
        schema: &Schema,
        sent: &'a [u8],
        scratch: &'a mut Vec<u8>,
    ) -> Result<&'a [u8], Refusal> {
        let (def, mut reader) = (&schema.reducers[self.reducer.index()], Reader::new(sent));
        let args = match &self.conversion {
            None => Type::skip_fields(&def.params, &mut reader)
                .map(|()| sent)
                .map_err(|why| misfit(def, why))?,
            Some(conversion) => {
                scratch.clear();
                conversion.apply(&mut reader, scratch).map_err(|why| misfit(def, why))?;
                if let Some(back) = &self.check {
                    let mut restored = Vec::new();
                    if back.apply(&mut Reader::new(scratch), &mut restored).is_err()
                        || restored != sent
                    {
                        return Err(no_place(def, &conversion.dropped[0]));
                    }
                }
                scratch
            }
        };
        reader.finish().map_err(|why| misfit(def, why))?;
        if args.len() > ARGS_BYTES_MAX {
            let size = args.len();
            return Err(misfit(
                def,
                format_args!("they take {size} bytes; the limit is {ARGS_BYTES_MAX}"),
            ));
        }
        Ok(args)
    }
}
