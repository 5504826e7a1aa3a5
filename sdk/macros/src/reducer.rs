//! Registers a function as a reducer: its definition, and the code that decodes its arguments.

use proc_macro2::TokenStream;
use quote::{format_ident, quote, quote_spanned};
use syn::ext::IdentExt;
use syn::parse::Parser;
use syn::spanned::Spanned;
use syn::{Expr, FnArg, ItemFn, Pat, Result, ReturnType, Signature, Type};

use crate::data::as_data;
use crate::require;

#[derive(Default)]
struct Options {
    owner: bool,
    snapshot: bool,
    /// The variant of `Trigger`, for a reducer that the server calls.
    trigger: Option<TokenStream>,
}

pub fn expand(options: TokenStream, function: &ItemFn) -> Result<TokenStream> {
    let Options { owner, snapshot, trigger } = parse_options(options)?;
    let signature = &function.sig;
    let (names, types): (Vec<_>, Vec<_>) = parse_params(signature)?.into_iter().unzip();
    require!(
        trigger.is_none() || names.is_empty(),
        &signature.inputs[1],
        "the server calls `init` and `tick_ms` reducers, so they take only the context"
    );
    let (ident, name) = (&signature.ident, signature.ident.unraw().to_string());
    let trigger = trigger.unwrap_or_else(|| quote!(Call));
    let access = if owner { quote!(Owner) } else { quote!(Anyone) };
    let isolation = if snapshot { quote!(Snapshot) } else { quote!(Serializable) };
    let values: Vec<_> = (0..names.len()).map(|at| format_ident!("__argument{at}")).collect();
    let outcome = match &signature.output {
        ReturnType::Default => quote!(<() as __sdk::Outcome>),
        ReturnType::Type(_, ty) => quote_spanned!(ty.span()=> <#ty as __sdk::Outcome>),
    };
    Ok(quote! {
        const _: () = {
            use ::worldkeep_module::{generated as __sdk, schema as __schema};

            __sdk::submit! {
                __sdk::ReducerEntry {
                    origin: ::worldkeep_module::__origin!(),
                    define: || __schema::ReducerDef {
                        name: #name.into(),
                        params: ::std::vec![#(__schema::Field::new(#names, #types::data_type())),*],
                        trigger: __schema::Trigger::#trigger,
                        access: __schema::Access::#access,
                        isolation: __schema::Isolation::#isolation,
                    },
                    run: |__context, __arguments| {
                        let __reader = &mut __schema::Reader::new(__arguments);
                        #(let #values = #types::decode(__reader).map_err(__sdk::bad_arguments)?;)*
                        __reader.finish().map_err(__sdk::bad_arguments)?;
                        #outcome::into_result(#ident(__context, #(#values),*))
                    },
                }
            }
        };
    })
}

fn parse_options(tokens: TokenStream) -> Result<Options> {
    let mut options = Options::default();
    let parser = syn::meta::parser(|meta| {
        let word = meta.path.require_ident()?.to_string();
        match word.as_str() {
            "owner" => options.owner = true,
            "snapshot" => options.snapshot = true,
            "init" | "tick_ms" if options.trigger.is_some() => {
                return Err(
                    meta.error("give one `init` or one `tick_ms`; for both, write two reducers")
                );
            }
            "init" => options.trigger = Some(quote!(Init)),
            "tick_ms" => {
                let period: Expr = meta.value()?.parse()?;
                let checked = quote_spanned! {period.span()=>
                    const {
                        const __PERIOD_MS: u32 = #period;
                        const _: () = ::std::assert!(__PERIOD_MS > 0, "`tick_ms` must be 1 or more");
                        __PERIOD_MS
                    }
                };
                options.trigger = Some(quote!(Tick { period_ms: #checked }));
            }
            _ => {
                return Err(
                    meta.error("a reducer takes `owner`, `snapshot`, `init` or `tick_ms = ..`")
                );
            }
        }
        Ok(())
    });
    parser.parse2(tokens)?;
    Ok(options)
}

/// The name and type of each argument after the context.
fn parse_params(signature: &Signature) -> Result<Vec<(String, TokenStream)>> {
    require!(
        signature.asyncness.is_none(),
        signature.asyncness,
        "a reducer runs to its end in one transaction; remove `async`"
    );
    require!(
        signature.generics.params.is_empty(),
        &signature.generics,
        "a reducer cannot be generic; name the type of each argument"
    );
    let mut inputs = signature.inputs.iter();
    require!(
        matches!(inputs.next(), Some(FnArg::Typed(first)) if matches!(*first.ty, Type::Reference(_))),
        &signature.ident,
        "a reducer is a free function whose first parameter is `ctx: &Context`"
    );
    inputs
        .map(|input| {
            if let FnArg::Typed(param) = input
                && let Pat::Ident(binding) = &*param.pat
            {
                require!(
                    !matches!(*param.ty, Type::Reference(_)),
                    &param.ty,
                    "a reducer owns its arguments; take `String` for `&str` and `Vec<T>` for `&[T]`"
                );
                return Ok((binding.ident.unraw().to_string(), as_data(&param.ty)));
            }
            Err(syn::Error::new_spanned(
                input,
                "clients see this argument, so give it a plain name",
            ))
        })
        .collect()
}
