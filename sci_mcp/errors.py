"""Every failure that a caller can see. Code raises these; the call path turns them into results, once."""

import difflib
import errno
from collections.abc import Iterable
from typing import Any, ClassVar


class SciError(Exception):
    """`message` says what was found and what was expected, `hint` what to do next; `details` join the reply."""

    code: ClassVar[str] = "internal"

    def __init__(self, message: str, hint: str = "", **details: Any) -> None:
        super().__init__(message)
        self.message = message
        self.hint = hint
        self.details = details

    def as_json(self) -> dict[str, Any]:
        return {"error": self.code, "message": self.message, "hint": self.hint, **self.details}


class InvalidInput(SciError):
    code = "invalid_input"


class Denied(SciError):
    code = "denied"


class ApprovalNeeded(SciError):
    code = "approval_needed"


class NotFound(SciError):
    """The thing was looked for and is not there. A look that failed is `Unavailable`."""

    code = "not_found"


class Unavailable(SciError):
    code = "unavailable"


class BadData(SciError):
    code = "bad_data"


class TooLarge(SciError):
    code = "too_large"


class Timeout(SciError):
    code = "timeout"


class CodeFailed(SciError):
    code = "code_failed"


class Gated(SciError):
    code = "gated"


class SandboxUnavailable(SciError):
    code = "sandbox_unavailable"


def from_os_error(error: OSError) -> SciError:
    """Say what the operating system refused in words that lead to a fix."""
    said = f"{error.strerror or error}" + (f": {error.filename}" if error.filename else "")
    match error.errno:
        case errno.ENOSPC | errno.EDQUOT:
            return Unavailable(f"The disk is full ({said}).", "Free some space (`sci-mcp gc` helps) and try again.")
        case errno.EROFS | errno.EACCES | errno.EPERM:
            return Unavailable(f"The file system refused access ({said}).", "Check the folder's permissions.")
        case errno.ENOENT:
            return NotFound(f"{said}.", "Check the path; it is relative to the project.")
        case errno.ENAMETOOLONG | errno.ENOTDIR | errno.EISDIR | errno.EEXIST | errno.ELOOP:
            return InvalidInput(f"That path cannot be used ({said}).", "Name a file, by a path within the project.")
    return Unavailable(f"The operating system reported: {said}.", "Try again; `sci-mcp doctor` checks the set-up.")


def did_you_mean(word: str, choices: Iterable[str]) -> str:
    """A sentence naming the nearest choice, or all of them when none is near."""
    known = sorted(choices)
    if near := difflib.get_close_matches(word[:100], known, n=1, cutoff=0.5):
        return f"Did you mean `{near[0]}`?"
    if not known:
        return "There are none."
    return f"Choose from: {', '.join(known[:30])}{', …' if len(known) > 30 else ''}."
