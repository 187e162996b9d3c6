"""What the small commands refuse, where the real ones go on."""

import pytest

from shell import Shell


@pytest.mark.parametrize(
    ("script", "message"),
    [
        ("dd seek=1", "unsupported operand ‘seek=1’"),
        ("dd conv=notrunc", "unsupported operand ‘conv=notrunc’"),
        ("env -S 'echo ${HOME}'", "-S supports only"),
        ("iconv -f rot13", "unsupported encoding ‘rot13’"),
        ("echo abc | iconv -f utf-16", "no byte order mark"),
        ("echo a b b a | tsort", "loop, among: a b"),
        ("head -c 11M /dev/zero | column", "longer than 10,000,000"),
        ("sort $(yes -- -r | head -n 30000)", "more than 20000 options"),
    ],
)
def test_refusal_names_its_cause(script, message):
    result = Shell().run(script)
    assert (result.stdout, result.error) == ("", None)
    assert result.exit_code
    assert message in result.stderr
