"""Dates that depend on the time now, zones that must not reach the host, and malformed input."""

import random
from datetime import UTC, datetime
from importlib.resources import files

import pytest

from shell import Limits, Shell
from shell.budget import Budget
from shell.text.dates import parse_date
from shell.text.times import strftime
from shell.text.zones import zone

WEDNESDAY = datetime(2024, 1, 31, 15, 30, tzinfo=UTC).timestamp()


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("", "2024-01-31 00:00"),
        ("now", "2024-01-31 15:30"),
        ("yesterday", "2024-01-30 15:30"),
        ("tomorrow 9am", "2024-02-01 09:00"),
        ("3 hours ago", "2024-01-31 12:30"),
        ("next month", "2024-03-02 15:30"),
        ("wednesday", "2024-01-31 00:00"),
        ("next wednesday", "2024-02-07 00:00"),
        ("last wednesday", "2024-01-24 00:00"),
        ("last monday", "2024-01-29 00:00"),
        ("next friday 17:00", "2024-02-02 17:00"),
        ("third friday", "2024-02-16 00:00"),
        ("monday -1 week", "2024-01-29 00:00"),
        ("Mar 5", "2024-03-05 00:00"),
    ],
)
def test_relative_to_now(text, expected):
    seconds, _ = parse_date(text, WEDNESDAY, UTC)
    assert f"{datetime.fromtimestamp(seconds, UTC):%Y-%m-%d %H:%M}" == expected


def test_a_zone_is_never_a_host_file(tmp_path):
    path = tmp_path / "zone"
    path.write_bytes(files("tzdata.zoneinfo").joinpath("Asia/Tokyo").read_bytes())
    for name in (path, f":{path}", f"../../../../../../../../..{path}", "localtime"):
        result = Shell().run(f"TZ={name} date -d @0 +%H%z")
        assert result.stdout == "00+0000\n"
        assert "unknown time zone" in result.stderr


def test_the_clock_cannot_be_set():
    result = Shell().run("date -s 2020-01-01")
    assert result.exit_code == 1
    assert "cannot set date" in result.stderr


def test_a_huge_width_is_refused():
    assert "max_memory" in Shell().run("date +%99999999999999999999Y").error.message


def test_any_text_is_a_date_or_a_value_error():
    chance, budget = random.Random(3), Budget(Limits())
    pieces = [
        *"0123456789-+:/,.@()T é",
        "2024-03-10",
        "12",
        "9" * 9,
        "9" * 18,
        "mar",
        "mon",
        "ago",
        "next",
        "EST",
        "DST",
    ]
    pieces += ["days", "year", "sec", "pm", "UTC", 'TZ="Asia/Tokyo"']
    zone_pieces = ["AAA", "BBB", "<+1>", "-", "5", "24", "99", ":70", ",M3.2.0", ",M13.5.6", ",J0", ",366", "/-99", "é"]
    understood = 0
    for _ in range(5000):
        text = chance.choice(["", " "]).join(chance.choices(pieces, k=chance.randint(1, 6)))
        local = zone(
            chance.choice(["", "AAA5BBB", "AAA"]) + "".join(chance.choices(zone_pieces, k=chance.randrange(4)))
        )
        strftime(budget, "%c %z", WEDNESDAY + chance.randrange(365) * 86400, local)
        try:
            seconds, nanoseconds = parse_date(text, WEDNESDAY, local)
        except ValueError:
            continue
        understood += 1
        assert strftime(budget, "%s %N|%c %G %V", seconds, local, nanoseconds).startswith(
            f"{seconds} {nanoseconds:09}|"
        )
    assert understood > 200
