"""Runs a script on real bash with the GNU tools, the way every expected result here was recorded."""

import os
import signal
import subprocess
import tempfile
from contextlib import suppress
from pathlib import Path

NOBODY = 65534
#: `ORACLE_PATH` has the folders of programs that are to be found before the system's.
PATH = ":".join(filter(None, [os.environ.get("ORACLE_PATH"), "/usr/local/bin:/usr/bin:/bin"]))


def run_real(script, timeout=10):
    """Stdout and exit status of `script`: as a file, as an ordinary user, in an empty directory, with no input."""
    with tempfile.TemporaryDirectory() as folder:
        root = Path(folder)
        root.chmod(0o755)
        (root / "script").write_bytes(script.encode("utf-8", "surrogateescape"))
        home = root / "home"
        home.mkdir()
        user = NOBODY if os.geteuid() == 0 else None
        if user:
            os.chown(home, user, user)
        shell = subprocess.Popen(
            ["bash", str(root / "script")],
            cwd=home,
            env={"PATH": PATH, "HOME": str(home), "LC_ALL": "C.UTF-8", "TZ": "UTC"},
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            user=user,
            group=user,
            umask=0o022,
            start_new_session=True,
        )
        with shell:
            try:
                stdout, _ = shell.communicate(timeout=timeout)
            finally:
                with suppress(ProcessLookupError):  # Whatever the script left running.
                    os.killpg(shell.pid, signal.SIGKILL)
    return stdout.decode("utf-8", "replace"), shell.returncode
