//! Writes what a reducer calls: `ctx.db.table()`, a method for each index, and column constants.

use proc_macro2::TokenStream;
use quote::{format_ident, quote};
use syn::ext::IdentExt;

use super::declaration::{Declaration, Grid, Index, IndexKind, TableKind};

pub fn expand(table: &Declaration) -> TokenStream {
    let Declaration { row, visibility, name, .. } = table;
    let (handle, access) = (format_ident!("{row}Table"), format_ident!("{row}Access"));
    let accessor = table.accessor().expect("the declaration was checked");
    let inner = match table.kind {
        TableKind::Event => quote!(::worldkeep_module::Events),
        TableKind::Durable | TableKind::Transient => quote!(::worldkeep_module::Table),
    };
    let indexes = table.indexes.iter().zip(0..).map(|(each, id)| index(table, each, id));
    // An event table's grid only finds its subscribers.
    let searched = table.grid.as_ref().filter(|_| table.kind != TableKind::Event);
    let grid = searched.map(|declared| grid(table, declared));
    let columns = columns(table);
    let handle_doc = format!("The `{name}` table, as one transaction sees it.");
    let access_doc = format!("Import this to call `ctx.db.{accessor}()` from another file.");
    quote! {
        #[doc = #handle_doc]
        #[derive(::std::clone::Clone, ::std::marker::Copy)]
        #visibility struct #handle<'a>(#inner<'a, #row>);

        #[allow(dead_code, private_interfaces)]
        impl<'a> #handle<'a> {
            #(#indexes)*
            #grid
        }

        #[automatically_derived]
        impl<'a> ::std::ops::Deref for #handle<'a> {
            type Target = #inner<'a, #row>;

            #[inline]
            fn deref(&self) -> &Self::Target {
                &self.0
            }
        }

        #[doc = #access_doc]
        #[allow(dead_code)]
        #visibility trait #access<'a> {
            #[doc = #handle_doc]
            fn #accessor(self) -> #handle<'a>;
        }

        #[automatically_derived]
        impl<'a> #access<'a> for ::worldkeep_module::Db<'a> {
            #[inline]
            fn #accessor(self) -> #handle<'a> {
                #handle(#inner::open(self))
            }
        }

        #[allow(dead_code, private_interfaces)]
        impl #row {
            #(#columns)*
        }
    }
}

fn columns(table: &Declaration) -> impl Iterator<Item = TokenStream> {
    let visibility = &table.visibility;
    table.columns.iter().zip(0u16..).map(move |(column, id)| {
        let (name, ty) = (column.ident.unraw().to_string(), &column.ty);
        let constant = format_ident!("{}", name.to_uppercase());
        let doc = format!("The `{name}` column.");
        quote! {
            #[doc = #doc]
            #visibility const #constant: ::worldkeep_module::Column<Self, #ty> =
                ::worldkeep_module::Column::new(#id, #name);
        }
    })
}

fn index(table: &Declaration, index: &Index, id: u16) -> TokenStream {
    let (row, visibility, ident) = (&table.row, &table.visibility, &index.ident);
    let columns = index.columns.iter().map(|&at| &table.columns[at]);
    let (fields, types): (Vec<_>, Vec<_>) = columns.map(|c| (&c.ident, &c.ty)).unzip();
    let names: Vec<_> = fields.iter().map(|field| field.unraw().to_string()).collect();
    let doc = format!("The rows by `{}`.", names.join("`, `"));
    if index.kind == IndexKind::Ordered {
        return quote! {
            #[doc = #doc]
            #[inline]
            #visibility fn #ident(self) -> ::worldkeep_module::Ordered<'a, #row, (#(#types,)*)> {
                ::worldkeep_module::Ordered::new(self.0, #id)
            }
        };
    }
    let (key, label, value) = match (&types[..], &fields[..]) {
        ([ty], [field]) => (quote!(#ty), names.concat(), quote!(__row.#field)),
        _ => (
            quote!((#(#types),*)),
            format!("({})", names.join(", ")),
            quote!((#(&__row.#fields),*)),
        ),
    };
    quote! {
        #[doc = #doc]
        #[inline]
        #visibility fn #ident(self) -> ::worldkeep_module::Unique<'a, #row, #key> {
            ::worldkeep_module::Unique::new(self.0, #id, #label, |__row| {
                ::std::format!("{:?}", #value)
            })
        }
    }
}

fn grid(table: &Declaration, grid: &Grid) -> TokenStream {
    let (row, visibility) = (&table.row, &table.visibility);
    // The macro cannot see the type of a field inside a column; any space id fits a `u64`.
    let (param, space) = match &grid.space {
        None => (None, quote!(0u64)),
        Some(path) if path.len() > 1 => (Some(quote!(space: u64,)), quote!(space)),
        Some(path) => {
            let ty = &table.columns[table.position(&path[0]).expect("the path was checked")].ty;
            (Some(quote!(space: #ty,)), quote!(space))
        }
    };
    let circle = quote!(::worldkeep_module::generated::circle(&#space, x, y, radius));
    quote! {
        /// The rows no further than `radius` from a point, in no particular order.
        #[inline]
        #visibility fn within(self, #param x: f32, y: f32, radius: f32)
            -> ::worldkeep_module::Rows<'a, #row>
        {
            ::worldkeep_module::Rows::within(self.0, #circle)
        }

        /// Up to `count` rows no further than `radius` from a point, nearest first.
        #[inline]
        #visibility fn nearest(self, #param x: f32, y: f32, radius: f32, count: u32)
            -> ::worldkeep_module::Rows<'a, #row>
        {
            ::worldkeep_module::Rows::nearest(self.0, #circle).limit(count)
        }
    }
}
