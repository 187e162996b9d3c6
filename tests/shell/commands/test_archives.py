"""The archive commands: exchanges with the real programs, hostile and damaged archives, limits and lasting files."""

import gzip
import io
import os
import random
import shutil
import subprocess
import tarfile
import tracemalloc
import zipfile

import pytest

from scripted_tool import ScriptedTool, ToolDef, Workspace
from shell import Limits, Shell
from shell.fs import File
from shell.streams import to_bytes, to_text

MEGABYTE = 1024 * 1024
LONG = "long" * 40
TREE = f"""mkdir -p d/{LONG} d/empty; seq 30000 > d/n; printf '\\xff\\0\\xc3' > 'd/é b'; : > d/{LONG}/{LONG}
    chmod 750 d/n; ln -s n d/l; find d -type f | while read -r f; do touch -d 2020-01-02 "$f"; done"""
SURVEY = """find d -printf '%p %y %m %l\\n' | sort; find d -type f -exec stat -c %Y {} +
    find d -type f -exec md5sum {} + | sort"""


def run(script, archive=b"", **limits):
    """The result, and the file `a` afterwards."""
    file = File(to_text(archive))
    result = Shell(limits=Limits(**limits)).run(script, prepare_files=lambda fs: fs.attach("/home/user/a", file))
    assert result.error is None or result.error.kind != "internal", result.stderr
    return result, to_bytes(file.text())


def real(script, folder):
    for program in ("gzip", "tar", "zip", "unzip", "bzip2", "xz"):
        if program in script and not shutil.which(program):
            pytest.skip(f"needs {program}")
    environment = {"PATH": os.environ["PATH"], "LC_ALL": "C.UTF-8", "TZ": "UTC"}
    return subprocess.check_output(["bash", "-ec", script], cwd=folder, env=environment, umask=0o022, text=True)


def tar_of(*members):
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w") as archive:
        for name, kind, value in members:
            member = tarfile.TarInfo(name)
            member.type = kind
            member.size, member.linkname = (len(value), "") if kind == tarfile.REGTYPE else (0, value)
            archive.addfile(member, io.BytesIO(value) if member.size else None)
    return buffer.getvalue()


def zip_of(files, method=zipfile.ZIP_DEFLATED):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", method) as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return buffer.getvalue()


BOTH_WAYS = [
    ("tar cf a d", "tar xf a"),
    ("tar c d | gzip -9 > a", "gzip -t a; zcat < a | tar x"),
    ("tar -c --bzip2 -f a d", "tar xf a"),
    ("tar -c --xz -f a d", "tar xf a"),
    ("zip -qry z d; cat z.zip > a", "unzip -tqq a; unzip -q a"),
    ("zip -qry0 z d; zip -q z d/n; cat z.zip > a", "unzip -q a"),
]
ONLY_REAL = [
    ("tar --format=pax -czf a d", "tar xf a"),
    ("zip -qry -fz z d; cat z.zip > a", "unzip -q a"),
    ("zip -qry z d; zip -q -fd z d/n; cat z.zip > a", "unzip -q a"),
    ("zip -qry -Z bzip2 z d; echo '#!/bin/sh' | cat - z.zip > a", "unzip -q a"),
]


@pytest.mark.parametrize(("pack", "unpack"), BOTH_WAYS + ONLY_REAL)
def test_we_read_what_the_real_programs_write(tmp_path, pack, unpack):
    expected = real(f"{TREE}; {pack}; {SURVEY}", tmp_path)
    result, _ = run(f"set -e; {unpack}; {SURVEY}", (tmp_path / "a").read_bytes())
    assert (result.stdout, result.stderr) == (expected, "")


@pytest.mark.parametrize(("pack", "unpack"), BOTH_WAYS)
def test_the_real_programs_read_what_we_write(tmp_path, pack, unpack):
    result, archive = run(f"set -e; {TREE}; {pack}; {SURVEY}")
    (tmp_path / "a").write_bytes(archive)
    assert real(f"{unpack}; {SURVEY} # {pack}", tmp_path) == result.stdout


@pytest.mark.parametrize("command", ["gzip --rsyncable", "tar -c --transform", "tar -u", "zip -e", "unzip -P"])
def test_another_option_is_refused_by_name(command):
    result, _ = run(f"{command} x a")
    assert result.exit_code and f"unsupported option '{command.split()[-1]}'" in result.stderr


@pytest.mark.parametrize(
    "members",
    [
        [("../f", tarfile.REGTYPE, b"evil")],
        [("/home/user/f", tarfile.REGTYPE, b"evil")],
        [("l", tarfile.SYMTYPE, "/home/user"), ("l/f", tarfile.REGTYPE, b"evil")],
        [("l", tarfile.SYMTYPE, "../f"), ("l", tarfile.REGTYPE, b"evil")],
        [("l", tarfile.LNKTYPE, "../f"), ("l", tarfile.REGTYPE, b"evil")],
        [("l", tarfile.SYMTYPE, ".."), ("m", tarfile.LNKTYPE, "./l"), ("m/f", tarfile.REGTYPE, b"evil")],
        [("./l", tarfile.SYMTYPE, ".."), ("l", tarfile.SYMTYPE, "."), ("l/f", tarfile.SYMTYPE, "/dev/null")],
    ],
)
def test_no_tar_member_leaves_the_directory(members):
    result, _ = run("echo kept > f; mkdir o; tar xf a -C o; cat f; stat -c %h f; ls", tar_of(*members))
    assert result.stdout == "kept\n1\na\nf\no\n"


