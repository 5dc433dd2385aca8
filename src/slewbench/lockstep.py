"""The runner for a rig that is all simulated. SimPy supplies the time, so a run is reproducible."""

from collections.abc import Generator
from itertools import chain, pairwise

import simpy

from slewbench.hw.head import Head
from slewbench.hw.protocols.native import NativeDriver
from slewbench.scenarios.loader import Setup
from slewbench.session import Capture, Session
from slewbench.sim.camera import SimCamera
from slewbench.sim.turntable.native_device import NativeDevice
from slewbench.sim.turntable.table import Turntable
from slewbench.sim.turntable.uart import Wire
from slewbench.tracker.errors import Fault, InputError, RigFault
from slewbench.tracker.history import Command
from slewbench.world import World


class Lockstep:
    def __init__(self, setup: Setup, world: World, session: Session) -> None:
        self._setup, self._world, self._session = setup, world, session
        truth, seed = setup.truth, setup.scenario.seed
        self._head = Head(NativeDriver(setup.rig.turntable), setup.rig)
        # The position is read before the scenario's time begins.
        self._env = env = simpy.Environment(-self._head.locate_s)
        self.table = Turntable(truth.turntable, world.start_deg, env.now, seed)
        to_host = Wire(env, truth.turntable.byte_s, self._receive)
        device = NativeDevice(env, self.table, to_host.write)
        self._to_device = Wire(env, truth.turntable.byte_s, device.receive)
        self._camera = SimCamera(truth.camera, world.scene, self.table.angles_deg, seed)
        self._alarm: simpy.Event | None = None
        self._over = False

    def run(self) -> None:
        """Run to the end. However that comes, the head is stopped."""
        try:
            self._tick()
            self._env.run(self._env.process(self._follow()))
        except (Fault, InputError) as error:
            # SimPy raises a copy of what a process raised, with the original as its cause.
            raise error.__cause__ if type(error.__cause__) is type(error) else error  # noqa: B904
        finally:
            self._over = True
            self._send(*self._head.stop(self._env.now))
            self._env.run(self._env.timeout(self._head.locate_s))

    def _follow(self) -> Generator[simpy.Event, None, None]:
        env, session = self._env, self._session
        deliveries = self._camera.deliveries(self._world.frame_count)
        for delivery, following in pairwise(chain(deliveries, [None])):
            assert delivery is not None
            if following and following.arrives_at_s <= env.now:
                continue  # a slow host takes the newest frame
            yield env.timeout(max(delivery.arrives_at_s - env.now, 0.0))
            if self._over:
                return
            if not self._head.located:
                raise RigFault("The turntable's position was not read in time. Check the link.")
            session.stopwatch.lap("turntable and link")
            number, t_s, arrived_at_s = delivery
            truth, draw = self._camera.expose(number, t_s)
            capture = Capture(number, t_s, arrived_at_s, draw, truth, self.table.lost_steps(t_s))
            session.stopwatch.lap("camera")
            frame = session.see(capture, truth.box)
            yield env.timeout(self._setup.rig.host.compute_s)
            if self._over:
                return
            session.stopwatch.lap("turntable and link")
            self._head.request(session.steer(capture, frame, env.now), env.now)
            self._tick()
            session.stopwatch.lap("turntable and link")
            session.log(capture, frame)
        yield env.timeout(self._head.next_tick_s - env.now)  # let the last command out

    def _tick(self) -> None:
        """Send what is due, and set the alarm for the next time that something will be."""
        if self._env.now >= self._head.next_tick_s - 1e-9:
            self._send(*self._head.tick(self._env.now))
        self._alarm = self._env.timeout(self._head.next_tick_s - self._env.now)
        self._alarm.callbacks.append(self._ring)

    def _ring(self, alarm: simpy.Event) -> None:
        if alarm is self._alarm and not self._over:
            self._tick()

    def _send(self, data: bytes, command: Command) -> None:
        self._to_device.write(data)
        self._session.sent(data, command)

    def _receive(self, data: bytes) -> None:
        self._session.received(data, self._env.now)
        for fix in () if self._over else self._head.receive(data, self._env.now):
            self._session.located(fix, self._env.now)
