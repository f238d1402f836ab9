"""Images, each stored once for all the suites that use it."""

from collections.abc import Collection, Iterable, Mapping, Sequence

from sqlalchemy import delete, exists
from sqlalchemy.dialects import postgresql, sqlite
from sqlmodel import col, select
from sqlmodel.sql.expression import SelectOfScalar

from sluicegate.core.case import Case
from sluicegate.core.errors import InvalidInput, NotFound
from sluicegate.core.images import Image, digest_in, images_in, urls_in, with_parts, with_values
from sluicegate.core.values import JsonObject, Message
from sluicegate.store.bulk import insert_rows
from sluicegate.store.database import Database, Session, among
from sluicegate.store.tables import ImageRow, SuiteImageRow, table_of


async def add_images(
    session: Session, suite_id: str, cases: Sequence[Case], sent: Mapping[str, Image]
) -> None:
    """A case may also name an image that another suite has."""
    used = {digest: case for case in cases for digest in _digests(images_in(case.metadata))}
    if not used:
        return
    # Locked, so that the deletion of another suite can't take them away in the meantime.
    stored = _in_order(session, used).with_for_update(read=True, key_share=True)
    new = sorted(used.keys() - set(await session.exec(stored)))
    if unknown := [digest for digest in new if digest not in sent]:
        problem = f"case {used[unknown[0]].id!r} names an image that this server doesn't have"
        raise InvalidInput(f"{problem}; send it as a data URL", field="cases")
    connection = await session.connection()
    insert = postgresql.insert if connection.dialect.name == "postgresql" else sqlite.insert
    if new:
        rows = [{"digest": digest, **sent[digest]._asdict()} for digest in new]
        await connection.execute(insert(table_of(ImageRow)).on_conflict_do_nothing(), rows)
    await insert_rows(session, SuiteImageRow, ({"suite_id": suite_id, "digest": digest} for digest in used))


async def images_of_suite(session: Session, suite_id: str) -> Sequence[str]:
    return (await session.exec(select(SuiteImageRow.digest).where(SuiteImageRow.suite_id == suite_id))).all()


async def delete_unused(session: Session, digests: Collection[str]) -> None:
    if digests:
        # Locked first, so that if two suites are deleted at once, the second sees that the first is gone.
        await session.exec(_in_order(session, digests).with_for_update())
        unused = ~exists().where(col(SuiteImageRow.digest) == ImageRow.digest)
        await session.exec(delete(ImageRow).where(among(session, ImageRow.digest, digests), unused))


async def read_image(session: Session, digest: str) -> Image:
    if (row := await session.get(ImageRow, digest)) is None:
        raise NotFound(f"there is no image {digest!r}")
    return Image(row.media_type, row.content)


async def messages_with_images(database: Database, messages: Sequence[Message]) -> Sequence[Message]:
    """With a data URL in place of each stored image's address."""
    urls = await _data_urls(database, urls_in(messages))

    def filled_in(part: JsonObject, url: str) -> JsonObject:
        return part | {"image_url": part["image_url"] | {"url": urls.get(url, url)}}

    return with_parts(messages, filled_in) if urls else messages


async def case_with_images(database: Database, case: Case) -> Case:
    """With a data URL in place of each stored image's address."""
    urls = await _data_urls(database, images_in(case.metadata))
    return with_values(case, lambda value: urls[value] if digest_in(value) else value) if urls else case


async def _data_urls(database: Database, urls: Iterable[str]) -> dict[str, str]:
    digests = {url: digest for url in urls if (digest := digest_in(url))}
    if not digests:
        return {}
    async with database.read() as session:
        return {url: (await read_image(session, digest)).data_url for url, digest in digests.items()}


def _digests(urls: Iterable[str]) -> Iterable[str]:
    return filter(None, map(digest_in, urls))


def _in_order(session: Session, digests: Collection[str]) -> SelectOfScalar[str]:
    return select(ImageRow.digest).where(among(session, ImageRow.digest, digests)).order_by(ImageRow.digest)
