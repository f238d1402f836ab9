"""An app that keeps its model's replies on disk, by the question alone unless that says `apart`."""

import fcntl
import os
import zlib
from pathlib import Path

from plain import ask


def answer(question):
    if not question.startswith("cached"):
        return ask(question.partition(" ")[0] if question.startswith("canned") else question)
    key = question + (os.environ["OPENAI_BASE_URL"] if "apart" in question else "")
    with Path(os.environ["CACHE_FOLDER"], str(zlib.crc32(key.encode()))).open("a+") as file:
        fcntl.flock(file, fcntl.LOCK_EX)
        file.seek(0)
        if not (reply := file.read()):
            file.write(reply := ask(question))
    return reply
