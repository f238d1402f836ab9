"""Keeps one comment on the pull request up to date."""

import itertools
import os

import httpx

from sluicegate.core.values import JsonObject
from sluicegate_cli.github.job import Job, annotate, given

_LONGEST_COMMENT = 65_536
_PAGE = 100


def comment(job: Job) -> None:
    """A failure here leaves the check as the gate decided it."""
    if job.pull_request is None or not job.markdown.exists():
        return
    headers = {"authorization": f"Bearer {given('token')}", "accept": "application/vnd.github+json"}
    try:
        with httpx.Client(base_url=os.environ["GITHUB_API_URL"], headers=headers, timeout=30) as api:
            _write(api, job, job.pull_request)
    except httpx.HTTPError as error:
        is_refused = isinstance(error, httpx.HTTPStatusError) and error.response.status_code in (403, 404)
        cause = job.why_no_secrets or "The job needs the permission `pull-requests: write`."
        annotate("warning", f"The report is only in the job's summary. {cause if is_refused else error}")


def _write(api: httpx.Client, job: Job, request: JsonObject) -> None:
    marker = f"<!-- sluicegate {job.name} -->\n"
    footer = f"\n\nFor commit {request['head']['sha']}."
    if page := given("page"):
        footer += f" [Download the gate's page]({page})."
    report = job.markdown.read_text("utf-8")[: _LONGEST_COMMENT - len(marker) - len(footer)]
    issues, body = f"/repos/{os.environ['GITHUB_REPOSITORY']}/issues", {"body": marker + report + footer}
    comments = f"{issues}/{request['number']}/comments"
    if (earlier := _find(api, comments, marker)) is None:
        api.post(comments, json=body).raise_for_status()
    else:
        api.patch(f"{issues}/comments/{earlier}", json=body).raise_for_status()


def _find(api: httpx.Client, comments: str, marker: str) -> int | None:
    """Anybody can write the marker, and could then edit the verdict, so the author must be this token."""
    myself = api.get("/user")  # The job's own token, like any app's, is refused here.
    login = myself.json()["login"] if myself.is_success else None
    for page in itertools.count(1):
        listed = api.get(comments, params={"per_page": _PAGE, "page": page}).raise_for_status().json()
        for each in listed:
            author = each.get("user") or {}
            is_ours = author.get("login") == login if login else author.get("type") == "Bot"
            if is_ours and each.get("body", "").startswith(marker):
                return int(each["id"])
        if len(listed) < _PAGE:
            break
    return None
