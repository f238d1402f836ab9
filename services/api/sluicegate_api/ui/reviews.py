"""The pages on which people answer. They show nothing that tells the sides apart."""

from fastapi import Request, Response

from sluicegate.core.errors import Conflict, NotFound
from sluicegate.gates.reviews.answers import unfinished_reviews
from sluicegate_api.dependencies import ReadyBackend
from sluicegate_api.routes.reviews import get_review_progress
from sluicegate_api.ui.rendering import page_router, render

router = page_router()


@router.get("/ui/reviews")
async def reviews_page(request: Request, backend: ReadyBackend) -> Response:
    async with backend.database.read() as session:
        return render(request, "reviews", waiting=await unfinished_reviews(session))


@router.get("/ui/reviews/{gate_id}")
async def review_page(gate_id: str, request: Request, backend: ReadyBackend) -> Response:
    try:
        progress = await get_review_progress(gate_id, backend)
    except Conflict as error:
        raise NotFound(str(error)) from None
    page = render(request, "review", progress=progress)
    policy = page.headers["Content-Security-Policy"]  # A chat may hold its images as data URLs.
    page.headers["Content-Security-Policy"] = policy.replace("img-src 'self'", "img-src 'self' data:")
    return page
