"""A journal makes a second attempt see the files as the first did, and change each once."""

import itertools
import os
from contextlib import closing

import pytest

from scripted_tool import Workspace
from scripted_tool.durable.journal import Journal
from scripted_tool.workspace.session import WorkspaceSession
from shell import Abort, Limits, Shell
from tests.support.file_scripts import FILES, random_steps, tree

LARGE = "0123456789abcde\n" * 400_000


class Attempts:
    """Runs one script again and again. `pause` freezes the journal, unless the attempt is told to go on."""

    def __init__(self, workspace, script, bound=32 * 1024**2):
        self.workspace, self.script, self.bound = workspace, script, bound
        self.segments = []

    def run(self, *, pauses=False, frozen=False, on_commit=lambda save: save(), limits=None):
        journal = self.journal = Journal(self.segments, self.bound)
        journal.is_frozen = frozen

        def save():
            self.segments.append(journal.take_segment()())

        def pause(context, args):
            if pauses:
                save()
                journal.is_frozen = True
            return 0

        journal.commit = lambda: on_commit(save)
        with closing(WorkspaceSession(self.workspace, self.script, None, journal)) as session:
            shell = Shell(commands={"pause": pause}, limits=limits)
            return shell.run(self.script, before=lambda context, _: session.prepare_files(context.fs))

    def crash(self, at, *, after):
        """Just after a commit, or just before the next, when the change has been made and its outcome is lost."""
        commits = itertools.count()

        def on_commit(save):
            number = next(commits)
            if number <= at:
                save()
            if number >= at + after:
                raise Abort("internal", "killed", 137)

        return self.run(on_commit=on_commit)


@pytest.fixture(params=["memory", "disk"])
def make(request, tmp_path):
    storage = tmp_path if request.param == "disk" else None
    return lambda files=FILES, **options: Workspace(files, storage=storage, **options)


@pytest.mark.parametrize("seed", range(25))
def test_a_random_script_that_is_paused_or_killed_ends_as_if_it_had_not_been(seed, make):
    steps = random_steps(seed)
    steps.insert(seed % len(steps), "pause")
    script = "\n".join(steps)
    plain = Attempts(make(), script)
    expected = plain.run(), tree(plain.workspace)

    paused = Attempts(make(), script)
    assert paused.run(pauses=True) == expected[0]  # The overlay shows the same as the store would.
    assert (paused.run(), tree(paused.workspace)) == expected

    killed = Attempts(make(), script)
    killed.crash(seed % max(1, len(plain.segments)), after=seed % 2)
    assert (killed.run(), tree(killed.workspace)) == expected


@pytest.mark.parametrize("after", [False, True])
def test_a_crash_at_each_kind_of_change(after, make):
    script = "echo x >> a; echo x >> a; echo n >> n; sort a -o a; mkdir m; ln -s a l; mv b m; chmod 600 a; rm n; cat l"
    plain = Attempts(make(), script)
    expected = plain.run(), tree(plain.workspace)
    assert len(plain.segments) == 9
    for at in range(9):
        killed = Attempts(make(), script)
        killed.crash(at, after=after)
        assert (killed.run(), tree(killed.workspace)) == expected


@pytest.mark.parametrize(("after", "expected"), [(False, "bee\ntheirs\nours\n"), (True, "bee\nours\ntheirs\n")])
def test_an_append_in_doubt_is_told_from_somebody_elses(after, expected, make):
    attempts = Attempts(workspace := make(), "echo ours >> b")
    attempts.crash(0, after=after)
    workspace.write("b", workspace.read("b") + "theirs\n")
    assert attempts.run().exit_code == 0
    assert workspace.read("b") == expected


def test_a_replacement_in_doubt_does_not_overwrite_somebody_elses(make):
    attempts = Attempts(workspace := make(), "echo ours > b; echo more > c")
    attempts.crash(0, after=True)
    workspace.write("b", "theirs\n")
    assert attempts.run().error.kind == "diverged"
    assert (workspace.read("b"), workspace.exists("c")) == ("theirs\n", False)


