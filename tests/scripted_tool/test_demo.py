import subprocess
import sys
from textwrap import dedent

from examples import ecommerce
from tests.support.kit import both_entries, run
from tests.support.paths import ROOT

EXPECTED = [
    "Ingrid Berg <ingrid@example.com>\n",
    "Pending orders at Fjell & Co\nIngrid Berg: lantern, 31 in stock\nTomás Rivera: stove, 0 in stock\n",
    "SAVE15-U1\n",
    '{"item":"tent","quantity":4,"price":289.0}\n',
    "",
    "",
]


@both_entries
def test_the_scripts(entry):
    store = ecommerce.Shop()
    shop = ecommerce.build(store)
    assert [run(entry, shop, dedent(script)).stdout for script in ecommerce.SCRIPTS.values()] == EXPECTED
    assert store.query("SELECT * FROM discounts") == [{"code": "SAVE15-U1", "user_id": 1, "percent": 15}]


def test_a_batch_is_answered_in_another_process():
    printed = subprocess.check_output([sys.executable, ROOT / "examples" / "approvals.py"], text=True)
    agent, whole_run = printed.split("=== The whole run: exit 1 ===\n")
    assert "exit 75" in agent and "SAVE" not in agent
    assert whole_run.startswith("SAVE13-U2\nSAVE7-U3\nSAVE20-U3\n[exit code 1]\n")
    assert whole_run.count("denied: 25% is the most") == 1


@both_entries
def test_reads_and_writes_side_by_side(entry):
    store = ecommerce.Shop()
    script = "for n in {1..32}; do create_discount --user-id 2 --percent $n & list_orders --user-id 1 & done; wait"
    assert run(entry, ecommerce.build(store), script).stderr == ""
    assert len(store.query("SELECT * FROM discounts")) == 32


def test_it_runs_as_a_program():
    done = subprocess.run([sys.executable, ecommerce.__file__], capture_output=True, text=True, check=True)
    assert "line 2: create_discount was not run, because line 1 failed" in done.stdout
    assert "did you mean --percent?" in done.stdout
    assert done.stdout.endswith("[{'code': 'SAVE15-U1', 'user_id': 1, 'percent': 15}]\n")
