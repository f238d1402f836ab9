import asyncio

import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from alembic.script import ScriptDirectory
from sqlalchemy import CheckConstraint, inspect, text

import sluicegate_migrations
from sluicegate.core.errors import InvalidInput, Unavailable
from sluicegate.store.database import Database
from sluicegate.store.schema import REVISION
from sluicegate.store.tables import RunRow
from sluicegate_migrations.upgrade import migrate
from tests.support.processes import free_port


def differences(connection):
    found = compare_metadata(MigrationContext.configure(connection), RunRow.metadata)
    for table in RunRow.metadata.tables.values():
        declared = {check.name for check in table.constraints if isinstance(check, CheckConstraint)}
        found += declared ^ {check["name"] for check in inspect(connection).get_check_constraints(table.name)}
    return found


async def test_the_migrations_make_the_tables_that_the_code_declares(database):
    async with database.transaction() as connection:
        assert await connection.run_sync(differences) == []


def test_the_code_knows_the_latest_revision():
    assert ScriptDirectory(sluicegate_migrations.__path__[0]).get_current_head() == REVISION


async def test_of_two_migrations_at_once_one_does_the_work(database_url):
    databases = [Database(database_url), Database(database_url)]
    assert sorted(await asyncio.gather(*map(migrate, databases))) == [False, True]
    for database in databases:
        await database.close()


async def test_a_newer_schema_is_left_alone(database):
    async with database.transaction() as connection:
        await connection.execute(text("UPDATE alembic_version SET version_num = '9999'"))
    with pytest.raises(Unavailable, match=r"schema 9999.*upgrade sluicegate"):
        await migrate(database)


async def test_an_unreachable_database_is_named_without_its_password():
    database = Database(f"postgresql://me:hunter2@127.0.0.1:{free_port()}/evals")
    with pytest.raises(Unavailable, match=r"127\.0\.0\.1:\d+/evals") as raised:
        await migrate(database)
    assert "hunter2" not in str(raised.value)


async def test_libpq_options_in_the_url_are_understood(database_url):
    database = Database(database_url.replace("postgresql:", "postgres:") + "?sslmode=disable")
    assert await migrate(database)
    await database.close()


@pytest.mark.parametrize("url", ["localhost:5432", "mysql://host/name"])
def test_another_kind_of_url_is_refused(url):
    with pytest.raises(InvalidInput, match="SLUICEGATE_DATABASE_URL"):
        Database(url)
