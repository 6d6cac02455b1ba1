"""Short forms for messages."""

from collections.abc import Iterable


def brief(text: str, most: int = 60) -> str:
    text = " ".join(text[: most * 4].split())
    return text if len(text) <= most else text[: most - 1] + "…"


def some(names: Iterable[str], most: int = 6) -> str:
    """The first few, and how many more there are."""
    every = list(names)
    more = f" and {len(every) - most} more" if len(every) > most else ""
    return ", ".join(brief(name) for name in every[:most]) + more


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"
