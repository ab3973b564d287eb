"""Rich's Markdown, changed wherever it would hide or alter what a model wrote."""

import re
from itertools import accumulate

from markdown_it import MarkdownIt
from markdown_it.token import Token
from rich.console import Console, ConsoleOptions, RenderResult
from rich.markdown import Markdown, TableElement
from rich.table import Table
from rich.text import Text

from oracle_mcp.core.phrases import inert

# Rich shows neither HTML, such as `List<String>`, nor a link's definition. So both are read as text.
PARSER = MarkdownIt(options_update={"html": False}).enable(["strikethrough", "table"]).disable("reference")
_DEEPEST = 9
_COLUMNS_PER_INDENT = 4
_FEWEST_COLUMNS = 8
_BAR = re.compile(r"(?<!\\)\|")


class _FoldingTable(TableElement):
    def __rich_console__(self, console: Console, options: ConsoleOptions) -> RenderResult:
        for table in super().__rich_console__(console, options):
            for column in table.columns if isinstance(table, Table) else ():
                column.overflow = "fold"
            yield table


class FaithfulMarkdown(Markdown):
    elements = {**Markdown.elements, "table_open": _FoldingTable}

    def __init__(self, text: str) -> None:
        # Addresses are shown, since a hidden link could say one thing and lead to another.
        super().__init__("", hyperlinks=False, code_theme="ansi_dark")
        self._plain = inert(text)
        self.parsed = PARSER.parse(_with_whole_rows(self._plain))
        for block in self.parsed:
            _keep_names(block.children or [])
            for token in block.children or ():
                # An entity such as `&#x202e;` becomes a control character only as it is parsed.
                token.content = inert(token.content)

    def __rich_console__(self, console: Console, options: ConsoleOptions) -> RenderResult:
        # The parser drops what is nested beyond its limit, and Rich what is indented past the right edge.
        indents = accumulate(token.nesting for token in self.parsed if token.tag in ("li", "blockquote"))
        depth = max(indents, default=0)
        if depth > _DEEPEST or options.max_width - depth * _COLUMNS_PER_INDENT < _FEWEST_COLUMNS:
            yield Text(self._plain, overflow="fold")
        else:
            yield from super().__rich_console__(console, options)


def _with_whole_rows(text: str) -> str:
    """A table drops the cells beyond its heading's, which `a | b` in a cell would make."""
    if "|" not in text:
        return text
    lines = text.split("\n")
    for first, end in (token.map for token in PARSER.parse(text) if token.type == "table_open" and token.map):
        columns = len(re.findall("-+", lines[first + 1]))
        for number in range(first + 2, end):
            row = re.sub(r"(`+).+?\1", lambda span: _BAR.sub(r"\\|", span[0]), lines[number].rstrip())
            cells = _BAR.split(row.removesuffix("|") if not row.endswith("\\|") else row)
            kept = columns + (not cells[0].strip(" >"))
            lines[number] = "|".join([*cells[: kept - 1], "\\|".join(cells[kept - 1 :])])
    return "\n".join(lines)


def _keep_names(tokens: list[Token]) -> None:
    """`__init__` is a name, not emphasis."""
    for opening, word, closing in zip(tokens, tokens[1:], tokens[2:], strict=False):
        is_strong = (opening.type, closing.type) == ("strong_open", "strong_close")
        if is_strong and opening.markup == "__" and word.content.isidentifier():
            for mark in (opening, closing):
                mark.type, mark.tag, mark.content = "text", "", "__"
