"""What the policy says about one thing that a call wants."""

from dataclasses import dataclass
from typing import Literal

Action = Literal["allow", "ask", "deny"]
Kind = Literal["tool", "host", "read", "write"]


@dataclass(frozen=True)
class Decision:
    action: Action
    kind: Kind
    subject: str
    rule: str
    """The key and entry that decided, such as `files.deny = ".env*"`."""
    origin: str = "built-in defaults"
    """The file that states the rule."""
    hint: str = ""
    """How the person can change the answer."""
