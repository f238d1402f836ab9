"""A support bot that answers from a help centre. It knows nothing of sluicegate.

docs/guides/app.md walks through it. Would searching only the titles do as well? This needs no model:

    sluicegate gate --cases examples/support_bot/cases.csv --rule threshold \\
        --baseline app:examples/support_bot/bot.py:quote \\
        --candidate app:examples/support_bot/bot.py:quote_by_title

Can another model take over? Each side's model replaces the `gpt-4o` below:

    sluicegate gate --cases examples/support_bot/cases.csv --rule threshold \\
        --app examples/support_bot/bot.py:answer --base-url http://127.0.0.1:8080/v1 \\
        --baseline my-model --candidate my-finetune
"""

import math
import re
from pathlib import Path

PROMPT = Path(__file__).with_name("prompt.txt").read_text()
ARTICLES = re.split(r"^## ", Path(__file__).with_name("help.md").read_text(), flags=re.MULTILINE)[1:]


def words(text: str) -> set[str]:
    return {word[:5] for word in re.findall(r"[a-z]{3,}", text.lower())}


def search(question: str, texts: list[str]) -> str:
    """The article whose text shares the most rare words with the question."""
    indexed = [words(text) for text in texts]

    def relevance(number: int) -> float:
        shared = words(question) & indexed[number]
        return sum(math.log(len(texts) / sum(word in each for each in indexed)) for word in shared)

    return ARTICLES[max(range(len(texts)), key=relevance)]


def quote(question: str) -> str:
    return search(question, ARTICLES)


def quote_by_title(question: str) -> str:
    return search(question, [article.partition("\n")[0] for article in ARTICLES])


def answer(question: str) -> str:
    from openai import OpenAI

    rules = f"{PROMPT}\n{quote(question)}"
    with OpenAI() as client:
        completion = client.chat.completions.create(
            model="gpt-4o",
            messages=[{"role": "system", "content": rules}, {"role": "user", "content": question}],
        )
    return completion.choices[0].message.content or ""
