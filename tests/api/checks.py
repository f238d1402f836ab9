"""What several of these tests do."""

import asyncio
from concurrent.futures import ThreadPoolExecutor

from sluicegate.store.database import Database


def refusal(response, status=422):
    """The detail of an error."""
    assert response.status_code == status, response.text
    assert response.headers["content-type"] == "application/problem+json"
    return response.json()["detail"]


def counts(resource):
    return {status: number for status, number in resource["counts"].items() if number and status != "total"}


def at_once(send, items):
    with ThreadPoolExecutor(len(items)) as pool:
        return list(pool.map(send, items))


def sql(api, statement):
    """Run a statement on the server's database, and return its rows."""

    async def execute():
        database = Database(api.database_url, connections=1)
        try:
            async with database.transaction() as connection:
                result = await connection.exec_driver_sql(statement)
                return [dict(row) for row in result.mappings()] if result.returns_rows else []
        finally:
            await database.close()

    with ThreadPoolExecutor(1) as pool:  # This thread may have a loop already.
        return pool.submit(asyncio.run, execute()).result()
