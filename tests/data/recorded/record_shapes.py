"""Writes one exchange with each provider's own types: `python record_shapes.py > shapes.jsonl`.

The SDKs check every field, so the file has their spelling. README.md says which packages it needs.
"""

import json

import anthropic.types
import botocore.session
import botocore.validate
from google.genai import types as gemini
from langchain_core import messages as langchain
from langchain_core.load import dumpd
from openai.types.chat import ChatCompletion
from openai.types.responses import Response

SYSTEM, QUESTION, RESULT, TEXT = "Be brief.", "Oslo or Rome?", "Sleet", "Now Rome."
OSLO, ROME = {"town": "Oslo"}, {"town": "Rome"}
SCHEMA = {"type": "object", "properties": {"town": {"type": "string"}}, "required": ["town"]}
TOOL = {"name": "weather", "description": "Today's weather."}
ASKED = {"role": "user", "content": QUESTION}
TOOLS = [{"type": "function", "function": TOOL | {"parameters": SCHEMA}}]


def openai_chat():
    def call(key, town):
        return {"id": key, "type": "function", "function": {"name": "weather", "arguments": json.dumps(town)}}

    messages = [{"role": "system", "content": SYSTEM}, ASKED]
    messages += [{"role": "assistant", "tool_calls": [call("c1", OSLO)]}]
    messages += [{"role": "tool", "tool_call_id": "c1", "content": RESULT}]
    reply = {"role": "assistant", "content": TEXT, "tool_calls": [call("c2", ROME)]}
    usage = {"prompt_tokens": 100, "completion_tokens": 30, "total_tokens": 130}
    usage["prompt_tokens_details"] = {"cached_tokens": 40, "cache_write_tokens": 10}
    usage["completion_tokens_details"] = {"reasoning_tokens": 20}
    choices = [{"index": 0, "finish_reason": "tool_calls", "message": reply}]
    response = ChatCompletion(
        id="r", object="chat.completion", created=1, model="m", choices=choices, usage=usage
    )
    yield "openai chat", {"messages": messages, "tools": TOOLS}, response.model_dump(mode="json")


def openai_responses():
    def call(key, town):
        return {"type": "function_call", "call_id": key, "name": "weather", "arguments": json.dumps(town)}

    items = [ASKED, call("c1", OSLO), {"type": "function_call_output", "call_id": "c1", "output": RESULT}]
    tools = [{"type": "function", "parameters": SCHEMA, **TOOL}, {"type": "web_search"}]
    content = [{"type": "output_text", "text": TEXT, "annotations": []}]
    output = [
        {"type": "reasoning", "id": "rs", "summary": [{"type": "summary_text", "text": "Hm."}]},
        {"type": "message", "id": "msg", "role": "assistant", "status": "completed", "content": content},
        call("c2", ROME),
    ]
    usage = {"input_tokens": 100, "output_tokens": 30, "total_tokens": 130}
    usage["input_tokens_details"] = {"cached_tokens": 40, "cache_write_tokens": 10}
    usage["output_tokens_details"] = {"reasoning_tokens": 20}
    fixed = {
        "id": "r",
        "object": "response",
        "created_at": 1,
        "parallel_tool_calls": True,
        "tool_choice": "auto",
    }
    response = Response(model="m", output=output, usage=usage, tools=tools, **fixed)
    yield "openai responses", {"instructions": SYSTEM, "input": items, "tools": tools}, response.model_dump()


def anthropic_messages():
    def call(key, town):
        return anthropic.types.ToolUseBlock(type="tool_use", id=key, name="weather", input=town).model_dump()

    result = {"type": "tool_result", "tool_use_id": "c1", "content": [{"type": "text", "text": RESULT}]}
    request = {
        "system": [{"type": "text", "text": SYSTEM, "cache_control": {"type": "ephemeral"}}],
        "messages": [
            ASKED,
            {"role": "assistant", "content": [call("c1", OSLO)]},
            {"role": "user", "content": [result]},
        ],
        "tools": [TOOL | {"input_schema": SCHEMA}, {"type": "web_search_20250305", "name": "web_search"}],
    }
    content = [
        {"type": "thinking", "thinking": "Hm.", "signature": "s"},
        {"type": "text", "text": TEXT},
        call("c2", ROME),
    ]
    usage = {"input_tokens": 50, "cache_read_input_tokens": 40, "cache_creation_input_tokens": 10}
    usage |= {"output_tokens": 30, "output_tokens_details": {"thinking_tokens": 20}}
    response = anthropic.types.Message(
        id="r", type="message", role="assistant", model="m", content=content, usage=usage
    )
    yield "anthropic", request, response.model_dump(mode="json")


