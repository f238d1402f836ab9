from collections.abc import Callable, Sequence
from contextlib import ExitStack
from copy import deepcopy
from functools import partial
from typing import Annotated

from sluicegate.core.errors import InvalidInput
from sluicegate.core.values import JsonObject
from sluicegate.gates.candidates import with_shared_alpha
from sluicegate.resources import Gate
from sluicegate_cli.against.flags import AgainstFlags
from sluicegate_cli.against.outcomes import baseline_runs, tell_nothing_differs
from sluicegate_cli.against.sides import compared
from sluicegate_cli.candidates import exit_for_all, show_one_table, take_candidates
from sluicegate_cli.commands.run import Spec, start_run
from sluicegate_cli.following import Warnings, close_progress, follow_gate, mention_unfinished
from sluicegate_cli.output.exits import Exit
from sluicegate_cli.output.terminal import err, out, print_json
from sluicegate_cli.parsing.options import flag, given, with_groups
from sluicegate_cli.requests import flags
from sluicegate_cli.requests.agent_flags import AgentFlags, set_sides
from sluicegate_cli.requests.logged_side import take_log
from sluicegate_cli.requests.parts import read_parts, set_policies
from sluicegate_cli.requests.policy_flags import PolicyFlags
from sluicegate_cli.requests.specs import Draft
from sluicegate_cli.session import Session, connect
from sluicegate_cli.shipping.after_verdict import AfterVerdict, ModelFile
from sluicegate_cli.views.words import show_estimate

_SIDES = "Sides"
_KINDS = (
    "a model, `app:APP`, `logged:FILE`, `run:ID`, `deployment:NAME` or a file of results "
    "(`FILE#filter=NAME` picks a part)"
)


@with_groups
def gate(
    spec: Spec = None,
    *,
    baseline: Annotated[str | None, flag(_SIDES, "SIDE", f"What is in service: {_KINDS}.")] = None,
    candidate: Annotated[
        list[str] | None, flag(_SIDES, "SIDE", "What might replace it, in the same forms. Repeatable.")
    ] = None,
    baseline_url: Annotated[str | None, flag(_SIDES, "URL", "--base-url for the baseline alone.")] = None,
    candidate_url: Annotated[str | None, flag(_SIDES, "URL", "--base-url for the candidate alone.")] = None,
    against: AgainstFlags,
    agent: AgentFlags,
    cases: flags.CaseFlags,
    policy: PolicyFlags,
    scoring: flags.ScoringFlags,
    pairwise: Annotated[
        bool, flag("Scoring", None, "Ask the judge which of the two replies is better.", "--pairwise")
    ] = False,
    controls: Annotated[
        int | None, flag("Scoring", "N", "Pairs with a known winner that test the pairwise judge first (10).")
    ] = None,
    limits: flags.LimitFlags,
    reuse: flags.Reuse = None,
    labels: flags.Labels = None,
    dry_run: flags.DryRun = False,
    as_json: flags.JsonResult = False,
    after_verdict: AfterVerdict,
    model_file: ModelFile,
    reading: flags.FileFlags,
) -> Exit:
    """Decide whether a candidate may replace a baseline. Exits 0 if approved, 1 if blocked, 3 if inconclusive
    and 4 if the work failed.

    `sluicegate gate --baseline openai/gpt-4o --candidate openai/gpt-4o-mini --cases questions.csv`

    `sluicegate gate agent.yaml --against origin/main`

    The agent's flags apply to both sides. --min-cases and --seed set the policy's `min_cases` and `seed` too.
    """
    draft = Draft.read(spec)
    body = draft.body
    against.check(
        body, baseline=baseline, candidate=candidate, baseline_url=baseline_url, candidate_url=candidate_url
    )
    with ExitStack() as stack:
        comparison = None
        if against.against is None:
            candidates = _set_sides(draft, (baseline, baseline_url), candidate, candidate_url, agent)
        else:
            comparison = stack.enter_context(compared(draft, spec, against, agent, cases, reading))
            candidates = [body["candidate"]]
        logged = take_log(draft, [body["baseline"], *candidates], cases)
        _check_shipping(body, len(candidates), after_verdict, model_file)
        body.update(given(reuse=reuse))
        flags.lay_over(body, limits, labels, scoring.scorers(pairwise=pairwise, controls=controls))
        draft.set_cases(cases, reading, used_elsewhere=("min_cases", "seed"), logged=logged)
        read_parts(draft)
        if comparison is not None:
            comparison.add_to(body)
            if not (comparison.differs or against.baseline_only):
                return tell_nothing_differs(comparison, after_verdict, as_json=as_json)
            comparison.revision.is_played = not dry_run
        session = stack.enter_context(connect())
        set_policies(draft, policy, reading, session.client)
        if against.baseline_only:
            return max(
                start_run(session, run, dry_run=dry_run, as_json=as_json) for run in baseline_runs(body)
            )
        if len(candidates) > 1:
            return _gate_each(session, body, candidates, after_verdict, dry_run=dry_run, as_json=as_json)
        return _gate_one(session, body, after_verdict, model_file, dry_run=dry_run, as_json=as_json)


