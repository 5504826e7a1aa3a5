//! Writes a table's schema definition, its registration and its `Row` implementation.

use proc_macro2::TokenStream;
use quote::{quote, quote_spanned};
use syn::ext::IdentExt;
use syn::spanned::Spanned;
use syn::{Expr, ExprLit, Lit, LitStr};

use super::declaration::{Column, Declaration, FieldPath, Grid, Index, IndexKind, TableKind};
use crate::data::as_data;

pub fn expand(table: &Declaration) -> TokenStream {
    let Declaration { row, name, public, row_rules, .. } = table;
    let kind = match table.kind {
        TableKind::Durable => quote!(Durable),
        TableKind::Transient => quote!(Transient),
        TableKind::Event => quote!(Event),
    };
    let columns = table.columns.iter().map(column);
    let indexes = table.indexes.iter().map(index);
    let grid = optional(table.grid.as_ref().map(|declared| grid(table, declared)));
    let numbered = table.columns.iter().any(|column| column.auto_increment);
    let renamed_from = old_name(table.renamed_from.as_ref());
    quote! {
        const _: () = {
            use ::worldkeep_module::{generated as __sdk, schema as __schema};

            const __IS_CLIENT_BUILD: bool = ::worldkeep_module::__is_client_build!();
            const __RULES: &[&str] = __sdk::shipped_rules(__IS_CLIENT_BUILD, &[#(#row_rules),*]);
            static __SLOT: __sdk::Slot = __sdk::Slot::unassigned();

            #[automatically_derived]
            impl ::worldkeep_module::Row for #row {
                const TABLE_NAME: &'static str = #name;
                const HAS_AUTO_INCREMENT: bool = #numbered;

                #[inline]
                fn table_slot() -> &'static __sdk::Slot {
                    &__SLOT
                }
            }

            __sdk::submit! {
                __sdk::Shipped::new(__IS_CLIENT_BUILD, #public, __sdk::TableEntry {
                    origin: ::worldkeep_module::__origin!(),
                    slot: &__SLOT,
                    define: || __schema::TableDef {
                        name: #name.into(),
                        kind: __schema::TableKind::#kind,
                        public: #public,
                        columns: ::std::vec![#(#columns),*],
                        indexes: ::std::vec![#(#indexes),*],
                        grid: #grid,
                        renamed_from: #renamed_from,
                        row_rules: __RULES.iter().map(|&__rule| __rule.into()).collect(),
                    },
                })
            }
        };
    }
}

fn optional(value: Option<TokenStream>) -> TokenStream {
    match value {
        Some(value) => quote!(::std::option::Option::Some(#value)),
        None => quote!(::std::option::Option::None),
    }
}

fn old_name(name: Option<&LitStr>) -> TokenStream {
    optional(name.map(|name| quote!(#name.into())))
}

fn column(column: &Column) -> TokenStream {
    let (name, ty) = (column.ident.unraw().to_string(), as_data(&column.ty));
    let auto_increment = match (column.auto_increment, &column.ty) {
        (true, ty) => quote_spanned!(ty.span()=> __sdk::is_counter::<#ty>()),
        (false, _) => quote!(false),
    };
    let default = optional(column.default.as_ref().map(|value| match value {
        Expr::Lit(ExprLit { lit: Lit::Str(_), .. }) => quote!(#ty::to_bytes(&#value.into())),
        _ => quote_spanned!(value.span()=> #ty::to_bytes(&(#value))),
    }));
    let renamed_from = old_name(column.renamed_from.as_ref());
    let quantum = optional(column.quantum.as_ref().map(|quantum| quote!(#quantum)));
    let latest = optional(column.latest.then(|| quote!(__schema::Latest { quantum: #quantum })));
    quote! {
        __schema::ColumnDef {
            name: #name.into(),
            ty: #ty::data_type(),
            auto_increment: #auto_increment,
            latest: #latest,
            default: #default,
            renamed_from: #renamed_from,
        }
    }
}

fn index(index: &Index) -> TokenStream {
    let name = index.ident.unraw().to_string();
    let kind = match index.kind {
        IndexKind::Primary => quote!(Primary),
        IndexKind::Unique => quote!(Unique),
        IndexKind::Ordered => quote!(Ordered),
    };
    let columns = index.columns.iter().map(|&at| at as u16);
    quote! {
        __schema::IndexDef {
            name: #name.into(),
            kind: __schema::IndexKind::#kind,
            columns: ::std::vec![#(__schema::ColumnId(#columns)),*],
        }
    }
}

fn grid(table: &Declaration, grid: &Grid) -> TokenStream {
    let row = &table.row;
    // The closure makes the compiler check that each path leads somewhere.
    let checked = |check: &str, path: &FieldPath| {
        let names: Vec<_> = path.iter().map(|ident| ident.unraw().to_string()).collect();
        let text = names.join(".");
        let check = syn::Ident::new(check, path.span());
        quote_spanned!(path.span()=> __sdk::#check(#text, |__row: &#row| &__row.#path).into())
    };
    let (x, y, cell) =
        (checked("coordinate_path", &grid.x), checked("coordinate_path", &grid.y), &grid.cell);
    let space = optional(grid.space.as_ref().map(|path| checked("checked_path", path)));
    quote!(__schema::GridDef { x: #x, y: #y, space: #space, cell: #cell })
}
