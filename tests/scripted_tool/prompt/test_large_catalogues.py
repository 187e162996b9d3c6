"""Public API documents with hundreds of operations. They are beside the checkout, and not in it."""

import gzip
import json
import re
from functools import cache

import pytest

from scripted_tool import ScriptedTool
from scripted_tool.sources import openapi
from tests.support.paths import SHARED, SUPPORT

pytestmark = pytest.mark.slow


@cache
def catalogue(document):
    path = SHARED / "faults" / "apis" / f"{document}.gz"
    if not path.exists():
        pytest.skip("no shared folder beside the checkout")
    api = openapi.load(json.loads(gzip.decompress(path.read_bytes())), base_url="http://127.0.0.1:9")
    return ScriptedTool.builder("api").tools(api).build()


def ranks(chosen):
    """For each query, the place of the first right tool."""
    rows = [line.split("\t") for line in (SUPPORT / "queries.tsv").read_text().splitlines() if line[0] != "#"]
    found = {}
    for _, document, query, right in (row for row in rows if row[0] == chosen):
        tool = catalogue(document)
        assert {each.name for each in tool.registered_tools()} >= set(right.split()), right
        names = [each["name"] for each in json.loads(tool.execute(f"discover --json -n 50 {query}").stdout)]
        found[document, query] = next((place for place, name in enumerate(names, 1) if name in right.split()), 51)
    return found


def test_discover_finds_the_plainly_right_tool():
    places = list(ranks("test").values())
    first, top_three = sum(place == 1 for place in places), sum(place <= 3 for place in places)
    print(f"of {len(places)}: {first} first, {top_three} among the first three")
    assert len(places) == 100 and first >= 85 and top_three >= 95


def test_githubs_prompt_and_help_are_short_and_useful():
    tool = catalogue("github.json")
    prompt, text = tool.system_prompt(), tool.execute("help repos_get").stdout
    print(f"the prompt has {len(prompt):,} characters, and help repos_get {len(text):,}")
    assert len(prompt) <= 8000 and {"repos_get", "issues_create", "pulls_list"} <= set(re.findall(r"[\w-]+", prompt))
    assert len(text) <= 3000 and "--owner" in text and "default_branch" in text
