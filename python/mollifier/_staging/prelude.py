"""Built-in functions and methods, in the Python that the stager takes. They are staged as a user's are, and never run.

Their conditions and failures count as those of the user's line. `...` stands for an argument that was not given.
"""

import math
import operator
from typing import Any

from . import arithmetic, heap, lists, operators
from . import scalars as s


def collect(items: Any) -> Any:
    collected = []
    for item in items:
        collected.append(item)  # noqa: PERF402
    return collected


def python_numbers(array: Any) -> Any:
    return [entry.item() for entry in array]


def numbered(items: Any, number: Any) -> Any:
    for item in items:
        yield number, item
        number += 1


def mapped(function: Any, *iterables: Any) -> Any:
    if len(iterables) == 1:
        return (function(item) for item in iterables[0])
    return (function(*items) for items in zip(*iterables, strict=False))


def filtered(function: Any, items: Any) -> Any:
    return (item for item in items if (item if function is None else function(item)))


def first(items: Any, default: Any = ...) -> Any:
    for item in items:
        return item
    if default is ...:
        raise StopIteration
    return default


def sum_(items: Any, start: Any = 0) -> Any:
    for item in items:
        start = start + item
    return start


def fsum(items: Any) -> Any:
    return float(sum_(items, 0.0))


def prod(items: Any, start: Any = 1) -> Any:
    for item in items:
        start = start * item
    return start


def mean(items: Any) -> Any:
    items = list(items)
    return sum_(items) / len(items)


def reduce(function: Any, items: Any, result: Any = ...) -> Any:
    for item in items:
        result = item if result is ... else function(result, item)
    if result is ...:
        raise TypeError("reduce() of empty iterable with no initial value")
    return result


def accumulate(items: Any, func: Any = None, initial: Any = None) -> Any:
    if initial is not None:
        yield initial
    for item in items:
        initial = item if initial is None else initial + item if func is None else func(initial, item)
        yield initial


def chain(*iterables: Any) -> Any:
    for items in iterables:
        yield from items


def flattened(iterables: Any) -> Any:
    for items in iterables:
        yield from items


def islice(items: Any, start: Any, stop: Any = ...) -> Any:
    start, stop = (0, start) if stop is ... else (start or 0, stop)
    if stop != 0:
        for position, item in enumerate(items):
            if position >= start:
                yield item
            if position + 1 == stop:
                return


def first_items(items: Any, count: Any) -> Any:
    return collect(islice(items, count))


def member(enumeration: Any, value: Any) -> Any:
    for option in list(enumeration):
        if option.value == value:
            return option
    raise ValueError("no member of the enum has this value")


def any_(items: Any) -> Any:
    for item in items:  # noqa: SIM110
        if item:
            return True
    return False


def all_(items: Any) -> Any:
    return not any_(not item for item in items)


def count_true(mask: Any) -> Any:
    return mask.sum()


def _extreme(is_better: Any, of_numbers: Any, args: Any, key: Any, default: Any) -> Any:
    best = best_rank = ...
    for item in args[0] if len(args) == 1 else args:
        rank = item if key is None else key(item)
        if best is ...:
            best, best_rank = item, rank
        elif key is None and s.is_number(item) and s.is_number(best):
            best = best_rank = of_numbers(best, item)
        elif is_better(rank, best_rank):
            best, best_rank = item, rank
    if best is ... and default is ...:
        raise ValueError("the least or greatest of no items")
    return default if best is ... else best


def min_(*args: Any, key: Any = None, default: Any = ...) -> Any:
    return _extreme(operator.lt, arithmetic.least, args, key, default)


def max_(*args: Any, key: Any = None, default: Any = ...) -> Any:
    return _extreme(operator.gt, arithmetic.greatest, args, key, default)


def sort_numbers(numbers: Any, is_before: Any) -> None:
    """An insertion sort that makes every comparison, so that all samples take the same steps. It is continuous."""
    for end in range(1, len(numbers)):
        for step in range(end):
            left, right = numbers[end - step - 1], numbers[end - step]
            swaps = is_before(right, left)
            numbers[end - step - 1], numbers[end - step] = s.select(swaps, right, left), s.select(swaps, left, right)


def order_of(ranks: Any, is_before: Any) -> Any:
    """The stable order of a list. The place of an item is the number of those before it."""
    places = [0 for _ in range(len(ranks))]
    for later in range(len(ranks)):
        for earlier in range(later):
            swaps = int(is_before(ranks[later], ranks[earlier]))
            places[earlier] += swaps
            places[later] += 1 - swaps
    order = places.copy()
    for index in range(len(ranks)):
        order[places[index]] = index
    return order


