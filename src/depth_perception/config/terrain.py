"""The settings of the maps, of the vehicle that drives on them, and of its planner."""

from pydantic import Field, model_validator

from depth_perception.config.section import Section, number
from depth_perception.config.size_limits import MOST_CELLS, MOST_VOXELS


class ElevationConfig(Section):
    cell_m: float = number(0.1, 0.05, 2, "Side of a cell")
    size_m: float = number(64.0, 4, 200, "Side of the grid")
    ahead_m: float = number(16.0, 0, 100, "How far ahead of the vehicle the grid is centred")

    @model_validator(mode="after")
    def _fits(self) -> "ElevationConfig":
        if (cells := round(self.size_m / self.cell_m) ** 2) > MOST_CELLS:
            raise ValueError(f"size_m and cell_m make {cells:,} cells; the limit is {MOST_CELLS:,}")
        return self


class OccupancyConfig(Section):
    voxel_m: float = number(0.2, 0.05, 2, "Side of a voxel")
    size_m: float = number(64.0, 4, 200, "Length and width of the grid")
    height_m: float = number(16.0, 2, 100, "Height of the grid, centred on the vehicle")
    ahead_m: float = number(16.0, 0, 100, "How far ahead of the vehicle the grid is centred")
    save_folder: str = Field(
        "~/.ros/depth_perception/maps", min_length=1, description="Where `save_maps` writes"
    )

    @model_validator(mode="after")
    def _fits(self) -> "OccupancyConfig":
        if (voxels := round(self.size_m**2 * self.height_m / self.voxel_m**3)) > MOST_VOXELS:
            raise ValueError(
                f"size_m, height_m and voxel_m make {voxels:,} voxels; the limit is {MOST_VOXELS:,}"
            )
        return self


class VehicleConfig(Section):
    flies: bool = Field(False, description="Assume no ground: every occupied voxel is an obstacle")
    front_m: float = number(2.7, 0.05, 30, "From the base frame to the front of the footprint")
    rear_m: float = number(2.0, 0.05, 30, "From the base frame to the rear of the footprint")
    width_m: float = number(2.2, 0.1, 20, "Of the footprint")
    height_m: float = number(3.0, 0.1, 20, "What is higher above the ground is an overhang")
    max_step_m: float = number(0.2, 0.02, 3, "Taller things and deeper holes are obstacles")
    max_slope_deg: float = number(20.0, 1, 45, "Steeper ground is an obstacle")
    max_speed_mps: float = number(10.0, 0.1, 50, "The controller's top speed; advice stays below")
    braking_mps2: float = number(2.5, 0.1, 15, "Deceleration that is certain on level ground")
    reaction_s: float = number(0.5, 0, 5, "From advice to full braking")
    max_bounce_mps2: float = number(3.0, 0.1, 50, "Vertical acceleration allowed over bumps")

    @property
    def box_m(self) -> list[tuple[float, float]]:
        """The least and greatest x, y and z of the body. Under a vehicle's 0.1 m is the ground."""
        z_m = (-self.height_m / 2, self.height_m / 2) if self.flies else (0.1, self.height_m)
        return [(-self.rear_m, self.front_m), (-self.width_m / 2, self.width_m / 2), z_m]


class PlannerConfig(Section):
    path_topic: str = Field(
        "plan", min_length=1, description="nav_msgs/Path that speed advice follows, or `none`"
    )
    stale_s: float = number(0.5, 0.1, 10, "Advice says stop when the maps are older than this")
    camera_only_mps: float = number(
        1.0, 0, 50, "Top speed without a LiDAR, as thin things are missed"
    )
    stop_short_m: float = number(
        0.5, 0.5, 20, "The gap at which advice stops the vehicle before an obstacle"
    )
    blind_start_m: float = number(
        8.0, 0, 30, "Creep this far over the blind zone in which the maps began; 0 never does"
    )
