"""Secrets known by their own shape: private keys, and tokens with an issuer's prefix."""

import re
from collections.abc import Iterator
from functools import cache

Span = tuple[int, int, str]
"""Where a secret starts and ends, and its kind."""

_KEY_HEADER = re.compile(rb"PRIVATE KEY(?: BLOCK)?-----")
_LONGEST_KEY = 16_384


def private_keys(data: bytes) -> Iterator[Span]:
    if not (edges := list(_KEY_HEADER.finditer(data))):
        return
    base64_line = re.compile(rb"(?<!\\)[A-Za-z0-9+/]{40,}=*")
    for edge, following in zip(edges, [*edges[1:], None], strict=False):
        if b"BEGIN " not in data[max(edge.start() - 24, 0) : edge.start()]:
            continue
        limit = min(following.start() if following else len(data), edge.end() + _LONGEST_KEY)
        footer = data.find(b"-----END ", edge.end(), limit)
        start, end = None, edge.end()
        # Code that only names the header has no base64 after it. Encrypted keys have fields first.
        for line in base64_line.finditer(data, end, limit if footer < 0 else footer):
            if line.start() - end > (300 if start is None else 80):
                break
            start, end = start or line.start(), line.end()
        if start is not None:
            yield start, max(footer, end), "private key"
        elif footer > 0 and re.fullmatch(rb"(?:\s|\\[rn])*+[\w+/=][\w+/=\s\\.]{8,}", data[end:footer]):
            yield end, footer, "private key"


# A kind, the prefixes that its issuer uses, and what follows them.
_TOKENS = (
    ("Anthropic key", "sk-ant-", r"[\w-]{20,}"),
    ("OpenRouter key", "sk-or-", r"[\w-]{20,}"),
    ("API key", "sk-", r"[\w-]{20,}"),
    ("GitHub token", "ghp_ gho_ ghu_ ghs_ ghr_", r"[A-Za-z0-9]{20,}"),
    ("GitHub token", "github_pat_", r"\w{30,}"),
    ("GitLab token", "glpat- glrt- gldt-", r"[\w-]{20,}"),
    ("Slack token", "xoxb- xoxp- xoxa- xoxr- xoxs- xapp-", r"\d[\w-]{16,}"),
    ("Slack webhook", "hooks.slack.com/services/", r"[\w/]{30,}"),
    ("Discord webhook", "discord.com/api/webhooks/", r"\d+/[\w-]{30,}"),
    ("Stripe key", "sk_live_ sk_test_ rk_live_ rk_test_ whsec_", r"[A-Za-z0-9]{16,}"),
    ("AWS key", "AKIA ASIA", r"[A-Z0-9]{16}(?![A-Za-z0-9+])"),
    ("Azure key", "AccountKey= SharedAccessKey=", r"[A-Za-z0-9+/]{40,}=*"),
    ("Google key", "AIza", r"[\w-]{30,}"),
    ("Google token", "ya29. GOCSPX-", r"[\w.-]{24,}"),
    ("Hugging Face token", "hf_", r"[A-Za-z0-9]{30,}"),
    ("Groq key", "gsk_", r"[A-Za-z0-9]{40,}"),
    ("xAI key", "xai-", r"[A-Za-z0-9]{40,}"),
    ("Perplexity key", "pplx-", r"[A-Za-z0-9]{40,}"),
    ("Replicate token", "r8_", r"[A-Za-z0-9]{35,}"),
    ("npm token", "npm_", r"[A-Za-z0-9]{30,}"),
    ("PyPI token", "pypi-AgE", r"[\w-]{40,}"),
    ("Docker token", "dckr_pat_", r"[\w-]{24,}"),
    ("DigitalOcean token", "dop_v1_", r"[a-f0-9]{40,}"),
    ("Shopify token", "shpat_ shpss_", r"[a-f0-9]{32,}"),
    ("SendGrid key", "SG.", r"[\w-]{22}\.[\w-]{40,}"),
    ("Vault token", "hvs.", r"[A-Za-z0-9][\w-]{23,}"),
    ("Oracle token", "oracle_swarm_", r"[\w-]{40,}"),
    ("age key", "AGE-SECRET-KEY-1", r"[A-Z0-9]{50,}"),
    ("JSON web token", "eyJ", r"(?<![_-]eyJ)[\w-]{10,}+\.[\w-]{10,}+\.[\w.-]{10,}"),
)
_RULES = [(kind, prefix.encode(), rest.encode()) for kind, names, rest in _TOKENS for prefix in names.split()]
# A prefix counts at the start of a word, or after an escape such as `\n` or `%20`.
_INSIDE_WORD = rb"(?<=[A-Za-z0-9])(?<!\\[nrt])(?<!%[0-9A-F]{2})"


@cache
def _token_scans() -> list[tuple[re.Pattern[bytes], list[tuple[int, str, bytes, bytes]]]]:
    """One scan for each anchor character, with the rules that a hit may satisfy."""
    groups: dict[bytes, list[tuple[int, str, bytes, bytes]]] = {}
    for kind, prefix, rest in _RULES:
        at = next(index for index, byte in enumerate(prefix) if byte in b"_-.AJ")
        groups.setdefault(prefix[at : at + 1], []).append((at, kind, prefix, rest))
    scans = []
    for anchor, rules in groups.items():
        pattern = re.escape(anchor)
        if anchor == b"A":
            pattern += b"(?=%b)" % b"|".join(prefix[at + 1 : at + 4] for at, _, prefix, _ in rules)
        else:
            # Checking the two characters before first turns most hits away cheaply.
            pairs = sorted({prefix[at - 2 : at] for at, _, prefix, _ in rules})
            pattern += b"(?<=[%b][%b].)" % (
                bytes(pair[0] for pair in pairs),
                bytes(pair[1] for pair in pairs),
            )
            pattern += rb"(?<=(?:%b).)(?=[\w./-]{20})" % b"|".join(pairs)
        scans.append((re.compile(pattern), rules))
    return scans


def tokens(data: bytes) -> Iterator[Span]:
    for scan, rules in _token_scans():
        position = 0
        while hit := scan.search(data, position):
            position = hit.end()
            for offset, kind, prefix, rest in rules:
                start = hit.start() - offset
                if start < 0 or not data.startswith(prefix, start):
                    continue
                body = re.compile(rest).match(data, start + len(prefix))
                if body and not (start and re.compile(_INSIDE_WORD).match(data, start)):
                    position = body.end()
                    # `sk-` and `hvs.` also begin names made of words, such as CSS classes.
                    if prefix not in (b"sk-", b"hvs.") or not _is_words(body[0]):
                        yield body.start() if prefix.endswith((b"=", b"/")) else start, position, kind
                    break


def _is_words(body: bytes) -> bool:
    return all(len(word) < 16 and word.islower() and word.isalpha() for word in re.split(rb"[_-]+", body))
