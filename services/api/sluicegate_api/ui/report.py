"""Gates' pages with their changed cases, as one file that loads nothing and runs no script."""

import base64
import hashlib
import re
from collections.abc import Sequence

from fastapi.responses import HTMLResponse

from sluicegate.backend import Backend
from sluicegate_api.exports.reported import Reported
from sluicegate_api.ui.gates import CasesQuery, gate_view
from sluicegate_api.ui.rendering import STATIC, fill
from sluicegate_api.ui.tags import TagsQuery

_STYLE = "".join(STATIC[f"{sheet}.css"].decode() for sheet in ("base", "parts", "plots", "transcripts"))
_STYLE_DIGEST = base64.b64encode(hashlib.sha256(_STYLE.encode()).digest()).decode()
_POLICY = f"default-src 'none'; style-src 'sha256-{_STYLE_DIGEST}'; form-action 'none'; base-uri 'none'"
# These can match only the templates' own tags, as all other text is escaped.
_ONLY_A_LINK = re.compile(r"<a [^<>]*>(?:JSON|Trace in Jaeger)</a>")
_LINK = re.compile(r"<a\b([^<>]*?) href=\"[^\"<>]*\"")


async def html_report(backend: Backend, reported: Sequence[Reported]) -> HTMLResponse:
    pages = [await _page(backend, each) for each in reported]
    document = fill(
        "report", gates=[each.gate for each in reported], pages=pages, style=_STYLE, policy=_POLICY
    )
    headers = {"Content-Security-Policy": _POLICY, "X-Content-Type-Options": "nosniff"}
    return HTMLResponse(document, headers=headers)


async def _page(backend: Backend, reported: Reported) -> str:
    """The server may be gone when it is read, so its links lead nowhere."""
    template, values = await gate_view(reported.gate, backend, CasesQuery(), TagsQuery())
    page = fill(template, **values, stories=reported.stories, alone=True, given={}, link=lambda **_: "")
    return _LINK.sub(r"<a\1", _ONLY_A_LINK.sub("", page))