def _set_sides(
    draft: Draft,
    baseline: tuple[str | None, str | None],
    flagged: Sequence[str] | None,
    candidate_url: str | None,
    agent: AgentFlags,
) -> list[object]:
    """Returns all the candidates. The draft gets the last."""
    candidates = []
    for listed, named in take_candidates(draft.body, flagged):
        sides = Draft(deepcopy(draft.body | {"candidate": listed}), draft.folder)
        set_sides(sides, {"baseline": baseline, "candidate": (named, candidate_url)}, agent)
        candidates.append(sides.body["candidate"])
    draft.body.update({role: sides.body[role] for role in ("baseline", "candidate")})
    return candidates


def _check_shipping(
    body: JsonObject, candidates: int, after_verdict: AfterVerdict, model_file: ModelFile
) -> None:
    if candidates > 1 and (after_verdict.apply or model_file.write):
        raise InvalidInput(
            "ships a single candidate; gate first, then use `sluicegate gates apply GATE`",
            field="--apply" if after_verdict.apply else "--write",
        )
    after_verdict.check(
        model_file,
        from_deployment=_has(body["baseline"], "deployment"),
        names_an_agent=not (_has(body["candidate"], "results") or _has(body["candidate"], "logged")),
        is_bare_app=_has(body["candidate"], "app") and not _has(body["candidate"], "model"),
    )


def _gate_one(
    session: Session,
    body: JsonObject,
    after_verdict: AfterVerdict,
    model_file: ModelFile,
    *,
    dry_run: bool,
    as_json: bool,
) -> Exit:
    estimate, warn = session.client.estimate_gate(body), Warnings()
    show_estimate(out if dry_run and not as_json else err, estimate)
    warn(estimate.warnings)
    if not dry_run:
        mention_unfinished(session)
        ended = decide(session, body, lambda: session.client.create_gate(body), warn, as_json=as_json)
        return after_verdict.conclude(session, ended, model_file, as_json=as_json)
    if as_json:
        print_json(estimate.model_dump(mode="json"))
    else:
        out.line(f"Approval is {'within' if estimate.approval_within_reach else 'out of'} reach.")
    return Exit.OK


def _gate_each(
    session: Session,
    body: JsonObject,
    candidates: Sequence[object],
    after_verdict: AfterVerdict,
    *,
    dry_run: bool,
    as_json: bool,
) -> Exit:
    client, warn = session.client, Warnings()
    body = with_shared_alpha(body, len(candidates))
    estimates = [client.estimate_gate(body | {"candidate": candidate}) for candidate in candidates]
    screen = out if dry_run and not as_json else err
    screen.line(f"{len(candidates)} gates, which play the baseline once. Each alone:")
    for estimate in estimates:
        show_estimate(screen, estimate)
        warn(estimate.warnings)
    if dry_run:
        if as_json:
            print_json([estimate.model_dump(mode="json") for estimate in estimates])
        return Exit.OK
    mention_unfinished(session)
    gates: list[Gate] = []
    for candidate in candidates:
        spec = body | {"candidate": candidate}
        if gates and not (_has(body["baseline"], "results") or _has(body["baseline"], "run")):
            spec["baseline"] = {"baseline_of": gates[0].id}
        gates.append(decide(session, spec, partial(client.create_gate, spec), warn, as_json=as_json))
        if gates[-1].status == "cancelled":
            break
    show_one_table(gates, as_json=as_json)
    after_verdict.write_reports(client, gates)
    return exit_for_all(gates)


def decide(
    session: Session, spec: JsonObject, start: Callable[[], Gate], warn: Warnings, *, as_json: bool
) -> Gate:
    if session.start_worker:
        _resume_stored_runs(session, spec)
    ended = follow_gate(session, start, warn)
    close_progress(ended, "gate", as_json=as_json)
    return ended


def _resume_stored_runs(session: Session, spec: JsonObject) -> None:
    """A side's run that a killed command left has no other worker, so the gate would wait for ever."""
    for side in (spec.get("baseline"), spec.get("candidate")):
        if side and _has(side, "run") and not session.client.get_run(side["run"]).ended:
            session.client.retry_run(side["run"])


def _has(side: object, kind: str) -> bool:
    return isinstance(side, dict) and kind in side
