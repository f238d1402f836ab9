import pytest
from sqlalchemy import text

from sluicegate.store.database import Database

SETTINGS = """SELECT name, setting FROM pg_settings WHERE source = 'session'
    AND name IN ('enable_seqscan', 'jit', 'idle_in_transaction_session_timeout')"""
ALWAYS = {"jit": "off", "idle_in_transaction_session_timeout": "7000"}


@pytest.fixture
async def one_connection(database_url):
    database = Database(database_url, connections=1, stall_seconds=7)
    yield database
    await database.close()


async def test_settings_last_for_one_transaction(one_connection):
    async with one_connection.transaction(by_key=True) as connection:
        assert dict((await connection.execute(text(SETTINGS))).all()) == ALWAYS | {"enable_seqscan": "off"}
    async with one_connection.read() as session:
        assert dict((await session.exec(text(SETTINGS))).all()) == ALWAYS
    async with one_connection.engine.connect() as connection:
        driver = (await connection.get_raw_connection()).driver_connection
        assert await driver.fetch(SETTINGS) == []
