//! The client against a scripted server, in virtual time.

mod receipts;
