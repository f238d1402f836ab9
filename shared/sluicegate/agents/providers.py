"""Where an agent's calls go and what they cost. Importing this module does not import litellm."""

import difflib
import functools
import logging
import os
import warnings
from dataclasses import dataclass
from typing import Any
from urllib.parse import urlsplit

from sluicegate.config import Config
from sluicegate.core.episode.price_list import tariff_in
from sluicegate.core.episode.pricing import Rates, Tariff
from sluicegate.core.errors import InvalidInput, unknown_name
from sluicegate.specs.agent import Agent, Price
from sluicegate.specs.app import UrlApp
from sluicegate.specs.model_access import check_litellm_name

_SCRIPTED = "scripted/"

# Through litellm, only these may be pointed at a base_url: the key that we pass is all they send. Others
# look up the worker's cloud credentials, or contact more hosts than the one named.
BASE_URL_PROVIDERS = ("anthropic", "azure", "gemini", "hosted_vllm", "litellm_proxy", "mistral", "openai")

# These sign in at a terminal, load weights into the worker, take the real model from another service,
# or can't be made to use our HTTP client.
_UNSUPPORTED_PROVIDERS = frozenset(
    {"chatgpt", "github_copilot", "petals", "vllm", "auto_router", "dotprompt", "humanloop", "langfuse"}
    | {"litellm_agent", "custom", "oobabooga", "aiohttp_openai", "aiml", "xinference"}
)

_CONVENTIONAL_NAMES = {
    "azure": "azure.ai.openai",
    "azure_ai": "azure.ai.inference",
    "bedrock": "aws.bedrock",
    "gemini": "gcp.gemini",
    "mistral": "mistral_ai",
    "vertex_ai": "gcp.vertex_ai",
    "watsonx": "ibm.watsonx.ai",
    "xai": "x_ai",
}

_LITELLM_ENVIRONMENT = {
    # Without these, the import downloads files and reads `.env`.
    "LITELLM_LOCAL_MODEL_COST_MAP": "True",
    "LITELLM_LOCAL_ANTHROPIC_BETA_HEADERS": "True",
    "LITELLM_MODE": "PRODUCTION",
    # A URL in a case must not make the worker fetch it.
    "MAX_IMAGE_URL_DOWNLOAD_SIZE_MB": "0",
    # Skips the openai SDK, which is slower and doesn't take the HTTP client that the other providers take.
    "EXPERIMENTAL_OPENAI_BASE_LLM_HTTP_HANDLER": "True",
}


@dataclass(frozen=True, slots=True)
class Target:
    """A model and the way to it, with the agent's endpoint looked up."""

    model: str
    base_url: str | None
    api_key_env: str | None
    through_litellm: bool


def scripted_name(agent: Agent) -> str | None:
    if agent.model.startswith(_SCRIPTED) and agent.base_url is None and agent.endpoint is None:
        return agent.model.removeprefix(_SCRIPTED)
    return None


def calls_model(agent: Agent, config: Config) -> bool:
    """Whether sluicegate makes the agent's model calls. An app at a URL is only told the model's name."""
    app = config.apps.get(agent.app) if isinstance(agent.app, str) else agent.app
    return bool(agent.model) and not isinstance(app, UrlApp)


def target_of(agent: Agent, config: Config) -> Target:
    source = agent if agent.endpoint is None else config.endpoints[agent.endpoint]
    through_litellm = source.base_url is None or source.via is not None
    return Target(agent.model, source.base_url, source.api_key_env, through_litellm)


def check_agent(agent: Agent, config: Config, *, field: str) -> None:
    """Raise `InvalidInput` for whatever can be known to be wrong without litellm or a call."""
    if not calls_model(agent, config):
        return
    if (name := scripted_name(agent)) is not None:
        from sluicegate.envs.release.scripted import SCRIPTED_AGENTS

        if name not in SCRIPTED_AGENTS:
            known = [_SCRIPTED + each for each in SCRIPTED_AGENTS]
            raise InvalidInput(unknown_name("scripted agent", agent.model, known), field=f"{field}.model")
        return
    if agent.endpoint is not None and agent.endpoint not in config.endpoints:
        message = unknown_name("endpoint", agent.endpoint, config.endpoints)
        raise InvalidInput(message, field=f"{field}.endpoint")
    target = target_of(agent, config)
    if not target.through_litellm:
        return
    try:
        check_litellm_name(agent.model)
    except ValueError as error:
        raise InvalidInput(str(error), field=field) from None
    prefix, slash, _ = agent.model.partition("/")
    only = config.endpoints[agent.endpoint].provider if agent.endpoint else None
    if only is not None and not (slash and prefix == only):
        message = f"at the endpoint {agent.endpoint!r}, the name must start with {only}/"
        raise InvalidInput(message, field=f"{field}.model")
    if target.base_url is not None and not (slash and prefix in BASE_URL_PROVIDERS):
        prefixes = ", ".join(f"{provider}/" for provider in BASE_URL_PROVIDERS)
        message = f"with a base_url and `via: litellm`, the name must start with one of {prefixes}"
        raise InvalidInput(message, field=f"{field}.model")
    if prefix in _UNSUPPORTED_PROVIDERS:
        message = f"litellm's {prefix} provider is not supported; set base_url to an OpenAI-compatible server"
        raise InvalidInput(message, field=f"{field}.model")


