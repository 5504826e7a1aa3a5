//! Vector kernels, each beside its scalar twin.
