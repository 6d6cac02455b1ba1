"""Outside knowledge: the connector engine, GEO, genes, proteins and literature."""
