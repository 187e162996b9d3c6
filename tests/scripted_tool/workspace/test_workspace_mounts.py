"""Mounts and assets show what the host chose, and nothing else of it."""

import os
import shutil
import stat

import pytest

from scripted_tool import Limits, Workspace
from tests.support.kit import single

TOOL = single()


@pytest.fixture
def host(tmp_path):
    for name, text in {"outside/secret": "SECRET\n", "data/a": "a\n", "docs/b": "b\n", "single.txt": "one\n"}.items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(text)
    yield tmp_path
    assert {path.name: path.read_text() for path in (tmp_path / "outside").iterdir()} == {"secret": "SECRET\n"}


@pytest.fixture
def workspace(host):
    return Workspace(storage=host / "s", id="a", mounts=[host / "data", host / "single.txt"], assets=[host / "docs"])


def test_mounts_are_read_and_written(host, workspace):
    script = "cat /mnt/data/a /assets/docs/b; cd /mnt/data; echo 2 >> a; mkdir d; echo n > d/n; mv a d; ls -A"
    assert TOOL.execute(script, workspace=workspace).stdout == "a\nb\nd\n"
    assert {path.name: path.read_text() for path in (host / "data/d").iterdir()} == {"a": "a\n2\n", "n": "n\n"}
    assert os.listdir(host / "data") == ["d"]


@pytest.mark.parametrize(
    ("script", "text"),
    [
        ("echo two > $f", "two\n"),
        ("echo two >> $f", "one\ntwo\n"),
        ("sed -i s/one/two/ $f", "two\n"),
        ("echo two > new; mv new $f", "two\n"),
        ("echo two > /tmp/new; mv /tmp/new $f", "two\n"),
        ("! rm $f && ! mv $f x && ! ln -sf x $f", "one\n"),
    ],
)
def test_one_mounted_file(script, text, host, workspace):
    assert TOOL.execute(f"f=/mnt/single.txt; {script}", workspace=workspace).success
    assert (host / "single.txt").read_text() == text


@pytest.mark.parametrize(
    "command",
    [
        *("echo x > b", "echo x >> b", "echo x 1<> b", "echo x > new", "rm b", "mv b c", "mv b ~", "mkdir d"),
        *("touch b", "chmod 600 b", "ln -s b l", "sed -i s/b/x/ b", "cp /mnt/data/a b", "mv /mnt/data/a b"),
    ],
)
def test_an_asset_cannot_be_changed(command, host, workspace):
    before = (host / "docs/b").stat()
    result = TOOL.execute(f"cd /assets/docs; {command}", workspace=workspace)
    assert not result.success and "Read-only file system" in result.stderr
    assert (os.listdir(host / "docs"), (host / "docs/b").stat().st_ctime_ns) == (["b"], before.st_ctime_ns)
    assert (host / "data/a").exists()


@pytest.mark.parametrize(("folder", "seen"), [("data", "/mnt/data"), ("s/a/home", "/home/user")])
@pytest.mark.parametrize("way", ["absolute", "relative", "made", "up"])
def test_no_path_leads_outside(way, folder, seen, host, workspace):
    relative = os.path.relpath(host / "outside", host / folder)
    (host / folder / "absolute").symlink_to(host / "outside")
    (host / folder / "relative").symlink_to(relative)
    assert TOOL.execute(f"ln -s {host}/outside {seen}/made", workspace=workspace).success
    path = f"{seen}/{relative if way == 'up' else way}"
    script = f"cat {path}/secret; echo x >> {path}/secret; echo x > {path}/new; rm {path}/secret; grep -R SEC {seen}"
    assert TOOL.execute(script, workspace=workspace).stdout == ""
    for attempt in (workspace.read, workspace.remove, lambda path: workspace.write(path, "x")):
        with pytest.raises(OSError):
            attempt(f"{path}/secret")


@pytest.mark.parametrize("target", ["{host}/outside/secret", "../outside/secret", "d/../../outside/secret"])
def test_a_scripts_link_leads_nowhere_on_the_host(target, host, workspace):
    target = target.format(host=host)
    result = TOOL.execute(f"cd /mnt/data; mkdir d; ln -s {target} l; readlink l", workspace=workspace)
    assert result.stdout == f"{target}\n"
    assert (host / "data/l").is_symlink() and not (host / "data/l").exists()


