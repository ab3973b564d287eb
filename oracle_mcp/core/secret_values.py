"""Secrets known by their place: after a name such as `password`, in a URL, or in a header."""

import re
from collections.abc import Iterator

from oracle_mcp.core.secret_keys import Span

MARK = "[REDACTED]"

_URL_PASSWORD = re.compile(rb"://[^\s:/?#\"'`<>]{0,128}+:([^\s/\"'`<>]{1,256})@[\w\[$%{]")
_AUTHORIZATION = re.compile(rb"b(?:earer|asic) ([\w.~+/-]{16,}+=*)")
# Alone, `key` and `pass` mostly mean something else.
_KEY = b"|".join(
    b"(?<=%bkey)|(?<=%b[_.-]key)" % (word, word)
    for word in b"api secret access private auth signing encryption master".split()
)
_PASS = rb"(?<=(?:db|ql|pg)[_.]pass)|(?<=(?:user|dmin|root|ault|auth|smtp|mail|edis)[_.]pass)"
# The ends of names, in lower case, that are followed by a value.
_NAME_ENDS = [
    (kind, re.compile(word + rb"""(?=["'`\\\] \t]{0,40}+[:=>]|["'], ?["'])"""))
    for kind, word in (
        ("password", rb"p(?:ass(?:word|wd|phrase|%b)|wd(?<=[\w;]pwd))" % _PASS),
        ("secret", rb"cret(?<=secret)(?:_key_base)?"),
        ("secret", rb"k(?:en(?<=token)|ey(?:%b))" % _KEY),
    )
]
# The patterns below are compiled on first use, which most texts never reach.
_VALUE = (
    rb"""(?:(?:\\?["'`])?\]?[ \t]{0,40}+(?:: ?[\w\[\]&| ]{3,24}?(?==))?(?:=>|:=|[:=])[ \t]{0,40}+"""
    rb"""|(?<=[A-Z])["'], ?(?=["'][^"'\n]{4,200}["'] ?\)))"""  # define('DB_PASSWORD', '...')
    rb"""(?:[bru@]?(\\?["'`])(?P<quoted>[^\r\n]{0,2048}?)(?<!\\)\1"""
    rb"""|(?P<bare>[^\s"'`,;&<>(){}\[\]=:][^\s"'`,;&<]{3,}+))"""
    rb"""|>(?P<element>[^\s<>]{4,2048}+)(?=</\w)"""
)
_REFERENCE = (
    rb"\$\{\w|\$\(\w+[ )]|\{\{|\{[\w.\[\]()]*\}|<\w+>"
    rb"|%\(\w+\)s|%s(?!\w)|^\$(?:[A-Z_][A-Z\d_]*|[a-z_][A-Za-z_]*|\d)$"
    rb"|^<.*>$|^\[.*\]$|^([%@])\w+\1$|^[:!*][a-z_]+$|^os\.environ|^env[:.]|^(?:https?|file)://|^[.~]?/[a-z]+/"
)
_PLACEHOLDER = (
    rb"(?i)\.\.\.|\*\*\*|xxxx|redacted|^your|[_-]here$|example|placeholder|change[_-]?me"
    rb"|^(?:my|the|some|test|fake|dummy|new|old)?[ _-]?(?:pass(?:word|wd|phrase)?|pwd|secret|token|test|none"
    rb"|null|true|false|string|required|optional)\??$"
)
_LONGEST_NAME = 80
_VARIABLE = rb"[\w.-]{0,80}(?i:password|passwd|secret|token|(?:api|secret|access|private)_?key)"
# A sign, which is quick to look for since it starts with a rare letter, and the form in which a value
# stands apart from its name.
_SET_APART = (
    (b"value: ", "secret", rb"name: ['\"]?%b['\"]?\r?\n[ \t]+value: ['\"]?([^\s'\"]{4,2048})" % _VARIABLE),
    (b"ENV ", "secret", rb"ENV %b[ \t]+['\"]?([^\s'\"=]{4,2048})['\"]?[ \t\r]*(?:\n|\Z)" % _VARIABLE),
    (b"url ", "password", rb"curl [^\n]{0,500}?(?<= )(?:-u|--user) ['\"]?[^\s:]{0,128}:([^\s'\"]{4,256})"),
    (b"word is ", "password", rb"assword is ['\"`]?((?=\S{0,64}[A-Za-z]\d)[^\s'\"`]{7,128}[^\s'\"`.,;)])"),
    (b"kie: ", "cookie", rb"ookie: [^\n]{0,500}?(?i:sess|sid|auth)[\w.-]{0,40}=([\w%.~+/=:-]{16,4096})"),
)
# On bytes, `in` takes twice as long.
_SIGNS = {sign: re.compile(sign) for sign, _, _ in _SET_APART}


def url_passwords(data: bytes) -> Iterator[Span]:
    for match in _URL_PASSWORD.finditer(data):
        if not _is_stand_in(match[1]) and not re.match(rb"\d+[?#]", match[1]):
            yield *match.span(1), "URL password"


