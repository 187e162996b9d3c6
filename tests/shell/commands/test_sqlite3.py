"""What `sqlite3` may reach, what it refuses, and what becomes of its files."""

import asyncio
import sqlite3
from contextlib import closing
from pathlib import PurePosixPath
from shlex import quote

import pytest

from scripted_tool import Pause, ScriptedTool, ToolDef, Workspace
from shell import Limits, Shell

ENDLESS = "with recursive n(i) as (select 1 union all select i + 1 from n)"


class Stopped:
    readings = 0

    def read(self, kind, system_ns):
        self.readings += 1
        return 1_000_000_000 * 10**9


@pytest.fixture
def host_database(tmp_path):
    path = tmp_path / "host.db"
    with closing(sqlite3.connect(path)) as connection:
        connection.executescript("pragma journal_mode = wal; create table t(a); insert into t values ('private')")
    return path


@pytest.mark.parametrize(
    "command",
    [
        "attach '{db}' as o; select * from o.t",
        "attach '{db}' || '' as o; select * from o.t",
        "attach 'file:{db}?mode=ro' as o; select * from o.t",
        "create table t(a); vacuum into '{db}.copy'",
        "create table t(a); vacuum main into '{db}.copy'",
        "pragma temp_store_directory = '{db.parent}'",
        "select load_extension('{db}')",
        ".open {db}\nselect * from t",
        ".import {db} t",
        ".read {db}",
        ".output {db}.copy\nselect 1",
        ".backup {db}.copy",
    ],
)
def test_the_hosts_files_are_out_of_reach(host_database, command):
    before = host_database.read_bytes()
    result = Shell().run(f"sqlite3 :memory: {quote(command.format(db=PurePosixPath(host_database.as_posix())))}")
    assert result.exit_code and result.stderr and not result.stdout and result.error is None
    assert [path.read_bytes() for path in host_database.parent.iterdir()] == [before]


def test_readfile_reads_only_the_scripts_files(host_database):
    script = f"""echo hi > f; sqlite3 :memory: "select readfile('{host_database}') is null, length(readfile('f'))" """
    assert Shell().run(script).stdout == "1|3\n"


def test_a_large_sort_needs_no_temporary_file():
    rows = "with recursive n(i) as (select 1 union all select i + 1 from n limit 3000)"
    query = f"pragma temp_store = file; create temp table t as {rows} select zeroblob(3000) || i from n order by 1"
    assert Shell().run(f"sqlite3 :memory: '{query}; select count(*) from t'").stdout == "3000\n"


@pytest.mark.parametrize(
    ("arguments", "named"),
    [
        ("-ascii", "-ascii"),
        ("'' '.shell ls'", ".shell"),
        ("'' '.load x'", ".load"),
        ("'' '.mode tcl'", "tcl"),
        ("'' '.mode box --wrap 9'", "--wrap"),
        ("'' '.import --ascii f t'", "--ascii"),
        ("'' '.import \"|cat f\" t'", "|cat f"),
        ("'' .headers", ".headers"),
        ("'' '.print \\x' '.width x'", "'x'"),
        ("'' '.import --csv /dev/stdin t' <<< $'a\\n\\xe9'", ":2: not UTF-8"),
        ("'' '.import --csv /dev/stdin t' <<< $'a\\n\"b\\nc'", "a quote is out of place"),
        ("<<< $'select \\'\\xe9\\''", "utf-8"),
        ("/tmp 'select 1'", "Is a directory"),
        ("nowhere/a.db 'create table t(a)'", "nowhere/a.db"),
    ],
)
def test_refusals_name_their_cause(arguments, named):
    result = Shell().run(f"sqlite3 {arguments}")
    assert result.exit_code == 1 and named in result.stderr and "crashed" not in result.stderr


def test_empty_lines_are_not_rows():
    script = r"printf '\na,b\r\n\r\n1,2\r\n\r\n' | sqlite3 '' '.import --csv /dev/stdin t' 'select count(*), b from t'"
    assert Shell().run(script).stdout == "1|2\n"


@pytest.mark.parametrize(
    "query",
    ['select sum("Order Totl") from t', 'select * from t where "Order Totl" > 1', 'update t set id = "Order Totl"'],
)
def test_a_misspelt_name_in_double_quotes_is_no_string(query):
    result = Shell().run(f"""sqlite3 '' 'create table t(id, "Order Total")' {quote(query)}""")
    assert result.exit_code == 1 and 'no such column: "Order Totl"' in result.stderr


def test_other_double_quotes_are_left_alone():
    query = """create table "t"("a""`b"); insert into "t" values ('"x"'); select /* "y */ max("a""`b") from t -- "z" """
    assert Shell().run(f"sqlite3 -header '' {quote(query)}").stdout == 'max("a""`b")\n"x"\n'


def test_strftime_has_the_newer_fields_on_any_version():
    query = """select strftime('%F %T|%G-W%V-%u|%e %l%P|%%F %f', '2024-12-30 15:04:05.5', '+2 days'),
        strftime('%F', 'junk') is null, strftime('%F %q', 0, 'unixepoch') is null"""
    assert Shell().run(f"sqlite3 '' {quote(query)}").stdout == "2025-01-01 15:04:05|2025-W01-3| 1  3pm|%F 05.500|1|1\n"