def test_no_zip_member_leaves_the_directory():
    from_windows = zipfile.ZipInfo("..\\w\\v")
    from_windows.create_system = 0
    archive = zip_of({"../x": "", "/y": "", "s/../../z": "", "s/..": "", from_windows: ""})
    result, _ = run("unzip -q a -d o; echo $?; find . -type f", archive)
    assert result.stdout.split() == ["1", "./a", "./o/s/__", "./o/s/z", "./o/w/v", "./o/x", "./o/y"]


@pytest.mark.parametrize(
    ("script", "pack"),
    [
        ("gunzip < a > f", lambda data: gzip.compress(data, 1)),
        ("tar xf a", lambda data: gzip.compress(tar_of(("f", tarfile.REGTYPE, data)), 1)),
        ("unzip a", lambda data: zip_of({"f": data})),
        pytest.param("unzip a", lambda data: zip_of({"f": data}, zipfile.ZIP_BZIP2), marks=pytest.mark.slow),
    ],
)
def test_a_bomb_is_stopped_as_it_expands(script, pack):
    run(script, pack(b""))  # Imports are not to be measured.
    bomb = pack(bytes(32 * MEGABYTE))
    tracemalloc.start()
    try:
        result, _ = run(script, bomb, max_memory=6 * MEGABYTE)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert "max_memory" in result.error.message
    assert peak < 12 * MEGABYTE


@pytest.mark.parametrize(
    ("script", "archive"),
    [
        ("zcat a", gzip.compress(b"content\n" * 9, mtime=0)),
        ("tar xOf a", gzip.compress(tar_of((LONG, tarfile.REGTYPE, b"content\n" * 9)), mtime=0)),
        ("tar tvf a >&2 && tar xf a && cat l*", tar_of((LONG, tarfile.REGTYPE, b"content\n" * 9))[:1536]),
        ("unzip -v a >&2 && unzip -q a -d o && unzip -p a", zip_of({zipfile.ZipInfo("f"): "content\n" * 9})),
    ],
    ids=["gzip", "tgz", "tar", "zip"],
)
def test_damage_never_passes_for_content(script, archive):
    chance = random.Random(1)
    for _ in range(100):
        damaged = bytearray(archive)
        damaged[chance.randrange(len(damaged))] = chance.choice([0, 255, chance.randrange(256)])
        result, _ = run(script, damaged)
        assert result.stderr if result.exit_code else result.stdout == "content\n" * 9


def test_an_encrypted_member_is_refused_and_kept(tmp_path):
    real("echo secret > f; zip -qP word z f", tmp_path)
    archive = (tmp_path / "z.zip").read_bytes()
    result, _ = run("unzip -p a; echo $?; cp a z.zip; touch g; zip -q z g; echo $?; cmp a z.zip", archive)
    assert (result.stdout, result.exit_code, result.stderr.count("encrypted")) == ("81\n1\n", 0, 2)


def test_times_come_from_the_clock():
    class Stopped:
        def read(self, kind, system_ns):
            return 10**18

    script = "echo a > f; tar c f | tar tv; zip -q z f; unzip -qql z; gzip -c f | od -An -j4 -N4 -tu4"
    output = Shell().run(script, clock=Stopped()).stdout
    assert (output.count("2001-09-09 01:46"), output.split()[-1]) == (2, "1000000000")


@pytest.fixture
def tool():
    return ScriptedTool.builder("shop").tool(ToolDef("ping", "Answers", read_only=True), lambda args: "").build()


def test_archives_work_on_lasting_files(tool):
    workspace = Workspace()
    script = "tar czf t d; zip -qry z d; rm -r d; tar xf t; gzip -r d/n; gunzip d/n; unzip -qo z"
    tool.execute(TREE, workspace=workspace)
    before = tool.execute(SURVEY, workspace=workspace).stdout
    result = tool.execute(f"set -e; {script}; {SURVEY}", workspace=workspace)
    assert (result.stdout, result.stderr) == (before, "")


@pytest.mark.parametrize("script", ["gunzip -f f.gz", "tar xf t", "tar cf f t missing"])
def test_damaged_data_does_not_replace_a_lasting_file(tool, script):
    workspace = Workspace()
    setup = "seq 99999 > f; gzip -c f | head -c 150000 > f.gz; tar c f | head -c 150000 > t; echo old > f"
    tool.execute(setup, workspace=workspace)
    assert tool.execute(script, workspace=workspace).exit_code
    assert workspace.read("f") == "old\n"


@pytest.mark.parametrize("command", ["tar cf a.zip --remove-files -T -", "zip -m a.zip -@"])
def test_files_stay_when_their_archive_is_not_saved(tool, command):
    workspace = Workspace(files={"f": "only copy", "g": ""})
    tool.execute("zip a g", workspace=workspace)
    assert tool.execute(f"ls f missing | {command}", workspace=workspace).exit_code
    assert workspace.read("f") == "only copy"
