import pytest

from scripted_tool import ScriptedTool, ToolDef
from tests.support.kit import STRING, array, echo, record

SCHEMA = record(
    text=STRING,
    title=STRING,
    limit={"type": ["integer", "null"]},
    tags=array(STRING),
    ids=array({"type": ["integer", "null"]}),
    address=record(city=STRING, flat={"type": ["integer", "null"]}),
)
TOOL = (
    ScriptedTool.builder("shop")
    .tool(ToolDef("note", "", SCHEMA), echo)
    .tool(ToolDef("find_notes", "", SCHEMA, read_only=True), echo)
    .build()
)
DATA = """e=; n=$(jq -nr .nmae); prose=$(echo 'the field is null here')\n"""


@pytest.mark.parametrize(
    ("script", "reason"),
    [
        ('note --text "$e"', "--text: $e gave an empty value"),
        ("note --text $n", "--text: $n gave null"),
        ("note --text=$e", "--text: $e gave an empty"),
        ('note --limit="$n"', "--limit: $n gave null"),
        ('''note --title '' --text "$e"''', "--text: $e"),
        ("""note --title "$e" --text ''""", "--title: $e"),
        ('note --tags a "$e" b', "--tags: $e"),
        ('note --ids "$(echo 1,null)"', "null as an item"),
        ('note --address.city "$n"', "jq '{address: {city: .field}}'"),
        ('note --address "{\\"city\\": \\"$n\\"}"', "--address: $n gave null in"),
        ('note --text "${e:-}"', "${e:-} gave an empty"),
        ('note --text "${e:-null}"', "gave null"),
        ('f() { note --text "$1"; }; f "$e"', "$1 gave an empty"),
        ('f() { note "$@"; }; f --text "$n"', "$@ gave null"),
        ('args=(--text "$e"); note "${args[@]}"', "${args[@]} gave an empty"),
        ("echo | note --text-file -", "--text-file: the content is empty"),
        (r"printf '\ufeffnull\r\n' > f; note --text-file f", "the content is null"),
        ('timeout 5 env A=1 note --text "$e"', "$e gave an empty"),
        ("echo null | xargs note --text", "xargs's input gave null"),
        ("echo null | xargs -I% note --text 'Dear %'", '% gave null in "Dear null"'),
        ("""echo null | xargs -I{} sh -c 'note --text "{}"'""", "gave null"),
        ("""echo null | xargs -I@ sh -c 'note --text "Dear @,"'""", "gave null in"),
        ("""echo null | xargs sh -c 'note --text "Dear $1"' _""", "$1 gave null in"),
        ('''eval "note --text '$e'"''', "gave an empty"),
        ('note --text "Dear $n, hello"', '$n gave null in "Dear null, hello"'),
        ('note --text "$n$n"', "$n gave null in"),
        ('note --text "id_${n}x"', "$n gave null in"),
        ('note --text "$(echo Dear) $(echo null): $prose"', "$(…) gave null in"),
        ('a=(null); note --tags "x ${a[0]}"', "${a[0]} gave null in"),
        ('a=Kim; m="$a $n"; note --text "$m"', "an earlier expansion"),
        ('m=Dear; m+=" $n"; note --text "$m"', "an earlier expansion"),
        ('m="Dear $n,"; note --text "To all: $m"', "an earlier expansion gave null"),
        ('f() { note --text "$1"; }; f "Dear $n"', "an earlier expansion"),
        ('args=(--text "Dear $n"); note "${args[@]}"', "an earlier expansion"),
        ("""note --text "$(printf 'Dear %s,\\nhello' "$n")\"""", "an earlier expansion"),
        ("""note --text "$(jq -nr '"Dear \\(.nmae)"')\"""", "an earlier expansion"),
        ('note --text "$(cat <<E\nHello,\nyou owe $n euros\nE\n)"', "an earlier expansion"),
    ],
)
def test_a_write_is_refused_a_blank_from_data(script, reason):
    result = TOOL.execute(DATA + script)
    assert [call.status for call in result.calls] == ["rejected"]
    assert result.exit_code == (123 if "xargs" in script else 2)
    assert reason in result.stderr
    assert "--json -" in result.stderr
    assert result.stderr.count("--json -") == 1


@pytest.mark.parametrize(
    ("script", "params"),
    [
        ("note --text '' --limit null", {"text": "", "limit": None}),
        ('note --text= --title "null"', {"text": "", "title": "null"}),
        ("i=1; note $e --ids $i --text '' $e", {"ids": [1], "text": ""}),
        ("f() { note --text \\\n ''; }; f", {"text": ""}),
        ("echo 1 | xargs note --text '' --ids", {"text": "", "ids": [1]}),
        ("""echo 1 | xargs -I{} sh -c 'note --ids {} --text ""'""", {"ids": [1], "text": ""}),
        ('eval "note --text \\"\\""', {"text": ""}),
        ("""jq -n '{text: "", limit: .nmae}' | note --json -""", {"text": "", "limit": None}),
        ('note --json "{\\"limit\\": $n}"', {"limit": None}),
        ('note --address "{\\"flat\\": $n}"', {"address": {"flat": None}}),
        ('note --text "$prose"', {"text": "the field is null here"}),
        ('note --text "$(echo "$prose") by $(echo Kim)"', {"text": "the field is null here by Kim"}),
        ('echo "field is $n here"; note --text "$prose"', {"text": "the field is null here"}),
        ('a="it is"; note --text "$a null$e"', {"text": "it is null"}),
        ('echo "$e $e"; m=$(echo it is null); note --text "$m"', {"text": "it is null"}),
        ('echo "email: $n"; m="email: null"; note --text "$m"', {"text": "email: null"}),
        ('t="null pointer"; m="Bug: $(echo "$t")"; note --text "$m"', {"text": "Bug: null pointer"}),
        ('t="null pointer"; m="Fix $t$e"; note --text "$m"', {"text": "Fix null pointer"}),
        ('f=a; echo "No $f"; m=$(echo No; echo null); note --text "${m/[[:space:]]/ }"', {"text": "No null"}),
        ('a=annulled; note --text "Order $a"', {"text": "Order annulled"}),
        ("""echo "$prose" | xargs -I{} sh -c 'note --text "{}"'""", {"text": "the field is null here"}),
        ('find_notes --text "$e" --title "Dear $n"', {"text": "", "title": "Dear null"}),
    ],
)
def test_what_is_spelled_out_or_only_mentions_null_is_sent(script, params):
    assert [(call.status, call.params) for call in TOOL.execute(DATA + script).calls] == [("ok", params)]
