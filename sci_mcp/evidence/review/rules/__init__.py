"""Every rule that a review runs, one family a file."""

from sci_mcp.evidence.case import Rule
from sci_mcp.evidence.methods.rules import RULES as METHOD_RULES
from sci_mcp.evidence.review.filed import filed_findings
from sci_mcp.evidence.review.rules import analyses, citations, files, genes, members, numbers, work

RULES: list[Rule] = [
    *METHOD_RULES,
    work.unsupported_step,
    work.failed_run,
    work.stale_result,
    work.imported_work,
    files.missing_file,
    files.blank_figure,
    numbers.numbers,
    numbers.statistics,
    genes.gene_statements,
    members.model_members,
    analyses.untraced_analysis,
    citations.citations,
    filed_findings,
]
