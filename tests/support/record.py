"""Records what real bash and the GNU tools give for the scripts in `tests/cases/`.

    python -m tests.support.record [TOPIC ...]

`TOPIC.cases` holds scripts, each under a `#### name` line. Their results go to `TOPIC.json`. It needs bash 5.2,
coreutils 9, GNU grep and sed, gawk as `awk`, bc, jq 1.8, file 5.44 and GNU patch.
The topics `awk-csv`, `sqlite3`, `yq`, `tree` and `uuidgen` need gawk 5.3, SQLite 3.46, the Go yq 4.53, tree 2.3 and
util-linux 2.42, which conda-forge has: set `ORACLE_PATH` to their folder.
"""

import json
import re
import sys

from tests.support.oracle import run_real
from tests.support.paths import ROOT

CASES = ROOT / "tests" / "cases"


def read_scripts(path):
    _, *pieces = re.split(r"^#### (.+)\n", path.read_text("utf-8"), flags=re.MULTILINE)
    scripts = dict(zip(pieces[::2], pieces[1::2], strict=True))
    assert 2 * len(scripts) == len(pieces), f"{path.name} uses a name twice"
    return scripts


def record(path):
    lines = []
    for name, script in read_scripts(path).items():
        result = run_real(script)
        if result != run_real(script):
            sys.exit(f"{path.name}: '{name}' gives different results from run to run")
        lines.append(f"{json.dumps(name)}: {json.dumps(result, ensure_ascii=False)}")
    path.with_suffix(".json").write_text("{\n" + ",\n".join(lines) + "\n}\n", "utf-8")


if __name__ == "__main__":
    for path in [CASES / f"{topic}.cases" for topic in sys.argv[1:]] or sorted(CASES.glob("*.cases")):
        record(path)
