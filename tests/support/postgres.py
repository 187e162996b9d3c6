"""A real PostgreSQL on a private socket. Import the fixture `postgres_url`, or call `new_database()`.

Tests that use it are marked `service`. One server lasts for the whole process.
"""

import atexit
import functools
import itertools
import os
import shutil
import subprocess
import tempfile
from pathlib import Path
from urllib.parse import quote

import pytest

_numbers = itertools.count()


class Server:
    def __init__(self, fsync=False):
        """Without fsync, commits outlast a crash of the server, though not of the machine."""
        if not (program := shutil.which("pg_ctl")):
            pytest.skip("PostgreSQL (pg_ctl) is not installed")
        self._program = program
        self._pid = os.getpid()
        self.folder = Path(tempfile.mkdtemp(prefix="postgres-"))
        self._user = {}
        if os.geteuid() == 0:  # PostgreSQL refuses to run as root.
            import pwd

            nobody = pwd.getpwnam("nobody")
            os.chown(self.folder, nobody.pw_uid, nobody.pw_gid)
            self._user = {"user": nobody.pw_uid, "group": nobody.pw_gid, "extra_groups": []}
        self._control("initdb", "-o", "--username=postgres --auth=trust --no-sync --encoding=UTF8 --locale=C")
        self._control("start", "-o", f"-c fsync={fsync} -c listen_addresses= -k {self.folder}")
        atexit.register(self._remove)

    def url(self, database="postgres"):
        return f"postgresql://postgres@/{database}?host={quote(str(self.folder), safe='')}"

    def crash_and_restart(self):
        self._control("restart", "--mode=immediate")

    def _control(self, *arguments):
        command = [self._program, "--pgdata=data", "--log=log", "--wait", *arguments]
        subprocess.run(command, cwd=self.folder, check=True, stdout=subprocess.DEVNULL, **self._user)

    def _remove(self):
        if os.getpid() == self._pid:
            self._control("stop", "--mode=immediate")
            shutil.rmtree(self.folder)


server = functools.cache(Server)


def query(url, sql):
    import psycopg

    with psycopg.connect(url, autocommit=True) as connection:
        cursor = connection.execute(sql)
        return cursor.fetchall() if cursor.description else None


def new_database():
    """The URL of an empty database."""
    name = f"test_{next(_numbers)}"
    query(server().url(), f"CREATE DATABASE {name}")
    return server().url(name)


@pytest.fixture
def postgres_url():
    return new_database()
