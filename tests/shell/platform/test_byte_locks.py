"""Locks on a file's bytes, within a process and between two."""

import os

from shell import ByteLocks
from tests.support.processes import python, start_host


def test_one_owner_of_byte_locks_does_not_undo_anothers(tmp_path):
    path = str(tmp_path / "locks")
    (tmp_path / "locks").touch()
    os.link(path, tmp_path / "same")
    first, second = ByteLocks(path), ByteLocks(str(tmp_path / "same"))
    assert (first.try_lock(1), second.try_lock(1), second.try_lock(2)) == (True, False, True)
    assert second.locked([1, 2, 3]) == {1, 2}
    second.unlock(1)
    second.unlock_all()
    code = f"from shell import ByteLocks; b = ByteLocks({path!r}); print(b.locked([1, 2]), b.try_lock(1))"
    assert python("-c", code).stdout == "{1} False\n"
    first.unlock(1)
    assert python("-c", code).stdout == "set() True\n"


def test_looking_at_a_byte_lock_keeps_nobody_from_it(tmp_path):
    path = str(tmp_path / "locks")
    looking = f"from shell import ByteLocks; print(flush=True)\nwhile True: ByteLocks({path!r}).locked([1] * 100)"
    locks = ByteLocks(path)
    with start_host(looking) as host:
        try:
            host.stdout.readline()
            for _ in range(3000):
                assert locks.try_lock(1)
                locks.unlock(1)
        finally:
            host.kill()
