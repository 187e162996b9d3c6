"""Optional dependencies: a missing one says how to install it."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from importlib import import_module


@contextmanager
def requires_extra(extra: str) -> Iterator[None]:
    """Wrap the imports of an extra's packages: `with requires_extra("mcp"): import mcp`."""
    try:
        yield
    except ModuleNotFoundError as error:
        message = f"{error.name} is not installed; install it with: pip install 'scripted-tool[{extra}]'"
        raise ModuleNotFoundError(message, name=error.name) from error


def lazy_export(module: str, name: str) -> Callable[[str], object]:
    """A module's `__getattr__`, for a name that is imported from another only when it is used."""

    def get(wanted: str) -> object:
        if wanted != name:
            raise AttributeError(f"the module has no attribute {wanted!r}")
        return getattr(import_module(module), name)

    return get
