"""IoU of labels, from counts that are pooled over all the pixels that are scored."""

from collections import Counter
from collections.abc import Mapping, Sequence

import numpy as np

from depth_perception.arrays import Bytes

Pairs = Counter[tuple[str, str]]  # Pixels, by true and predicted class; "" is no label


def count_pairs(
    true: Bytes, true_names: Sequence[str], predicted: Bytes, names: Sequence[str]
) -> Pairs:
    """Both are indices into their names, and of one shape."""
    matrix = np.bincount(true.ravel().astype(np.intp) * 256 + predicted.ravel())
    rows, columns = dict(enumerate(true_names)), dict(enumerate(names))
    pairs = Pairs()
    for at in np.flatnonzero(matrix).tolist():
        pairs[rows.get(at // 256, ""), columns.get(at % 256, "")] += int(matrix[at])
    return pairs


def iou_by_class(
    pairs: Pairs, of_true: Mapping[str, str], of_predicted: Mapping[str, str]
) -> tuple[dict[str, float], float]:
    """For the classes that the truth holds; then the share of pixels that are right.

    The mappings give the class that each name is scored as. Truth that has none is left out.
    """
    hits, held, unions = (Counter[str | None]() for _ in range(3))
    for (true, predicted), count in pairs.items():
        if true in of_true:
            kinds = of_true[true], of_predicted.get(predicted)
            unions.update(dict.fromkeys(kinds, count))
            held[kinds[0]] += count
            hits[kinds[0]] += count * (kinds[0] == kinds[1])
    by_class = {name: hits[name] / unions[name] for name in sorted(filter(None, held))}
    return by_class, hits.total() / max(held.total(), 1)
