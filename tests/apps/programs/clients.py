"""Apps as teams write them. Each looks up an order with a tool, and none knows of sluicegate."""

import json

import agents
import openai
import pydantic_ai

agents.set_tracing_disabled(True)
client, async_client = openai.OpenAI(), openai.AsyncOpenAI()
SCHEMA = {"name": "get_order", "parameters": {"type": "object", "properties": {"order": {"type": "integer"}}}}
CHAT = {"model": "gpt-4o", "tools": [{"type": "function", "function": SCHEMA}]}
RESPONSES = {"model": "gpt-4o", "tools": [{"type": "function", **SCHEMA}]}


def get_order(order: int) -> str:
    """Where an order is."""
    return f"order {order} has shipped"


def results(message):
    [call] = message.tool_calls
    result = get_order(**json.loads(call.function.arguments))
    return [message, {"role": "tool", "tool_call_id": call.id, "content": result}]


def sync(messages):
    messages += results(client.chat.completions.create(messages=messages, **CHAT).choices[0].message)
    return client.chat.completions.create(messages=messages, **CHAT)


async def asynchronous(messages):
    first = await async_client.chat.completions.create(messages=messages, **CHAT)
    last = await async_client.chat.completions.create(
        messages=messages + results(first.choices[0].message), **CHAT
    )
    return last.choices[0].message.content


def streamed(messages):
    with client.chat.completions.stream(messages=messages, **CHAT) as stream:
        messages += results(stream.get_final_completion().choices[0].message)
    chunks = client.chat.completions.create(messages=messages, stream=True, **CHAT)
    return (chunk.choices[0].delta.content for chunk in chunks)


def responses(messages):
    first = client.responses.create(input=messages, **RESPONSES)
    [call] = first.output
    result = get_order(**json.loads(call.arguments))
    output = {"type": "function_call_output", "call_id": call.call_id, "output": result}
    with client.responses.stream(input=[output], previous_response_id=first.id, **RESPONSES) as stream:
        return stream.get_final_response().output_text


def with_pydantic_ai(messages):
    return pydantic_ai.Agent("openai:gpt-4o", tools=[get_order]).run_sync(messages[-1]["content"]).output


async def with_pydantic_ai_streamed(messages):
    agent = pydantic_ai.Agent("openai-chat:gpt-4o", tools=[get_order])
    async with agent.run_stream(messages[-1]["content"]) as run:
        return await run.get_output()


support = agents.Agent(name="support", instructions="Help.", tools=[agents.function_tool(get_order)])


async def with_agents(messages):
    return (await agents.Runner.run(support, messages)).final_output


async def with_agents_streamed(messages):
    run = agents.Runner.run_streamed(support, messages)
    async for _ in run.stream_events():
        pass
    return run.final_output


def answer(input, messages):
    """One process for all of them, as they take seconds to import."""
    return globals()[input](messages)
