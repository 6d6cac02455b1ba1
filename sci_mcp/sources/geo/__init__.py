"""NCBI's Gene Expression Omnibus."""
