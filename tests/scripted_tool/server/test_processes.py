"""`serve --ask --store`: a run that passes from one gateway process to the next."""

import asyncio
import shutil
import signal
import sys
from contextlib import suppress

import mcp
import pytest

from tests.support.cli import http_gateway, mcp_config, started
from tests.support.gateway_kit import OlderClient, User, ask, question_in, round_trip, said, talk, target
from tests.support.mcp_kit import SERVER, VERSIONS, is_running
from tests.support.serving import eventually

pytestmark = pytest.mark.slow
SCRIPT = 'note --text start; number=$(order --item hat); pay --order "$number"'
ALL = ["note start", "order hat", "pay A17"]


@pytest.fixture
def written(tmp_path, monkeypatch):
    monkeypatch.setenv("LEDGER", str(tmp_path / "ledger"))
    return lambda: (tmp_path / "ledger").read_text().splitlines()


@pytest.fixture
def options(tmp_path):
    return "--tools", "ledger:tools", "--ask", "order", "--ask", "pay", "--store", tmp_path / "runs.db"


@pytest.mark.parametrize("transport", ["stdio", "http"])
def test_two_dependent_approvals_across_three_processes(transport, options, written):
    with target(transport, *options) as first:
        order = round_trip(first, SCRIPT)
    assert 'order {"item":"hat"}' in question_in(order) and written() == ALL[:1]
    with target(transport, *options) as second:
        pay = round_trip(second, SCRIPT, order)
    with target(transport, *options) as third:
        assert question_in(round_trip(third, SCRIPT, order)) == question_in(pay)
        assert 'pay {"order":"A17"}' in question_in(pay) and written() == ALL[:2]
        assert round_trip(third, SCRIPT, pay).content[0].text == "paid\n"
    assert written() == ALL


def test_the_same_for_an_older_client_over_http(options, written):
    with http_gateway(*options) as first:
        client = OlderClient(first)
        with client.call(first, "run_script", SCRIPT) as messages:
            order = next(messages)
    with http_gateway(*options) as second, client.call(second, "run_script", SCRIPT) as messages:
        assert next(messages) == order and written() == ALL[:1]
        client.allow(second, order)
        pay = next(messages)
    with http_gateway(*options) as third:
        client.allow(third, order)
        with client.call(third, "run_script", SCRIPT) as messages:
            assert next(messages) == pay
            client.allow(third, order)
            assert written() == ALL[:2]
            client.allow(third, pay)
            assert next(messages)["result"]["content"][0]["text"].startswith("paid\n")
    assert written() == ALL


def test_a_script_sent_again_joins_the_run_that_its_answer_has_resumed(options, written):
    script = "note --text start; order --item hat; sleep 5"
    with http_gateway(*options) as first:
        client = OlderClient(first)
        with client.call(first, "run_script", script) as messages:
            order = next(messages)
    with http_gateway(*options) as second:
        client.allow(second, order)
        eventually(lambda: written() == ALL[:2])
        with client.call(second, "run_script", script) as messages:
            assert next(messages)["result"]["content"][0]["text"].startswith("A17\n")
    assert written() == ALL[:2]


def test_the_same_for_an_older_client_over_stdio(options, written):
    def leave_after(server, answers):
        user, is_done = User(), asyncio.Event()

        async def answer(context, params):
            if len(user.forms) == answers:
                is_done.set()
                await asyncio.Event().wait()
            return await user(context, params)

        async def conversation(client):
            call = asyncio.create_task(said(client, SCRIPT))
            await is_done.wait()
            call.cancel()

        talk(server, conversation, "legacy", elicitation_callback=answer)

    with target("stdio", *options) as server:
        leave_after(server, 0)
        leave_after(server, 1)
        assert written() == ALL[:2]
        user = User()
        assert ask(server, SCRIPT, protocol="legacy", elicitation_callback=user)[0].startswith("paid\n")
    assert len(user.forms) == 1 and written() == ALL


@pytest.mark.parametrize("protocol", VERSIONS)
def test_a_write_in_flight_at_a_crash_is_put_to_the_user(protocol, options, written):
    script = "note --text start; ship"
    user = User({"call_1": "It happened", "output_1": "sent"})
    with target("stdio", *options) as server:
        with suppress(ExceptionGroup):
            ask(server, script, protocol=protocol)
        [text] = ask(server, script, protocol=protocol, elicitation_callback=user)
    assert text.startswith("sent\n") and written() == ["note start", "ship"]


def test_a_doubt_that_nobody_can_be_asked_about_is_never_called_unmade(options, written):
    with target("stdio", *options) as server:
        with suppress(ExceptionGroup):
            ask(server, "ship")
        [text] = ask(server, "ship")
    assert "has not said whether that write took effect" in text and "not made" not in text
    assert written() == ["ship"]


def test_a_paused_script_keeps_the_files_in_its_passing_home(options, written, tmp_path):
    (tmp_path / "item").write_text("hat")
    script = "cp /assets/item mine; order --item x >/dev/null; cat mine"
    with target("stdio", *options, "--asset", tmp_path / "item") as server:
        assert ask(server, script, elicitation_callback=User()) == ["hat"]


def test_a_server_that_comes_up_late_is_offered_under_the_same_rules(tmp_path):
    late = tmp_path / "late.py"
    config = mcp_config(tmp_path, late=[sys.executable, late])
    user = User("decline")

    async def conversation(client):
        assert "The MCP server late is down" in await said(client, "help")
        async with client.listen(tools_list_changed=True) as events:
            shutil.copy(SERVER, late)
            await anext(aiter(events))
        return [await said(client, script) for script in ("echo up", "refuse", "picture", "seq 1000")]

    with target("stdio", *config, "--deny", "refuse", "--ask", "pic*", "--text-limit", 300) as server:
        up, denied, asked, long = talk(server, conversation, elicitation_callback=user)
    assert up == "up\n" and "command not found" in denied and "the user declined" in asked and len(long) <= 300


@pytest.mark.parametrize("protocol", VERSIONS)
def test_each_http_client_gets_a_process_of_its_own(protocol, tmp_path):
    with http_gateway(*mcp_config(tmp_path, demo=[sys.executable, SERVER])) as url:
        pids = [int(ask(url, "about | jq .pid", protocol=protocol)[0].split()[0]) for _ in range(2)]
        assert pids[0] != pids[1]
        eventually(lambda: not any(map(is_running, pids)))


def test_clients_that_listen_for_changes_do_not_keep_the_gateway_alive(tmp_path):
    async def main(url):
        async with mcp.Client(url, mode="legacy"), mcp.Client(url) as client, client.listen(tools_list_changed=True):
            process.terminate()
            return await asyncio.to_thread(process.wait, 30)

    with started("serve", "--http", "--port", 0, *mcp_config(tmp_path, gone=[tmp_path / "gone"])) as process:
        url = next(line for line in process.stderr if "serving at" in line).split()[-1]
        assert asyncio.run(main(url)) == -signal.SIGTERM
