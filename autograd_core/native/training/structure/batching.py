"""Step 4: decide which tasks run together, and in what order.

A task is a step, or one use of a matrix or a table. Tasks of one *kind* do the same thing to
operands of the same kinds. The kind of a use is its matrix alone, so positions that have come by
different ways are alike again after their next layer.
"""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from heapq import heappop, heappush


def find_batches(kinds: Sequence[int], readers: Sequence[Sequence[int]]) -> Iterator[list[int]]:
    """Batches of tasks of one kind, each after those that it reads.

    Each task comes before its `readers`. A kind waits until all of its tasks are ready. When none
    is, as in a recurrence, the one goes on that has the longest way still to go. What merely reads
    the recurrence therefore runs once, at its end.
    """
    waits, heights = [0] * len(kinds), [0] * len(kinds)
    for task in reversed(range(len(kinds))):
        for reader in readers[task]:
            waits[reader] += 1
            if heights[reader] >= heights[task]:
                heights[task] = heights[reader] + 1

    unready = Counter(kinds)
    ready: dict[int, list[int]] = defaultdict(list)
    urgency: dict[int, int] = defaultdict(int)
    complete: list[int] = []
    freed = [task for task, count in enumerate(waits) if not count]
    while freed or ready:
        for task in freed:
            kind = kinds[task]
            ready[kind].append(task)
            if heights[task] >= urgency[kind]:
                urgency[kind] = heights[task]
            unready[kind] -= 1
            if not unready[kind]:
                heappush(complete, kind)
        kind = heappop(complete) if complete else max(urgency, key=urgency.__getitem__)
        del urgency[kind]
        batch, freed = sorted(ready.pop(kind)), []
        yield batch
        for task in batch:
            for reader in readers[task]:
                waits[reader] -= 1
                if not waits[reader]:
                    freed.append(reader)
