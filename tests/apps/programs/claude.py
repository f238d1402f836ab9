"""Apps on Anthropic's SDK and on LangChain, as teams write them."""

import os

import anthropic
from langchain_anthropic import ChatAnthropic

client, async_client = anthropic.Anthropic(), anthropic.AsyncAnthropic()
SCHEMA = {"type": "object", "properties": {"order": {"type": "integer"}}}
CALL = {"model": "claude-sonnet-4-5", "max_tokens": 8000}
TOOLS = {"tools": [{"name": "get_order", "input_schema": SCHEMA}], **CALL}
THINKING = {"type": "enabled", "budget_tokens": 5000}
CACHED = {"cache_control": {"type": "ephemeral"}}
IMAGE = {"type": "image", "source": {"type": "base64", "media_type": "image/png", "data": "aGk="}}


def get_order(order: int) -> str:
    """Where an order is."""
    return f"order {order} has shipped"


def results(reply):
    call = reply.content[-1]
    assert reply.stop_reason == "tool_use"
    result = {"type": "tool_result", "tool_use_id": call.id, "content": get_order(**call.input)}
    return [{"role": "assistant", "content": reply.content}, {"role": "user", "content": [result]}]


def sync(messages):
    messages += results(client.messages.create(messages=messages, **TOOLS))
    return client.messages.create(messages=messages, **TOOLS).content[0].text


async def streamed(messages):
    async with async_client.messages.stream(messages=messages, thinking=THINKING, **TOOLS) as stream:
        messages += results(await stream.get_final_message())
    async with async_client.messages.stream(messages=messages, **TOOLS) as stream:
        return "".join([text async for text in stream.text_stream])


def with_tool_runner(messages):
    runner = client.beta.messages.tool_runner(
        messages=messages, tools=[anthropic.beta_tool(get_order)], **CALL
    )
    return runner.until_done().content[0].text


def with_langchain(messages):
    model = ChatAnthropic(**CALL).bind_tools([get_order])
    first = model.invoke(messages)
    [call] = first.tool_calls
    result = {"role": "tool", "tool_call_id": call["id"], "content": get_order(**call["args"])}
    return "".join(chunk.text for chunk in model.stream([*messages, first, result]))


def rich(messages):
    system = [{"type": "text", "text": "Be brief."}, {"type": "text", "text": "Use English.", **CACHED}]
    asked = [{"role": "user", "content": [IMAGE, {"type": "text", "text": "Where?"}]}]
    settings = {"system": system, "thinking": THINKING, "stop_sequences": ["END"], **TOOLS}
    with client.messages.stream(messages=asked, **settings) as stream:
        first = stream.get_final_message()
    last = client.messages.create(messages=asked + results(first), **settings)
    usage = first.usage
    return [
        first.content[0].thinking,
        last.content[1].text,
        usage.input_tokens,
        usage.cache_read_input_tokens,
    ]


def searches(messages):
    tools = [{"type": "web_search_20250305", "name": "web_search"}]
    return client.messages.create(messages=messages, tools=tools, **CALL).content[0].text


def keys(messages):
    client.messages.create(messages=messages, **CALL)
    names = ("GROQ_API_KEY", "OUR_LLM", "MISTRAL_API_KEY", "COHERE_API_KEY", "SEARCH_TOKEN", "XAI_API_KEY")
    return [os.environ.get(name, "unset")[:5] for name in names]


def answer(input, messages):
    """One process for all of them, as they take seconds to import."""
    return globals()[input](messages)
