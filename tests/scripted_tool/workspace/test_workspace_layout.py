"""What users have stored opens in every later release. Add to these layouts, and never change one."""

import json
import struct

import pytest

from scripted_tool import Workspace
from tests.support.kit import single

TOOL = single()
OLD_RUN = "20270102T120000000000Z-0a1b2c3d"
OLD_LOG = [
    {"event": "run_started", "format": "scripted-tool-log", "version": 1, "workspace": "Ann", "execution": OLD_RUN}
    | {"script": "t --id 1"},
    {"event": "call_started", "call": 1, "tool": "t", "line": 1, "params": {"id": "1"}},
    {"event": "call_finished", "call": 1, "tool": "t", "line": 1, "status": "ok", "duration": 0.1, "output_size": 2},
    {"event": "run_finished", "exit_code": 0, "duration": 0.2, "error": None},
]


@pytest.fixture
def folder(tmp_path):
    """Layout 1, as a host left it that was killed while replacing one file and appending to another."""
    files = {
        "version": b"1\n",
        "id": b"Ann\n",
        "home/notes/a.txt": b"kept\n",
        "home/list": b"whole\nto",
        f"logs/{OLD_RUN}.jsonl": b"".join(
            json.dumps({"time": "2027-01-02T12:00:00+00:00", **event}).encode() + b"\n" for event in OLD_LOG
        ),
        "staging/.scripted-tool-usage": b"\xff" * 16,
        "staging/.scripted-tool-draft-0123456789abcdef": b"half",
    }
    folder = tmp_path / "Ann"
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content)
    (folder / "home/down").symlink_to("notes/a.txt")
    (folder / "home/notes/up").symlink_to("/dev/null/to:..%2Flist")
    undo = struct.pack("<QQQ", (folder / "home/list").stat().st_ino, 6, 11) + b"list"
    (folder / "staging/.scripted-tool-undo").write_bytes(undo)
    return folder


def test_layout_1_opens(folder):
    workspace = Workspace(storage=folder.parent, id="Ann")
    result = TOOL.execute("cat down notes/up; readlink notes/up; echo more >> list; cat list", workspace=workspace)
    assert result.text() == "kept\nwhole\n../list\nwhole\nmore\n"
    assert workspace.list() == ["down", "list", "notes/a.txt", "notes/up"]
    assert {path.stem for path in workspace.logs()} == {OLD_RUN, result.execution_id}
    assert [path.name for path in (folder / "staging").iterdir()] == [".scripted-tool-usage"]


def test_a_log_of_version_1_keeps_its_fields(tmp_path):
    workspace = Workspace(storage=tmp_path)
    TOOL.execute("t --id 1", workspace=workspace)
    for old, new in zip(OLD_LOG, map(json.loads, workspace.logs()[0].read_text().splitlines()), strict=True):
        assert {name: type(new[name]) for name in old} == {name: type(value) for name, value in old.items()}
        assert all(new[name] == old[name] for name in old.keys() & {"event", "format", "version"})


def test_a_folder_with_only_a_home_is_taken_as_layout_1(tmp_path):
    (tmp_path / "a/home").mkdir(parents=True)
    (tmp_path / "a/home/f").write_text("by hand")
    assert Workspace(storage=tmp_path, id="a").read("f") == "by hand"
    assert (tmp_path / "a/version").read_text() == "1\n"


def test_a_later_layout_is_refused_and_left_alone(folder):
    opened_before = Workspace(storage=folder.parent, id="Ann")
    (folder / "version").write_text("2\n")
    before = sorted(folder.rglob("*"))
    with pytest.raises(ValueError, match="layout version 2, not 1; upgrade"):
        Workspace(storage=folder.parent, id="Ann")
    result = TOOL.execute("rm list", workspace=opened_before)
    assert result.error.kind == "internal" and str(folder) not in result.text()
    assert sorted(folder.rglob("*")) == before
