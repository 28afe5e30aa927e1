"""Work that leaves a core idle, done two items at a time."""

import itertools
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor


def two_at_a_time[Item, Result](
    function: Callable[[Item], Result], items: Iterable[Item]
) -> Iterator[Result]:
    """`map`, one item ahead. Unlike a pool's `map`, it does not take all the items at once."""
    with ThreadPoolExecutor(2) as pool:
        futures = (pool.submit(function, item) for item in items)
        for current, _ in itertools.pairwise(itertools.chain(futures, [None])):
            assert current
            yield current.result()
