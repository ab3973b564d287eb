"""The one form in which benchmarks print their figures: rows of the tables in docs/performance.md."""

HEADER = "| Work | Oracle | Baseline | Ratio | Target |\n|---|---|---|---|---|"


def ratio(work, ours, baseline, most=None, unit="ms"):
    """`most` is the highest ratio that meets the target. A miss is in bold."""
    share = ours / baseline
    shown = f"{share:.3f}" if share < 0.1 else f"{share:.2f}"
    verdict = _marked(shown, missed=most is not None and share > most)
    _row(work, _amount(ours, unit), _amount(baseline, unit), verdict, f"≤ {most:.3g}" if most else "")


def limit(work, ours, most=None, unit=""):
    shown = _marked(_amount(ours, unit), missed=most is not None and ours > most)
    _row(work, shown, "", "", "" if most is None else f"≤ {most:g} {unit}".strip())


def score(work, ours, least=None):
    """A share from 0 to 1, where more is better."""
    shown = _marked(f"{ours:.4f}" if ours > 0.99 else f"{ours:.3f}", missed=ours < (least or 0))
    _row(work, shown, "", "", f"≥ {least:g}" if least else "")


def skipped(work, missing):
    _row(work, f"skipped: no {missing}", "", "", "")


def is_row(line):
    return line.startswith("| ") and line.count("|") == 6


def _amount(value, unit):
    places = 0 if value >= 100 or isinstance(value, int) else 1 if value >= 10 else 2
    return f"{value:,.{places}f} {unit}".strip()


def _marked(text, missed):
    return f"**{text}**" if missed else text


def _row(*cells):
    print("|", " | ".join(cells), "|", flush=True)
