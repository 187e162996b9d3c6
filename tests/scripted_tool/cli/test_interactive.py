"""`scripted-tool shell`."""

import os
import select
import signal
import subprocess
from contextlib import contextmanager
from typing import Literal

import pytest
from prompt_toolkit.document import Document

from scripted_tool import ScriptedTool
from scripted_tool.cli.interactive import ScriptCompleter
from tests.support.cli import HERE, TILL, command, run_cli


class Screen:
    def __init__(self, descriptor, process):
        self.descriptor, self.process, self.unread = descriptor, process, b""

    def expect(self, text):
        while text.encode() not in self.unread:
            assert select.select([self.descriptor], [], [], 60)[0], self.unread
            self.unread += os.read(self.descriptor, 65536)
        self.unread = self.unread.partition(text.encode())[2]

    def type(self, keys):
        os.write(self.descriptor, keys.encode())

    def at_prompt(self, keys):
        self.expect("\x1b[?2004h")  # Each prompt turns on bracketed paste.
        self.type(keys)


@contextmanager
def terminal(*args):
    ours, theirs = os.openpty()
    import termios

    termios.tcsetwinsize(theirs, (24, 80))
    # The first terminal that a session's leader opens becomes the session's own.
    words = ["bash", "-c", 'exec "$@" <> "$0" >&0 2>&0', os.ttyname(theirs), *command("shell", *TILL, *args)]
    environment = os.environ | {"TERM": "xterm", "PROMPT_TOOLKIT_NO_CPR": "1"}
    with subprocess.Popen(words, cwd=HERE, env=environment, start_new_session=True) as process:
        try:
            yield Screen(ours, process)
        finally:
            process.kill()
            os.close(ours)
            os.close(theirs)


def test_a_person_completes_recalls_pastes_and_interrupts(tmp_path):
    with terminal("--history", tmp_path / "history", "--trace") as screen:
        screen.at_prompt("refu\t")
        screen.expect("nd")
        screen.type(" --am\t")
        screen.expect("ount")
        screen.type(" 7 | tee -a log\r")
        screen.expect("refunded 7\r\n")
        screen.at_prompt("\x1b[A")
        screen.expect("tee -a log")
        screen.type("\r")
        screen.expect("refunded 7\r\n")
        screen.at_prompt("for n in 40; do\radd --a $n --b $(wc -l < log)\rdone\r")
        screen.expect("42\r\n")
        screen.at_prompt("\x1b[200~n=6\recho $((n * 111))\x1b[201~\r")
        screen.expect("666\r\n")
        screen.at_prompt("echo $((8 * 111)); sleep 20\r")
        screen.expect("888\r\n")
        screen.type("\x03")
        screen.expect("[interrupted]")
        screen.at_prompt("half an entry\x03")
        screen.at_prompt("exit 3\r")
        screen.expect("[exit 3]")
        screen.at_prompt("\x04")
        assert screen.process.wait(60) == 3
    assert "tee -a log" in (tmp_path / "history").read_text() and (tmp_path / "history").stat().st_mode & 0o077 == 0


@pytest.mark.slow
@pytest.mark.parametrize("entry", ["", "echo $((8 * 111)); sleep 20\r"])
def test_a_signal_ends_it_at_the_prompt_or_in_a_script(entry):
    with terminal() as screen:
        screen.at_prompt(entry)
        screen.expect("888\r\n" if entry else "$")
        screen.process.terminate()
        assert screen.process.wait(60) == -signal.SIGTERM


@pytest.mark.slow
def test_an_approval_is_asked_between_prompts():
    with terminal("--ask", "refund") as screen:
        screen.at_prompt("refund --amount 5\r")
        screen.expect("[y]es, [n]o: ")
        screen.type("y\r")
        screen.expect("refunded 5")


def test_piped_entries_share_files_and_a_process_but_no_variables():
    entries = (
        "\ufeffx=1; pid > a\r\n\ncat <<END > b\n${x-unset}\nEND\necho )\npid | \\\ncmp - a &&\ncat b\nexit\necho no\n"
    )
    ending = run_cli("shell", *TILL, stdin=entries)
    assert (ending.returncode, ending.stdout) == (0, "unset\n")
    assert "unexpected `)`" in ending.stderr and "[exit 2]" in ending.stderr


@pytest.mark.parametrize(
    ("typed", "offered"),
    [
        ("", ["list_orders"]),
        ("for id in $(list_", ["list_orders"]),
        ("if true; then jq", ["jq"]),
        ("help list_", ["list_orders"]),
        ("list_orders --", ["--user_id", "--status"]),
        ("list_orders --user_id 1 \\\n ", ["--status"]),
        ("list_orders --status ", ["open", "'on hold'"]),
        ("list_orders --user_id ", []),
        ("echo list_", []),
    ],
)
def test_completion(typed, offered):
    def list_orders(user_id: int, status: Literal["open", "on hold"]): ...

    completer = ScriptCompleter(ScriptedTool.builder("shop").tool(list_orders).build())
    assert [each.text for each in completer.get_completions(Document(typed), None)] == offered
