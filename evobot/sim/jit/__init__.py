"""Numba extensions: decorators, native structs, SIMD vectors and calls by address. See docs/native.md."""