def gemini_contents():
    def call(town):
        return gemini.Part.from_function_call(name="weather", args=town)

    contents = [
        gemini.UserContent(QUESTION),
        gemini.ModelContent(call(OSLO)),
        gemini.UserContent(gemini.Part.from_function_response(name="weather", response={"output": RESULT})),
    ]
    system = gemini.Content(parts=[gemini.Part(text=SYSTEM)])
    tool = gemini.Tool(function_declarations=[gemini.FunctionDeclaration(parameters=SCHEMA, **TOOL)])
    parts = [
        gemini.Part(text="Hm.", thought=True),
        gemini.Part(text=TEXT, thought_signature=b"s"),
        call(ROME),
    ]
    usage = {"prompt_token_count": 100, "cached_content_token_count": 40, "total_token_count": 130}
    usage |= {"candidates_token_count": 10, "thoughts_token_count": 20}
    candidate = gemini.Candidate(content=gemini.ModelContent(parts), finish_reason="STOP")
    response = gemini.GenerateContentResponse(candidates=[candidate], usage_metadata=usage, model_version="m")

    def sent(value):
        return value.model_dump(mode="json", by_alias=True, exclude_none=True)

    request = {
        "contents": list(map(sent, contents)),
        "systemInstruction": sent(system),
        "tools": [sent(tool)],
    }
    yield "gemini", request, sent(response)
    config = gemini.GenerateContentConfig(system_instruction=system, tools=[tool]).model_dump(mode="json")
    request = {"contents": [each.model_dump(mode="json") for each in contents], "config": config}
    yield "gemini's SDK", request, response.model_dump(mode="json")


def bedrock_converse():
    def call(key, town):
        return {"toolUse": {"toolUseId": key, "name": "weather", "input": town}}

    request = {
        "modelId": "m",
        "system": [{"text": SYSTEM}, {"cachePoint": {"type": "default"}}],
        "messages": [
            {"role": "user", "content": [{"text": QUESTION}]},
            {"role": "assistant", "content": [call("c1", OSLO)]},
            {"role": "user", "content": [{"toolResult": {"toolUseId": "c1", "content": [{"text": RESULT}]}}]},
        ],
        "toolConfig": {"tools": [{"toolSpec": TOOL | {"inputSchema": {"json": SCHEMA}}}]},
    }
    content = [{"reasoningContent": {"reasoningText": {"text": "Hm."}}}, {"text": TEXT}, call("c2", ROME)]
    usage = {"inputTokens": 50, "cacheReadInputTokens": 40, "cacheWriteInputTokens": 10}
    response = {
        "output": {"message": {"role": "assistant", "content": content}},
        "stopReason": "tool_use",
        "usage": usage | {"outputTokens": 30, "totalTokens": 130},
        "metrics": {"latencyMs": 800},
    }
    converse = botocore.session.get_session().get_service_model("bedrock-runtime").operation_model("Converse")
    botocore.validate.validate_parameters(request, converse.input_shape)
    botocore.validate.validate_parameters(response, converse.output_shape)
    yield "bedrock", request, response


def langchain_messages():
    messages = [
        langchain.SystemMessage(SYSTEM),
        langchain.HumanMessage(QUESTION),
        langchain.AIMessage("", tool_calls=[{"id": "c1", "name": "weather", "args": OSLO}]),
        langchain.ToolMessage(RESULT, tool_call_id="c1"),
    ]
    usage = {"input_tokens": 100, "output_tokens": 30, "total_tokens": 130}
    usage["input_token_details"] = {"cache_read": 40, "cache_creation": 10}
    usage["output_token_details"] = {"reasoning": 20}
    reply = langchain.AIMessage(
        [{"type": "text", "text": TEXT}, {"type": "tool_use", "id": "c2", "name": "weather", "input": ROME}],
        tool_calls=[{"id": "c2", "name": "weather", "args": ROME}],
        usage_metadata=usage,
        response_metadata={"model_name": "m"},
    )
    for save in (dumpd, langchain.message_to_dict, langchain.BaseMessage.model_dump):
        yield (
            f"langchain's {save.__name__}",
            {"messages": list(map(save, messages)), "tools": TOOLS},
            save(reply),
        )


if __name__ == "__main__":
    for write in (
        openai_chat,
        openai_responses,
        anthropic_messages,
        gemini_contents,
        bedrock_converse,
        langchain_messages,
    ):
        for shape, request, response in write():
            print(json.dumps({"shape": shape, "request": request, "response": response}))
