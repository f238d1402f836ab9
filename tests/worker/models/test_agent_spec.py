import pytest
from pydantic import ValidationError

from sluicegate.specs.agent import Agent

URL = "http://localhost:8000/v1"
SECRET = "Zq81LmXw4Tt0Pv7RbK2aYc"


def refusal(**fields):
    with pytest.raises(ValidationError) as caught:
        Agent(**{"model": "m", **fields})
    assert SECRET not in str(caught.value)
    return str(caught.value)


@pytest.mark.parametrize(
    "url",
    [
        *(
            "localhost:8000",
            "ftp://host/v1",
            "http://",
            "http://host:0",
            "http://host:x",
            "http://[::1",
            "http://a..b",
        ),
        *(" http://host", "http://ho\nst", "http://host\\@other", "http://host/v1#x", "http://host/a b"),
        *("http://host/v1/../admin", "http://host/%2e%2E/x", "http://host/a/..%2fb", "http://host/./v1"),
        *(f"http://me:{SECRET}@host", f"http://host/v1?key={SECRET}", f"http://host/v1?{SECRET}"),
    ],
)
def test_bad_base_urls(url):
    assert "base_url" in refusal(base_url=url)


@pytest.mark.parametrize(
    "url", [URL, "https://my_host.internal/", "http://[::1]:80/v1", f"{URL}?api-version=1"]
)
def test_good_base_urls(url):
    assert Agent(model="any name: ../as typed", base_url=url).base_url == url


@pytest.mark.parametrize("other", [{"base_url": URL}, {"api_key_env": "KEY"}, {"via": "litellm"}])
def test_an_endpoint_brings_its_own(other):
    assert "can't be set with endpoint" in refusal(endpoint="e", **other)


@pytest.mark.parametrize("name", [f"sk-{SECRET}", f"hf_{SECRET}", SECRET, "$MY_KEY", ""])
def test_a_pasted_key_is_refused_unseen(name):
    assert "not the key itself" in refusal(api_key_env=name)


@pytest.mark.parametrize(
    "params",
    [
        *(
            {name: SECRET}
            for name in ("api_key", "apiKey", "X-Api-Key", "azure_ad_token", "aws_secret_access_key")
        ),
        *({name: 1} for name in ("api_base", "extra_headers", "mock_response", "num_retries", "drop_params")),
        *({name: 1} for name in ("model", "messages", "tools", "stream", "n", "extra_body")),
        {"a": [{"b": {"Authorization": SECRET}}]},
        {"generationConfig": {"candidateCount": 2}},
        {"note": f"https://host/{SECRET}"},
        {"note": [f"sk-{SECRET}"]},
        {f"sk-{SECRET}": 1},
        {"temperature": float("nan")},
        {"seed": 2**70},
        {"stop": "\x00"},
    ],
)
def test_refused_params(params):
    assert "params" in refusal(params=params)


def test_sampling_settings_are_kept():
    params = {
        "max_tokens": 9,
        "stop_token_ids": [1],
        "eos_token": "</s>",
        "prompt_cache_key": "a",
        "thinking": {"type": "enabled", "budget_tokens": 1024},
        "chat_template_kwargs": {"enable_thinking": False},
        "logit_bias": {"42": -100},
    }
    assert Agent(model="m", params=params).params == params


@pytest.mark.parametrize(
    "model",
    [
        *("huggingface/https://host/x", "huggingface/http:host", "gemini/../../files", "gemini/m?alt=x"),
        *("gemini/%2e%2e/x", "bedrock/arn:aws:bedrock:host.example/:1:x", "openai/m\n", " "),
    ],
)
def test_a_model_name_carries_no_address_into_litellm(model):
    assert "model must be" in refusal(model=model)
    assert "model must be" in refusal(model=model, base_url=URL, via="litellm")


@pytest.mark.parametrize(
    "model",
    [
        "ft:gpt-4o:org::id",
        "vertex_ai/claude@2025",
        "bedrock/arn:aws:bedrock:us-east-1:12:profile/x",
        "openai/m,a=0.1",
    ],
)
def test_real_model_names(model):
    assert Agent(model=model).model == model
