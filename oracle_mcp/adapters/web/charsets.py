"""Decodes a page as a browser would: by its mark, its header, its own declaration, or else a guess."""

import codecs
import re
from collections.abc import Iterator

from oracle_mcp.core.text import decode

_MARKS = (codecs.BOM_UTF8, codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE, codecs.BOM_UTF32_BE)
_PRESCAN_BYTES = 32_768
_IN_HEADER = r"""(?i)charset\s*=\s*["']?([\w.:-]+)"""
_IN_PAGE = r"""(?i)<(?:meta\s[^<>]*?charset|\?xml\s[^<>]*?encoding)\s*=\s*["']?\s*([\w.:-]+)"""
_SUPERSETS = {"gbk": "gb18030", "euc_jp": "euc_jis_2004", "iso2022_jp": "iso2022_jp_ext"}
# Browsers refuse these, but their text is plain enough.
_BEYOND_BROWSERS = r"utf-32(le|be)?|(cp|ibm)\d+|iso-2022-kr|hz-gb-2312|euc-?jis-?2004"


def text_of(body: bytes, content_type: str, *, markup: bool) -> tuple[str, list[str]] | None:
    """The text and warnings, or None if it is binary."""
    warnings = []
    for label, in_page in () if body.startswith(_MARKS) else _labels(body, content_type, markup):
        if not (codec := _codec(label)):
            warnings.append(f"The page declares the unknown charset {label[:40]}.")
            continue
        # A declaration that could be read as ASCII is not in a wide encoding.
        codec = "utf-8" if in_page and codec.startswith("utf-") else codec
        text = body.decode(codec, "replace")
        if "\0" in text and decode(body) is None:
            return None
        if "\ufffd" in text and text.encode(codec, "replace") != body:
            warnings.append(f"Some bytes are not valid {label}; they are shown as U+FFFD.")
        return text, warnings
    if (decoded := decode(body)) is None:
        return None
    return decoded.text, warnings + [f"Its charset was guessed: {decoded.encoding}."] * decoded.guessed


def _labels(body: bytes, content_type: str, markup: bool) -> Iterator[tuple[str, bool]]:
    if found := re.search(_IN_HEADER, content_type):
        yield found[1], False
    start = re.sub(r"(?s)<!--.*?(-->|$)", "", body[:_PRESCAN_BYTES].decode("latin-1")) if markup else ""
    if found := re.search(_IN_PAGE, start):
        yield found[1], True


def _codec(label: str) -> str | None:
    import webencodings  # type: ignore[import-untyped]

    known = webencodings.lookup(label)
    if known and known.name not in ("replacement", "x-user-defined"):
        name = str(known.codec_info.name)
        return _SUPERSETS.get(name, name)
    try:
        return codecs.lookup(label).name if re.fullmatch(_BEYOND_BROWSERS, label.lower()) else None
    except LookupError:
        return None
