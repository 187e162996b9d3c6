"""Files in results, `attach`, and binary output."""

import gzip
import json

import jsonschema
import pytest

from scripted_tool import Attachment, Limits, Pause, RunStore, ToolDef, ToolError, Workspace
from tests.support.kit import both_entries, run, single
from tests.support.pictures import BASE64, DRAW, PNG, camera, png

TOOL = camera().build()
PICTURE = Attachment("a.png", "image/png", PNG)


@both_entries
def test_a_saved_file_can_be_attached(entry):
    result = run(entry, TOOL, "shot; attach /tmp/files/*")
    saved, [file] = json.loads(result.stdout), result.attachments
    assert saved == {"path": f"/tmp/files/{file.name}", "media_type": "image/png", "size": len(PNG)}
    assert (file.data, file.name[-4:]) == (PNG, ".png")
    assert result.text() == f"{result.stdout}[attached] {file.name} (image/png, {len(PNG)} bytes)\n"
    jsonschema.validate(result.to_dict(), TOOL.output_schema())
    assert result.to_dict()["attachments"][0]["base64"] == BASE64


def test_a_model_that_sees_only_the_path_is_told_how_to_see_the_image():
    assert "`attach /tmp/files/*`" in TOOL.execute("shot").text()
    assert TOOL.execute("shot | jq .size").notes == []
    assert "`attach FILE…` shows you images. At most 20 files, 16 MB." in TOOL.system_prompt()
    assert TOOL.execute("attach --help").stdout.startswith("usage: attach FILE")


@pytest.mark.parametrize("script", ["shot | attach", "shot | jq . | attach -"])
def test_a_piped_result_stands_for_the_files_that_it_names(script):
    assert [file.data for file in TOOL.execute(script).attachments] == [PNG]


def test_a_failed_call_keeps_its_file():
    def fail(args):
        raise ToolError(args.save_file(PNG)["path"])

    assert single(fail).execute("t || attach /tmp/files/*").attachments[0].data == PNG


def test_a_write_whose_file_cannot_be_saved_is_known_to_have_run():
    result = single(lambda args: args.save_file(PNG)).execute("touch /tmp/files; t")
    assert (result.exit_code, result.calls[0].effect) == (1, "done")
    assert "the call ran, but /tmp/files could not be saved" in result.stderr


@pytest.mark.parametrize(
    ("script", "files"),
    [
        ("mkdir d; mv a.png d; cd d; attach a.png ../d/a.png; echo > a.png", [PICTURE]),
        ("ls *.png | xargs attach; exit 3", [PICTURE]),
        ("download | attach", [Attachment("stdin.png", "image/png", PNG)]),
        ("attach <(download)", [Attachment("stdin.png", "image/png", PNG)]),
        ("mv a.png a.jpg; attach a.jpg", [Attachment("a.jpg", "image/png", PNG)]),
        ("echo 404 > b.png; attach b.png", [Attachment("b.png", "text/plain", b"404\n")]),
        ("echo é > b.CSV; attach b.CSV", [Attachment("b.CSV", "text/csv", "é\n".encode())]),
    ],
)
def test_what_is_attached(script, files):
    assert TOOL.execute(DRAW + script).attachments == files


@pytest.mark.parametrize(
    ("script", "message"),
    [
        ("attach", "missing file"),
        ("attach a.png gone", "gone: No such file"),
        ("attach /tmp", "Is a directory"),
        ("true | attach -", "the input is empty"),
        ("touch b c; attach a.png b c", "c: a script may attach 2 files"),
        ("seq 999 > b; attach a.png b", "the limit is 1,000"),
        ("attach /dev/zero", "max_memory"),
    ],
)
def test_what_is_refused(script, message):
    result = TOOL.execute(DRAW + script, limits=Limits(max_attachments=2, max_attached_size=1000, max_memory=2**23))
    assert (result.success, result.attachments) == (False, [])
    assert message in result.stderr


def test_a_tool_named_attach_wins():
    tool = camera().tool(ToolDef("attach", "Add to a ticket."), lambda _: "mine").build()
    result = tool.execute("shot; attach")
    assert (result.stdout.endswith("mine\n"), result.attachments, result.notes) == (True, [], [])
    assert "attach FILE" not in tool.system_prompt()


def test_files_outlast_a_pause_and_the_run(tmp_path):
    def built(data):
        builder = camera(data).tool(ToolDef("pay", "Pay."), lambda _: "paid").approve(lambda _: Pause())
        return builder.store(RunStore(tmp_path / "runs.db")).build()

    script = "cp $(shot | jq -r .path) a.png; attach a.png; pay; cp a.png b.png; attach b.png; cat a.png"
    paused = built(PNG).execute(script, run_id="r")
    assert (paused.paused, paused.attachments) == (True, [PICTURE])
    later = built(png(9))
    assert later.execute(script, run_id="r").attachments == [PICTURE]
    ended = later.resume("r", {paused.pending[0].id: True})
    assert ended.attachments == [PICTURE, Attachment("b.png", "image/png", PNG)]
    stored = later.execute(script, run_id="r")
    assert (stored.attachments, stored.text()) == (ended.attachments, ended.text())


@pytest.mark.parametrize(
    ("data", "kind"),
    [
        (png(200), "PNG image data, 200 x 200"),
        (gzip.compress(PNG), "gzip compressed data"),
        (b"%PDF-1.4\n%\xe2\xe3\nstream\n" + PNG + b"\nendstream\n%%EOF", "PDF document"),
        (bytes(512), "data"),
    ],
    ids=["png", "gzip", "pdf", "zeros"],
)
@pytest.mark.parametrize("status", [0, 1])
def test_binary_output_is_one_line(data, kind, status):
    result = camera(data).build().execute(f"echo bèfore; download; echo after; exit {status}")
    before, line, after = result.text().splitlines()[:3]
    assert (before, after) == ("bèfore", "after")
    assert line.startswith(f"[binary output, {len(data):,} bytes: {kind}")


@pytest.mark.parametrize(
    "script",
    [r"printf 'caf\xe9 %s\n' {1..50}", r"printf 'é%s\0' {1..50}", r"printf '\1\377\0'; seq 999; printf '\1\377'"],
)
def test_text_with_odd_bytes_is_still_shown(script):
    result = TOOL.execute(script)
    assert result.text() == result.stdout


def test_a_workspace_does_not_offer_binary_output_that_has_lost_its_bytes():
    result = camera(png(200)).build().execute("download", workspace=Workspace())
    assert (result.success, result.notes) == (True, [])
