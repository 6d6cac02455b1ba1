"""Resolves names and identifiers to genes, and never picks between equals."""
