"""Genes and proteins."""

from typing import Any, Literal

from pydantic import Field

from sci_mcp.calls import Arguments, Call, tool


class Lookup(Arguments):
    queries: list[str] | None = None
    file: str | None = Field(None, description="Instead of queries: a table.")
    column: str | None = None
    species: str = Field("human", min_length=1, max_length=100)
    save_as: str | None = Field(None, description="Such as results/ids.csv.")


class GeneLookup(Lookup):
    include: list[Literal["summary", "location", "go", "pathways", "orthologs", "sequence"]] = []


class ProteinLookup(Lookup):
    include: list[
        Literal["function", "location", "domains", "variants", "disease", "isoforms", "sequence", "structures"]
    ] = []


@tool("adds", network=True, reviewer=True)
async def gene_lookup(call: Call, args: GeneLookup) -> dict[str, Any]:
    """Resolve gene symbols, aliases, old symbols and HGNC, Entrez, Ensembl or RefSeq ids, mixed. One result an input;
    an ambiguous name lists candidates and picks none. Skill: gene-dossier."""
    from sci_mcp.sources.genes.lookup import COLUMNS, look_up
    from sci_mcp.sources.lookups import look_up_list

    return await look_up_list(call, look_up, COLUMNS, **dict(args))


@tool("adds", network=True, reviewer=True)
async def protein_lookup(call: Call, args: ProteinLookup) -> dict[str, Any]:
    """Describe proteins from UniProt, by accession, isoform, entry name, gene symbol or Ensembl, RefSeq or Entrez id.
    Follows merged accessions. `structures` is PDB and AlphaFold."""
    from sci_mcp.sources.lookups import look_up_list
    from sci_mcp.sources.proteins.lookup import COLUMNS, look_up

    return await look_up_list(call, look_up, COLUMNS, **dict(args))