def sorted_(items: Any, key: Any = None, reverse: Any = False) -> Any:
    items = list(items)
    ranks = items if key is None else [key(item) for item in items]
    if heap.is_plain(ranks):
        return [items[index] for index in sorted(list(range(len(ranks))), key=ranks.__getitem__, reverse=reverse)]
    if key is None and lists.has_numbers(items):
        sort_numbers(items, _is_greater if reverse else s.less)
        return items
    return [items[index] for index in order_of(ranks, operator.gt if reverse else operator.lt)]


def _is_greater(a: Any, b: Any) -> Any:
    return s.less(b, a)


def has(items: Any, wanted: Any) -> Any:
    return any_(item == wanted for item in items)


def compare_sequences(function: Any, a: Any, b: Any) -> Any:
    for left, right in zip(a, b, strict=False):
        if left != right:
            return function is not operator.eq and bool(operators.compare(function, left, right))
    return operators.compare(function, len(a), len(b))


def joined(a: Any, b: Any) -> Any:
    return collect(chain(a, b))


def repeated(items: Any, count: Any) -> Any:
    return [item for _ in range(count) for item in items]


def repeat_in_place(items: Any, count: Any) -> None:
    repeats = items * count
    items.clear()
    items.extend(repeats)


def _slice_bound(bound: Any, length: Any, least: Any) -> Any:
    return min(max(bound + length if bound < 0 else bound, least), length + least)


def sliced(items: Any, start: Any, stop: Any, step: Any) -> Any:
    step = 1 if step is None else step
    least = 0 if step > 0 else -1
    ends = (0, len(items)) if step > 0 else (len(items) - 1, -1)
    start = ends[0] if start is None else _slice_bound(start, len(items), least)
    stop = ends[1] if stop is None else _slice_bound(stop, len(items), least)
    count = min(len(range(start, stop, step)), len(items))
    return [items[start + index * step] for index in range(count)]


def assign_slice(items: Any, indices: Any, values: Any) -> None:
    lists.require_length(values, len(indices))
    for index, value in zip(indices, values, strict=True):
        items[index] = value


def extend(items: Any, more: Any) -> None:
    for item in list(more):
        items.append(item)  # noqa: PERF402


def pop(items: Any, index: Any = -1) -> Any:
    item = items[index]
    for later in range(index % len(items) + 1, len(items)) if not lists.is_last(index) else ():
        items[later - 1] = items[later]
    lists.drop_last(items)
    return item


def insert(items: Any, index: Any, item: Any) -> None:
    index = _slice_bound(index, len(items), 0)
    items.append(item)
    for later in range(len(items) - 1, index, -1):
        items[later] = items[later - 1]
    items[index] = item


def popleft(items: Any) -> Any:
    return pop(items, 0)


def appendleft(items: Any, item: Any) -> None:
    insert(items, 0, item)


