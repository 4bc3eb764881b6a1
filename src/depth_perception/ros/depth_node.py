"""Sensors in; ego-motion, metric depth and evidence for the maps out."""

from depth_perception.ros.entry import run_stages


def main() -> None:
    run_stages("depth_node", "depth")


if __name__ == "__main__":
    main()
