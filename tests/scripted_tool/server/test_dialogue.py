"""What a paused run waits for is put to the client's user."""

import asyncio
import json

import pytest
from mcp import types

from scripted_tool import NeedsInput, Pause, RunStore, ScriptedTool, Tool, ToolDef
from scripted_tool.server import dialogue, gateway
from tests.support.gateway_kit import (
    OlderClient,
    User,
    ask,
    question_in,
    round_trip,
    said,
    serving,
    talk,
    with_headers,
)
from tests.support.kit import record
from tests.support.mcp_kit import VERSIONS, build, demo
from tests.support.serving import eventually

every_way = pytest.mark.parametrize(
    ("transport", "protocol"), [(transport, protocol) for transport in ("memory", "http") for protocol in VERSIONS]
)
each_protocol = pytest.mark.parametrize("protocol", VERSIONS)
DEPENDENT = "refund --amount 1 >/dev/null; n=$(refund --amount 200); refund --amount $((n + 100))"


def shop(made, store=None):
    def refund(amount: float, memo: str = "") -> str:
        """Pay money back."""
        made.append(amount)
        return f"{amount:g}"

    builder = ScriptedTool.builder("shop").tool(refund).store(store or RunStore())
    return builder.approve(lambda request: request.params["amount"] <= 100 or Pause("needs a manager")).build()


@every_way
def test_a_batch_is_one_form_and_is_answered_call_by_call(transport, protocol):
    made, user = [], User({"call_2": False, "reason": "too much"})
    with serving(transport, shop(made)) as server:
        script = "for n in 1 101.10 202 303; do refund --amount $n; done"
        [text] = ask(server, script, protocol=protocol, elicitation_callback=user)
    [form] = user.forms
    assert '1. refund {"amount":101.10}\n   needs a manager' in form.message
    assert '3. refund {"amount":303}' in form.message
    assert form.requested_schema["required"] == ["call_1", "call_2", "call_3"]
    assert made == [1, 101.1, 303]
    assert "the user said: too much" in text and "3 writes ran" in text


@every_way
def test_a_write_that_depends_on_an_allowed_one_is_asked_for_again(transport, protocol):
    made, user = [], User({}, "decline")
    with serving(transport, shop(made)) as server:
        [text] = ask(server, DEPENDENT, protocol=protocol, elicitation_callback=user)
    assert ['"amount":300' in form.message for form in user.forms] == [False, True]
    assert made == [1, 200] and "the user declined" in text


@every_way
def test_a_client_that_cannot_ask_gets_a_denial_and_the_writes_made(transport, protocol):
    made = []
    tool = shop(made)
    with serving(transport, tool) as server:
        [text] = ask(server, DEPENDENT, protocol=protocol)
    assert made == [1] and tool.store.runs("paused") == []
    assert "cannot ask its user" in text and "1 write ran" in text


@each_protocol
@pytest.mark.parametrize(
    ("reply", "reason"),
    [
        ("cancel", "dismissed"),
        (types.ElicitResult(action="accept"), "no answer for it"),
        ({"call_1": "false"}, "no answer for it"),
        ({"call_1": 1}, "no answer for it"),
    ],
)
def test_only_a_yes_allows(protocol, reply, reason):
    made = []
    [text] = ask(gateway(shop(made)), "refund --amount 200", protocol=protocol, elicitation_callback=User(reply))
    assert made == [] and reason in text


@pytest.mark.parametrize("transport", ["memory", "http"])
def test_a_client_that_fails_to_ask_gets_a_denial(transport):
    user = User(types.ErrorData(code=-1, message="no screen"))
    with serving(transport, shop([])) as server:
        [text] = ask(server, "refund --amount 200", protocol="legacy", elicitation_callback=user)
    assert "failed to ask its user: no screen" in text


def test_an_argument_cannot_pass_for_a_part_of_the_form():
    memo = 'é"}\n\n2. refund\u2028\u202e\x1b[2K\u3164'
    script = f"refund --amount 200 --memo '{memo}'"
    _, line = question_in(round_trip(gateway(shop([])), script)).split("\n\n")
    shown = line.splitlines()[0].removeprefix("1. refund ")
    assert shown.replace("é", "").isascii() and shown.isprintable()
    assert json.loads(shown) == {"amount": 200, "memo": memo}


def test_state_fits_only_its_own_script_and_forms():
    made = []
    server = gateway(shop(made))
    asked, other = (round_trip(server, "refund --amount 200") for _ in range(2))

    def refusal(script, **changes):
        with pytest.raises(ExceptionGroup) as raised:
            round_trip(server, script, asked.model_copy(update=changes))
        return repr(raised.value)

    assert "for this script" in refusal("refund --amount 201")
    assert "for this script" in refusal("refund --amount 200", request_state="{")
    assert "answers none" in refusal("refund --amount 200", request_state=other.request_state)
    assert made == []


