"""Keeps model providers' keys from an app whose model is swapped, so that it can't spend unseen."""

import os
import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from sluicegate.specs.app import CodeApp
from sluicegate.specs.copies import checkout_of

STAND_IN = "sluicegate-stand-in-see-the-apps-env-setting"
"""It opens nothing, and says what it is wherever an error quotes it."""

_PROVIDERS = """
    AI21 AIML AIMLAPI AI_GATEWAY ALEPH_ALPHA ALEPHALPHA AMAZON_NOVA ANTHROPIC ANTHROPIC_AWS ANTHROPIC_FOUNDRY
    ANYSCALE ARK AZURE AZURE_AI AZURE_INFERENCE AZURE_OPENAI BASETEN BEDROCK_MANTLE BIGMODEL BYTEZ CEREBRAS
    CHUTES CLARIFAI CLAUDE CLAUDE_CODE CO CODESTRAL COHERE COMETAPI DASHSCOPE DEEPINFRA DEEPSEEK EDENAI
    FEATHERLESS FEATHERLESS_AI FIREWORKS FIREWORKS_AI FIREWORKSAI FRIENDLI FRIENDLIAI GEMINI GIGACHAT GOOGLE
    GOOGLE_GENERATIVE_AI GRADIENT_AI GROK GROQ HOSTED_VLLM HUGGINGFACE HUGGINGFACEHUB HYPERBOLIC INCEPTION
    JINA JINA_AI LAMBDA LITELLM LITELLM_PROXY LLAMA LLM MARITALK MINIMAX MISTRAL MISTRAL_AZURE MODELSCOPE
    MOONSHOT MORPH NANOGPT NEBIUS NLP_CLOUD NOVITA NSCALE NVIDIA NVIDIA_NIM OLLAMA OPENAI OPENAI_LIKE
    OPENROUTER OR OVHCLOUD PALM PERPLEXITY PERPLEXITYAI POE PORTKEY PPLX PREDIBASE QWENCLOUD REPLICATE
    SAMBANOVA SILICONFLOW TOGETHER TOGETHER_AI TOGETHERAI UPSTAGE VERCEL_AI_GATEWAY VLLM VOLCENGINE VOYAGE
    VOYAGE_AI WATSONX WRITER WX XAI ZAI ZHIPUAI
"""
_KEY_NAME = re.compile(
    rf"({'|'.join(_PROVIDERS.split())})_(API_?KEY|KEY|(API_|AUTH_|OAUTH_|AD_|ACCESS_)?TOKEN)"
    r"|AWS_BEARER_TOKEN_BEDROCK",
    re.IGNORECASE,
)
_ASSIGNED = re.compile(r"^\ufeff?[ \t]*(?:export[ \t]+)?(\w+)[ \t]*=", re.MULTILINE)
_SHORTEST_KEY = 16


def stand_in_keys(app: CodeApp) -> dict[str, str]:
    """Only for keys that it would have had, as an app may choose its provider by which are set."""
    names = set(filter(_KEY_NAME.fullmatch, [*os.environ, *_names_in_dotenv_files(app)]))
    keys = {key for name in names if len(key := os.environ.get(name, "")) >= _SHORTEST_KEY}
    names |= {name for name, value in os.environ.items() if value in keys}
    return {name: STAND_IN for name in names if os.environ.get(name) != ""}


def provider_of(name: str) -> str | None:
    """As the name of a key's variable begins."""
    found = _KEY_NAME.fullmatch(name)
    return (found[1] or "").upper() if found else None


def how_to_hand_over(name: str) -> str:
    return f"To hand it the real key, export that and give the app `env: {{{name}: '${{{name}}}'}}`"


def _names_in_dotenv_files(app: CodeApp) -> Iterator[str]:
    """Their loaders leave a variable alone that is set already."""
    directory = Path(app.directory or "").resolve()
    top = checkout_of(directory) or directory
    for folder in (app.script(directory) or directory / "__main__.py").parents:
        for name in (".env", ".env.local") if folder.is_relative_to(top) else ():
            with suppress(OSError):
                yield from _ASSIGNED.findall((folder / name).read_text("utf-8", errors="replace"))
