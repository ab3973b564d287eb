"""A workspace file as the builder sees it: decoded, with plain line ends and no secrets."""

from dataclasses import dataclass
from functools import cached_property
from hashlib import blake2b

from oracle_mcp.core.secrets import Finding, Redactor
from oracle_mcp.core.text import Decoded, decode
from oracle_mcp.features.context import blocks, media
from oracle_mcp.features.context.reading import BINARY, LeftOut
from oracle_mcp.features.context.receipt import Redaction


@dataclass
class Source:
    path: str
    decoded: Decoded
    text: str
    secrets: list[Finding]

    @cached_property
    def lines(self) -> list[str]:
        return blocks.lines_of(self.text)

    def redactions(self, shown: list[blocks.Range]) -> list[Redaction]:
        found = blocks.findings_within(self.secrets, shown, self.lines)
        return [Redaction(path=self.path, kind=kind, line=line) for kind, line in found]


def source_of(path: str, data: bytes, redactor: Redactor) -> Source:
    decoded = decoded_text(data)
    text, secrets = redactor.redact(blocks.with_plain_line_ends(decoded.text), path)
    return Source(path, decoded, text, secrets)


def decoded_text(data: bytes) -> Decoded:
    decoded = None if media.sniff(data) else decode(data)
    if decoded is None:
        raise LeftOut(BINARY)
    return decoded


def digest_of(data: bytes) -> bytes:
    return blake2b(data, digest_size=12).digest()
