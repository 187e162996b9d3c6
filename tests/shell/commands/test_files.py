"""The file commands, where they cannot be compared with the real ones: refusals, limits and other kinds of node."""

import errno

import pytest

from shell import Limits, Shell
from shell.fs import Directory, File
from shell.streams import os_error


class OtherDevice(Directory):
    def move(self, name, target, new_name):
        raise os_error(errno.EXDEV)


class Full(Directory):
    def add(self, name, node):
        raise os_error(errno.ENOSPC)


def run_with_mounts(script):
    def prepare(fs):
        fs.attach("/other", OtherDevice({"tree": Directory({"f": File("text\n", 0o600)})}))
        fs.attach("/full", Full())

    return Shell().run(script, prepare_files=prepare)


def test_mv_between_devices_copies_and_then_removes():
    result = run_with_mounts("touch -d @5 /other/tree/f; mv /other/tree t && cat t/f; stat -c '%a %Y' t/f; ls /other")
    assert (result.stdout, result.stderr) == ("text\n600 5\n", "")


def test_mv_between_devices_keeps_the_source_if_the_copy_fails():
    result = run_with_mounts("mv /other/tree /full || cat /other/tree/f")
    assert result.stdout == "text\n"
    assert "No space left" in result.stderr


def test_trees_deeper_than_the_recursion_limit():
    script = (
        "mkdir -p $(printf 'd/%.0s' {1..1200}); cp -r d e; find e | wc -l; du e | wc -l; chmod -R 700 e; rm -r d e; ls"
    )
    result = Shell().run(script)
    assert (result.stdout, result.stderr) == ("1200\n1200\n", "")


@pytest.mark.parametrize(
    ("script", "message"),
    [
        ("ls --color=loud", "'loud' for '--color'"),
        ("stat -f .", "unsupported option '-f'"),
        ("find -fstype ext4", "`-fstype'"),
        ("find -printf %Z", "`%Z'"),
        ("find -size 99999999999999999999999", "invalid argument"),
        ("touch a.c b.c; find . -name *.c", "missing its quotes"),
        ("chmod ٧ .", "invalid mode"),
        ("rm -r /", "dangerous"),
    ],
)
def test_refusals_name_their_cause(script, message):
    result = Shell().run(script)
    assert result.exit_code and result.error is None
    assert message in result.stderr


@pytest.mark.parametrize(
    ("script", "limit"),
    [
        ("cp /dev/zero f", "max_memory"),
        ("stat -c %999999999999n .", "max_memory"),
        ("touch {1..500}; ls -l --time-style=+%100000Y", "max_memory"),
        ("find -printf %999999999999p", "max_memory"),
        ("mkdir a; touch a/{1..99}; for i in {1..30}; do cp -r a b; mv b a/$i.d; done", "max_memory"),
        ("find $(printf '( %.0s' {1..2000})", "max_depth"),
    ],
)
def test_limits_hold(script, limit):
    assert limit in Shell(limits=Limits(max_memory=2_000_000)).run(script).error.message
