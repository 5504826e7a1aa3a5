//! Writes the `Data` implementation of a struct or an enum.

use proc_macro2::{TokenStream, TokenTree};
use quote::{ToTokens, format_ident, quote, quote_spanned};
use syn::ext::IdentExt;
use syn::spanned::Spanned;
use syn::{DataEnum, DeriveInput, Fields, Ident, Member, Result, Type, parse_quote};

use crate::require;

/// The bodies of the trait's three methods.
struct Bodies {
    data_type: TokenStream,
    encode: TokenStream,
    decode: TokenStream,
}

pub fn expand(input: &DeriveInput) -> Result<TokenStream> {
    let ident = &input.ident;
    let Bodies { data_type, encode, decode } = match &input.data {
        syn::Data::Struct(data) => of_struct(ident, &data.fields)?,
        syn::Data::Enum(data) => of_enum(ident, data)?,
        syn::Data::Union(_) => {
            return Err(syn::Error::new_spanned(ident, "a union cannot be `Data`; use an enum"));
        }
    };
    let mut generics = input.generics.clone();
    for param in generics.type_params_mut() {
        param.bounds.push(parse_quote!(::worldkeep_module::Data));
    }
    let (params, arguments, bounds) = generics.split_for_impl();
    let roles = inherited_roles(input);
    Ok(quote! {
        #roles

        #[automatically_derived]
        impl #params ::worldkeep_module::Data for #ident #arguments #bounds {
            fn data_type() -> ::worldkeep_module::schema::Type {
                #data_type
            }

            #[inline]
            fn encode(&self, __out: &mut ::std::vec::Vec<u8>) {
                #encode
            }

            #[inline]
            fn decode(
                __reader: &mut ::worldkeep_module::schema::Reader<'_>,
            ) -> ::std::result::Result<Self, ::worldkeep_module::schema::DecodeError> {
                #decode
            }
        }
    })
}

/// A newtype is stored as its field, so it may be a counter or a coordinate if its field may.
fn inherited_roles(input: &DeriveInput) -> Option<TokenStream> {
    let syn::Data::Struct(data) = &input.data else { return None };
    let inner = newtype_field(&data.fields)?;
    let roles = [quote!(Counter), quote!(Coordinate)].map(|role| {
        let role = quote!(::worldkeep_module::generated::#role);
        let (ident, mut generics) = (&input.ident, input.generics.clone());
        // Without the `for`, a bound that does not hold would be an error here and not at its use.
        generics.make_where_clause().predicates.push(parse_quote!(for<'__any> #inner: #role));
        let (params, arguments, bounds) = generics.split_for_impl();
        quote! {
            #[diagnostic::do_not_recommend]
            impl #params #role for #ident #arguments #bounds {}
        }
    });
    Some(quote!(#(#roles)*))
}

fn newtype_field(fields: &Fields) -> Option<&Type> {
    match fields {
        Fields::Unnamed(tuple) if tuple.unnamed.len() == 1 => Some(&tuple.unnamed[0].ty),
        _ => None,
    }
}

/// `<ty as Data>`, placed so that an unmet bound points at the author's type.
pub fn as_data(ty: &Type) -> TokenStream {
    quote_spanned!(ty.span()=> <#ty as ::worldkeep_module::Data>)
}

fn of_struct(ident: &Ident, fields: &Fields) -> Result<Bodies> {
    require!(!fields.is_empty(), ident, "a stored struct needs at least one field");
    let Parts { described, pattern, encode, decode } = parts(ident, fields)?;
    let data_type = match newtype_field(fields).map(as_data) {
        Some(inner) => quote!(#inner::data_type()),
        None => {
            let name = ident.unraw().to_string();
            quote!(::worldkeep_module::schema::Type::Struct { name: #name.into(), fields: #described })
        }
    };
    Ok(Bodies {
        data_type,
        encode: quote!(let Self #pattern = self; #encode),
        decode: quote!(::std::result::Result::Ok(Self #decode)),
    })
}

fn of_enum(ident: &Ident, data: &DataEnum) -> Result<Bodies> {
    require!(!data.variants.is_empty(), ident, "a stored enum needs at least one variant");
    require!(data.variants.len() <= u16::MAX.into(), ident, "a stored enum's tag must fit a u16");
    let (mut variants, mut encode_arms, mut decode_arms) = (Vec::new(), Vec::new(), Vec::new());
    for (variant, tag) in data.variants.iter().zip(0..=u16::MAX) {
        let Parts { described, pattern, encode, decode } = parts(ident, &variant.fields)?;
        let (case, name) = (&variant.ident, variant.ident.unraw().to_string());
        variants.push(quote! {
            ::worldkeep_module::schema::Variant { name: #name.into(), fields: #described }
        });
        encode_arms.push(quote! {
            Self::#case #pattern => { ::worldkeep_module::Data::encode(&#tag, __out); #encode }
        });
        decode_arms.push(quote!(#tag => ::std::result::Result::Ok(Self::#case #decode),));
    }
    let name = ident.unraw().to_string();
    Ok(Bodies {
        data_type: quote! {
            ::worldkeep_module::schema::Type::Enum {
                name: #name.into(),
                variants: ::std::vec![#(#variants),*],
            }
        },
        encode: quote!(match self { #(#encode_arms)* }),
        decode: quote! {
            match <u16 as ::worldkeep_module::Data>::decode(__reader)? {
                #(#decode_arms)*
                _ => ::std::result::Result::Err(
                    ::worldkeep_module::schema::DecodeError::Invalid("enum tag"),
                ),
            }
        },
    })
}

/// The code for the fields of one struct or variant. Braces serve all three shapes of fields.
struct Parts {
    described: TokenStream,
    pattern: TokenStream,
    encode: TokenStream,
    decode: TokenStream,
}

fn parts(owner: &Ident, fields: &Fields) -> Result<Parts> {
    for field in fields {
        require!(
            !mentions(field.ty.to_token_stream(), owner),
            &field.ty,
            "`{owner}` cannot contain itself; keep the parts in a table and link them by id"
        );
    }
    let members: Vec<_> = fields.members().collect();
    let names = members.iter().map(|member| match member {
        Member::Named(ident) => ident.unraw().to_string(),
        Member::Unnamed(position) => position.index.to_string(),
    });
    let types: Vec<_> = fields.iter().map(|field| as_data(&field.ty)).collect();
    let values: Vec<_> = (0..fields.len()).map(|at| format_ident!("__field{at}")).collect();
    Ok(Parts {
        described: quote! {
            ::std::vec![#(::worldkeep_module::schema::Field::new(#names, #types::data_type())),*]
        },
        pattern: quote!({ #(#members: #values),* }),
        encode: quote!(#(#types::encode(#values, __out);)*),
        decode: quote!({ #(#members: #types::decode(__reader)?),* }),
    })
}

/// Whether a type names `owner` directly. A path such as `other::Owner` is taken as another type.
fn mentions(ty: TokenStream, owner: &Ident) -> bool {
    let mut in_path = false;
    ty.into_iter().any(|token| {
        let found = match &token {
            TokenTree::Ident(ident) => !in_path && (ident == owner || ident == "Self"),
            TokenTree::Group(group) => mentions(group.stream(), owner),
            _ => false,
        };
        in_path = matches!(token, TokenTree::Punct(punct) if punct.as_char() == ':');
        found
    })
}
