"""The blocking client: the async client's own methods, over a channel that never suspends."""

import functools
from collections.abc import AsyncGenerator, Awaitable, Callable, Iterator
from typing import Concatenate, ParamSpec, Self, TypeVar, cast

import httpx

from sluicegate.client.asynchronous import AsyncClient
from sluicegate.client.channels import BlockingChannel
from sluicegate.client.connection import Connection

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")


def _finish(work: Awaitable[Result]) -> Result:
    try:
        next(work.__await__())
    except StopIteration as done:
        return cast(Result, done.value)
    raise RuntimeError("the blocking client waited for an event loop")


def _blocking(
    method: Callable[Concatenate[AsyncClient, Arguments], Awaitable[Result]],
) -> Callable[Concatenate["Client", Arguments], Result]:
    @functools.wraps(method)
    def call(self: "Client", /, *args: Arguments.args, **kwargs: Arguments.kwargs) -> Result:
        return _finish(method(self._operations, *args, **kwargs))

    return call


def _iterating(
    method: Callable[Concatenate[AsyncClient, Arguments], AsyncGenerator[Result, None]],
) -> Callable[Concatenate["Client", Arguments], Iterator[Result]]:
    @functools.wraps(method)
    def iterate(self: "Client", /, *args: Arguments.args, **kwargs: Arguments.kwargs) -> Iterator[Result]:
        items = method(self._operations, *args, **kwargs)
        try:
            while True:
                yield _finish(anext(items))
        except StopAsyncIteration:
            return
        finally:
            _finish(items.aclose())

    return iterate


class _Operations(AsyncClient):
    def __init__(self, server: Connection) -> None:
        self._server = server


class Client:
    """`AsyncClient` with blocking methods. It needs no event loop, and works inside one, as in a notebook."""

    def __init__(
        self,
        url: str | None = None,
        *,
        api_key: str | None = None,
        timeout: float = 120,
        retries: int = 4,
        transport: httpx.BaseTransport | None = None,
    ) -> None:
        self._operations = _Operations(Connection(BlockingChannel, url, api_key, timeout, retries, transport))

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exc_info: object) -> None:
        self.close()

    close = _blocking(AsyncClient.close)

    create_run = _blocking(AsyncClient.create_run)
    estimate_run = _blocking(AsyncClient.estimate_run)
    get_run = _blocking(AsyncClient.get_run)
    get_run_request = _blocking(AsyncClient.get_run_request)
    wait_for_run = _blocking(AsyncClient.wait_for_run)
    list_runs = _iterating(AsyncClient.list_runs)
    list_run_tags = _iterating(AsyncClient.list_run_tags)
    get_run_classes = _blocking(AsyncClient.get_run_classes)
    cancel_run = _blocking(AsyncClient.cancel_run)
    retry_run = _blocking(AsyncClient.retry_run)
    rescore_run = _blocking(AsyncClient.rescore_run)
    export_run = _iterating(AsyncClient.export_run)
    delete_run = _blocking(AsyncClient.delete_run)
    prune = _blocking(AsyncClient.prune)

    list_episodes = _iterating(AsyncClient.list_episodes)
    get_episode = _blocking(AsyncClient.get_episode)

    create_gate = _blocking(AsyncClient.create_gate)
    estimate_gate = _blocking(AsyncClient.estimate_gate)
    get_gate = _blocking(AsyncClient.get_gate)
    get_gate_request = _blocking(AsyncClient.get_gate_request)
    wait_for_gate = _blocking(AsyncClient.wait_for_gate)
    list_gates = _iterating(AsyncClient.list_gates)
    list_gate_cases = _iterating(AsyncClient.list_gate_cases)
    list_gate_tags = _iterating(AsyncClient.list_gate_tags)
    get_gate_classes = _blocking(AsyncClient.get_gate_classes)
    get_gate_report = _blocking(AsyncClient.get_gate_report)
    cancel_gate = _blocking(AsyncClient.cancel_gate)
    retry_gate = _blocking(AsyncClient.retry_gate)
    apply_gate = _blocking(AsyncClient.apply_gate)
    delete_gate = _blocking(AsyncClient.delete_gate)

    rescore_gate = _blocking(AsyncClient.rescore_gate)
    review_gate = _blocking(AsyncClient.review_gate)
    override_gate = _blocking(AsyncClient.override_gate)
    get_run_agreement = _blocking(AsyncClient.get_run_agreement)
    list_reviews = _iterating(AsyncClient.list_reviews)
    get_review_progress = _blocking(AsyncClient.get_review_progress)
    claim_review = _blocking(AsyncClient.claim_review)
    answer_review = _blocking(AsyncClient.answer_review)
    withdraw_review_answer = _blocking(AsyncClient.withdraw_review_answer)
    export_reviews = _iterating(AsyncClient.export_reviews)
    upload_reviews = _blocking(AsyncClient.upload_reviews)

    create_suite = _blocking(AsyncClient.create_suite)
    import_suite = _blocking(AsyncClient.import_suite)
    get_image = _blocking(AsyncClient.get_image)
    get_suite = _blocking(AsyncClient.get_suite)
    list_suites = _iterating(AsyncClient.list_suites)
    list_suite_cases = _iterating(AsyncClient.list_suite_cases)
    get_suite_changes = _blocking(AsyncClient.get_suite_changes)
    list_suite_runs = _iterating(AsyncClient.list_suite_runs)
    export_suite = _iterating(AsyncClient.export_suite)

    set_deployment = _blocking(AsyncClient.set_deployment)
    create_deployment_gate = _blocking(AsyncClient.create_deployment_gate)
    check_deployment = _blocking(AsyncClient.check_deployment)
    get_deployment = _blocking(AsyncClient.get_deployment)
    list_deployments = _iterating(AsyncClient.list_deployments)
    roll_back_deployment = _blocking(AsyncClient.roll_back_deployment)
    list_environments = _iterating(AsyncClient.list_environments)
