"""The evaluator as a node."""

from typing import Any

from depth_perception.ros.entry import enter


def _evaluate(lasting: Any) -> None:
    from depth_perception.ros.evaluator import evaluate

    evaluate(lasting.node)


def main() -> None:
    enter("evaluator_node", _evaluate)


if __name__ == "__main__":
    main()
