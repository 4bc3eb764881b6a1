"""Evidence and the elevation grid in; voxels out."""

from depth_perception.ros.entry import run_stages


def main() -> None:
    run_stages("occupancy_node", "occupancy")


if __name__ == "__main__":
    main()
