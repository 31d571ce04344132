"""How the size of an outbreak depends on two probabilities, by a gradient through the model's own draws."""

import numpy as np

import mollifier


@mollifier.branchy
def ever_sick(p: dict[str, float], rng: np.random.Generator) -> int:
    healthy, sick = 197, 3
    for _ in range(30):
        infections = rng.binomial(healthy, 1 - (1 - p["contagion"]) ** sick)
        sick += infections - rng.binomial(sick, p["recovery"])
        healthy -= infections
    return 200 - healthy


point = {"contagion": 0.002, "recovery": 0.25}
estimate = mollifier.estimate(ever_sick, point, sigma=0, samples=65536)
print(estimate)

# The difference of two long runs in plain NumPy, which needs a step, and so blurs.
rng = np.random.default_rng(0)
low, high = (
    np.mean([ever_sick(point | {"recovery": recovery}, rng) for _ in range(4000)]) for recovery in (0.22, 0.28)
)
assert abs(estimate.gradient["recovery"] / ((high - low) / 0.06) - 1) < 0.2
