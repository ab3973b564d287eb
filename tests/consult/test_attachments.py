import base64
import io
import json
import os
import random

import pytest
from PIL import Image

from tests.support.drivers import memory_client, oracle, oracle_json, tool_error, tool_result

pytestmark = pytest.mark.anyio
PDF = b"%PDF-1.4\n1 0 obj<</Type /Page>>endobj\n%%EOF\n"


def image(kind="PNG", side=8):
    saved = io.BytesIO()
    Image.frombytes("RGB", (side, side), random.Random(1).randbytes(side * side * 3)).save(saved, kind)
    return saved.getvalue()


def wire(request):
    return json.dumps(request.body)


@pytest.mark.parametrize("kind", ["PNG", "JPEG", "GIF", "WEBP"])
def test_the_bytes_decide_the_type_and_every_lane_gets_the_original(box, model, kind):
    path = box.write("shot.jpg", image(kind))
    group = oracle_json("send", "What?", "--attach", path, "--models", "openai/a", "openai/b")
    url = f"data:image/{kind.lower()};base64,{base64.b64encode(path.read_bytes()).decode()}"
    assert [url in wire(request) for request in model.requests] == [True, True]
    assert group["receipt"]["attachments"][0]["media_type"] == f"image/{kind.lower()}"


def test_ask_takes_an_image_as_a_file(box, model):
    box.write("shot.jpg", image())
    oracle_json("ask", "What?", "-f", "shot.jpg")
    assert "data:image/png;base64," in wire(model.requests[0])


async def test_attachments_go_with_one_turn_and_are_counted_apart(box, model):
    notes = box.write("notes.txt", "\ufeffthe limit is nine\r\n" * 200)
    attachments = [{"path": str(notes), "title": "Meeting notes"}, {"path": str(box.write("a.png", image()))}]
    model.script("notes.txt:2 `the limit is nine`")
    async with memory_client() as client:
        plain = await tool_result(client, "oracle_send", message="What?", dry_run=True)
        first = await tool_result(client, "oracle_send", message="What?", attachments=json.dumps(attachments))
        await tool_result(client, "oracle_send", message="More?", chat_id=first["id"])
    assert first["receipt"]["tokens"] == plain["receipt"]["tokens"]
    assert first["oracle_results"][0]["citations"][0]["status"] == "found"
    for sign in ("200| ", "Meeting notes", "image_url"):
        assert [sign in wire(request) for request in model.requests] == [True, False]


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("empty.png", b"", "is empty"),
        ("cut.png", image()[:60], "damaged"),
        ("archive.zip", b"PK\x03\x04\0\0\xff", "unsupported type"),
        ("legacy.txt", "café".encode("cp1252"), "unsupported type"),
        ("big.txt", b"x" * (512 * 1024 + 1), "too large"),
        ("huge.png", image() + bytes(21_000_000), "too large"),
        (".env", b"A=1", "not attached"),
        ("absent.txt", None, "does not exist"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_file_refuses_the_request_by_name_and_reason(box, model, name, content, cause):
    if content is not None:
        box.write(name, content)
    ran = oracle("send", "What?", "--attach", box.write("good.txt", "fine"), box.repo / name, "--json")
    assert (name in ran.error["message"], cause in ran.error["message"], model.requests) == (True, True, [])


def test_only_regular_files_inside_the_workspace_by_absolute_path(box, model):
    outside = box.folder / "outside.txt"
    outside.write_text("private")
    box.write("a.txt", "fine")
    (box.repo / "link.txt").symlink_to(outside)
    os.mkfifo(box.repo / "pipe")
    causes = {
        "http://127.0.0.1:1/a.png": "URL",
        f"file://{box.repo}/a.txt": "URL",
        "a.txt": "relative",
        str(outside): "outside the workspace",
        f"{box.repo}/../outside.txt": "outside the workspace",
        f"{box.repo}/link.txt": "a link that leads outside",
        f"{box.repo}/pipe": "not attached",
        str(box.repo): "not attached",
    }
    for path, cause in causes.items():
        message = oracle("send", "What?", "--attach", path, "--json").error["message"]
        assert (path in message, cause in message) == (True, True), message
    assert "limit is 10" in oracle("send", "What?", "--attach", *[box.repo / "a.txt"] * 11).err
    assert model.requests == []


async def test_a_file_from_outside_needs_the_user_and_serves_that_session_alone(box, model):
    shot, sibling = box.folder / "shot.png", box.folder / "sibling.png"
    for path in (shot, sibling):
        path.write_bytes(image())

    def sending(path):
        return {"message": "What?", "attachments": [{"path": str(path)}]}

    async with memory_client() as mine, memory_client() as other:
        await mine.list_tools()
        assert oracle_json("attach", shot)["paths"] == [str(shot)]
        assert (await tool_result(mine, "oracle_send", **sending(shot)))["status"] == "completed"
        assert str(box.folder) not in wire(model.requests[0])
        assert (
            "oracle attach --session"
            in (await tool_error(other, "oracle_send", **sending(shot)))["suggestion"]
        )
        assert "outside" in (await tool_error(mine, "oracle_send", **sending(sibling)))["message"]
        shot.write_bytes(image(side=9))
        assert "has changed" in (await tool_error(mine, "oracle_send", **sending(shot)))["message"]
    assert oracle_json("attach", "--remove")["paths"] == []
    assert len(model.requests) == 1


@pytest.mark.parametrize(
    ("flags", "cause"),
    [(["-f", "spec.pdf"], "spec.pdf is a PDF"), (["-f", "long.txt"], "The largest: long.txt")],
)
def test_a_retry_refuses_what_a_model_that_was_out_of_reach_cannot_take(box, model, flags, cause):
    box.write("spec.pdf", PDF)
    box.write("long.txt", "some words\n" * 2000)
    oracle_json("config", "set", "models.openai/reads.pdf", "true")
    oracle_json("config", "set", "models.opencode/small.contextWindow", "2000")
    group = oracle_json("send", "Why?", *flags, "--models", "openai/reads", "opencode/small")
    box.env["OPENCODE_API_BASE"] = f"{model.url}/v1"
    assert cause in oracle("retry", group["id"], "--json").error["message"]
    assert [request.model for request in model.requests] == ["reads"]


def test_a_pdf_goes_only_where_the_route_takes_it(box, model):
    path = box.write("spec.pdf", PDF)
    oracle_json("config", "set", "models.openai/reads.pdf", "true")
    refused = oracle(
        "send", "What?", "--attach", path, "--models", "openai/reads", "openai/unheard-of", "--json"
    )
    assert ("spec.pdf is a PDF" in refused.error["message"], model.requests) == (True, [])
    oracle_json("send", "What?", "--attach", path, "--models", "openai/reads")
    assert "data:application/pdf;base64," in wire(model.requests[0])


def test_an_image_too_large_for_the_route_does_not_spoil_the_conversation(box, model):
    box.env.update(ANTHROPIC_API_KEY="dummy", ANTHROPIC_BASE_URL=model.url)
    first = oracle_json("send", "One?", "--models", "anthropic/claude-stand-in")
    large = box.write("large.png", image(side=1230))
    assert 4_400_000 < large.stat().st_size < 5_000_000
    assert (
        "large.png"
        in oracle("send", "Two?", "--chat-id", first["id"], "--attach", large, "--json").error["message"]
    )
    assert oracle_json("send", "Three?", "--chat-id", first["id"])["status"] == "completed"
    assert (len(model.requests), "base64" in wire(model.requests[1])) == (2, False)
