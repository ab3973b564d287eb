"""Reading text as people really save it: any Unicode form, or a legacy code page."""

import codecs
import re
import stat
from pathlib import Path
from typing import NamedTuple

from oracle_mcp.core.errors import BadInput, NotFound, TooLarge
from oracle_mcp.core.permissions import remedy_for

MAX_USER_FILE_BYTES = 5_000_000

_SAMPLE_BYTES = 8192
# UTF-32 comes first because its little-endian mark starts with UTF-16's.
_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32-le"),
    (codecs.BOM_UTF32_BE, "utf-32-be"),
    (codecs.BOM_UTF8, "utf-8"),
    (codecs.BOM_UTF16_LE, "utf-16-le"),
    (codecs.BOM_UTF16_BE, "utf-16-be"),
)
# Bell, backspace, white space, DOS's end mark and escape all occur in real text.
_NOT_CONTROL = bytes([*range(7, 14), 26, 27, *range(32, 256)])
# In order of preference, where the evidence is even.
_CODE_PAGES = (
    *("cp1250", "cp1252", "cp1251", "cp932", "gb18030", "euc_jp", "cp949", "big5", "koi8_r", "cp866"),
    *("cp1253", "cp1254", "cp1255", "cp1256", "cp1257", "cp874", "iso8859_2", "mac_roman", "cp850"),
)


class Decoded(NamedTuple):
    text: str
    """Without the byte order mark, and with its line ends as they were."""
    encoding: str
    """A Python codec's name."""
    bom: bool = False
    guessed: bool = False


def decode(data: bytes) -> Decoded | None:
    """The text in `data`, or None if it is binary."""
    for mark, encoding in _MARKS:
        if data.startswith(mark):
            return _marked(data[len(mark) :], encoding)
    if b"\0" in data:
        return _unmarked_wide(data)
    sample = data[:_SAMPLE_BYTES]
    controls = len(sample.translate(None, _NOT_CONTROL))
    if controls > 2 and controls * 10 > len(sample):
        return None
    try:
        return Decoded(data.decode(), "utf-8")
    except UnicodeDecodeError:
        return None if controls * 100 > len(sample) else _damaged_utf8(data) or _legacy(data)


def read_user_file(path: Path, max_bytes: int = MAX_USER_FILE_BYTES) -> Decoded:
    """Read a file that a person wrote, such as a config file, or raise an error that names the cause."""
    try:
        status = path.stat()
        if not stat.S_ISREG(status.st_mode):
            what = "a folder" if stat.S_ISDIR(status.st_mode) else "a pipe, socket or device"
            raise BadInput(f"{path} is {what}, not a file.", "Put a text file there.")
        if status.st_size > max_bytes:
            raise TooLarge(f"{path} has {status.st_size:,} bytes; the limit is {max_bytes:,}.", "Shorten it.")
        decoded = decode(path.read_bytes())
    except FileNotFoundError:
        raise NotFound(f"{path} does not exist.", "Check the path.") from None
    except (OSError, ValueError) as error:
        cause = getattr(error, "strerror", None) or error
        remedy = remedy_for(path) if isinstance(error, PermissionError) else None
        raise BadInput(
            f"{path} cannot be read: {cause}.", remedy or "Check the path and its permissions."
        ) from None
    if decoded is None:
        raise BadInput(f"{path} holds binary data, not text.", "Save it as UTF-8 text.")
    return decoded


def _strictly(data: bytes, encoding: str) -> str | None:
    try:
        return data.decode(encoding)
    except (ValueError, LookupError):
        return None


def _marked(body: bytes, encoding: str) -> Decoded | None:
    text = _strictly(body, encoding)
    damaged = text is None
    if text is None:
        text = body.decode(encoding, "replace")
        if text.count("\ufffd") > 1 + len(text) // 20 or not _reads_as_text(text):
            return None
    return None if "\0" in text else Decoded(text, encoding, bom=True, guessed=damaged)


def _reads_as_text(text: str) -> bool:
    visible = "".join(text[:_SAMPLE_BYTES].split())
    return visible.isprintable() or sum(not char.isprintable() for char in visible) * 100 <= len(visible)


def _unmarked_wide(data: bytes) -> Decoded | None:
    """UTF-16 or UTF-32 without a mark. Only the right byte order shows ASCII, if only spaces and breaks."""
    best, best_share = None, 0.0
    for encoding in ("utf-32-le", "utf-32-be", "utf-16-le", "utf-16-be"):
        text = _strictly(data, encoding)
        if not text or "\0" in text or not _reads_as_text(text):
            continue
        sample = text[:_SAMPLE_BYTES]
        share = len(sample.encode("ascii", "ignore")) / len(sample)
        if share > best_share and (share > 0.6 or "\n" in sample or " " in sample):
            best, best_share = Decoded(text, encoding, guessed=True), share
    return best


def _damaged_utf8(data: bytes) -> Decoded | None:
    text = data.decode(errors="replace")
    broken = text.count("\ufffd")
    intact = len(text) - len(text.encode("ascii", "ignore")) - broken
    return Decoded(text, "utf-8", guessed=True) if intact >= 2 * broken else None


def _legacy(data: bytes) -> Decoded | None:
    declared = re.search(rb"""(?:coding[:=]|charset[= ]) ?["']?([\w-]+)""", data[:512])
    if declared and (text := _strictly(data, name := declared[1].decode())) and _keeps_ascii(name):
        return Decoded(text, codecs.lookup(name).name, guessed=True)
    for encoding in _likely_code_pages(data):
        text = _strictly(data, encoding)
        if text and _reads_as_text(text):
            return Decoded(text, encoding, guessed=True)
    return None


def _keeps_ascii(encoding: str) -> bool:
    return _strictly(b"coding\\n", encoding) == "coding\\n"


def _likely_code_pages(data: bytes) -> list[str]:
    # The ASCII lines of a source file say nothing about its code page, and drown the lines that do.
    evidence = b"\n".join([line for line in data.splitlines() if not line.isascii()][:200])
    if _looks_western(evidence):
        return ["cp1252"]
    from charset_normalizer import from_bytes

    matches = from_bytes(evidence, threshold=0.6, cp_isolation=list(_CODE_PAGES), preemptive_behaviour=False)
    scores = {
        encoding: match.chaos - match.coherence / 4 + _CODE_PAGES.index(encoding) / 250
        for match in matches
        for encoding in match.could_be_from_charset
        if encoding in _CODE_PAGES
    }
    return [*sorted(scores, key=scores.__getitem__), "cp1252", "latin-1"]


def _looks_western(evidence: bytes) -> bool:
    """Detectors misjudge a few accents among ASCII, which is the commonest case."""
    text = _strictly(evidence[:_SAMPLE_BYTES], "cp1252")
    # Other code pages, read as this one, show long accented runs, symbols inside words or rare letters.
    foreign = r"[^\0-\x7f]{4}|[À-ÿ]{3}|[a-z][¡-©«¬¯±³µ-¹¼-¿†‡ˆ‰‹›€][a-zÀ-ÿ]|[ƒ‚ðýþÐÝÞšžŠŽŸ]|[a-z][ŽÀ-Þ]"
    return text is not None and not re.search(foreign, text)
