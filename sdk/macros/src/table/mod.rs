//! Turns a struct into a table: its encoding, its definition and its accessors.

mod accessors;
mod declaration;
mod definition;

use proc_macro2::TokenStream;
use quote::quote;
use syn::{Item, ItemStruct, Result};

use declaration::{Declaration, is_column_attribute};

pub fn expand(options: TokenStream, item: Item) -> TokenStream {
    let Item::Struct(mut row) = item else {
        let message = "`#[table]` goes on a struct; give other types `#[derive(Data)]`";
        let error = syn::Error::new_spanned(&item, message).into_compile_error();
        return quote!(#item #error);
    };
    // The struct is kept after a mistake, so that one error does not become many.
    let generated = generate(options, &row).unwrap_or_else(syn::Error::into_compile_error);
    for field in &mut row.fields {
        field.attrs.retain(|attribute| !is_column_attribute(attribute));
    }
    quote! {
        #[derive(::std::clone::Clone, ::std::fmt::Debug, ::std::cmp::PartialEq)]
        #row
        #generated
    }
}

fn generate(options: TokenStream, row: &ItemStruct) -> Result<TokenStream> {
    let table = Declaration::parse(options, row)?;
    let data = crate::data::expand(&row.clone().into())?;
    let definition = definition::expand(&table);
    let accessors = accessors::expand(&table);
    Ok(quote!(#data #definition #accessors))
}
