//! Accounts and transfers: the smallest useful Worldkeep module.