def test_a_folder_swapped_for_a_link_while_a_file_is_open(host, workspace):
    def swap(_):
        (host / "data/d").rename(host / "data/old")
        (host / "data/d").symlink_to(host / "outside")

    result = single(swap).execute("mkdir /mnt/data/d; { echo x; t; } > /mnt/data/d/secret", workspace=workspace)
    assert "could not save d/secret" in result.error.message


def test_a_mount_that_is_swapped_for_a_link_or_has_gone(host, workspace):
    shutil.rmtree(host / "data")
    assert TOOL.execute("ls", workspace=workspace).stderr == "cannot open /mnt/data: No such file or directory\n"
    (host / "data").symlink_to(host / "outside")
    assert TOOL.execute("cat /mnt/data/secret; echo x > /mnt/data/new", workspace=workspace).stdout == ""


def test_a_pipe_is_never_opened(host, workspace):
    os.mkfifo(host / "data/pipe")
    result = TOOL.execute("cd /mnt/data; cat pipe; echo x > pipe; grep -r a .", workspace=workspace)
    assert (result.stdout, result.stderr.count("not a regular file")) == ("./a:a\n", 2)


def test_a_hard_link_is_neither_read_nor_written_through(host, workspace):
    os.link(host / "outside/secret", host / "data/h")
    result = TOOL.execute("cd /mnt/data; cat h; echo x >> h; chmod 700 h; echo new > h; cat h", workspace=workspace)
    assert (result.stdout, result.stderr.count("has a hard link")) == ("new\n", 3)
    assert not TOOL.execute("ln /mnt/data/a /tmp/h || ln /mnt/data/a /mnt/data/h2", workspace=workspace).success


def test_no_file_becomes_set_id_or_writable_by_others(host, workspace):
    for name in ("replaced", "appended"):
        (host / "data" / name).touch()
        (host / "data" / name).chmod(0o6755)
    script = """cd /mnt/data; umask 0; echo > replaced; echo >> appended; echo > new; chmod 6777 a; mkdir -m 2777 d
    echo > /tmp/c; chmod 4777 /tmp/c; cp -p /tmp/c c"""
    assert TOOL.execute(script, workspace=workspace).stderr == ""
    modes = {path.name: stat.S_IMODE(path.stat().st_mode) for path in (host / "data").iterdir()}
    assert len(modes) == 6 and not any(mode & 0o7022 for mode in modes.values())


def test_a_large_file_is_streamed(host, workspace):
    (host / "docs/large").write_bytes((b"x" * 99 + b"\n") * 200_000)
    limits = Limits(max_memory=4_000_000)
    script = "wc -l < /assets/docs/large; cp /assets/docs/large f; cat /assets/docs/large >> f; stat -c %s f"
    assert TOOL.execute(script, workspace=workspace, limits=limits).stdout == "200000\n40000000\n"
    assert "max_memory" in TOOL.execute("x=$(< f)", workspace=workspace, limits=limits).stderr


@pytest.mark.linux
def test_a_script_cannot_use_up_descriptors_or_nest_without_end(workspace):
    before = len(os.listdir("/proc/self/fd"))
    result = TOOL.execute("while exec {n}< /mnt/data/a; do :; done", workspace=workspace)
    assert "Too many open files" in result.stderr and len(os.listdir("/proc/self/fd")) == before
    script = "d=$(printf 'd/%.0s' {1..60}); mkdir -p a/$d b/$d; mv a b/$d"
    assert "too long" in TOOL.execute(script, workspace=workspace).stderr


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"mounts": ["missing"]}, "does not exist"),
        ({"mounts": [""]}, "is empty"),
        ({"mounts": ["/dev/null"]}, "neither a file nor a folder"),
        ({"mounts": ["."], "storage": "s"}, "overlaps the storage"),
        ({"mounts": ["data"], "assets": ["data/a"]}, "one of them is writable"),
        ({"assets": {"x": "data", "x/y": "docs"}}, "in each other's way"),
        ({"mounts": {"../x": "data"}}, "cannot be the path"),
        ({"mounts": {"a,b": "data"}}, "comma"),
        ({"mounts": {"/home/user/x": "data"}}, "the shell's own"),
        ({"mounts": {"/": "data"}}, "the shell's own"),
        ({"quota": "1G"}, "number of bytes"),
    ],
)
def test_what_cannot_be_shown_safely_is_refused(options, message, host, monkeypatch):
    monkeypatch.chdir(host)
    with pytest.raises(ValueError, match=message):
        Workspace(**options)
