"""How many pairs differ between a real model and a quantised copy, with and without `paired_seeds`.

python -m benchmarks.paired_seeds [--quantization Q4_0]

It needs llama.cpp's `llama-server` and `llama-quantize`.

It plays SmolLM2-135M at Q8_0 against the copy, on 60 sums at temperature 0.7.
"""

import argparse
import subprocess
from pathlib import Path
from tempfile import TemporaryDirectory

from tests.support.cluster import Api, Process
from tests.support.llama import MODEL, Llama, model_file
from tests.support.processes import program

CASES = [
    {"input": f"What is {a} + {b}? Answer with the number.", "target": str(a + b)}
    for a in range(2, 12)
    for b in range(3, 9)
]
PARAMS = {"temperature": 0.7, "max_tokens": 12}


class LlamaOn(Llama):
    def __init__(self, model: Path) -> None:
        super().__init__()
        self._model = model


def main() -> None:
    parser = argparse.ArgumentParser(description="Measure what paired seeds do for a real model.")
    parser.add_argument("--quantization", default="Q4_0", help="of the copy, as llama-quantize names it")
    quantization = parser.parse_args().quantization
    with TemporaryDirectory() as folder:
        copy = Path(folder) / "copy.gguf"
        files = str(model_file()), str(copy)
        quantize = [program("llama-quantize"), "--allow-requantize", *files, quantization, "1"]
        subprocess.run(quantize, check=True, capture_output=True)
        with (
            Llama() as baseline,
            LlamaOn(copy) as candidate,
            Process("serve", env={"SLUICEGATE_DATA_DIR": folder}) as server,
            Api(server.url) as api,
        ):
            spec = {
                "baseline": {"model": MODEL, "base_url": baseline.base_url, "params": PARAMS},
                "candidate": {"model": MODEL, "base_url": candidate.base_url, "params": PARAMS},
                "cases": CASES,
                "environment": {"name": "answer", "options": {"match": "number"}},
                "limits": {"concurrency": 2},
            }
            print("| Seeds | Baseline | Candidate | Pairs whose scores differ |\n|---|---|---|---|")
            for paired in (False, True):
                policy = {"rule": "threshold", "paired_seeds": paired}
                gate = api.ended(api.submit("/gates", spec | {"policy": policy}), seconds=1800)
                [task], differing = gate["signals"], gate["changes"]["worse"] + gate["changes"]["better"]
                means = f"{task['baseline']:.3f} | {task['candidate']:.3f}"
                name = "Paired" if paired else "Unrelated"
                print(f"| {name} | {means} | {differing} of {gate['cases_used']} |", flush=True)


if __name__ == "__main__":
    main()
