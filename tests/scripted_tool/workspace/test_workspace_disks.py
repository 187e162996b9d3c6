"""Scripts see the same files on any disk, and in any locale."""

import errno
import os
import unicodedata

import pytest

from scripted_tool import Workspace
from tests.support.kit import single
from tests.support.processes import start_host

TOOL = single()
REFUSED = "differs only in case"


@pytest.fixture
def folding_disk(monkeypatch):
    """As on a Mac, a name leads to the entry that is the same apart from letter case and the form of its accents."""

    def folded(name):
        return unicodedata.normalize("NFD", name).casefold()

    def found(name, directory):
        if directory is None:
            return name
        return next((entry for entry in os.listdir(directory) if folded(entry) == folded(name)), name)

    def fold(function):
        return lambda name, *given, **named: function(found(name, named.get("dir_fd")), *given, **named)

    def rename(old, new, *, src_dir_fd, dst_dir_fd, plain=os.rename):
        old, target = found(old, src_dir_fd), found(new, dst_dir_fd)
        is_respelled = (old, src_dir_fd) == (target, dst_dir_fd)
        plain(old, new if is_respelled else target, src_dir_fd=src_dir_fd, dst_dir_fd=dst_dir_fd)

    for name in ("access", "mkdir", "open", "readlink", "rmdir", "stat", "unlink", "utime"):
        monkeypatch.setattr(os, name, fold(getattr(os, name)))
    monkeypatch.setattr(os, "rename", rename)


@pytest.fixture
def workspace(tmp_path):
    workspace = Workspace(storage=tmp_path, id="a")
    assert TOOL.execute("echo kept > notes; echo kept > café; mkdir d; echo kept > d/f", workspace=workspace).success
    return workspace


@pytest.mark.parametrize(
    "script",
    [
        "cat Notes; cat D/f; cat d/F; cat cafe\u0301; cat CAFÉ; [ -e NOTES ]; echo $?",
        "rm -f Notes; rm -rf D; ls . d",
        "mv notes Notes; ls; cat Notes; cat notes",
        "cat notes; rm notes; echo new > NOTES; cat notes; cat NOTES",
        "echo 1 > New; echo 2 >> New; cat New new; mv New d; cat d/New",
    ],
)
def test_a_folding_disk_shows_what_an_exact_one_does(script, workspace, folding_disk):
    in_memory = Workspace()
    TOOL.execute("echo kept > notes; echo kept > café; mkdir d; echo kept > d/f", workspace=in_memory)
    on_disk, expected = (TOOL.execute(script, workspace=each) for each in (workspace, in_memory))
    assert (on_disk.stdout, on_disk.stderr) == (expected.stdout, expected.stderr)


@pytest.mark.parametrize(
    "script",
    [
        "echo lost > Notes",
        "echo lost >> Notes",
        "echo lost > cafe\u0301",
        "cp d/f NOTES",
        "mv d/f NOTES",
        "mv café NOTES",
        "mkdir -p D/e",
        "ln -sf x Notes",
    ],
)
def test_a_folding_disk_loses_no_file_to_another_spelling(script, workspace, folding_disk):
    result = TOOL.execute(script, workspace=workspace)
    assert result.exit_code and REFUSED in result.stderr
    assert TOOL.execute("cat notes café d/*", workspace=workspace).stdout == "kept\n" * 3


def test_two_spellings_that_are_open_at_once_are_not_saved_as_one(workspace, folding_disk):
    assert REFUSED in TOOL.execute("{ echo 1 >&3; echo 2 >&4; } 3> new 4> New", workspace=workspace).error.message


@pytest.mark.parametrize("name", [".SCRIPTED-tool-undo", ".\u017fcripted-tool-undo", ".scripted\u200c-tool-undo"])
def test_a_stores_own_names_are_refused_in_any_spelling(name, workspace):
    assert "Permission denied" in TOOL.execute(f"echo > {name}", workspace=workspace).stderr


def test_overlap_is_found_under_another_name(tmp_path):
    (tmp_path / "a").touch()
    os.link(tmp_path / "a", tmp_path / "b")
    with pytest.raises(ValueError, match="overlap"):
        Workspace(mounts=[tmp_path / "a"], assets=[tmp_path / "b"])


def test_folders_above_a_mount_need_not_be_readable(tmp_path, monkeypatch):
    (tmp_path / "closed/closed/data").mkdir(parents=True)
    (tmp_path / "other/data").mkdir(parents=True)
    workspace, on_refusal = Workspace(mounts=[tmp_path / "closed/closed/data"]), []

    def open_unless_closed(path, *given, plain=os.open, **named):
        if os.path.basename(path) != "closed":
            return plain(path, *given, **named)
        if on_refusal and path == "closed/closed":
            on_refusal.pop()()
        raise PermissionError(errno.EACCES, "Permission denied")

    def swap_for_a_link():
        (tmp_path / "closed/closed").rename(tmp_path / "gone")
        (tmp_path / "closed/closed").symlink_to(tmp_path / "other")

    monkeypatch.setattr(os, "open", open_unless_closed)
    assert TOOL.execute("echo 1 > /mnt/data/f; cat /mnt/data/f", workspace=workspace).stdout == "1\n"
    on_refusal.append(swap_for_a_link)
    assert not TOOL.execute("echo 1 > /mnt/data/f", workspace=workspace).success
    assert not on_refusal and not os.listdir(tmp_path / "other/data")


def test_names_are_utf8_in_an_ascii_locale(tmp_path):
    code = f"""
from scripted_tool import Workspace
from tests.support.kit import single
script = "mkdir \\xe9; echo 1 > \\xe9/\\xfc; echo 2 >> \\xe9/\\xfc; ln -s \\xe9/\\xfc l; cat l; ls \\xe9; readlink l"
print(ascii(single().execute(script, workspace=Workspace(storage={str(tmp_path)!r}, id="a")).stdout))"""
    with start_host(code, os.environ | {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}) as host:
        assert host.communicate() == (ascii("1\n2\nü\né/ü\n") + "\n", "")
    assert (tmp_path / "a/home/é/ü").read_text() == "1\n2\n"


def test_a_disks_errors_are_in_glibcs_words(workspace, monkeypatch):
    def refuse(*given, **named):
        raise OSError(errno.EDQUOT, os.strerror(errno.EDQUOT))

    monkeypatch.setattr(os, "strerror", lambda code: "Disc quota exceeded")
    monkeypatch.setattr(os, "mkdir", lambda name, *given, **named: refuse() if name == "new" else None)
    assert "Disk quota exceeded" in TOOL.execute("mkdir new", workspace=workspace).stderr
