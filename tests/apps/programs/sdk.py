"""Uses more of OpenAI's two APIs than the answer's text."""

import contextlib
import threading

import openai

client = openai.OpenAI()
KEPT = {"model": "any", "store": False, "service_tier": "flex"}


def chat():
    messages = [{"role": "user", "content": "one"}]
    first = client.chat.completions.create(messages=messages, verbosity="low", **KEPT)
    message, usage = first.choices[0].message, first.usage
    messages += [{"role": "assistant", "content": message.content}, {"role": "user", "content": "two"}]
    client.chat.completions.create(messages=messages, model="any")
    details = usage.prompt_tokens_details.cached_tokens, usage.completion_tokens_details.reasoning_tokens
    return [message.reasoning_content, *details]


def responses():
    items = [{"role": "developer", "content": "Use English."}, {"role": "user", "content": "one"}]
    settings = {"text": {"verbosity": "low"}, "truncation": "auto", "reasoning": {"summary": "auto"}}
    with client.responses.stream(instructions="Be brief.", input=items, **settings, **KEPT) as stream:
        streamed = [event.delta for event in stream if event.type == "response.reasoning_summary_text.delta"]
        first = stream.get_final_response()
    assert streamed == [first.output[0].summary[0].text] and first.output_text == "one"
    later = [{"role": "developer", "content": "No jokes."}, {"role": "user", "content": "two"}]
    second = client.responses.create(input=[*items, *first.output, *later], model="any")
    usage = second.usage
    details = usage.input_tokens_details.cached_tokens, usage.output_tokens_details.reasoning_tokens
    return [second.output[0].content[0].text, *details]


def say(text):
    return client.chat.completions.create(messages=[{"role": "user", "content": text}], model="any")


def summarise():
    next_episode.wait()
    with contextlib.suppress(openai.BadRequestError):
        say("summary")


next_episode, background = threading.Event(), threading.Thread(target=summarise)


def leaves_a_thread():
    background.start()
    return say("first")


def wakes_it():
    next_episode.set()
    background.join()
    return say("second")


def answer(input):
    return globals()[input]()
