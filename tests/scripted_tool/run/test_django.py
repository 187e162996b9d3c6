"""What specs/deployment.md says of Django's transactions, on real Django with SQLite."""

import django
import pytest
from asgiref.sync import async_to_sync, sync_to_async
from django.conf import settings
from django.db import close_old_connections, connection, connections, models, transaction

from scripted_tool import Limits, RunStore, ScriptedTool


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    name = tmp_path_factory.mktemp("django") / "shop.db"
    settings.configure(
        DATABASES={"default": {"ENGINE": "django.db.backends.sqlite3", "NAME": name, "OPTIONS": {"timeout": 0}}}
    )
    django.setup()

    class Refund(models.Model):
        order = models.IntegerField(unique=True)

        class Meta:
            app_label = "shop"

    with connection.schema_editor() as editor:
        editor.create_model(Refund)
    yield Refund
    connection.close()


@pytest.fixture
def refunds(model):
    model.objects.all().delete()
    return model.objects


@pytest.fixture
def shop(refunds):
    def build(wrap=lambda function: function, *, read=None, write=None):
        def refund(order: int) -> None:
            refunds.create(order=order)

        def count() -> int:
            return refunds.count()

        builder = ScriptedTool.builder("shop").tool(wrap(refund), **write or {})
        return builder.tool(wrap(count), read_only=True, **read or {}).build()

    return build


def rolled_back(run, script, **keywords):
    with transaction.atomic():
        result = run(script, **keywords)
        transaction.set_rollback(True)
    return result


@pytest.mark.parametrize(
    "script",
    [
        "refund --order 1; count",
        "refund --order 1 | cat; count | cat",
        'for n in 1; do refund --order $n; echo "$(count)"; done',
        "refund --order 1 & wait; count",
        "echo 1 | xargs -P 2 refund --order; count",
    ],
)
def test_under_execute_callbacks_are_in_the_callers_transaction(shop, refunds, script):
    assert rolled_back(shop().execute, script).stdout == "1\n"
    assert refunds.count() == 0


@pytest.mark.parametrize("read", ["count & wait", "echo 1 | xargs -P 2 -I {} count"])
def test_a_parallel_read_is_outside_it_unless_calls_may_not_overlap(shop, read):
    script = f"refund --order 1; {read}"
    assert rolled_back(shop().execute, script).stdout == "0\n"
    assert rolled_back(shop(read={"max_concurrency": 1}).execute, script).stdout == "1\n"
    assert rolled_back(shop().execute, script, limits=Limits(max_concurrency=1)).stdout == "1\n"


def test_a_tool_with_a_timeout_is_outside_it(shop, refunds):
    assert rolled_back(shop(write={"timeout": 20}).execute, "refund --order 1").success
    assert refunds.count() == 1


def test_a_write_from_outside_it_finds_sqlite_locked(shop, refunds):
    with transaction.atomic():
        refunds.create(order=1)
        [call] = shop(write={"timeout": 20}).execute("refund --order 2").calls
    assert str(call.exception) == "database is locked"


def test_under_aexecute_only_sync_to_async_keeps_callbacks_in_it(shop, refunds):
    script = "refund --order 1; count & wait"
    assert rolled_back(async_to_sync(shop(sync_to_async).aexecute), script).stdout == "1\n"
    assert refunds.count() == 0
    assert rolled_back(async_to_sync(shop().aexecute), script).success
    assert refunds.count() == 1


def test_the_end_of_a_request_closes_only_its_own_threads_connection(refunds):
    used = []

    def count() -> int:
        used.append(connections["default"])
        return refunds.count()

    ScriptedTool.builder("shop").tool(count, read_only=True).build().execute("count; count & wait")
    close_old_connections()
    assert [each.connection is None for each in used] == [True, False]


def test_a_rollback_does_not_reach_the_record_of_the_run(shop, refunds):
    tool = shop().to_builder().store(RunStore()).build()
    rolled_back(tool.execute, "refund --order 1", run_id="ticket-1")
    assert [call.effect for call in tool.execute("refund --order 1", run_id="ticket-1").calls] == ["done"]
    assert refunds.count() == 0


def test_a_failed_save_undoes_earlier_writes_unless_each_is_atomic(shop, refunds):
    for tool, kept in (shop(), 0), (shop(transaction.atomic), 1):
        with transaction.atomic():
            result = tool.execute("refund --order 1; refund --order 1 || true")
        assert [call.status for call in result.calls] == ["ok", "error"]
        assert refunds.count() == kept
