"""What a release stored reads the same on PostgreSQL after the migrations. tests/releases reads SQLite."""

import gzip
import json
from datetime import UTC, datetime

import pytest
import sqlalchemy as sa
from alembic import command
from alembic.config import Config

from sluicegate.store.database import Database
from tests.releases.record import RELEASES
from tests.releases.test_releases import as_in
from tests.support.cluster import Api, Cluster, Process


def load(connection, file):
    """The release's schema, with the rows of its SQLite file."""
    source, theirs, ours = sa.create_engine(f"sqlite:///{file}"), sa.MetaData(), sa.MetaData()
    with source.connect() as old:
        config = Config(attributes={"connection": connection})
        config.set_main_option("script_location", "sluicegate_migrations:.")
        command.upgrade(config, old.scalar(sa.text("SELECT version_num FROM alembic_version")))
        theirs.reflect(old)
        ours.reflect(connection)
        for table in (table for table in ours.sorted_tables if table.name != "alembic_version"):
            for row in old.execute(theirs.tables[table.name].select()).mappings():
                values = {
                    name: value.replace(tzinfo=UTC) if isinstance(value, datetime) else value
                    for name, value in row.items()
                    if value is not None
                }
                connection.execute(table.insert().values(values))
            if (
                serial := table.autoincrement_column
            ) is not None:  # New rows must come after the copied ones.
                sequence = sa.func.pg_get_serial_sequence(table.name, serial.name)
                connection.execute(sa.select(sa.func.setval(sequence, sa.func.max(serial))))
    source.dispose()


def check_tags(api):
    """Each tag of each stored run is ranked, and leads to its episodes."""
    checked = 0
    for run in api.items("/runs"):
        path = f"/runs/{run['id']}"
        episodes, by_tag = list(api.items(f"{path}/episodes")), api.read(path)["by_tag"]
        for tag in {tag for episode in episodes for tag in episode["tags"]}:
            found = list(api.items(f"{path}/episodes", tag=tag.upper()))
            assert found == [episode for episode in episodes if tag in episode["tags"]]
            checked += 1
        means = {tag: scores["task"]["mean"] for tag, scores in by_tag.items() if "task" in scores}
        if "task" in run["score_sources"]:
            assert {each["tag"]: each["mean"] for each in api.items(f"{path}/tags")} == means
    assert checked


@pytest.mark.parametrize("release", sorted(RELEASES.iterdir()), ids=lambda folder: folder.name)
async def test_a_releases_data_reads_the_same(release, database_url, redis_url, tmp_path):
    file, database = tmp_path / "old.db", Database(database_url)
    file.write_bytes(gzip.decompress((release / "sluicegate.db.gz").read_bytes()))
    async with database.transaction() as connection:
        await connection.run_sync(load, file)
    await database.close()
    with Cluster(database_url, redis_url) as cluster:
        api = cluster.start_api()
        for path, reply in json.loads(gzip.decompress((release / "replies.json.gz").read_bytes())).items():
            assert as_in(reply, api.read(path)) == reply, path
        check_tags(api)


@pytest.mark.parametrize("release", sorted(RELEASES.iterdir()), ids=lambda folder: folder.name)
def test_a_releases_tags_are_found_on_sqlite(release, tmp_path):
    (tmp_path / "sluicegate.db").write_bytes(gzip.decompress((release / "sluicegate.db.gz").read_bytes()))
    with Process("serve", env={"SLUICEGATE_DATA_DIR": str(tmp_path)}) as server, Api(server.url) as api:
        check_tags(api)
