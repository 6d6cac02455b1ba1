"""The web pages that GEO sends, with status 200, where data was asked for."""

import re
from contextlib import suppress
from time import strftime, strptime

from sci_mcp.errors import NotFound, SciError, Unavailable

_PAGE = re.compile(
    rb"\s*(<\?xml[^>]*>\s*)?(<!--.*?-->\s*)?<(!doctype\s+html|html|head|body)\b", re.IGNORECASE | re.DOTALL
)
_DATE = r"\s+on\s+([A-Z][a-z]{2})[a-z]*\.? (\d{1,2}), (\d{4})"


def is_page(head: bytes) -> bool:
    return _PAGE.match(head[:4096].removeprefix(b"\xef\xbb\xbf")) is not None


def refusal(name: str, page: bytes) -> SciError:
    """What a page says about the record `name`. None of its own words are passed on."""
    source = page[:500_000].decode(errors="replace")
    text = " ".join(re.sub(r"<[^<>]*>|&nbsp;", " ", source).split())
    if "is currently private" in text:
        released = _date("released", text)
        when = f", to be released on {released}" if released else ""
        hint = "Private records cannot be downloaded. If you have the files, use `dataset_add`."
        return NotFound(f"{name} is private{when}.", hint, reason="private", release_date=released)
    if "deleted by the GEO staff" in text:
        deleted = _date("staff", text)
        message = f"{name} was withdrawn: GEO deleted it{f' on {deleted}' if deleted else ''}."
        return NotFound(message, "`geo_search` may find a record that replaces it.", reason="withdrawn")
    if "Could not find a public or private accession" in text:
        hint = "Check the accession. A record that is not yet released can get this answer too."
        return NotFound(f"{name} is unknown to GEO.", hint, reason="unknown")
    if re.search("captcha|checking your browser", source, re.IGNORECASE):
        message = f"NCBI answered with a bot check (a CAPTCHA page) instead of {name}. That says nothing of the record."
        hint = "Try again later, or download the file in a browser and use `dataset_add`."
        return Unavailable(message, hint, reason="bot_check")
    if re.search("Object not found|Error 404|404 Not Found", text, re.IGNORECASE):
        message = f"{name} was not found: what came instead is the server's 404 error page."
        return NotFound(message, "`geo_search` with the accession lists its files.", reason="not_found")
    return Unavailable(f"An HTML web page came instead of {name}.", "Try again later.", reason="web_page")


def _date(after: str, text: str) -> str | None:
    if found := re.search(after + _DATE, text):
        with suppress(ValueError):
            return strftime("%Y-%m-%d", strptime(" ".join(found.groups()), "%b %d %Y"))
    return None
