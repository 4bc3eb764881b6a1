"""Views of the simulator's mines and forests, in every weather."""

import numpy as np

from depth_perception.recordings.offline import OnProgress
from depth_perception.semantics.class_set import read_classes
from depth_perception.simulation.drive import Drive
from depth_perception.training.compact.views import Material, View
from depth_perception.training.recipe import FIRST_WORLD

WIDTH, HEIGHT = 320, 200
CLASSES = read_classes("simulator").names
_SCENES = ("mine", "mine", "forest")
_WEATHERS = {"clear": 0.62, "dust": 0.11, "night": 0.11, "rain": 0.08, "backlight": 0.08}
_VIEWS, _FRAMES_APART = 10, 7
_HOLD_OUT_EVERY = 40


def simulated_material(seed: int, worlds: int, on_progress: OnProgress) -> Material:
    """Whole worlds are held out, beginning with the first."""
    material = Material([], [], CLASSES, (HEIGHT, WIDTH))
    for index in range(worlds):
        views = material.learn if index % _HOLD_OUT_EVERY else material.held_out
        views += world_views(seed, index)
        on_progress(index + 1, worlds)
    return material


def scene_of(index: int) -> str:
    return _SCENES[index % len(_SCENES)]


def world_views(seed: int, index: int) -> list[View]:
    """A stretch of one world. Building a world costs as much as five of its images."""
    random = np.random.default_rng([seed, index, 2])
    weather = str(random.choice(list(_WEATHERS), p=list(_WEATHERS.values())))
    world = FIRST_WORLD + int(random.integers(2**32))
    drive = Drive(scene_of(index), world, width=WIDTH, height=HEIGHT, weather=weather)
    first = int(random.integers(300))
    renders = (drive.render(first + view * _FRAMES_APART) for view in range(_VIEWS))
    return [
        View(each.rgb, each.depth_m.astype(np.float16), each.labels, drive.camera.fx)
        for each in renders
    ]
