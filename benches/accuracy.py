"""Print each estimator's relative error on the built-in problems, at a cost of 1,024, as a Markdown table.

cargo build --release && python benches/accuracy.py
"""

import json
import math
import os
import subprocess
from pathlib import Path

BINARY = os.environ.get("MOLLIFIER", Path(__file__).resolve().parent.parent / "target" / "release" / "mollifier")
PROBLEMS = ["triangle-distance", "triangle", "pinball-bank", "steered-pinball", "sphere", "half-space", "staircase"]
ESTIMATORS = [
    "crisp",
    "pathwise",
    "textbook",
    "score",
    "difference",
    "least-squares",
    "bundled",
    "corrected",
    "crossing",
    "auto",
]


def errors(problem: str) -> dict[str, float]:
    """The root of the mean squared error over the gradient's length, without the reference's own error."""
    flags = ["--samples=1024", "--repeat=100", "--optimized-runs=0", f"--estimator={','.join(ESTIMATORS)}", "--json"]
    swept = json.loads(subprocess.check_output([BINARY, "sweep", problem, *flags]))
    doubt = math.hypot(*swept["reference"]["std_error"]) ** 2
    square = math.hypot(*swept["reference"]["gradient"]) ** 2 - doubt
    return {row["estimator"]: math.sqrt(max(row["error"] ** 2 - doubt, 0) / square) for row in swept["rows"]}


def percent(error: float | None) -> str:
    return "–" if error is None else f"{float(f'{100 * error:.2g}'):g}"


def main() -> None:
    columns = [errors(problem) for problem in PROBLEMS]
    print("| | " + " | ".join(f"`{problem}`" for problem in PROBLEMS) + " |\n|---" + "|--:" * len(PROBLEMS) + "|")
    for name in ESTIMATORS:
        print(f"| `{name}` | " + " | ".join(percent(column.get(name)) for column in columns) + " |")


if __name__ == "__main__":
    main()
