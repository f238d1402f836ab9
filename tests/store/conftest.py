import pytest

from sluicegate.store.database import Database
from sluicegate_migrations.upgrade import migrate


@pytest.fixture(params=[pytest.param("postgresql", marks=pytest.mark.slow), "sqlite"])
def any_database_url(request, tmp_path):
    return (
        f"sqlite:///{tmp_path}/db" if request.param == "sqlite" else request.getfixturevalue("database_url")
    )


@pytest.fixture
async def database(any_database_url):
    database = Database(any_database_url)
    await migrate(database)
    yield database
    await database.close()
