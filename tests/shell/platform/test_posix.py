"""What holds without the help that only Linux gives."""

import os
import subprocess
import sys

import pytest

from shell import Shell
from shell.fs import disk
from shell.platform.interpreter import find_python
from shell.platform.zones import tz_variable
from tests.support.paths import ROOT, SUPPORT
from tests.support.processes import eventually, is_alive, is_spinning, start_host, workers

pytestmark = pytest.mark.posix

PORTABLE = os.environ | {"PYTHONPATH": f"{SUPPORT / 'portable'}:{ROOT}"}
ROWS = "with recursive n(i) as (select 1 union all select i + 1 from n)"


def output_of(code, env=PORTABLE):
    with start_host(code, env) as host:
        output, errors = host.communicate()
    assert errors == ""
    return output


@pytest.mark.linux
def test_the_kernel_does_not_bound_a_portable_hosts_workers():
    with start_host("print(Shell().run('jq -n 1').stdout, flush=True); import time; time.sleep(60)", PORTABLE) as host:
        try:
            assert host.stdout.readline() == "1\n"
            (pid,) = workers(host.pid)
            with open(f"/proc/{pid}/limits") as limits:
                assert "Max address space unlimited" in " ".join(limits.read().split())
        finally:
            host.kill()


@pytest.mark.slow
def test_jqs_memory_is_bounded():
    code = """
for script in '''jq -n '[range(20) | "x" * (1e8 + .)] | length' ''', "jq -n 1":
    result = Shell().run(script)
    print(result.error and result.error.kind, repr(result.stdout))"""
    assert output_of(code) == "limit ''\nNone '1\\n'\n"


@pytest.mark.slow
@pytest.mark.parametrize(
    "query",
    [
        f"{ROWS} select zeroblob(9000) || i from (select i from n limit 80000) order by 1",
        "select length(zeroblob(60000000) || 1)",
    ],
)
@pytest.mark.linux
def test_sqlite3s_memory_is_bounded_even_after_a_larger_task(query):
    code = f"""
from shell import Limits
print(Shell().run("sqlite3 '' 'select length(zeroblob(70000000) || 1)'").error)
print(Shell(limits=Limits(max_memory=8 * 1024**2)).run("sqlite3 '' '{query}'").error.message)
import resource, shell.commands.data.sqlite3 as command
command._pool.close()
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss < 400 * 1024)"""
    first, second, is_small = output_of(code).splitlines()
    assert (first, "max_memory" in second, is_small) == ("None", True, "True")


@pytest.mark.parametrize(
    ("kind", "script"),
    [
        ("jq", "jq -n 'last(repeat(1))'"),
        ("sqlite3", f"sqlite3 '' '{ROWS} select count(*) from n'"),
        ("sqlite3", f"""sqlite3 '' "select '{"a" * 60}' regexp '(a+)+b'" """),
    ],
)
@pytest.mark.linux
def test_a_busy_worker_ends_with_its_host(kind, script):
    with start_host(f"Shell().run({script!r})", PORTABLE) as host:
        try:
            (pid,) = eventually(lambda: workers(host.pid, kind))
            eventually(lambda: is_spinning(pid))
        finally:
            host.kill()
    eventually(lambda: not is_alive(pid))


def test_code_tools_are_refused_where_they_cannot_be_watched():
    code = """
from scripted_tool.sources import deno
for make in lambda: deno.inline("t", "export function run() {}"), lambda: deno.load("examples"):
    try: make()
    except ValueError as error: print(str(error).startswith("code tools need Linux"))"""
    assert output_of(code) == "True\nTrue\n"


@pytest.mark.slow
@pytest.mark.linux
def test_output_too_large_for_jqs_buffer_is_never_cut_short():
    code = """
import resource
from shell import Limits
resource.setrlimit(resource.RLIMIT_AS, (500 * 1024**2,) * 2)
for count in 1, 200:
    script = f'''jq -nj '[limit({count}; repeat("x" * 1e6))] | add' | wc -c'''
    result = Shell().run(script, limits=Limits(max_memory=1024**3))
    print(result.error and result.error.kind, result.stdout.strip())"""
    assert output_of(code, None) == "None 1000000\nlimit \n"


