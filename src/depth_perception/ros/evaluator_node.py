"""The evaluator as a node."""

from typing import Any

from depth_perception.ros.entry import enter


def _evaluate(node: Any) -> None:
    from depth_perception.ros.evaluator import evaluate

    evaluate(node)


def main() -> None:
    enter("evaluator_node", _evaluate)


if __name__ == "__main__":
    main()