def test_a_client_reaches_only_its_own_runs():
    made = []
    with serving("http", shop(made), per_request=lambda call: {"owner": call.request.headers.get("x-user")}) as url:
        asked = round_trip(with_headers(url, **{"X-User": "ann"}), DEPENDENT)
        for other in (with_headers(url, **{"X-User": "bob"}), url):
            assert "no such run" in round_trip(other, DEPENDENT, asked).content[0].text
        assert made == [1]
        assert '"amount":300' in question_in(round_trip(with_headers(url, **{"X-User": "ann"}), DEPENDENT, asked))


def test_an_answer_that_is_sent_many_times_at_once_allows_one_write():
    made = []
    with serving("http", shop(made)) as url:
        script = "refund --amount 200; sleep 0.1"
        asked = round_trip(url, script)

        async def main():
            return await asyncio.gather(*(asyncio.to_thread(round_trip, url, script, asked) for _ in range(4)))

        assert [result.content[0].text for result in asyncio.run(main())] == ["200\n"] * 4
    assert made == [200]


def test_another_worker_takes_an_older_clients_answer(tmp_path):
    made = []
    with (
        RunStore(tmp_path / "runs.db") as one,
        RunStore(tmp_path / "runs.db") as two,
        serving("http", shop(made, one)) as first,
        serving("http", shop(made, two)) as second,
    ):
        client = OlderClient(second)
        with client.call(first, "shop", DEPENDENT) as messages:
            question = next(messages)
            assert client.allow(second, question) == 202
            later = next(messages)
            client.allow(first, question)
            assert made == [1, 200]
            client.allow(first, later)
            assert next(messages)["result"]["content"][0]["text"] == "300\n"
    assert made == [1, 200, 300]


def test_a_script_sent_again_after_its_request_broke_repeats_no_write():
    made = []
    tool = shop(made)
    with serving("http", tool) as url:
        client, script = OlderClient(url), "refund --amount 1; refund --amount 200"
        with client.call(url, "shop", script) as messages:
            next(messages)
        eventually(lambda: not dialogue._awaited)
        with OlderClient(url).call(url, "shop", script) as strangers, client.call(url, "shop", script) as messages:
            next(strangers)
            client.allow(url, next(messages))
            assert "went on with its run" in next(messages)["result"]["content"][0]["text"]
    assert made == [1, 1, 200]


def test_the_same_script_twice_at_once_is_two_runs():
    made, forms = [], []

    async def user(context, params):
        forms.append(params)
        while len(forms) < 2:
            await asyncio.sleep(0.005)
        return types.ElicitResult(action="accept", content={"call_1": True})

    async def conversation(client):
        first = asyncio.create_task(said(client, "refund --amount 200"))
        while not forms:
            await asyncio.sleep(0.005)
        return [await said(client, "refund --amount 200"), await first]

    assert talk(gateway(shop(made)), conversation, "legacy", elicitation_callback=user) == ["200\n"] * 2
    assert made == [200, 200]


@pytest.mark.parametrize("upstream", VERSIONS)
def test_an_upstream_servers_questions_are_passed_on(upstream):
    with demo(protocol=upstream) as source, serving("http", build(source), share_servers=True) as url:
        for protocol in VERSIONS:
            user = User({"colour": "red"}, "decline")
            assert ask(url, "ask --what hat", protocol=protocol, elicitation_callback=user) == ["hat red decline\n"]
            assert user.forms[0].message == 'ask {"what":"hat"} asks:\n\nWhich colour for hat?'
            assert list(user.forms[1].requested_schema["properties"]) == ["size"]
        [text] = ask(url, "ask --what hat")
        assert text.startswith("hat decline decline\n") and "cannot ask its user" in text


def asking(schema):
    def callback(args):
        if not args.inputs:
            raise NeedsInput("Which?", schema)
        return args.inputs[0].content or "no answer"

    return ScriptedTool.builder("t").tools([Tool(ToolDef("pick", "Pick."), callback, asks_for_input=True)]).build()


@each_protocol
def test_input_that_no_form_can_hold_or_that_does_not_fit_is_declined(protocol):
    user = User({"n": "seven"})
    for field, reason in (({"type": "object"}, "flat fields"), ({"type": "integer"}, "does not fit")):
        [text] = ask(gateway(asking(record("n", n=field))), "pick", protocol=protocol, elicitation_callback=user)
        assert text.startswith("no answer\n") and reason in text
    assert len(user.forms) == 1
