"""A server that reads only part of a prompt stops the run, and no other does."""

import pytest

from sluicegate.core.errors import Unusable
from sluicegate.specs.agent import Agent
from sluicegate_worker.models.types import ChatRequest
from tests.worker.models.stub import Answer, Hurrier, says

ENGLISH = "The harbour master wrote down every ship that came in, and its cargo. " * 330  # 5,000 tokens
CHINESE = "港口管理员记录了每一艘进港的船只以及它所运载的货物。" * 300
HINDI = "बंदरगाह के अधिकारी ने आने वाले हर जहाज़ और उसके माल का विवरण लिखा। " * 200
IMAGE = [{"type": "image_url", "image_url": {"url": "data:image/png;base64," + "A1b+" * 50_000}}]


@pytest.fixture
def ask(models, stub):
    async def ask(content, tokens, *, ollama=False, role="user", **details):
        body = says(usage={"prompt_tokens": tokens, "completion_tokens": 1, **details}).body
        stub.will(Answer(body | ({"system_fingerprint": "fp_ollama"} if ollama else {})))
        messages = [{"role": role, "content": content}, {"role": "user", "content": "Well?"}]
        return await models.complete(Agent(model="m", base_url=stub.url), ChatRequest(messages), Hurrier())

    return ask


@pytest.mark.parametrize(
    ("content", "tokens", "ollama"),
    [
        (ENGLISH, 2050, False),
        (ENGLISH * 3, 4096, False),
        ([{"type": "text", "text": ENGLISH}], 2050, False),
        (CHINESE, 2050, False),
        (ENGLISH, 12, True),
    ],
    ids=["half a window", "a whole window", "parts", "chinese", "a whole message"],
)
async def test_a_cut_prompt_stops_the_run(ask, stub, content, tokens, ollama):
    await ask("word " * 4000, 4010)
    with pytest.raises(Unusable, match=rf"read only {tokens:,} tokens.*OLLAMA_CONTEXT_LENGTH"):
        await ask(content * 2 if content is CHINESE else content, tokens, ollama=ollama)
    assert len(stub.seen) == 2


WHOLE = {
    "english": (ENGLISH, 4600, {}),
    "chinese": (CHINESE, len(CHINESE) // 2, {}),
    "hindi": (HINDI, len(HINDI.split()), {}),
    "an image": (IMAGE, 300, {}),
    "padding": (("-" * 80 + " " * 80 + "\n") * 300, 600, {}),
    "earlier reasoning": (f"<think>{ENGLISH}</think>Yes.", 300, {"role": "assistant"}),
    "cached": (ENGLISH, 5000, {"prompt_tokens_details": {"cached_tokens": 4900}}),
    "cached apart": (ENGLISH, 2600, {"cache_read_input_tokens": 2400}),
    "made up": (ENGLISH, 100, {}),
    "zero": (ENGLISH, 0, {"ollama": True}),
    "nothing": (ENGLISH, None, {"ollama": True}),
    "short": ("Hello there, and good morning to you.", 1, {"ollama": True}),
}


@pytest.mark.parametrize(("content", "tokens", "more"), WHOLE.values(), ids=WHOLE)
async def test_no_false_alarm(ask, content, tokens, more):
    assert (await ask(content, tokens, **more)).text == "ok"


async def test_a_server_that_counts_only_what_it_had_not_cached(ask):
    await ask(ENGLISH, 5000, ollama=True)
    assert (await ask(ENGLISH, 7, ollama=True)).text == "ok"


@pytest.mark.parametrize("window", [4095, 4096])
async def test_prompts_of_different_lengths_that_all_fill_the_window_were_cut(ask, window):
    await ask("word " * 4200, window, ollama=True)
    await ask("word " * 4400, window, ollama=True)
    with pytest.raises(Unusable, match=r"several prompts of different lengths.*OLLAMA_CONTEXT_LENGTH"):
        await ask("word " * 4700, window, ollama=True)


@pytest.mark.parametrize(
    "prompts",
    [
        [(4000, 4096)] * 4,
        [(4000, 4096), (4010, 4096), (4050, 4096)],
        [(3500, 4100), (3700, 4100), (4000, 4100)],
        [(4100, 4200), (3500, 4096), (3700, 4096), (4000, 4096)],
    ],
    ids=["repeats", "of one length", "no window", "below what it has read"],
)
async def test_equal_counts_alone_are_no_alarm(ask, prompts):
    for words, tokens in prompts:
        assert (await ask("word " * words, tokens, ollama=True)).text == "ok"