@pytest.mark.parametrize("other", ["./db", "link"])
def test_changes_under_two_names_for_one_file_are_refused(other):
    result = Shell().run(f"""sqlite3 db 'create table t(a)'; ln -s db link
        sqlite3 db "attach '{other}' as o; insert into t values (1); insert into o.t values (2)" """)
    assert result.exit_code == 1 and "the same file" in result.stderr


def test_a_failed_query_does_not_wipe_its_output_file():
    script = "echo old > f; sqlite3 '' '.output f' 'select x'; cat f; sqlite3 '' '.once f' 'select 1 where 0'; cat f"
    assert Shell().run(script).stdout == "old\n"


def test_time_and_chance_are_the_runs():
    script = """sqlite3 '' "create table t(a default current_timestamp); insert into t default values;
        select a, date(), date('n' || 'ow', '+1 day'), strftime('%s'), random(), hex(randomblob(4)) from t" """
    first, again, other = (Shell().run(script, clock=Stopped(), seed=seed).stdout for seed in (1, 1, 2))
    assert first == again != other
    assert first.startswith("2001-09-09 01:46:40|2001-09-09|2001-09-10|1000000000|")
    Shell().run("""sqlite3 '' "select date('2020-01-01')" """, clock=(clock := Stopped()))
    assert clock.readings == 0


def test_a_task_that_starts_over_reads_the_clock_once_and_draws_the_same():
    queries = """'select random(), date()' 'select readfile(char(102)), time()' 'select random()'"""
    restarted = Shell().run(f"printf x > f; sqlite3 '' {queries}", clock=(clock := Stopped()), seed=1).stdout
    straight = Shell().run("sqlite3 '' 'select random()' 'select random()'", seed=1).stdout.split()
    assert restarted.split() == [f"{straight[0]}|2001-09-09", "x|01:46:40", straight[1]]
    assert clock.readings == 1


def test_a_killed_command_leaves_the_file_as_it_was():
    script = f"""sqlite3 db 'create table t(a)'; cp db old
        timeout 0.2 sqlite3 db 'insert into t values (1); {ENDLESS} select count(*) from n'; echo $?; cmp db old; ls"""
    assert Shell().run(script).stdout == "124\ndb\nold\n"


@pytest.mark.bounded_worker
def test_the_memory_limit_holds():
    query = "sqlite3 '' 'select length(zeroblob(60000000) || 1)'"
    assert "max_memory" in Shell(limits=Limits(max_memory=8 * 1024**2)).run(query).error.message
    assert Shell().run(query).error is None


def test_the_event_loop_runs_during_a_query():
    async def cancel_a_query():
        run = asyncio.create_task(Shell().arun(f"sqlite3 '' '{ENDLESS} select count(*) from n'"))
        await asyncio.sleep(0.1)
        assert not run.done()
        run.cancel()
        await asyncio.wait([run])
        return run.cancelled()

    assert asyncio.run(cancel_a_query())


def test_a_lasting_database_is_one_that_sqlite_reads(tmp_path, host_database):
    workspace = Workspace(storage=tmp_path / "w", files={"db": host_database.read_bytes()})
    tool = ScriptedTool.builder("t").build()
    assert tool.execute("sqlite3 db 'insert into t values (2)'", workspace=workspace).exit_code == 0
    with closing(sqlite3.connect(next((tmp_path / "w").rglob("db")))) as connection:
        assert connection.execute("select a from t").fetchall() == [("private",), (2,)]
        assert connection.execute("pragma journal_mode").fetchall() == [("wal",)]


def test_a_database_with_a_log_beside_it_is_refused():
    result = Shell().run("sqlite3 db 'create table t(a)'; echo changes > db-wal; sqlite3 db 'select * from t'")
    assert result.exit_code == 1 and "db-wal" in result.stderr


@pytest.mark.parametrize(
    "command",
    [
        "sqlite3 '' 'select x' | cat",
        "x=$(sqlite3 <<< 'select x; select 1;')",
        r"printf 'a\n1,2\n' | sqlite3 '' '.import --csv /dev/stdin t'",
    ],
)
def test_an_error_or_lost_data_stops_a_write(command):
    tool = ScriptedTool.builder("t").tool(ToolDef("refund", "Writes"), lambda args: None).build()
    assert tool.execute(f"{command}; refund").error.kind == "guard"


def test_a_resumed_run_sees_the_same_rows_and_inserts_once():
    definition = ToolDef("note", "Writes", input_schema={"type": "object", "properties": {"text": {"type": "string"}}})
    builder = ScriptedTool.builder("t").tool(definition, lambda args: args.params["text"])
    tool, workspace = builder.approve(lambda request: Pause("ask")).build(), Workspace()
    script = """sqlite3 db "create table t(a); insert into t values (random() || strftime('%f'))"
        text=$(sqlite3 -json db 'select * from t' | yq '.[].a'); note --text "$text"; sqlite3 db 'select * from t'"""
    paused = tool.execute(script, workspace=workspace)
    [call] = paused.pending
    assert tool.resume(paused.run_id, {call.id: True}, workspace=workspace).stdout == f"{call.params['text']}\n" * 2
