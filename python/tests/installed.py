"""A fresh installation runs a loss under `branchy`, as a library and as a command.

The argument says what must run the loss: "compiler" or "interpreter".
"""

import json
import math
import subprocess
import sys
import warnings
from typing import Any

import mollifier

# The slope of a unit step that is smoothed by unit noise, at the step.
SLOPE = 1 / math.sqrt(2 * math.pi)


def step(x: Any) -> float:
    return 1.0 if x[0] > 0 else 0.0


def main(runner: str) -> None:
    assert mollifier.__file__.startswith(sys.prefix)
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        estimate = mollifier.estimate(mollifier.branchy(step), [0.0], sigma=1)
    assert ["llvmlite" in str(warning.message) for warning in caught] == {"compiler": [], "interpreter": [True]}[runner]
    assert abs(estimate.gradient[0] - SLOPE) < 4 * estimate.std_error[0] < 0.1 * SLOPE

    command = ["mollifier", "estimate", f"{__file__}:step", "--at=0", "--sigma=1", "--json"]
    printed = json.loads(subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout)
    assert printed["gradient"] == estimate.gradient.tolist()


if __name__ == "__main__":
    main(sys.argv[1])
