//! The Rust values that may stand for an index's key, or for its first columns.

use std::fmt::Debug;

use worldkeep_schema::{Data, put_bytes};

/// A key of type `K`: the value, a reference to it, or a `&str` for a `String`.
#[diagnostic::on_unimplemented(
    message = "this index has keys of type `{K}`, not `{Self}`",
    note = "give a key of several columns as a tuple, in the index's order"
)]
pub trait Key<K>: Debug {
    #[doc(hidden)]
    fn encode_key(&self, out: &mut Vec<u8>);
}

/// Values for the first one or more of the columns `K`: a tuple, or the first column's value alone.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not the start of a key with the columns `{K}`",
    note = "give the first column's value, or a tuple of the first few in the index's order"
)]
pub trait Prefix<K> {
    #[doc(hidden)]
    fn encode_prefix(&self, out: &mut Vec<u8>);
}

impl<K: Data + Debug> Key<K> for K {
    #[inline]
    fn encode_key(&self, out: &mut Vec<u8>) {
        self.encode(out);
    }
}

impl<K: Data + Debug> Key<K> for &K {
    #[inline]
    fn encode_key(&self, out: &mut Vec<u8>) {
        K::encode(self, out);
    }
}

impl Key<String> for &str {
    #[inline]
    fn encode_key(&self, out: &mut Vec<u8>) {
        put_bytes(out, self.as_bytes());
    }
}

/// Implements [`Prefix`] for each leading part of one tuple of columns.
macro_rules! prefixes {
    ($first:ident $($rest:ident)*) => {
        impl<$first: Data, $($rest),*> Prefix<($first, $($rest),*)> for $first {
            #[inline]
            fn encode_prefix(&self, out: &mut Vec<u8>) {
                self.encode(out);
            }
        }

        impl<$first: Data, $($rest),*> Prefix<($first, $($rest),*)> for &$first {
            #[inline]
            fn encode_prefix(&self, out: &mut Vec<u8>) {
                $first::encode(self, out);
            }
        }

        impl<$($rest),*> Prefix<(String, $($rest),*)> for &str {
            #[inline]
            fn encode_prefix(&self, out: &mut Vec<u8>) {
                put_bytes(out, self.as_bytes());
            }
        }

        prefixes!([$first] $($rest)*);
    };
    ([$($given:ident)+] $next:ident $($rest:ident)*) => {
        impl<$($given: Data,)+ $next: Data, $($rest),*> Prefix<($($given,)+ $next, $($rest),*)>
            for ($($given,)+ $next)
        {
            #[inline]
            fn encode_prefix(&self, out: &mut Vec<u8>) {
                self.encode(out);
            }
        }

        prefixes!([$($given)+ $next] $($rest)*);
    };
    ([$($given:ident)+]) => {};
}

prefixes!(A);
prefixes!(A B);
prefixes!(A B C);
prefixes!(A B C D);
prefixes!(A B C D E);
prefixes!(A B C D E F);
prefixes!(A B C D E F G);
prefixes!(A B C D E F G H);
