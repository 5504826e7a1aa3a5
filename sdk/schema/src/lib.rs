//! Types, values and table definitions shared by the engine, modules and clients.
