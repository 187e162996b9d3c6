"""Fails unless each requirement of the core and of the extra `all` is at its lower bound in one of the environments.

    python tests/support/check_bounds.py VENV...

A resolver passes over a bound that it cannot meet, in silence. It is a step of `.ci/lowest`.
"""

import sys
import tomllib
from importlib.metadata import distributions
from pathlib import Path

from packaging.requirements import Requirement
from packaging.version import Version

PROJECT = tomllib.loads((Path(__file__).parents[2] / "pyproject.toml").read_text())["project"]


def requirements(lines):
    for requirement in map(Requirement, lines):
        if requirement.name == PROJECT["name"]:
            for extra in requirement.extras:
                yield from requirements(PROJECT["optional-dependencies"][extra])
        else:
            yield requirement


def unproven(folders):
    for requirement in set(requirements([*PROJECT["dependencies"], f"{PROJECT['name']}[all]"])):
        bounds = {Version(each.version) for each in requirement.specifier if each.operator in (">=", "~=", "==")}
        installed = [each.version for each in distributions(name=requirement.name, path=folders)]
        if bounds.isdisjoint(map(Version, installed)):
            yield f"{requirement} is not tested at a lower bound; installed: {', '.join(installed) or 'none'}"


if __name__ == "__main__":
    folders = [str(folder) for venv in sys.argv[1:] for folder in Path(venv).glob("lib/*/site-packages")]
    sys.exit("\n".join(sorted(unproven(folders))) or None)
