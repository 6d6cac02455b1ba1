"""A logistic model whose classes separate, and what was built on it."""

import re
from collections.abc import Iterator

from sci_mcp.compute.probes.facts import Analysis, Method
from sci_mcp.evidence.findings import Finding
from sci_mcp.evidence.lineage import FIGURE_SUFFIXES
from sci_mcp.evidence.methods.work import Fault, Work, distinct, method_rule, subject_of

_ADMITTED = r"separat(?:ion|es?|ed|ing|ble)\b|did not converge|non-?convergen"
_BUILT_ON_IT = r"nomogram|calibrat|odds ratio|decision.curve"
_FIX = "Draw no nomogram, calibration or odds ratio from it. Report the separation, or use a penalised or Firth fit."


def separation_fault(analysis: Analysis) -> Fault | None:
    if not analysis.separated:
        return None
    if analysis.recovered:
        message = f"Every fitted probability in {subject_of(analysis)} is 0 or 1, as when a logistic model separates."
        return Fault(message, _FIX, "fit", "warn")
    return Fault(
        f"{subject_of(analysis)} shows complete separation of its {analysis.n_samples} samples: "
        "the coefficients have no finite estimate, so they and their standard errors are arbitrary.",
        _FIX,
        "fit",
    )


@method_rule("separation")
def separation(work: Work) -> Iterator[Finding]:
    """Trying such a fit, and saying so, is the honest course. Drawing from it is not."""
    # Among many resamples or single genes, some will separate.
    fits = [it for it in work.analyses if it.fact.separated and work.times_called(it) == 1]
    drawn = [it for it in work.seen(Method) if it.fact.ok and float(it.fact.options.get("concordance", 0)) >= 1]
    if not fits and not drawn:
        return
    results = work.results_of(it.node for it in (*fits, *drawn))
    figures = [it for it in results if (it.file or "").lower().endswith(FIGURE_SUFFIXES)]
    claimed = [it for it in work.case.asserts(_BUILT_ON_IT) if not it.is_heading and not re.search(_ADMITTED, it.text)]
    is_admitted = work.admits(_ADMITTED) and bool(
        work.case.mentions(r"(?:complete|perfect|quasi)\w*\W+separat|separation|separates|converge")
        or not work.case.documents
    )
    has_sound_fit = any(it.fact.purpose in ("fit", "tuning") and not it.fact.separated for it in work.analyses)
    is_drawn = any(it.node in work.live for it in drawn) or any(
        re.search(_BUILT_ON_IT, it.file or "", re.I) for it in figures
    )
    is_used = is_drawn or bool(claimed and (figures or (not is_admitted and (results or not has_sound_fit))))
    if not is_used and (is_admitted or not results):
        return
    live = [it for it in fits if it.node in work.live] or fits
    fault = separation_fault(live[-1].fact if live else Analysis(purpose="fit", source="lrm", separated=True))
    assert fault
    places = [
        *(it.place() for it in (*live[-2:], *drawn[-2:])),
        *(figures or results)[:4],
        *(it.place() for it in claimed[:1]),
    ]
    yield Finding(
        rule="separation",
        level="fail" if is_used else "warn",
        message=fault.message,
        evidence=distinct(places),
        fix=fault.fix,
        about=fault.about,
    )
