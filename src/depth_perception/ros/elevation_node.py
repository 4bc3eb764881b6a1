"""Evidence in; the elevation grid out."""

from depth_perception.ros.entry import run_stages


def main() -> None:
    run_stages("elevation_node", "elevation")


if __name__ == "__main__":
    main()
