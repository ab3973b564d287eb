"""Beside steipete's Oracle and Repomix: python -m tests.bench.peers [--steipete BIN] [--repomix PATH]

BIN holds the `oracle` and `oracle-mcp` of `@steipete/oracle`. It runs only in API mode, against the stand-in.
"""

import argparse
import tempfile
from contextlib import closing
from functools import partial
from pathlib import Path

from tests.bench import rows
from tests.bench.speed import FILES, OURS, QUESTION, Session, compare, project, run
from tests.support.model_server import ModelServer

# It refuses more than its model's window holds, and over MCP that limit cannot be raised.
COUNT = 200
MODEL = "gpt-5.1"
ASK = ("ask", QUESTION, "-f", FILES)


def beside_steipete(ours, theirs, server, programs, rounds):
    # With CI set, it shows no desktop notification.
    theirs.env |= server.env() | {"ORACLE_ENGINE": "api", "CI": "1"}
    oracle, other = partial(run, ours, OURS / "oracle"), partial(run, theirs, programs / "oracle")
    prompt = ("--engine", "api", "--model", MODEL, "--prompt", QUESTION, "--file", FILES)
    for title, mine, its in (
        ("`--help`", ["--help"], ["--help"]),
        (f"`ask`, {COUNT} files, shell", ASK, [*prompt, "--no-background", "--wait"]),
        ("Listing consultations", ["session"], ["status"]),
        (f"Printing the prompt for {COUNT} files", [*ASK, "--dry-run"], [*prompt, "--render"]),
    ):
        compare(f"{title}; steipete's", 1, partial(oracle, *mine), partial(other, *its), rounds)
    spawns = partial(Session, OURS / "oracle-mcp", ours), partial(Session, programs / "oracle-mcp", theirs)
    compare("Spawn to tool list; steipete's", 1, *spawns, rounds)
    with closing(spawns[0]()) as mine, closing(spawns[1]()) as its:
        asks = (
            partial(mine.call, "oracle_ask", question=QUESTION, files=[FILES]),
            partial(its.call, "consult", prompt=QUESTION, files=[FILES], engine="api", model=MODEL),
        )
        compare(f"`ask`, {COUNT} files, MCP; steipete's", 1, *asks, rounds)
    # Both sent every file, each time: from the shell and over MCP.
    assert sum(len(request.text) > COUNT * 2000 for request in server.requests) == 4 * (1 + rounds)


def beside_repomix(ours, theirs, program, rounds):
    """Both choose the files, look for secrets, number the lines, count tokens and print."""
    packs = (
        partial(run, ours, OURS / "oracle", *ASK, "--dry-run"),
        partial(run, theirs, program, "--include", FILES, "--output-show-line-numbers", "--stdout"),
    )
    compare(f"Printing the prompt for {COUNT} files; Repomix", 1, *packs, rounds)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--steipete", type=Path, metavar="BIN")
    parser.add_argument("--repomix", type=Path, metavar="PATH")
    parser.add_argument("--rounds", type=int, default=5)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as scratch, ModelServer("Fine.") as server:
        ours, theirs = (project(Path(scratch, name), server, COUNT) for name in "ab")
        try:
            if options.steipete:
                beside_steipete(ours, theirs, server, options.steipete.absolute(), options.rounds)
            else:
                rows.skipped("Beside steipete's Oracle", "--steipete")
            if options.repomix:
                beside_repomix(ours, theirs, options.repomix.absolute(), options.rounds)
            else:
                rows.skipped("Beside Repomix", "--repomix")
        finally:
            ours.stop_workers()


if __name__ == "__main__":
    main()
