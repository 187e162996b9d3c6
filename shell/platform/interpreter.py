"""The Python that runs workers."""

import os
import sys


def find_python() -> str:
    """A program for the interpreter that the host runs on. Raises OSError, with the reason, if there is none."""
    if sys.executable and "python" in os.path.basename(sys.executable).lower():
        return sys.executable
    # The host is embedded in another program, such as uWSGI. It took its standard library from this installation.
    if sys.platform == "win32":
        program = os.path.join(sys.base_exec_prefix, "python.exe")
    else:
        name = f"python{sys.version_info.major}.{sys.version_info.minor}{sys.abiflags}"
        program = os.path.join(sys.base_exec_prefix, "bin", name)
    if not os.access(program, os.X_OK):
        raise OSError(f"it runs in a Python of its own, and there is no {program}; set sys.executable to one")
    return program
