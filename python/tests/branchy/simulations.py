"""Simulations from five fields, written as their scientists would write them, with no thought of a compiler."""

# ruff: noqa: ANN001, ANN002, ANN003, ANN201, ANN202, ANN204, ANN205, ANN206
# mypy: ignore-errors
import math
from collections import deque
from dataclasses import dataclass, field
from enum import Enum

import numpy as np

# Neuroscience: a recurrent network of leaky integrate-and-fire neurons.

N_NEURONS = 12
_setup = np.random.default_rng(7)
CONNECTIVITY = (_setup.random((N_NEURONS, N_NEURONS)) < 0.3) * _setup.uniform(0.5, 1.5, (N_NEURONS, N_NEURONS))
np.fill_diagonal(CONNECTIVITY, 0)
IS_INHIBITORY = np.arange(N_NEURONS) >= 9
BIAS = np.linspace(0.9, 1.2, N_NEURONS)


def spiking_network(params):
    drive, g_exc, g_inh = params
    dt, tau_m, tau_s = 0.5, 10.0, 3.0
    v_rest, v_thresh, v_reset = -65.0, -50.0, -70.0

    weights = CONNECTIVITY.copy()
    weights[:, ~IS_INHIBITORY] *= g_exc
    weights[:, IS_INHIBITORY] *= -g_inh

    v = np.full(N_NEURONS, v_rest)
    current = np.zeros_like(v)
    last_spike = np.full(N_NEURONS, -np.inf)
    counts = np.zeros(N_NEURONS, dtype=int)
    times = np.arange(0, 150, dt)
    trace = np.empty(len(times))

    for k, t in enumerate(times):
        active = (t - last_spike) > 2.0
        dv = (v_rest - v + drive * BIAS + current) / tau_m
        v[active] += dt * dv[active]
        spiked = v >= v_thresh
        if spiked.any():
            v[spiked] = v_reset
            last_spike[spiked] = t
            counts += spiked
            current += weights @ spiked.astype(float)
        current *= np.exp(-dt / tau_s)
        trace[k] = v.mean()

    rates = counts / (times[-1] / 1000)
    return np.mean((rates - 40.0) ** 2) / 100 + 0.1 * np.std(trace[50:])


# Pharmacology: a two-compartment model with a dose that is held back after a toxic trough.


@dataclass(frozen=True)
class Patient:
    weight: float
    clearance: float
    ka: float = 1.1

    @property
    def volume(self):
        return 0.6 * self.weight


COHORT = [Patient(62, 3.1), Patient(85, 4.4, ka=0.8), Patient(71, 2.0)]
WINDOW = (4.0, 11.0)


def rk4(f, y, t, h, *args):
    k1 = f(t, y, *args)
    k2 = f(t + h / 2, y + h / 2 * k1, *args)
    k3 = f(t + h / 2, y + h / 2 * k2, *args)
    k4 = f(t + h, y + h * k3, *args)
    return y + h / 6 * (k1 + 2 * k2 + 2 * k3 + k4)


def kinetics(t, y, patient):
    gut, central, tissue = y
    exchange = 0.3 * central - 0.2 * tissue
    elimination = patient.clearance / patient.volume * central
    return np.array([-patient.ka * gut, patient.ka * gut - elimination - exchange, exchange])


def treat(patient, loading, maintenance, hours=72, h=0.25):
    y = np.zeros(3)
    levels = []
    skipped = 0
    for step in range(int(hours / h)):
        t = step * h
        if step == 0:
            y[0] += loading
        elif t % 12 == 0:
            if levels[-1] > 0.7 * WINDOW[1]:
                skipped += 1
            else:
                y[0] += maintenance
        y = rk4(kinetics, y, t, h, patient)
        levels.append(y[1] / patient.volume)
    levels = np.array(levels)
    low, high = WINDOW
    return {
        "in_window": np.mean((levels >= low) & (levels <= high)),
        "auc": np.trapezoid(levels, dx=h),
        "peak": levels.max(),
        "skipped": skipped,
    }


def dosing(regimen):
    results = [treat(p, regimen["loading"], regimen["maintenance"]) for p in COHORT]
    score = sum(r["in_window"] for r in results) / len(results)
    toxicity = max(0.0, max(r["peak"] for r in results) - WINDOW[1])
    return -score + 0.1 * toxicity**2 + 0.02 * sum(r["skipped"] for r in results) + 1e-4 * results[0]["auc"]


# Operations research: a clinic with two doctors, where patients leave if the queue is long.


class Priority(Enum):
    URGENT = 0
    ROUTINE = 1


@dataclass
class Doctor:
    speed: float
    free_at: float = 0.0
    busy: float = 0.0

    def serve(self, arrival, work):
        start = max(arrival, self.free_at)
        duration = work / self.speed
        self.free_at = start + duration
        self.busy += duration
        return start - arrival


