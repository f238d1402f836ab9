"""Works out what to compare with, fetches it, and names the caches."""

import base64
import os
from pathlib import Path

from sluicegate.core.errors import InvalidInput
from sluicegate_cli.against.git import GitFailed, find_commit, git, is_shallow
from sluicegate_cli.github.job import Job, given, set_output

_ON_A_BRANCH = ("push", "workflow_dispatch")


def prepare(job: Job) -> None:
    head = find_commit(Path(), "HEAD")
    if head is None:
        raise InvalidInput("there is no checkout here; put actions/checkout before this step")
    is_main = _is_on_the_default_branch(job)
    base = head if is_main else _base_of(job, head)
    if find_commit(Path(), base) is None:
        _fetch(base)
    prefix = f"sluicegate.{job.name}"
    attempt = "-".join(os.environ[f"GITHUB_RUN_{each}"] for each in ("ID", "ATTEMPT"))
    # A branch's own caches are searched first, so those from before its base moved mustn't match.
    own = f"{prefix}.{'main' if is_main else 'change'}.{base}."
    set_output("base", base)
    set_output("baseline-only", "true" if is_main else "")
    set_output("cache-key", own + attempt)
    set_output("restore-keys", *dict.fromkeys([own, f"{prefix}.main.{base}.", f"{prefix}.main."]))
    set_output("cached", f"{job.data}/sluicegate.db*")  # Not the owner's token, which lies beside it.
    set_output("html", str(job.html))


def _is_on_the_default_branch(job: Job) -> bool:
    default = job.event.get("repository", {}).get("default_branch")
    is_pushed = job.event_name in _ON_A_BRANCH and os.environ["GITHUB_REF"] == f"refs/heads/{default}"
    return is_pushed or job.event_name == "schedule"


def _base_of(job: Job, head: str) -> str:
    """Where the checkout isn't the change, as under `pull_request_target`, main would pass against itself."""
    if job.event_name == "merge_group" and head == job.event["merge_group"]["head_sha"]:
        return str(job.event["merge_group"]["base_sha"])
    if (request := job.pull_request) is None:
        raise InvalidInput(
            "this Action runs on `pull_request`, on `merge_group` and on the default branch, "
            f"and this is `{job.event_name}` on {os.environ['GITHUB_REF']}"
        )
    if head == request["head"]["sha"]:
        return str(request["base"]["sha"])
    header = git(Path(), "cat-file", "commit", head).partition("\n\n")[0]
    parents = [line.split()[1] for line in header.splitlines() if line.startswith("parent ")]
    if parents[1:] != [request["head"]["sha"]]:
        raise InvalidInput("the checkout isn't this pull request; leave out the `ref` of actions/checkout")
    return parents[0]  # What GitHub merged it into, which may be newer than the event's base.


def _fetch(commit: str) -> None:
    fetching = ("fetch", "--no-tags", *(["--depth=1"] if is_shallow(Path()) else []), "origin", commit)
    try:
        git(Path(), *fetching)
    except GitFailed:  # The checkout didn't keep its credentials.
        credentials = base64.b64encode(f"x-access-token:{given('token')}".encode()).decode()
        os.environ.update(
            GIT_CONFIG_COUNT="1",
            GIT_CONFIG_KEY_0=f"http.{os.environ['GITHUB_SERVER_URL']}/.extraheader",
            GIT_CONFIG_VALUE_0=f"Authorization: Basic {credentials}",
        )
        git(Path(), *fetching)
