//! Registers a function as a reducer: its definition, and the code that decodes its arguments.

use proc_macro2::TokenStream;
use quote::{format_ident, quote, quote_spanned};
use syn::ext::IdentExt;
use syn::parse::Parser;
use syn::spanned::Spanned;
use syn::{Expr, FnArg, Ident, ItemFn, Pat, Result, ReturnType, Signature, Type};

use crate::data::as_data;
use crate::require;

/// A timer's arguments, which form the longest tuple that implements `Data`.
const TIMER_ARGUMENTS_MAX: usize = 8;

#[derive(Default)]
struct Options {
    /// The variant of `Access`, unless anyone may call it.
    access: Option<TokenStream>,
    snapshot: bool,
    predictable: bool,
    /// For a reducer that the server calls: the option as written, and the variant of `Trigger`.
    trigger: Option<(Ident, TokenStream)>,
}

pub fn expand(options: TokenStream, function: &ItemFn) -> Result<TokenStream> {
    let Options { access, snapshot, predictable, trigger } = parse_options(options)?;
    let signature = &function.sig;
    let (names, params): (Vec<_>, Vec<_>) = parse_params(signature)?.into_iter().unzip();
    let types: Vec<_> = params.iter().map(|ty| as_data(ty)).collect();
    let item = match &trigger {
        Some((option, _)) if predictable => {
            let message =
                format!("only the server calls `{option}` reducers, so none is `predictable`");
            return Err(syn::Error::new_spanned(option, message));
        }
        Some((option, _)) if option == "scheduled" => scheduled(function, &params)?,
        Some((option, _)) if !names.is_empty() => {
            let message =
                format!("the server calls `{option}` reducers, so they take only the context");
            return Err(syn::Error::new_spanned(&signature.inputs[1], message));
        }
        _ => quote!(#function),
    };
    let (ident, name) = (&signature.ident, signature.ident.unraw().to_string());
    let trigger = trigger.map_or_else(|| quote!(Call), |(_, variant)| variant);
    let access = access.unwrap_or_else(|| quote!(Anyone));
    let isolation = if snapshot { quote!(Snapshot) } else { quote!(Serializable) };
    let values: Vec<_> = (0..names.len()).map(|at| format_ident!("__argument{at}")).collect();
    let outcome = match &signature.output {
        ReturnType::Default => quote!(<() as __sdk::Outcome>),
        ReturnType::Type(_, ty) => quote_spanned!(ty.span()=> <#ty as __sdk::Outcome>),
    };
    Ok(quote! {
        #item

        const _: () = {
            use ::worldkeep_module::{generated as __sdk, schema as __schema};

            __sdk::submit! {
                __sdk::Shipped::new(::worldkeep_module::__is_client_build!(), #predictable, __sdk::ReducerEntry {
                    origin: ::worldkeep_module::__origin!(),
                    define: || __schema::ReducerDef {
                        name: #name.into(),
                        params: ::std::vec![#(__schema::Field::new(#names, #types::data_type())),*],
                        trigger: __schema::Trigger::#trigger,
                        access: __schema::Access::#access,
                        isolation: __schema::Isolation::#isolation,
                        predictable: #predictable,
                    },
                    run: |__context, __arguments| {
                        let __reader = &mut __schema::Reader::new(__arguments);
                        #(let #values = #types::decode(__reader).map_err(__sdk::bad_arguments)?;)*
                        __reader.finish().map_err(__sdk::bad_arguments)?;
                        #outcome::into_result(#ident(__context, #(#values),*))
                    },
                })
            }
        };
    })
}

/// Wraps the function in a constant of its name. A function's own type cannot implement a trait, so
/// this is what lets the compiler tell a scheduled reducer from any other.
fn scheduled(function: &ItemFn, params: &[&Type]) -> Result<TokenStream> {
    let ItemFn { vis, sig: Signature { ident, inputs, output, .. }, .. } = function;
    require!(
        params.len() <= TIMER_ARGUMENTS_MAX,
        inputs,
        "a timer holds at most {TIMER_ARGUMENTS_MAX} arguments; group some in a struct"
    );
    let inputs = inputs.iter().filter_map(|input| match input {
        FnArg::Typed(param) => Some(&param.ty),
        FnArg::Receiver(_) => None,
    });
    let ignored = inputs.clone().map(|_| quote!(_));
    let name = ident.unraw().to_string();
    let mut body = function.clone();
    let docs: Vec<_> = body.attrs.extract_if(.., |each| each.path().is_ident("doc")).collect();
    (body.vis, body.sig.ident) = (syn::Visibility::Inherited, format_ident!("__reducer"));
    Ok(quote! {
        #(#docs)*
        #[allow(non_upper_case_globals, clippy::type_complexity)]
        #vis const #ident: ::worldkeep_module::generated::Timed<
            (#(#params,)*),
            fn(#(#inputs),*) #output,
        > = {
            #body
            // A predictable reducer that sets this timer must not bring its code to clients.
            ::worldkeep_module::generated::Timed::new(#name, match ::worldkeep_module::__is_client_build!() {
                true => |#(#ignored),*| ::std::panic!("only the server has scheduled reducers"),
                false => __reducer,
            })
        };
    })
}

fn parse_options(tokens: TokenStream) -> Result<Options> {
    let mut options = Options::default();
    let parser = syn::meta::parser(|meta| {
        let option = meta.path.require_ident()?;
        let variant = match option.to_string().as_str() {
            name @ ("owner" | "service") => {
                let access = if name == "owner" { quote!(Owner) } else { quote!(Service) };
                return match options.access.replace(access) {
                    Some(_) => Err(meta.error("choose one of `owner` and `service`")),
                    None => Ok(()),
                };
            }
            "snapshot" => {
                options.snapshot = true;
                return Ok(());
            }
            "predictable" => {
                options.predictable = true;
                return Ok(());
            }
            "init" => quote!(Init),
            "migrate" => quote!(Migrate),
            "connect" => quote!(Connect),
            "disconnect" => quote!(Disconnect),
            "scheduled" => quote!(Scheduled),
            "tick_ms" => {
                let period: Expr = meta.value()?.parse()?;
                let checked = quote_spanned! {period.span()=>
                    const {
                        const __PERIOD_MS: u32 = #period;
                        const _: () = ::std::assert!(__PERIOD_MS > 0, "`tick_ms` must be 1 or more");
                        __PERIOD_MS
                    }
                };
                quote!(Tick { period_ms: #checked })
            }
            _ => {
                return Err(meta.error(
                    "a reducer takes `owner`, `service`, `snapshot`, `predictable`, `init`, `migrate`, \
                     `connect`, `disconnect`, `scheduled` or `tick_ms = ..`",
                ));
            }
        };
        match options.trigger.replace((option.clone(), variant)) {
            Some((first, _)) => Err(meta.error(format!(
                "choose one of `{first}` and `{option}`; for both, write two reducers"
            ))),
            None => Ok(()),
        }
    });
    parser.parse2(tokens)?;
    Ok(options)
}

/// The name and type of each argument after the context.
fn parse_params(signature: &Signature) -> Result<Vec<(String, &Type)>> {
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
                return Ok((binding.ident.unraw().to_string(), &*param.ty));
            }
            Err(syn::Error::new_spanned(
                input,
                "clients see this argument, so give it a plain name",
            ))
        })
        .collect()
}