def test_it_sees_the_same_up_to_the_pause_and_the_real_files_after_it(make):
    script = "cat a nothing; ls; exec 3< b 4>> log; echo 1 >&4; pause; cat a nothing - <&3; echo 2 >&4"
    attempts = Attempts(workspace := make(), script)
    attempts.run(pauses=True)
    assert not workspace.exists("log")
    for path in ("a", "b", "nothing"):
        workspace.write(path, f"new {path}\n")
    result = attempts.run()
    assert result.stdout == "one\ntwo\nthree\na\nb\nd\nraw\nnew a\nnew nothing\nbee\n"
    assert result.stderr == "cat: nothing: No such file or directory\n"
    assert workspace.read("log") == "1\n2\n"


@pytest.mark.parametrize("change", [":", "echo x >> d/big", "rm d/big", "sed -i s/0/x/ d/big", "mv d e; mv e/big a"])
def test_a_large_file_that_the_run_itself_changes(change, make):
    script = f"md5sum d/big; exec 3< d/big; read -r line <&3; {change}; pause; md5sum <&3"
    attempts = Attempts(make({"d/big": LARGE}), script)
    attempts.run(pauses=True)
    assert (attempts.journal.size > len(LARGE)) == change.startswith(("rm", "sed"))
    assert attempts.run() == Attempts(make({"d/big": LARGE}), script).run()


def test_a_large_file_that_somebody_else_changes(make):
    attempts = Attempts(workspace := make({"big": LARGE}), "wc -l big; pause; echo x > new")
    attempts.run(pauses=True)
    workspace.write("big", LARGE[:-2] + "!\n")
    error = attempts.run().error
    assert (error.kind, workspace.list()) == ("diverged", ["big"])
    assert "/home/user/big has changed" in error.message


def test_another_use_of_files_diverges(make):
    attempts = Attempts(workspace := make(), "cat a; pause")
    attempts.run(pauses=True)
    attempts.script = "rm b; pause"
    assert attempts.run().error.kind == "diverged"
    assert workspace.exists("b")


def test_rereading_costs_little(make):
    attempts = Attempts(make({"f": LARGE[:500_000]}), "for i in {1..50}; do echo $i >> f; tail -1 f; done")
    assert attempts.run().stdout.split()[-1] == "50"
    assert attempts.journal.size < 550_000


def test_a_journal_that_fills_up_is_committed_once_more(make):
    attempts = Attempts(workspace := make({"big": LARGE}), "wc -l big; rm big; echo 1 > a; echo 2 > b", bound=100_000)
    assert attempts.run().exit_code == 0
    assert (len(attempts.segments), workspace.list()) == (1, ["a", "b"])
    assert Journal(attempts.segments, 100_000).is_full


def test_a_mounts_quota_covers_all_attempts(tmp_path):
    workspace = Workspace(mounts={"/out": tmp_path}, quota=100)
    attempts = Attempts(workspace, "seq 25 > /out/a; pause; echo > /out/b; seq 25 > /out/c")
    assert "quota" in attempts.run(pauses=True).stderr
    assert "quota" in attempts.run().stderr
    assert sorted(os.listdir(tmp_path)) == ["a", "b"]


def test_a_frozen_run_touches_nothing_on_the_disk(tmp_path):
    (tmp_path / "one").write_text("1\n")
    workspace = Workspace(FILES, storage=tmp_path / "kept", mounts={"/one": tmp_path / "one"})

    def disk():
        return {path: (path.stat().st_mtime_ns, path.stat().st_size) for path in tmp_path.rglob("*")}

    before = disk()
    script = "echo 2 >> /one; sed -i s/1/3/ /one; mv d e; rm a b raw; seq 300000 > e/n; cat /one; ls . e"
    assert Attempts(workspace, script).run(frozen=True).stdout == "3\n2\n.:\ne\n\ne:\nc\nn\n"
    assert disk() == before


def test_a_file_that_is_open_at_the_pause_shows_what_is_appended_after_it(make):
    attempts = Attempts(make(), "exec 3< b; pause; echo more >> b; rm b; cat <&3")
    assert attempts.run(pauses=True).stdout == attempts.run().stdout == "bee\nmore\n"


def test_a_frozen_run_keeps_to_the_quota_and_its_memory(make):
    assert "quota" in Attempts(make(quota=100), "seq 15 > x; seq 15 > y").run(frozen=True).stderr
    attempts = Attempts(make(), "for i in {1..40}; do head -c 200000 /dev/zero > f$i; done")
    assert "max_memory" in attempts.run(frozen=True, limits=Limits(max_memory=4 * 1024**2)).error.message
