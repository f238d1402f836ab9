"""A real language model behind llama.cpp's OpenAI-compatible server."""

import os
from pathlib import Path

from filelock import FileLock

from tests.support.processes import Server, answers, free_port, program

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"


def model_file() -> Path:
    """The model as GGUF, downloaded and converted on first use and then kept in the user's cache."""
    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "sluicegate-tests"
    cache.mkdir(parents=True, exist_ok=True)
    path = cache / f"{MODEL.partition('/')[2]}-Q8_0.gguf"
    with FileLock(path.with_suffix(".lock")):
        if not path.exists():
            # Imported late, so that only a first conversion needs the `llm` extra.
            from huggingface_hub import snapshot_download

            from tests.support.gguf_converter import convert

            files = ["config.json", "tokenizer.json", "tokenizer_config.json", "model.safetensors"]
            unfinished = path.with_suffix(".partial")
            convert(Path(snapshot_download(MODEL, allow_patterns=files)), unfinished)
            unfinished.replace(path)
    return path


class Llama(Server):
    """Answers to any model name. Its chat template ignores tools, so agents need `actions: json`."""

    start_timeout = 120

    def __init__(self) -> None:
        self._program = program("llama-server")
        self._model = model_file()
        super().__init__()
        self.port = free_port()
        self.base_url = f"http://127.0.0.1:{self.port}/v1"

    def _command(self) -> list[str]:
        return [
            *(self._program, "--model", str(self._model), "--alias", MODEL, "--offline"),
            *("--host", "127.0.0.1", "--port", str(self.port)),
            # One slot: slots would share the context, and one long episode could fail its neighbours.
            *("--ctx-size", "8192", "--parallel", "1"),
            # Its threads spin while they wait for each other, which is slow when other tests take a core.
            *("--threads", str(max(1, min(4, (os.cpu_count() or 1) // 2)))),
        ]

    def _is_ready(self) -> bool:
        return answers(f"http://127.0.0.1:{self.port}/health")
