"""The API reference at /docs: Swagger UI, from this server's own copy."""

from fastapi import Request, Response

from sluicegate_api.ui.rendering import page_router, render

router = page_router()


@router.get("/docs")
async def reference_page(request: Request) -> Response:
    page = render(request, "reference")
    # Swagger UI's style sheet holds its icons.
    policy = page.headers["Content-Security-Policy"].replace("img-src 'self'", "img-src 'self' data:")
    page.headers["Content-Security-Policy"] = policy
    return page
