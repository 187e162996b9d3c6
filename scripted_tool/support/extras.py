"""Optional dependencies: a missing one says how to install it."""

from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def requires_extra(extra: str) -> Iterator[None]:
    """Wrap the imports of an extra's packages: `with requires_extra("mcp"): import mcp`."""
    try:
        yield
    except ModuleNotFoundError as error:
        message = f"{error.name} is not installed; install it with: pip install 'scripted-tool[{extra}]'"
        raise ModuleNotFoundError(message, name=error.name) from error
