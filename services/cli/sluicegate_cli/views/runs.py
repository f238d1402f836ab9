from contextlib import suppress
from itertools import islice

from sluicegate.core.episode.environment import CHECK
from sluicegate.core.errors import NotFound
from sluicegate.core.scoring.summary import ScoreSummary
from sluicegate.core.text import wording
from sluicegate.resources import Counts, Gate, Run, Submitted, Usage
from sluicegate.resources.tags import RunTag
from sluicegate.wording.agents import match_of
from sluicegate.wording.errors import commonest_first, errored_tags, no_calls
from sluicegate_cli.output.terminal import Part, out
from sluicegate_cli.session import Session, command
from sluicegate_cli.views import words
from sluicegate_cli.views.breakdowns import show_worst_classes
from sluicegate_cli.views.next_steps import show_how_to_go_on

RUN_HEADER = ("Run", "Status", "Task", "Scored", "Errored", "Model", "Environment", "Created")
_MOST_TAGS = 10


def run_row(run: Run) -> list[Part]:
    task = run.scores.get("task")
    return [
        run.id,
        words.coloured(run.status),
        wording.score(task.mean if task else None),
        f"{run.counts.scored:,}/{run.counts.total:,}",
        words.errored(run.counts.errored),
        words.short(run.model, 50),
        run.environment,
        words.when(run.created_at),
    ]


def show_run(session: Session, run: Run) -> None:
    out.line((f" {run.status.upper()} ", f"bold reverse {words.colour(run.status)}"), f" run {run.id}")
    if run.error:
        out.message(run.error)
    out.line()
    users = run.usage.simulated_user
    facts = {
        "Agent": words.agent_name(run.model, run.record.agent_json),
        "Served by": words.served(run.served_models),
        "Settings not sent": ", ".join(run.left_out_settings),
        "Environment": run.environment,
        "Match": match_of(run.record.environment),
        "Suite": run.record.suite,
        "Episodes": episode_counts(run.counts),
        "Stop reasons": words.tally(run.stop_reasons),
        "Used": words.spending(run.usage, no_calls(run)),
        "Simulated user": f"{words.spending(Usage(**dict(users)))} of that" if users else None,
        "Gate": run.gate_id,
        "Rescores": run.source_run_id,
        **common_facts(run),
    }
    out.facts(facts)
    _show_scores(run)
    show_worst_classes(session.client, run)
    _show_tags(session, run)
    if lost := errored_tags(run):
        out.prose((lost, "yellow"))
    if run.errors.keys() - {run.error}:
        out.heading("Errors")
        for episodes, cause in commonest_first(run.errors, run.counts.errored):
            out.block(f"{wording.count(episodes, 'episode')}: {cause}")
    out.line()
    out.line(f"Its episodes: {command('episodes', 'list', run.id)}")
    if run.by_tag:
        out.line(f"Those with a tag: {command('episodes', 'list', run.id)} --tag TAG")
    show_how_to_go_on(session, _gate_driving(session, run) or run)
    for line in session.where_to_see(f"runs/{run.id}"):
        out.line(line)


def episode_counts(counts: Counts) -> str:
    others = {name: getattr(counts, name) for name in ("running", "pending", "cancelled")}
    rest = "".join(f", {number:,} {name}" for name, number in others.items() if number)
    return f"{counts.scored:,} of {counts.total:,} scored, {counts.errored:,} errored{rest}"


def common_facts(work: Submitted) -> dict[str, str | None]:
    labels = ", ".join(f"{name}={value}" for name, value in work.labels.items())
    return {"Labels": labels, "Trace": work.trace_url}


def _gate_driving(session: Session, run: Run) -> Gate | None:
    if run.gate_id and not run.ended:
        with suppress(NotFound):  # A run outlives its gate.
            gate = session.client.get_gate(run.gate_id)
            return None if gate.ended else gate
    return None


def _show_scores(run: Run) -> None:
    checks = {name: summary for name, summary in run.scores.items() if name.startswith(CHECK)}
    failed = sorted((name for name in checks if checks[name].mean < 1), key=lambda name: checks[name].mean)
    shown = [*(name for name in run.scores if name not in checks), *failed[:5]]
    if not shown:
        return
    out.line()
    header = ("Score", "Mean", "95% interval", "Episodes", "Errored")
    out.table(
        header, ([name, *_figures(run.scores[name]), words.errored(run.counts.errored)] for name in shown)
    )
    if run.score_caveat:
        out.prose(run.score_caveat)
    if len(failed) > 5:
        out.line((f"{wording.count(len(failed) - 5, 'more check')} failed at times; --json has all.", "dim"))
    task = run.scores.get("task")
    if task and task.pass_at_k and task.pass_hat_k:
        k = max(task.pass_at_k)
        at_k, hat_k = wording.score(task.pass_at_k[k]), wording.score(task.pass_hat_k.get(k))
        out.line(f"task: pass@{k} {at_k}, pass^{k} {hat_k}")


def _show_tags(session: Session, run: Run) -> None:
    has_tags = run.by_tag and "task" in run.scores
    if worst := list(islice(session.client.list_run_tags(run.id), _MOST_TAGS + 1)) if has_tags else []:
        out.line()
        out.table(run_tag_header("task"), map(run_tag_row, worst[:_MOST_TAGS]))
        if worst[_MOST_TAGS:]:
            out.line((f"These are the worst. All of them: {command('runs', 'tags', run.id)}", "dim"))


def run_tag_header(score: str) -> list[str]:
    return [f"{score.capitalize()} by tag", "Mean", "95% interval", "Episodes", "Unscored"]


def run_tag_row(tag: RunTag) -> list[Part]:
    return [words.short(tag.tag, 40), *_figures(tag), words.errored(tag.missing)]


def _figures(summary: ScoreSummary) -> list[str]:
    interval = (
        "-" if summary.lower is None else f"{wording.score(summary.lower)} to {wording.score(summary.upper)}"
    )
    return [wording.score(summary.mean), interval, f"{summary.count:,}"]
