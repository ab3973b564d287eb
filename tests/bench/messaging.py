"""Mail over MCP: the cost of a call, waking, idling and a full store. python -m tests.bench.messaging

It reads processor time from /proc, so it needs Linux.
"""

import argparse
import os
import random
import sqlite3
import statistics
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from functools import partial
from pathlib import Path

from tests.bench import rows
from tests.bench.speed import OURS, Session, seconds
from tests.support.sandbox import Sandbox

ORIGINAL_WAKE_MS = 767
BODY = "The limiter is ready for review; see src/limits.py and its tests."
UNREAD = 10


def send(session, to):
    return session.call("oracle_msg_send", **{"from": "lead"}, to=to, body=BODY)


def medians_ms(works, rounds, warming=20):
    """They take turns, so that a busy moment falls on all."""
    times = [[seconds(work) for work in works] for _ in range(warming + rounds)][warming:]
    return [statistics.median(column) * 1000 for column in zip(*times, strict=True)]


def calls(box, rounds):
    script = box.add_script("bare", Path(__file__).with_name("messaging_bare.py").read_text("utf-8"))
    with closing(Session(OURS / "oracle-mcp", box)) as ours, closing(Session(script, box)) as bare:
        ours.call("oracle_msg_inbox", agent="builder")
        for _ in range(UNREAD):
            send(ours, "reader")
        task = {
            "title": "Add a limiter",
            "created_by": "lead",
            "assignee": "builder",
            "checklist": ["a", "b"],
        }
        works = {
            "Send": partial(send, ours, "builder"),
            f"Inbox of {UNREAD}": partial(ours.call, "oracle_msg_inbox", agent="reader"),
            "Task create": partial(ours.call, "oracle_task_create", **task),
        }
        for title, work in works.items():
            rows.ratio(
                f"{title}; a bare insert",
                *medians_ms([work, partial(bare.call, "insert", body=BODY)], rounds),
                2,
            )


def processor_seconds(session):
    fields = Path(f"/proc/{session.process.pid}/stat").read_text().rpartition(")")[2].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


def waking(box, rounds):
    def wait():
        page = reader.call("oracle_msg_inbox", agent="builder", wait=True, timeout=120)["structuredContent"]
        assert page["total"] == 1
        return time.perf_counter()

    def delay_after(pause):
        """From before the send is asked for until the waiter has its answer."""
        woken = pool.submit(wait)
        pause()
        start = time.perf_counter()
        send(writer, "builder")
        delay = woken.result() - start
        reader.call("oracle_msg_ack", agent="builder", all=True)
        return delay * 1000

    def idle():
        time.sleep(3)
        before = processor_seconds(reader)
        time.sleep(30)
        rows.limit("An idle wait, share of a core", (processor_seconds(reader) - before) / 30 * 100, 1, "%")

    spawn, chance = partial(Session, OURS / "oracle-mcp", box), random.Random(1)
    with closing(spawn()) as reader, closing(spawn()) as writer, ThreadPoolExecutor(1) as pool:
        send(writer, "nobody")
        delay_after(idle)
        # Long enough for the waiter to fall back to its slowest polling.
        delays = [delay_after(partial(time.sleep, chance.uniform(2.1, 2.3))) for _ in range(rounds)]
    rows.ratio(
        "A waiting inbox wakes; the original, timed earlier",
        statistics.median(delays),
        ORIGINAL_WAKE_MS,
        0.04,
    )


def filled(folder, count):
    """A third each: the reader's acknowledged mail, others' unread mail, and broadcasts that it has read."""
    box = Sandbox(folder)
    session = Session(OURS / "oracle-mcp", box)
    session.call("oracle_msg_inbox", agent="reader")
    with closing(sqlite3.connect(box.oracle_home / "runtime" / "oracle.db")) as db, db:
        db.execute(
            """WITH RECURSIVE numbers(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM numbers WHERE n < ?)
            INSERT INTO mail_messages (seq, space, id, sender, recipient, created_at, body)
            SELECT n, space, 'old-' || n, 'lead',
                CASE n % 3 WHEN 0 THEN 'reader' WHEN 1 THEN '*' ELSE 'agent' || n % 50 END, first_seen_at, ?
            FROM numbers, agents""",
            [count, BODY],
        )
        db.execute(
            "INSERT INTO mail_acks SELECT seq, 'reader', created_at FROM mail_messages WHERE seq % 3 < 2"
        )
        db.execute(
            "INSERT INTO mail_unread SELECT recipient, space, seq FROM mail_messages WHERE seq % 3 = 2"
        )
    for _ in range(UNREAD):
        send(session, "reader")
    assert session.call("oracle_msg_inbox", agent="reader")["structuredContent"]["total"] == UNREAD
    return session


def scale(folder, rounds):
    with (
        closing(filled(folder / "large", 1_000_000)) as large,
        closing(filled(folder / "small", 10_000)) as small,
    ):
        for title, agent in (("Inbox", "reader"), ("A newcomer's inbox", "newcomer")):
            works = [partial(session.call, "oracle_msg_inbox", agent=agent) for session in (large, small)]
            first = [seconds(work) * 1000 for work in works]
            rows.ratio(f"{title}, 1,000,000 stored; 10,000", *medians_ms(works, rounds), 2)
        rows.ratio("A newcomer's first call, the same", *first)


if __name__ == "__main__":
    parts = ["calls", "waking", "scale"]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=parts)
    parser.add_argument("--rounds", type=int, default=300)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as scratch:
        if options.only in (None, "calls"):
            calls(Sandbox(Path(scratch, "calls")), options.rounds)
        if options.only in (None, "waking"):
            waking(Sandbox(Path(scratch, "waking")), max(1, options.rounds // 20))
        if options.only in (None, "scale"):
            scale(Path(scratch), options.rounds)
