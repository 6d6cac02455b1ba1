"""Readers and summaries: bytes in, tables out, no network."""
