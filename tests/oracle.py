"""Runs a script on real bash with the GNU tools, the way every expected result here was recorded."""

import os
import subprocess
import tempfile
from pathlib import Path

NOBODY = 65534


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
        done = subprocess.run(
            ["bash", str(root / "script")],
            cwd=home,
            env={"PATH": "/usr/local/bin:/usr/bin:/bin", "HOME": str(home), "LC_ALL": "C.UTF-8", "TZ": "UTC"},
            stdin=subprocess.DEVNULL,
            capture_output=True,
            timeout=timeout,
            user=user,
            group=user,
            umask=0o022,
            start_new_session=True,
        )
    return done.stdout.decode("utf-8", "replace"), done.returncode
