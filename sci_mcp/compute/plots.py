"""A run's plots: checked, saved as artifacts, and made small enough to show to a model."""

import io
import warnings
from collections.abc import Iterator

from sci_mcp.record import Record
from sci_mcp.record.models import FileUse

PLOTS_FOLDER = "plots"

_SHOWN_PIXELS = 1568  # along the longer side; models scale anything larger down
_SHOWN_BYTES = 1 << 20
_LARGEST_FILE = 32 << 20
_MOST_SHOWN = 6


def as_png(content: bytes, *, to_show: bool = False) -> bytes | None:
    """None for what is not a PNG or JPEG, and for a blank page."""
    from PIL import Image

    try:
        with warnings.catch_warnings():
            warnings.simplefilter("error", Image.DecompressionBombWarning)
            image = Image.open(io.BytesIO(content), formats=["PNG", "JPEG"])
            image.load()
    except (OSError, ValueError, SyntaxError, Image.DecompressionBombError, Image.DecompressionBombWarning):
        return None
    if image.getcolors(1):
        return None
    too_large = to_show and (max(image.size) > _SHOWN_PIXELS or len(content) > _SHOWN_BYTES)
    if image.format == "PNG" and not too_large:
        return content
    copy, side = image.convert("RGBA"), _SHOWN_PIXELS
    while True:
        if to_show:
            copy.thumbnail((side, side))
        copy.save(encoded := io.BytesIO(), "PNG")
        if not to_show or encoded.tell() <= _SHOWN_BYTES:
            return encoded.getvalue()
        side = side * 2 // 3


def to_show(record: Record, wrote: list[FileUse]) -> Iterator[bytes]:
    """The images that a run made: those that it drew, then those that it saved itself."""
    images = [use for use in wrote if use.path.lower().endswith((".png", ".jpg", ".jpeg"))]
    drawn = [use for use in images if f"/{PLOTS_FOLDER}/run-" in use.path]
    saved = [use for use in images if use not in drawn]
    for use in [*drawn, *saved][:_MOST_SHOWN]:
        with record.blobs.open(use.sha256 or "") as stream:
            content = stream.read(_LARGEST_FILE)
        if png := as_png(content, to_show=True):
            yield png
