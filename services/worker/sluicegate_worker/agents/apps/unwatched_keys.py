"""Refuses an app that may use a stand-in key where nothing would see it fail.

`key_watch.py` sees a Python function's HTTP calls. It can't see gRPC, nor anything that a command does.
"""

import os
import re
from collections.abc import Iterator
from pathlib import Path

from sluicegate.agents.app_identity.listing import files_in
from sluicegate.core.causes import Cause, CauseCode
from sluicegate.core.errors import Unusable
from sluicegate.specs.app import CodeApp
from sluicegate_worker.agents.apps.proxy.stand_ins import how_to_hand_over, provider_of, stand_in_keys
from sluicegate_worker.agents.apps.proxy.wires import WIRES

_CODE = (".py", ".js", ".mjs", ".cjs", ".ts", ".go", ".rs", ".rb", ".java", ".sh")
_LARGEST_FILE = 2**20
_GOOGLE = r"google.{0,8}gen(erative)?.?ai"
_PACKAGES = {"CO": "cohere", "GOOGLE": _GOOGLE, "GEMINI": _GOOGLE, "MISTRAL": "mistral", "OR": "openrouter"}
_OVER_GRPC = {
    **dict.fromkeys(["GOOGLE", "GEMINI"], r"google\.generativeai|langchain_google_genai"),
    "XAI": "xai_sdk",
    "CLARIFAI": "clarifai",
}
_IMPORTING = r"(?m:^[ \t]*(?:import|from|use|require)\b|\b(?:require|import)\s*\(|\}\s*from\b)[^\n]{0,80}?"
_PLAIN_WORDS = {"LLM", "WRITER", "LAMBDA", "LLAMA", "ARK", "POE", "WX"}
"""Providers whose names an app's own modules are as likely to have."""


def require_watched_keys(app: CodeApp) -> None:
    signs = dict(_signs(app))
    for path in files_in(Path(app.directory or "")) if signs else ():
        if path.suffix not in _CODE or not path.is_file() or path.stat().st_size > _LARGEST_FILE:
            continue
        code = path.read_text(errors="replace")
        for name, sign in signs.items():
            if sign.search(code):
                raise Unusable(
                    f"{path.name} may call a provider with {name}, for which the app would get a stand-in. "
                    f"{how_to_hand_over(name)}; if it needs none, give it `env: {{{name}: ''}}`",
                    Cause(code=CauseCode.APP_BROKEN),
                )


def _signs(app: CodeApp) -> Iterator[tuple[str, re.Pattern[str]]]:
    """For each variable, what code that uses it has in it."""
    proxied = {wire.provider.key_variable: wire.provider for wire in WIRES}
    passed_on = {os.environ.get(name, name) for name in proxied}
    for name in sorted(stand_in_keys(app).keys() - app.env.keys()):
        provider = provider_of(name)
        if app.command is None:
            if provider in _OVER_GRPC:
                yield name, re.compile(rf"{_IMPORTING}(?:{_OVER_GRPC[provider]})")
        elif name in proxied:  # Only a call that goes round the proxy fails.
            usual, variables = re.escape(proxied[name].usual_url), "|".join(proxied[name].url_variables)
            yield name, re.compile(rf"\A(?!.*(?:{variables})).*{usual}", re.DOTALL)
        elif provider in _PLAIN_WORDS and os.environ.get(name) not in passed_on:
            yield name, re.compile(rf"\b{name}\b")
        elif provider and os.environ.get(name) not in passed_on and provider not in ("OPENAI", "ANTHROPIC"):
            package = _PACKAGES.get(provider, provider.replace("_", ".?"))
            yield name, re.compile(rf"\b{name}\b|{_IMPORTING}(?<![a-z])(?:{package})", re.IGNORECASE)