def clinic(x, rng):
    doctors = [Doctor(speed) for speed in x[:2]]
    patience = x[2]
    waits = []
    lost = 0
    t = 0.0
    while True:
        t += rng.exponential(1 / 1.8)
        if t > 40:
            break
        priority = Priority.URGENT if rng.random() < 0.2 else Priority.ROUTINE
        doctor = min(doctors, key=lambda d: d.free_at)
        if priority is Priority.ROUTINE and doctor.free_at - t > patience:
            lost += 1
            continue
        waits.append(doctor.serve(t, rng.gamma(2.0, 0.5)))
    mean_wait = np.mean(waits) if waits else 0.0
    wages = sum(d.speed**2 for d in doctors)
    return mean_wait + 0.3 * lost + 0.5 * wages


# Ecology: a fish stock with age classes, under a harvest rule that acts on late and noisy surveys.

AGES = np.arange(1, 9)
WEIGHT_AT_AGE = 4.0 * (1 - np.exp(-0.35 * AGES)) ** 3
MATURITY = 1 / (1 + np.exp(-2.0 * (AGES - 3)))


@dataclass
class Stock:
    numbers: np.ndarray = field(default_factory=lambda: 100 * np.exp(-0.3 * (AGES - 1)))
    mortality: float = 0.25

    def spawning_biomass(self):
        return float(np.sum(self.numbers * WEIGHT_AT_AGE * MATURITY))

    def advance(self, effort, selectivity, shock):
        fishing = effort * selectivity
        total = fishing + self.mortality
        catch = np.dot(fishing / total * (1 - np.exp(-total)) * self.numbers, WEIGHT_AT_AGE)
        ssb = self.spawning_biomass()
        survivors = self.numbers * np.exp(-total)
        self.numbers = np.roll(survivors, 1)
        self.numbers[-1] += survivors[-1]
        self.numbers[0] = 130 * ssb / (80 + ssb) * shock
        return catch


def fishery(rule, rng):
    f_max, b_limit, b_trigger = rule
    stock = Stock()
    selectivity = np.clip((AGES - 1) / 3, 0, 1)
    surveys = deque([stock.spawning_biomass()] * 3, maxlen=3)
    catches = np.zeros(40)
    for year in range(40):
        perceived = sum(surveys) / len(surveys)
        effort = np.interp(perceived, [100 * b_limit, 100 * b_trigger], [0.0, f_max])
        catches[year] = stock.advance(effort, selectivity, rng.lognormal(-0.08, 0.4))
        surveys.append(stock.spawning_biomass() * (1 + 0.1 * rng.standard_normal()))
        if stock.spawning_biomass() < 30:
            return 100.0 - year
    discount = 0.97 ** np.arange(40)
    return -(catches @ discount) / 40 + 0.2 * np.abs(np.diff(catches)).mean()


# Optics: rays through a thick lens with an aperture, and the size of the spot that they make.


def refract(direction, normal, n1, n2):
    cos_i = -np.dot(normal, direction)
    ratio = n1 / n2
    k = 1 - ratio**2 * (1 - cos_i**2)
    if k < 0:
        return None  # total internal reflection
    return ratio * direction + (ratio * cos_i - math.sqrt(k)) * normal


class Surface:
    def __init__(self, z, curvature, index, aperture=9.0):
        self.radius = 1 / curvature
        self.center = np.array([0.0, 0.0, z + self.radius])
        self.index = index
        self.aperture = aperture

    def intersect(self, origin, direction):
        oc = origin - self.center
        b = oc @ direction
        disc = b**2 - (oc @ oc - self.radius**2)
        if disc < 0:
            return None
        point = origin + (-b - np.sign(self.radius) * np.sqrt(disc)) * direction
        if np.hypot(*point[:2]) > self.aperture:
            return None
        return point, (point - self.center) / self.radius


def trace_ray(surfaces, origin, direction):
    n = 1.0
    for surface in surfaces:
        hit = surface.intersect(origin, direction)
        if hit is None:
            return None
        origin, normal = hit
        direction = refract(direction, normal, n, surface.index)
        if direction is None:
            return None
        direction /= np.linalg.norm(direction)
        n = surface.index
    return origin + (50.0 - origin[2]) / direction[2] * direction


def lens(x):
    front, back, thickness = x
    surfaces = [Surface(0.0, front / 100, 1.52), Surface(thickness, back / 100, 1.0)]
    tilt = np.radians(3.0)
    spots = []
    for r in np.linspace(1, 10, 6):
        for phi in np.linspace(0, 2 * np.pi, 8, endpoint=False):
            origin = np.array([r * np.cos(phi), r * np.sin(phi), -5.0])
            spot = trace_ray(surfaces, origin, np.array([0.0, np.sin(tilt), np.cos(tilt)]))
            if spot is not None:
                spots.append(spot[:2])
    if len(spots) < 3:
        return 1e3
    spots = np.array(spots)
    rms = np.sqrt(((spots - spots.mean(axis=0)) ** 2).sum(axis=1).mean())
    return rms + 2.0 * (1 - len(spots) / 48)