def needs_provider_check(agent: Agent, config: Config) -> bool:
    """Whether only litellm can tell if a checked agent's provider exists."""
    prefix, slash, _ = agent.model.partition("/")
    if scripted_name(agent) is not None or (slash and prefix in BASE_URL_PROVIDERS):
        return False
    return calls_model(agent, config) and target_of(agent, config).through_litellm


def check_provider(agent: Agent, *, field: str) -> None:
    """Imports litellm, which takes seconds."""
    if litellm_provider(agent.model) is None:
        raise InvalidInput(unknown_provider(agent.model), field=f"{field}.model")


def unknown_provider(model: str) -> str:
    prefix, slash, rest = model.partition("/")
    known = {provider.value for provider in load_litellm().LlmProviders} - _UNSUPPORTED_PROVIDERS
    close = difflib.get_close_matches(prefix.lower(), [*known, "scripted"], n=1, cutoff=0.8) if slash else []
    guess = f" (did you mean '{close[0]}/{rest}'?)" if close else ""
    return (
        f"unknown provider for {model!r}{guess}; write the name as provider/model, "
        "or set base_url for an OpenAI-compatible server"
    )


def provider_name(agent: Agent) -> str:
    """For `gen_ai.provider.name`, from the agent alone."""
    prefix, slash, _ = agent.model.partition("/")
    if agent.endpoint is not None:
        return agent.endpoint
    if agent.base_url is not None and agent.via is None:
        return "openai_compatible"
    return _CONVENTIONAL_NAMES.get(prefix, prefix) if slash else "litellm"


def has_price(agent: Agent, config: Config) -> bool:
    """Whether the cost of a checked agent's calls can be known. May import litellm, which takes seconds."""
    return states_its_cost(agent, config) or tariff_of(agent, config) is not None


def states_its_cost(agent: Agent, config: Config) -> bool:
    """Whether its calls are priced by what its provider is known to say in each reply."""
    if not calls_model(agent, config) or stated_price(agent, config) is not None:
        return False
    base_url = target_of(agent, config).base_url
    if base_url is None:
        return agent.model.startswith("openrouter/")
    return f".{urlsplit(base_url).hostname}".endswith(".openrouter.ai")


def tariff_of(agent: Agent, config: Config) -> Tariff | None:
    """The rates of a checked agent's calls. May import litellm, which takes seconds."""
    if scripted_name(agent) is not None:
        return Tariff(Rates(input=0, output=0))
    if (price := stated_price(agent, config)) is not None:
        return Tariff(price.rates)
    is_listed = calls_model(agent, config) and target_of(agent, config).through_litellm
    return listed_tariff(agent.model) if is_listed else None


def stated_price(agent: Agent, config: Config) -> Price | None:
    """The operator's price comes first, so that a caller can't talk a cost limit down."""
    if agent.endpoint is None:
        return agent.price
    return config.endpoints[agent.endpoint].prices.get(agent.model, agent.price)


def listed_tariff(model: str) -> Tariff | None:
    """The rates in litellm's bundled map. Its own look-up asks some providers over the network."""
    provider = litellm_provider(model)
    if provider is None:
        return None
    bare = model.removeprefix(f"{provider}/").removeprefix("responses/")
    if bare.startswith("ft:"):  # ft:BASE:OWNER:SUFFIX:ID is listed as ft:BASE.
        bare = ":".join(bare.split(":")[:2])
    for name in (f"{provider}/{bare}", bare, bare.removeprefix("converse/")):
        entry = load_litellm().model_cost.get(name, {})
        if entry.get("litellm_provider", "").startswith(provider) and (tariff := tariff_in(entry)):
            return tariff
    return None


def litellm_provider(model: str) -> str | None:
    litellm = load_litellm()
    prefix, slash, _ = model.partition("/")
    if slash and prefix in litellm.provider_list:
        return prefix
    try:
        provider: str = litellm.get_llm_provider(model)[1]
    except litellm.BadRequestError:
        return None
    return None if provider in _UNSUPPORTED_PROVIDERS else provider


@functools.cache
def load_litellm() -> Any:
    """litellm, silent and offline. The first call takes seconds: keep it off the event loop."""
    os.environ.update(_LITELLM_ENVIRONMENT)
    # Its logs can hold keys, and every failure is reported by the caller anyway.
    logging.getLogger("LiteLLM").disabled = True
    warnings.filterwarnings("ignore", message="Pydantic serializer warnings|Items? .* `ReadOnly` qualifier")
    import litellm

    litellm.suppress_debug_info = True
    litellm.turn_off_message_logging = True
    litellm.disable_hf_tokenizer_download = True
    return litellm