def assignments(data: bytes, is_config: bool) -> Iterator[Span]:
    lower = data.lower()
    for match in _AUTHORIZATION.finditer(lower):
        if _looks_random(data[match.start(1) : match.end(1)]):
            yield *match.span(1), "authorization header"
    for kind, scan in _NAME_ENDS:
        position = 0
        while word := scan.search(lower, position):
            position = word.end()
            assigned = re.compile(_VALUE).match(data, position)
            if assigned is None or assigned.lastgroup is None:
                continue
            if _is_secret(word[0], assigned, is_config):
                yield *assigned.span(assigned.lastgroup), kind
                position = assigned.end()
            elif assigned.lastgroup == "bare":
                # A short value may hold another assignment; rereading a long one would be quadratic.
                position = max(position, assigned.end() - _LONGEST_NAME)


def set_apart(data: bytes) -> Iterator[Span]:
    """Kubernetes and Dockerfile variables, curl's user, a password in a sentence, and session cookies."""
    for sign, kind, pattern in _SET_APART:
        for match in re.finditer(pattern, data) if _SIGNS[sign].search(data) else ():
            if not _is_stand_in(match[1]):
                yield *match.span(1), kind


def _is_stand_in(value: bytes) -> bool:
    """A template, a reference or a placeholder, which says where a secret goes but is not one."""
    if MARK.encode() in value or len(set(value)) < 2 or re.search(_REFERENCE, value):
        return True
    return bool(re.search(_PLACEHOLDER, value)) and not _looks_random(value)


def _looks_random(value: bytes) -> bool:
    if len(value) < 12 or not re.fullmatch(rb"[\w+/=.~:!@#$%^&*-]+", value):
        return False
    # Names change between letters and digits, or from lower case to upper, only now and then.
    changes = len(re.findall(rb"[A-Za-z]\d|\d[A-Za-z]|[a-z][A-Z](?![a-z]{2})", value))
    return changes >= 3 or bool(re.search(rb"\d{5}", value) and re.search(rb"[A-Za-z]", value))


def _is_secret(word: bytes, assigned: re.Match[bytes], is_config: bool) -> bool:
    value = assigned["bare"] or assigned["element"] or assigned["quoted"]
    if assigned["bare"] and not is_config:
        return _is_bare_secret(word, assigned) and not _is_stand_in(value)
    if len(value) < 4 or _is_stand_in(value):
        return False
    if _looks_random(value):
        return True
    if word == b"ken" or (len(value) < 8 and not word.startswith(b"p")):
        return False
    # The gap between two strings that are joined, a sentence, or a label.
    if re.search(rb"(?i)^[\s,)+]|[\s(+:]$| .* .* .* |(?=.* ).*(?:passw|secret|key)", value[:200]):
        return False
    if re.fullmatch(rb"[A-Z]+(?:_[A-Z\d]+)+|\w+(?:\.[A-Za-z_]+)+", value):
        return False  # It names a variable.
    name = re.split(rb"[^\w.-]", _line_before(assigned))[-1]
    letters, name_letters = (re.sub(rb"[\W_]", b"", text).lower() for text in (value, name))
    spells_its_name = letters in name_letters or (len(name_letters) > 9 and name_letters in letters)
    return not spells_its_name and not (word == b"key" and re.fullmatch(rb"(?i)[a-z_-]*key[a-z_-]*", value))


def _is_bare_secret(word: bytes, assigned: re.Match[bytes]) -> bool:
    """Without quotes a value may be code, so it must look unlike a name, or be set as a shell sets one."""
    value = assigned["bare"]
    if re.match(rb"[A-Za-z_][\w.:?>-]*[(\[]|[A-Za-z_]\w*(?:\??\.[A-Za-z_]\w*)+\W*$", value):
        return False
    if re.fullmatch(rb"[A-Z]\w*(?:Key|Token|Secret|Password)\W*", value):
        return False  # A type.
    if _looks_random(value):
        return True
    if word in (b"key", b"ken"):
        return False
    after = assigned.string[assigned.end() : assigned.end() + 2]
    spaced = assigned.string[assigned.start("bare") - 1] in b" \t"
    if spaced and re.match(rb" \w", after):
        return False  # A sentence.
    if re.search(rb"\d", value) and not re.search(
        rb"(?i)^[a-z_]*(?:passw\w*|secret|pwd)\d?\W*$|[)}\]]$", value
    ):
        return len(value) >= 6
    shouted = re.fullmatch(rb"[ \t+-]*(?:export |ENV )?[A-Z0-9_]+", _line_before(assigned))
    return bool(shouted and not spaced and not after[:1].strip() and not re.fullmatch(rb"[A-Z_]+", value))


def _line_before(assigned: re.Match[bytes]) -> bytes:
    return assigned.string[max(assigned.start() - _LONGEST_NAME, 0) : assigned.start()].rpartition(b"\n")[2]
