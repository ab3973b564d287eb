"""A changed code, route or frame shows in the diff of docs/interfaces.md."""

from tests.release import interfaces, scenes
from tests.support.runtime import Hosted, next_frame
from tests.support.sandbox import CHECKOUT, HOST_ENV

PAGE = CHECKOUT / "docs" / "interfaces.md"


def test_the_page_of_codes_routes_and_frames_is_current(monkeypatch):
    with Hosted(remote=True) as runtime:
        lead = scenes.remote_team(runtime, monkeypatch)
        with runtime.socket("/v1/swarm/events", lead.token) as socket:
            next_frame(socket, "swarm.connected")
            team_events = [next_frame(socket)]
            while team_events[-1]["type"] != "swarm.token.revoked":
                team_events.append(next_frame(socket))
        with runtime.socket("/v1/events?after=0") as socket:
            next_frame(socket, "runtime.connected")
            audit_events = [next_frame(socket)]
    text = interfaces.page(team_events, audit_events)
    if HOST_ENV.get("ORACLE_TEST_RENEW"):
        PAGE.write_text(text, encoding="utf-8", newline="\n")
    assert PAGE.read_text("utf-8") == text, "If that is meant, run this test with ORACLE_TEST_RENEW=1."
