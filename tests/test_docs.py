"""Runs each page's Python blocks in order, with any tests that they define, and compares the output shown after one."""

import re
import subprocess
import sys

import pytest

from scripted_tool.cli.commands import cli
from tests.support.paths import ROOT

PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("specs/*.md")])
BLOCK = re.compile(r"^```.*?^```", re.DOTALL | re.MULTILINE)
EXAMPLE = re.compile(r"^```python\n(.*?)^```\n(?:\n```text\n(.*?)^```)?", re.DOTALL | re.MULTILINE)


@pytest.mark.parametrize(
    "page", [page for page in PAGES if EXAMPLE.search(page.read_text("utf-8"))], ids=lambda page: page.name
)
def test_the_examples_run(page, tmp_path):
    examples = EXAMPLE.findall(page.read_text("utf-8"))
    program = "\nprint(end='\\0')\n".join(code for code, _ in examples)
    tests = re.findall(r"^def (test_\w+\(\)):", program, re.MULTILINE)
    (tmp_path / "page.py").write_text("\n".join([program, *tests]), "utf-8")
    done = subprocess.run([sys.executable, "page.py"], cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    for (_, shown), printed in zip(examples, done.stdout.split("\0"), strict=True):
        assert not shown or printed.rstrip() == shown.rstrip()


def anchors(page):
    """Those that GitHub makes of a page's headings."""
    headings = re.findall(r"^#+ (.*)", BLOCK.sub("", page.read_text("utf-8")), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def links(page):
    found = re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", BLOCK.sub("", page.read_text("utf-8")))
    return [((page.parent / path).resolve() if path else page, anchor) for path, anchor in found]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    broken = [
        f"{target.name}#{anchor}"
        for target, anchor in links(page)
        if not target.exists() or (anchor and anchor not in anchors(target))
    ]
    assert broken == []


def test_the_readme_leads_to_every_page():
    assert set(PAGES) - {target for target, _ in links(ROOT / "README.md")} == {ROOT / "README.md"}


def options_of(command):
    own = {name for param in command.params for name in param.opts if name.startswith("--")}
    return own.union(*map(options_of, getattr(command, "commands", {}).values()))


def test_the_manual_has_every_option_of_the_command_line():
    text = "".join((ROOT / "specs" / name).read_text("utf-8") for name in ("command-line.md", "gateway.md"))
    assert options_of(cli) - set(re.findall(r"--[a-z-]+", text)) == set()