def _rise(items: Any, place: Any, top: Any) -> None:
    while place > top and items[place] < items[(place - 1) // 2]:
        parent = (place - 1) // 2
        items[parent], items[place] = items[place], items[parent]
        place = parent


def _sink(items: Any, top: Any) -> None:
    """As in `heapq`, the item goes down to a leaf and then rises, which decides where equal items end up."""
    place = top
    while 2 * place + 1 < len(items):
        child = 2 * place + 1
        if child + 1 < len(items) and not items[child] < items[child + 1]:
            child += 1
        items[child], items[place] = items[place], items[child]
        place = child
    _rise(items, place, top)


def heappush(items: Any, item: Any) -> None:
    items.append(item)
    _rise(items, len(items) - 1, 0)


def heapreplace(items: Any, item: Any) -> Any:
    least, items[0] = items[0], item
    _sink(items, 0)
    return least


def heappop(items: Any) -> Any:
    last = items.pop()
    return heapreplace(items, last) if items else last


def heapify(items: Any) -> None:
    for top in reversed(range(len(items) // 2)):
        _sink(items, top)


def index(items: Any, wanted: Any) -> Any:
    for position, item in enumerate(items):
        if item == wanted:
            return position
    raise ValueError("the item is not in the list")


def remove(items: Any, wanted: Any) -> None:
    pop(items, index(items, wanted))


def count(items: Any, wanted: Any) -> Any:
    return sum_(int(item == wanted) for item in items)


def _overwrite(items: Any, others: Any) -> None:
    for position in range(len(items)):
        items[position] = others[position]


def sort(items: Any, key: Any = None, reverse: Any = False) -> None:
    _overwrite(items, sorted_(items, key, reverse))


def reverse(items: Any) -> None:
    _overwrite(items, items[::-1])


def updated(mapping: Any, pairs: Any = (), /, **more: Any) -> Any:
    for key, value in chain(pairs.items() if isinstance(pairs, dict) else pairs, more.items()):
        mapping[key] = value
    return mapping


def update(mapping: Any, pairs: Any = (), /, **more: Any) -> None:
    updated(mapping, pairs, **more)


def dict_(pairs: Any = (), /, **more: Any) -> Any:
    return updated({}, pairs, **more)


def setdefault(mapping: Any, key: Any, default: Any = None) -> Any:
    if key not in mapping:
        mapping[key] = default
    return mapping[key]


def bisect_right(items: Any, value: Any) -> Any:
    return sum_(int(item <= value) for item in items)


def bisect_left(items: Any, value: Any) -> Any:
    return sum_(int(item < value) for item in items)


def dist(p: Any, q: Any) -> Any:
    return math.sqrt(sum_((a - b) * (a - b) for a, b in zip(p, q, strict=True)))


def isclose(a: Any, b: Any, rel_tol: Any = 1e-9, abs_tol: Any = 0.0) -> Any:
    return bool(a == b or math.isfinite(a - b) and abs(a - b) <= max(rel_tol * max(abs(a), abs(b)), abs_tol))


def perm(n: Any, k: Any = None) -> Any:
    if n < 0 or (k is not None and k < 0):
        raise ValueError("the arguments must not be negative")
    return prod(n - taken for taken in range(n if k is None else min(k, n + 1)))


def comb(n: Any, k: Any) -> Any:
    if n < 0 or k < 0:
        raise ValueError("the arguments must not be negative")
    ways = int(k <= n)
    for taken in range(min(k, n - k)):
        ways = ways * (n - taken) // (taken + 1)
    return ways


def gcd(a: Any, b: Any) -> Any:
    while b:
        a, b = b, a % b
    return abs(a)


def lcm(a: Any, b: Any) -> Any:
    return abs(a * b) // gcd(a, b) if a and b else 0


def bitwise(function: Any, a: Any, b: Any) -> Any:
    """`&`, `|` or `^` of two integers. At last only the bits of their signs are left."""
    result, weight = 0, 1
    while not (-1 <= a <= 0 and -1 <= b <= 0):
        result += weight * function(a % 2 == 1, b % 2 == 1)
        a, b, weight = a // 2, b // 2, weight * 2
    return result - weight * function(a < 0, b < 0)


def isqrt(n: Any) -> Any:
    root = int(math.sqrt(n))
    while root * root > n:
        root -= 1
    return root + int((root + 1) * (root + 1) <= n)


# Below this the series of erf is summed, and above it the continued fraction of erfc. Either then needs `_ERF_TERMS`
# for the last digit.
_ERF_SWITCH = 2.0
_ERF_TERMS = 60


def _erf_series(x: Any) -> Any:
    term = total = x
    for n in range(1, _ERF_TERMS // 2):
        term *= 2 * x * x / (2 * n + 1)
        total += term
    return 2 / math.sqrt(math.pi) * math.exp(-x * x) * total


def _erfc_fraction(x: Any) -> Any:
    denominator = x
    for n in range(_ERF_TERMS, 0, -1):
        denominator = x + 0.5 * n / denominator
    return math.exp(-x * x) / math.sqrt(math.pi) / denominator


def erf(x: Any) -> Any:
    if s.less(abs(x), _ERF_SWITCH):
        return _erf_series(x)
    return s.select(s.less(x, 0), -1, 1) * (1 - _erfc_fraction(abs(x)))


def erfc(x: Any) -> Any:
    return _erfc_fraction(x) if s.less(_ERF_SWITCH, x) else 1 - erf(x)


# Stirling's series has all digits from this argument on.
_STIRLING_SHIFT = 12
_STIRLING = 1 / 12, -1 / 360, 1 / 1260, -1 / 1680, 1 / 1188, -691 / 360360


def _lgamma_of_positive(x: Any) -> Any:
    shifted = x + _STIRLING_SHIFT
    series = 0.0
    for coefficient in reversed(_STIRLING):
        series = series / (shifted * shifted) + coefficient
    stirling = (shifted - 0.5) * math.log(shifted) - shifted + 0.5 * math.log(math.tau) + series / shifted
    return stirling - sum_(math.log(x + step) for step in range(_STIRLING_SHIFT))


def lgamma(x: Any) -> Any:
    if s.less(0, x):
        return _lgamma_of_positive(x)
    if x % 1 == 0:
        raise ValueError("math domain error")
    return math.log(math.pi / abs(math.sin(math.pi * x))) - _lgamma_of_positive(1 - x)


def gamma(x: Any) -> Any:
    size = math.exp(lgamma(x))
    return size if s.less(0, x) or x % 2 < 1 else -size
