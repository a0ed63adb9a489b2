"""Put layers in the order in which they run, by their sizes, the numbers in their names and the order of saving."""

import itertools
import re
from collections.abc import Iterator, Sequence

from toolz import groupby

from marl_stats.checkpoints.plain.inventory import name_of
from marl_stats.checkpoints.plain.layers import Found
from marl_stats.naming import natural_key

_MOST_TRIES, _MOST_LAYERS = 20_000, 200


def orders_of(layers: Sequence[Found], is_ordered: bool) -> list[list[Found]]:
    """The ways in which all these layers make one chain: none, the one, or two of several."""
    maps = [layer for layer in layers if not layer.is_norm]
    norms = [layer for layer in layers if layer.is_norm]
    if not 0 < len(maps) <= _MOST_LAYERS:
        return []
    found = []
    for chain in _chains(maps, is_ordered):
        found += _with_norms(chain, norms, layers if is_ordered else ())
    return found[:2]


def _chains(maps: Sequence[Found], is_ordered: bool) -> list[list[Found]]:
    """Layers can be made in another order than they run in, so numbers such as fc1, fc2 count for more."""
    as_saved = is_ordered and all(first.outputs == second.inputs for first, second in itertools.pairwise(maps))
    by_number = [_by_number(alike) for alike in groupby(stem_of, maps).values()]
    if as_saved and all(own == [layer for layer in maps if layer in own] for own in by_number):
        return [list(maps)]
    if numbered := _interleavings(by_number):
        return numbered
    return [list(maps)] if as_saved else _interleavings([[layer] for layer in maps])


def stem_of(layer: Found) -> str:
    """Its name without the numbers."""
    return re.sub(r"_?[0-9]+", "", name_of(layer.place))


def _by_number(layers: Sequence[Found]) -> list[Found]:
    return sorted(layers, key=lambda layer: natural_key(name_of(layer.place)))


def _interleavings(queues: Sequence[Sequence[Found]]) -> list[list[Found]]:
    """Up to two chains that use every layer, and keep the order within each queue."""
    tries, total = itertools.count(), sum(map(len, queues))

    def extended(chain: list[Found], taken: tuple[int, ...]) -> Iterator[list[Found]]:
        if len(chain) == total:
            yield chain
        for index, (queue, count) in enumerate(zip(queues, taken, strict=True)):
            fits = count < len(queue) and (not chain or chain[-1].outputs == queue[count].inputs)
            if fits and next(tries) < _MOST_TRIES:
                yield from extended([*chain, queue[count]], (*taken[:index], count + 1, *taken[index + 1 :]))

    found = list(itertools.islice(extended([], (0,) * len(queues)), 2))
    # A search that was cut short has not shown that its one chain is the only one.
    return found * 2 if len(found) == 1 and next(tries) > _MOST_TRIES else found


def _with_norms(chain: Sequence[Found], norms: Sequence[Found], saved: Sequence[Found]) -> list[list[Found]]:
    """Each norm goes before a layer that takes its width. The list has two entries where that is not settled."""
    before: dict[Found, Found] = {}
    is_settled = True
    for width, own in groupby(lambda norm: norm.inputs, norms).items():
        takers = [layer for layer in chain if layer.inputs == width]
        if len(own) > len(takers):
            return []
        places = _norm_places(own, takers, chain, saved)
        is_settled &= places is not None
        before |= places or dict(zip(takers, own, strict=False))
    whole = [layer for taker in chain for layer in (before.get(taker), taker) if layer]
    return [whole] if is_settled else [whole, whole]


def _norm_places(
    norms: Sequence[Found], takers: Sequence[Found], chain: Sequence[Found], saved: Sequence[Found]
) -> dict[Found, Found] | None:
    """The norm that comes before each of these layers, where the file shows it."""
    is_one_stem = len(set(map(stem_of, norms))) == 1
    if len(norms) == len(takers) and is_one_stem:
        return dict(zip(takers, _by_number(norms), strict=True))
    following = {second: first for first, second in itertools.pairwise(saved) if first in norms and second in takers}
    # ln2 follows fc2, and rnn_norm or rnn.norm follows rnn.
    named = {}
    for first, second in itertools.pairwise(chain):
        if second in takers and len(own := [norm for norm in norms if _goes_with(norm, first)]) == 1:
            named[second] = own[0]
    readings = [one for one in (following, named) if len(set(one.values())) == len(one) == len(norms)]
    # bn1 can be the norm of fc1, or just the first norm.
    is_named_as_norms = all(re.search("bn|ln|norm", name_of(norm.place).lower()) for norm in norms)
    return readings[0] if readings and (readings[0] == readings[-1] or not is_named_as_norms) else None


def _goes_with(norm: Found, layer: Found) -> bool:
    own, other = name_of(norm.place), name_of(layer.module)
    numbers = [[int(number) for number in re.findall("[0-9]+", name)] for name in (own, other)]
    is_next_in_a_sequence = stem_of(norm) == stem_of(layer) and numbers[0][:-1] == numbers[1][:-1] and all(numbers)
    if is_next_in_a_sequence:
        return numbers[0][-1] - numbers[1][-1] in (1, 2)
    return (bool(numbers[0]) and numbers[0] == numbers[1]) or own.startswith((f"{other}_", f"{other}."))
