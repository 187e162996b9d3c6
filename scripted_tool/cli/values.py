"""Options whose values have parts. Messages leave the values out: they may be secrets."""

import os
from collections.abc import Iterable
from string import Template

from scripted_tool.cli.problems import Problem


def pairs(option: str, texts: Iterable[str], separator: str) -> dict[str, str]:
    found: dict[str, str] = {}
    for text in texts:
        name, separated, value = text.partition(separator)
        if not separated or not name:
            raise Problem(f"{option} takes NAME{separator}VALUE")
        if name in found:
            raise Problem(f"{option} {name} is given twice")
        found[name] = filled_in(f"{option} {name}", value)
    return found


def filled_in(place: str, text: str) -> str:
    """With `$NAME` and `${NAME}` read from the environment, so that secrets stay off the command line."""
    try:
        return Template(text).substitute(os.environ)
    except KeyError as error:
        raise Problem(f"{place}: the environment variable {error.args[0]} is not set") from None
    except ValueError:
        raise Problem(f"{place}: write $NAME or ${{NAME}} for a variable, and $$ for a dollar sign") from None
