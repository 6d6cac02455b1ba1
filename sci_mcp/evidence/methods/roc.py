"""An AUC that was turned round to lie above one half."""

import re
from collections.abc import Iterator

from sci_mcp.compute.probes.facts import Analysis
from sci_mcp.compute.probes.groups import is_control
from sci_mcp.evidence.claims.numbers import as_number
from sci_mcp.evidence.findings import Finding, Place
from sci_mcp.evidence.methods.work import Fault, Work, method_rule, performance_in, subject_of

_DIRECTION_GIVEN = (
    r"\blower\b|\blow\b|down-?regulat|decreas|\breduced\b|invers|negative(?:ly)? (?:assoc|corr)|negated|revers|flipp"
)
_FIX = 'Fix the direction before seeing the outcomes (pROC: `levels = c(control, case), direction = "<"`) and report that AUC.'


def _is_turned(curve: Analysis) -> bool:
    """Whether pROC counted lower scores as standing for the cases. It may also have taken the cases for controls."""
    options = curve.options
    return (options.get("direction") == ">") == (
        options.get("cases") == options.get("true_cases")
    ) and "direction" in options


def _is_automatic(curve: Analysis) -> bool:
    return curve.options.get("automatic") == "TRUE"


def roc_fault(curve: Analysis) -> Fault | None:
    knows_controls = any(is_control(curve.options.get(side, "")) for side in ("cases", "controls"))
    if curve.auc is None or curve.auc >= 0.5 or not (_is_turned(curve) and _is_automatic(curve) and knows_controls):
        return None
    message = (
        f"roc() chose its own direction and gives an AUC of {1 - curve.auc:.3f}; "
        f"with higher scores standing for `{curve.options['true_cases']}` it is {curve.auc:.3f}."
    )
    return Fault(message, _FIX, "automatic", "warn")


@method_rule("roc_direction")
def roc_direction(work: Work) -> Iterator[Finding]:
    curves = [it for it in work.analyses if it.fact.purpose == "score" and it.fact.auc is not None]
    fixed = [it for it in curves if _is_turned(it.fact) and not _is_automatic(it.fact)]
    # Letting the training data choose the direction, and holding to it afterwards, is the right way.
    last_fixed = max((it.order for it in fixed), default=(0, 0))
    low = [it for it in curves if it not in fixed and (it.fact.auc or 0) < 0.5 and it.order > last_fixed]
    low = [it for it in low if roc_fault(it.fact) or "direction" not in it.fact.options]
    honest = [auc for it in curves if (auc := it.fact.auc or 0) >= 0.5] + [1 - (it.fact.auc or 0) for it in fixed]
    if not low:
        return
    turned = {round(1 - (it.fact.auc or 0), 9): it for it in low}
    reported = [(it.place(), number) for it in work.case.sentences if (number := performance_in(it))]
    stated = [
        (place, auc)
        for place, number in reported
        for auc in turned
        if number.could_be(auc, exact=True)
        and not number.could_be(1 - auc)
        and (
            work.value_nodes.keys()
            and _is_named(work, auc, turned[auc].node)
            or not any(number.could_be(it, exact=True) for it in honest)
        )
    ]
    if work.admits(
        rf"(?:{_DIRECTION_GIVEN})\w*\W+(?:\w+\W+){{0,8}}?(?:score|express|value|level|direction|marker|sign|in\b)"
    ):
        stated = [(place, auc) for place, auc in stated if not _gives_direction(work, place)]
        low = low if stated else []
    for place, auc in dict((auc, (place, auc)) for place, auc in stated).values():
        yield Finding(
            rule="roc_direction",
            level="fail",
            message=f"The AUC of {auc:.3f} is 1 minus the true one: recomputed from the scores and labels of "
            f"{subject_of(turned[auc].fact)} it is {1 - auc:.3f}, so the scores point the wrong way.",
            evidence=[place, turned[auc].place()],
            fix=_FIX,
            about=f"{auc:.3f}",
        )
    if not stated:
        yield from work.findings(
            "roc_direction", [(it, roc_fault(it.fact)) for it in curves if it in low or not roc_fault(it.fact)]
        )


def _is_named(work: Work, auc: float, curve: object) -> bool:
    """Whether a value that was computed from this very curve holds the turned AUC."""
    holders = [name for name, it in work.case.values.items() if abs((as_number(it.value) or -1) - auc) < 5e-3]
    return curve in work.lineage.ancestors(*(work.value_nodes[name] for name in holders), narrow=True)


def _gives_direction(work: Work, place: Place) -> bool:
    sentences = [it for it in work.case.sentences if (it.file, it.line) == (place.file, place.line)]
    return any(re.search(_DIRECTION_GIVEN, f"{it.lead} {it.text}", re.I) for it in sentences)
