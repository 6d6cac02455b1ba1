"""Resolves accessions and names to UniProt entries, and describes them."""
