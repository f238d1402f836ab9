from dataclasses import asdict, dataclass
from typing import Annotated, cast

from typer import Argument, Option, Typer

from sluicegate.client.asynchronous import EpisodeFilters
from sluicegate.resources import EpisodeStatus
from sluicegate_cli.parsing.options import Json, Limit, flag, with_groups
from sluicegate_cli.session import connect
from sluicegate_cli.views import words
from sluicegate_cli.views.episodes import episode_header, episode_row, show_episode

app = Typer()

RunId = Annotated[str, Argument(metavar="RUN", help="The run's id.")]
_WHICH = "Which episodes"


@dataclass(frozen=True, slots=True)
class EpisodeFlags:
    status: Annotated[
        EpisodeStatus | None, flag(_WHICH, "STATUS", "pending, running, scored, errored or cancelled.")
    ] = None
    case_id: Annotated[str | None, flag(_WHICH, "ID", "Only of this case.")] = None
    tag: Annotated[str | None, flag(_WHICH, "TAG", "Only of cases with this tag, in any letter case.")] = None
    stop_reason: Annotated[str | None, flag(_WHICH, "REASON", "Only those that stopped for this reason.")] = (
        None
    )
    score: Annotated[str, flag(_WHICH, "NAME", "The score that is meant, if not `task`.")] = "task"
    min_score: Annotated[float | None, flag(_WHICH, "SCORE", "Only with at least this score.")] = None
    max_score: Annotated[float | None, flag(_WHICH, "SCORE", "Only with at most this score.")] = None

    def filters(self) -> EpisodeFilters:
        return cast(EpisodeFilters, asdict(self))


@app.command("list")
@with_groups
def list_episodes(run_id: RunId, *, wanted: EpisodeFlags, limit: Limit = 50, as_json: Json = False) -> None:
    """List a run's episodes, in the order in which they are played."""
    with connect() as session:
        words.show_list(
            session.client.list_episodes(run_id, **wanted.filters()),
            "episodes",
            episode_header(wanted.score),
            lambda episode: episode_row(episode, wanted.score),
            limit=limit,
            as_json=as_json,
        )


@app.command()
def show(
    episode_id: Annotated[str, Argument(metavar="EPISODE", help="The episode's id.")],
    full: Annotated[bool, Option("--full", help="Don't shorten long text.")] = False,
    as_json: Json = False,
) -> None:
    """Show an episode step by step, with what changed in each observation."""
    with connect() as session:
        episode = session.client.get_episode(episode_id)
    words.show_one(episode, lambda episode: show_episode(session, episode, full=full), as_json=as_json)
