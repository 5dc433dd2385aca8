"""The things that move: a body of any kind on a path."""

import math

from slewbench.sim.rng import stream
from slewbench.sim.world.bodies.body import Body
from slewbench.sim.world.bodies.car import RcCar
from slewbench.sim.world.bodies.drone import Drone
from slewbench.sim.world.bodies.model import Model
from slewbench.sim.world.bodies.person import Person
from slewbench.sim.world.bodies.road_car import RoadCar
from slewbench.sim.world.object_settings import ObjectSettings
from slewbench.sim.world.path import Drive
from slewbench.sim.world.random_path import random_drive

FULL_SIZE_M = 2.5


class MovingObject:
    """The followed object, which is number 0, or one of the others."""

    def __init__(
        self,
        settings: ObjectSettings,
        number: int,
        seed: int,
        thermal: bool,
        outdoors: bool,
        until_s: float,
    ) -> None:
        rng = stream(seed, f"look {number}")
        self.body: Body
        if settings.kind == "person":
            self.body = Person(settings, thermal, rng)
        elif settings.kind == "drone":
            self.body = Drone(settings, thermal, rng)
        elif settings.kind == "model":
            self.body = model = Model(settings, thermal)
            settings = settings.model_copy(update={"length_m": model.length_m})
        else:
            body = settings.body or (
                "saloon" if outdoors and settings.length_m > FULL_SIZE_M else "rc"
            )
            settings = settings.model_copy(update={"body": body})
            self.body = (RcCar if body == "rc" else RoadCar)(settings, thermal)
        if settings.random:
            settings = random_drive(settings, stream(seed, f"car {number}"))
        self.settings = settings
        self.kind, self.scale = settings.kind, settings.handling.scale
        self.enter_s, self.leave_s = settings.enter_s, settings.leave_s or math.inf
        self.drive = Drive(settings, max(until_s - settings.enter_s, 0.0))
