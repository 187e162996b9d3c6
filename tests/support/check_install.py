"""Installs the project from a built wheel and from a git URL, and runs the README's example outside the checkout.

    python tests/support/check_install.py

It downloads packages, so it is a step of `.ci/run` and not a test. The git install takes the last commit.
"""

import re
import subprocess
import sys
import tempfile
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
README = (ROOT / "README.md").read_text()
EXAMPLE, OUTPUT = re.search(r"```python\n(.*?)```\s*```text\n(.*?)```", README, re.DOTALL).groups()


def run(*command, cwd):
    return subprocess.run(command, cwd=cwd, check=True, stdout=subprocess.PIPE, text=True).stdout


def check(requirement, folder):
    folder.mkdir()
    run(sys.executable, "-m", "venv", "venv", cwd=folder)
    run("venv/bin/pip", "install", "--quiet", requirement, cwd=folder)
    assert run("venv/bin/python", "-c", EXAMPLE, cwd=folder).rstrip() == OUTPUT.rstrip()
    assert run("venv/bin/scripted-tool", "run", "-c", "jq -n 6*7", cwd=folder) == "42\n"
    assert "create_discount" in run("venv/bin/python", ROOT / "examples" / "ecommerce.py", cwd=folder)
    print(f"the README's example and the demo run from the {folder.name} install")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as name:
        work = Path(name)
        run(sys.executable, "-m", "pip", "wheel", "--quiet", "--no-deps", ROOT, cwd=work)
        check(next(work.glob("*.whl")), work / "wheel")
        check(f"git+{ROOT.as_uri()}", work / "git")
