"""The tools over HTTP."""

from tests.support.drivers import oracle_json
from tests.support.runtime import next_frame


def test_a_change_is_streamed(runtime):
    with runtime.socket("/v1/events") as socket:
        assert next_frame(socket)["type"] == "runtime.connected"
        sent = runtime.tool("oracle_msg_send", **{"from": "a", "to": "b", "body": "hello"})
        while (frame := next_frame(socket))["type"] != "message.sent":
            continue
    assert frame["target"] == sent["id"]
    assert oracle_json("daemon", "status")["running"]
