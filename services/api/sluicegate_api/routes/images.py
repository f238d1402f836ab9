from typing import Annotated

from fastapi import Path, Response

from sluicegate.store.images import read_image
from sluicegate_api.dependencies import ReadyBackend, api_router

router = api_router("images")

# A file that only begins as an image does must never be run as anything else.
_HEADERS = {
    "Content-Security-Policy": "default-src 'none'; sandbox",
    "X-Content-Type-Options": "nosniff",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Cache-Control": "no-store",
}


@router.get("/images/{digest}", response_class=Response, responses={200: {"content": {"image/*": {}}}})
async def get_image(
    digest: Annotated[str, Path(pattern="^[0-9a-f]{64}$", description="The SHA-256 of its bytes.")],
    backend: ReadyBackend,
) -> Response:
    """An image that a case or a message names by this address."""
    async with backend.database.read() as session:
        image = await read_image(session, digest)
    return Response(image.content, media_type=image.media_type, headers=_HEADERS)
