"""All the stages in one process, with nothing serialised between them."""

from depth_perception.ros.entry import run_stages


def main() -> None:
    run_stages("perception_node", "depth", "elevation", "occupancy")


if __name__ == "__main__":
    main()