@pytest.mark.parametrize(
    ("zone", "expected"),
    [
        (None, "UTC0"),
        ("CET-1CEST,M3.5.0,M10.5.0/3", "CET-1CEST,M3.5.0,M10.5.0/3"),
        ("<+03>-3", "<+03>-3"),
        ("europe/paris", "europe0"),
        ("localtime", "localtime0"),
        ("/etc/localtime", "UTC0"),
        ("ABC1/../localtime", "UTC0"),
    ],
)
def test_a_zone_never_names_a_file_of_the_hosts(zone, expected):
    assert tz_variable(zone) == expected


def test_an_embedded_host_finds_a_real_python(monkeypatch, tmp_path):
    code = """import sys; sys.executable = "/usr/bin/uwsgi"
print(Shell().run("jq -n 1; sqlite3 '' 'select 2'").stdout, end="")"""
    assert output_of(code, None) == "1\n2\n"
    monkeypatch.setattr(sys, "executable", "/usr/bin/uwsgi")
    monkeypatch.setattr(sys, "base_exec_prefix", str(tmp_path))
    with pytest.raises(OSError, match=r"set sys\.executable"):
        find_python()


def test_a_frozen_program_is_refused():
    code = "import sys; sys.frozen = True; from scripted_tool import ScriptedTool"
    ended = subprocess.run([sys.executable, "-c", code], cwd=ROOT, capture_output=True, text=True)
    assert "ImportError: scripted-tool cannot run in a frozen program" in ended.stderr


@pytest.mark.linux
def test_jqs_formats_of_time_do_not_depend_on_the_c_library():
    script = r"""
        TZ=Europe/Paris jq -nc --arg f '%k %P %Z %-d' '1720000000 | strftime($f), strflocaltime($f), $__loc__.line'
        jq -nc '"2024-03-05T06:07:09+02:00" | strptime("%FT%T%z"), get_search_list, (try strptime("%s") catch 0)'
        jq -nc '"20240305" | strptime("%Y%m%d") | mktime | todate'"""
    unknown = """jq -n 'try (0 | strftime("%^a")) catch 1' 2>&1; echo $?"""
    output = output_of(f"print(Shell().run({script!r}).stdout, Shell().run({unknown!r}).stdout, sep='', end='')")
    assert output == Shell().run(script).stdout + "jq: error: strftime's %^ is not supported on this host\n5\n"


def test_jqs_local_time_does_not_depend_on_the_c_library():
    script = """export TZ=Europe/Paris; jq -n '1720000000 | localtime[3]'; jq -n '1720000000 | strflocaltime("%H")'"""
    assert output_of(f"print(Shell().run({script!r}).stdout, end='')") == '11\n"11"\n'


def test_an_append_on_disk_goes_to_the_end(tmp_path):
    code = f"""
from scripted_tool import ScriptedTool, Workspace
tool, workspace = ScriptedTool.builder("t").build(), Workspace(storage={str(tmp_path)!r})
for script in "echo first > f", "echo 2 >> f", "cat f":
    print(tool.execute(script, workspace=workspace).stdout, end="")"""
    assert output_of(code) == "first\n2\n"


def test_a_link_on_disk_has_every_permission(tmp_path, monkeypatch):
    (tmp_path / "link").symlink_to("target")
    as_on_macos = os.stat_result((0o120755, *os.lstat(tmp_path / "link")[1:]))
    with disk.closing(os.open(tmp_path, os.O_RDONLY)) as folder, monkeypatch.context() as patch:
        patch.setattr(os, "stat", lambda *given, **named: as_on_macos)
        assert disk.describe(folder, "link").mode == 0o777
