"""Recordings, corpora and their splits, in memory. Nothing here reads a file or imports JAX."""
