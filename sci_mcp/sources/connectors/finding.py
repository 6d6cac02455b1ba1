"""Ranks operations for a need in plain words, by BM25 over what their manifests say."""

import math
import re
from collections import Counter

from sci_mcp.sources.connectors.manifest import Manifest, Operation

_K1, _B = 1.2, 0.75
_ENDING = re.compile(r"(?<=\w{3})(ations?|ings?|ies|ions?|ed|es|s|e|y)$")


def ranked(need: str, manifests: list[Manifest]) -> list[str]:
    """The full names of the operations that share a word with `need`, the best first."""
    texts = {name: _words_of(name, it, manifest) for manifest in manifests for name, it in manifest.offered().items()}
    if not texts:
        return []
    usual_length = sum(words.total() for words in texts.values()) / len(texts)
    scores: Counter[str] = Counter()
    for word in set(_words(need)):
        holders = [name for name, words in texts.items() if word in words]
        rarity = math.log(1 + (len(texts) - len(holders) + 0.5) / (len(holders) + 0.5))
        for name in holders:
            count, length = texts[name][word], texts[name].total() / usual_length
            scores[name] += rarity * count * (_K1 + 1) / (count + _K1 * (1 - _B + _B * length))
    return sorted(scores, key=lambda name: (-scores[name], name))


def _words_of(name: str, operation: Operation, manifest: Manifest) -> Counter[str]:
    described = (parameter.description for parameter in operation.parameters.values())
    texts = (name, manifest.title, manifest.keywords, operation.summary, operation.keywords, *described)
    return Counter(_words(" ".join(texts)))


def _words(text: str) -> list[str]:
    return [_ENDING.sub("", word) for word in re.findall(r"[a-z0-9]+", text.lower())]
