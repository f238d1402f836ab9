import pytest

from tests.production.recorder import Recorder
from tests.support.cluster import Cluster


@pytest.fixture(scope="module")
def cluster(postgres, redis_server):
    """Migrated, with no process started yet."""
    database_url = postgres.start().create_database()
    redis_server.start().flush()
    with Cluster(database_url, redis_server.url) as started:
        yield started
    postgres.start().drop_database(database_url)


@pytest.fixture(scope="module")
def recorder():
    with Recorder() as server:
        yield server
