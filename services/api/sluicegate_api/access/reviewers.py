"""What the scope `review` may reach, and which of those requests another site must not make."""

import re

from fastapi import Request

REVIEWS_PAGE = "/ui/reviews"

_REVIEWS = re.compile(r"/gates/[^/]+/reviews(/[^/]+)?")
_PAGES = re.compile(r"/ui/reviews(/[^/]+)?|/ui/sign-out")
# Only one who was shown an image's digest can name it.
_IMAGE = re.compile(r"/images/[0-9a-f]{64}")


def is_about_reviews(path: str) -> bool:
    """Nothing here spends, ships, or tells which side gave a reply."""
    return bool(_REVIEWS.fullmatch(path))


def is_for_reviewers(path: str) -> bool:
    return is_about_reviews(path) or bool(_PAGES.fullmatch(path) or _IMAGE.fullmatch(path))


def is_from_another_site(request: Request) -> bool:
    """Browsers say so in `Sec-Fetch-Site`, or over plain HTTP only in `Origin`. Programs send neither."""
    if site := request.headers.get("sec-fetch-site"):
        return site not in ("same-origin", "none")
    origin = request.headers.get("origin")
    return (
        origin is not None and origin.partition("://")[2].lower() != request.headers.get("host", "").lower()
    )
