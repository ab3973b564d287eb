"""Start-up, `ask` and lanes, beside the original Oracle: python -m tests.bench.speed --original FOLDER

FOLDER holds the original's `oracle` and `oracle-mcp`, and Node 24 is first on PATH.
"""

import argparse
import json
import shutil
import statistics
import subprocess
import sys
import sysconfig
import tempfile
import time
from functools import partial
from pathlib import Path

from tests.bench.packing import write_sources
from tests.support.model_server import API_KEY, Answer, ModelServer
from tests.support.sandbox import Sandbox

OURS = Path(sysconfig.get_path("scripts"))
QUESTION = "Where could this lose data?"


class Session:
    """A bare stdio client, so that neither side is charged for an SDK's own work."""

    def __init__(self, program, box):
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
        self.process = subprocess.Popen([program], cwd=box.repo, env=box.env, text=True, **pipes)
        client = {"name": "bench", "version": "1"}
        self.request("initialize", protocolVersion="2025-06-18", capabilities={}, clientInfo=client)
        print('{"jsonrpc":"2.0","method":"notifications/initialized"}', file=self.process.stdin, flush=True)
        assert self.request("tools/list")["tools"]

    def request(self, method, **params):
        message = {"jsonrpc": "2.0", "id": 1, "method": method, "params": params}
        print(json.dumps(message), file=self.process.stdin, flush=True)
        while "id" not in (reply := json.loads(self.process.stdout.readline())):
            pass
        assert not reply["result"].get("isError"), reply
        return reply["result"]

    def call(self, name, /, **arguments):
        return self.request("tools/call", name=name, arguments=arguments)

    def peak_megabytes(self):
        status = Path(f"/proc/{self.process.pid}/status").read_text()
        return int(status.partition("VmHWM:")[2].split()[0]) / 1024

    def close(self):
        self.process.kill()
        self.process.communicate()


def run(box, *command):
    done = subprocess.run(command, cwd=box.repo, env=box.env, stdin=subprocess.DEVNULL, capture_output=True)
    assert done.returncode == 0, done.stderr


def seconds(work):
    start = time.perf_counter()
    made = work()
    elapsed = time.perf_counter() - start
    if isinstance(made, Session):
        made.close()
    return elapsed


def edit_every_file(*boxes):
    for path in (path for box in boxes for path in box.repo.glob("src/*/*.py")):
        with path.open("a") as file:
            file.write("\n")


def compare(title, target, work, baseline, rounds, before_each=lambda: None):
    """The two take turns, so that a busy moment falls on both."""
    times = []
    for _ in range(1 + rounds):
        before_each()
        times.append((seconds(work), seconds(baseline)))
    first, second = map(statistics.median, zip(*times[1:], strict=True))
    print(
        f"| {title} | {first * 1000:,.0f} | {second * 1000:,.0f} | {first / second:.2f} | {target} |",
        flush=True,
    )


def project(folder, server, files):
    box = Sandbox(folder)
    (box.bin / "node").symlink_to(shutil.which("node"))
    box.env.update(OPENCODE_API_BASE=f"{server.url}/v1", OPENCODE_API_KEY=API_KEY, OPENCODE_MODEL="mock")
    box.write(".oracle/config.json", '{"backend": "opencode", "model": "mock"}')
    # The original refuses a file that looks as if it held a secret.
    write_sources(box, files, avoiding=("password", "passwd", "secret", "token", "key"))
    return box


def measure(folder, server, original, rounds):
    ours, theirs, large = (
        project(folder / name, server, files) for name, files in (("a", 500), ("b", 500), ("c", 5000))
    )
    oracle, other = partial(run, ours, OURS / "oracle"), partial(run, theirs, original / "oracle")
    ask = ("ask", QUESTION, "-f", "src/**/*.py")
    try:
        cold = seconds(partial(oracle, *ask))
        print("| Work | ms | Baseline ms | Ratio | Target |\n|---|---|---|---|---|")
        compare("`--help`", 0.25, partial(oracle, "--help"), partial(other, "--help"), rounds)
        compare(
            "`session`; `task list`", 0.8, partial(oracle, "session"), partial(other, "task", "list"), rounds
        )
        compare("`ask`, 500 files, shell", 0.8, partial(oracle, *ask), partial(other, *ask), rounds)
        assert min(len(request.text) for request in server.requests) > 1_000_000
        sessions = Session(OURS / "oracle-mcp", ours), Session(original / "oracle-mcp", theirs)
        asks = [
            partial(session.call, "oracle_ask", question=QUESTION, files=["src/**/*.py"])
            for session in sessions
        ]
        compare("`ask`, 500 files, MCP", 0.8, *asks, rounds)
        compare(
            "The same, with every file changed", 0.8, *asks, rounds, partial(edit_every_file, ours, theirs)
        )
        spawn = partial(Session, OURS / "oracle-mcp", ours)
        importing = partial(run, ours, sys.executable, "-c", "import mcp.server, os; os._exit(0)")
        compare("Spawn to tool list; importing the SDK", 1.15, spawn, importing, rounds)
        packs = (partial(run, box, OURS / "oracle", *ask, "--dry-run") for box in (large, ours))
        compare("`ask --dry-run`, 5,000 files; 500", 12, *packs, rounds)
        server.default = Answer("Fine.", delay=2)
        sends = (
            partial(sessions[0].call, "oracle_send", message=QUESTION, models=["opencode/mock"] * n)
            for n in (5, 1)
        )
        compare("Five lanes of 2 s; one", 1.1, *sends, 5)
        fresh = spawn()
        print(f"First `ask`, with a new database and worker: {cold:.1f} s")
        print(f"Server after its tool list: {fresh.peak_megabytes():.0f} MB")
        for session in (*sessions, fresh):
            session.close()
    finally:
        ours.stop_workers()


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--original", type=Path, required=True)
    parser.add_argument("--rounds", type=int, default=15)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as scratch, ModelServer("Fine.") as stand_in:
        measure(Path(scratch), stand_in, options.original, options.rounds)
