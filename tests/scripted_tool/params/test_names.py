import random

from scripted_tool.params.names import Names
from tests.support.kit import STRING, record


def test_the_table_of_known_flags_agrees_with_the_search():
    rng = random.Random(1)
    parts = ["a", "A", "no", "file", "json", "help", "_", "-", "."]
    for _ in range(200):
        keys = {"".join(rng.choices(parts, k=rng.randint(1, 3))) for _ in range(6)}
        names = Names(record(**dict.fromkeys(sorted(keys), STRING)))
        assert len(names.known) >= len(keys)
        assert names.known == {flag: names.find(flag[2:]) for flag in names.known}
