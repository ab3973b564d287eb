"""Both front ends in a real terminal of 80 by 24."""

import subprocess
import tempfile

import pytest

from tests.support.drivers import ORACLE, eventually, oracle_json
from tests.support.real_clients import require_programs


@pytest.fixture
def tmux(box):
    require_programs(box, "tmux")
    # A socket's path must be short.
    with tempfile.TemporaryDirectory(dir="/tmp") as folder:

        def run(*words):
            command = ["tmux", "-u", "-f", "/dev/null", "-S", f"{folder}/socket", *words]
            return subprocess.run(command, capture_output=True, text=True).stdout

        yield run
        run("kill-server")


@pytest.mark.parametrize(
    ("flags", "question", "answer"),
    [([], "Enter decides", ["fine", "Enter"]), (["--plain"], "[y/N]", ["y", "Enter", "fine", "Enter"])],
    ids=["textual", "plain"],
)
def test_a_person_approves_and_leaves(tmux, waiting, flags, question, answer):
    def sees(text):
        eventually(lambda: text in tmux("capture-pane", "-p"))

    tmux("new-session", "-d", "-x", "80", "-y", "24", *ORACLE, "control", "--actor", "lead", *flags)
    sees("2 waiting")
    sees("Spend")
    for keys, shown in [(["Right"], "Limiter"), (["Down", "a"], question), (answer, "1 waiting")]:
        tmux("send-keys", *keys)
        sees(shown)
        assert "owned" not in tmux("display-message", "-p", "#{pane_title}")
    vote = oracle_json("approval", "show", waiting[1])["votes"][0]
    assert (vote["reviewer"], vote["note"]) == ("lead", "fine")
    tmux("send-keys", "q")
    eventually(lambda: not tmux("list-sessions"))
