from pathlib import Path

from slewbench.hw.protocols.native import DeviceClock, NativeDriver
from slewbench.hw.settings.rig import TurntableSettings
from slewbench.tracker.core.types import STILL


def test_device_time_ignores_late_replies_and_survives_its_wrap():
    clock, start_us = DeviceClock(), 2**32 - 30_000
    delays_s = [0.0, 0.016, 0.0, 0.012, 0.016]
    for step, delay_s in enumerate(delays_s):
        true_s = 100 + 0.02 * step
        host_s = clock.host_time_s((start_us + 20_000 * step) % 2**32, true_s + delay_s)
        assert abs(host_s - true_s) < 0.0003


def test_the_example_limits_are_the_default_rigs():
    driver = NativeDriver(TurntableSettings())
    driver.stop(0.0)
    driver.set_zero(STILL)
    wire = driver.drive(STILL, 0.0).hex(" ").upper()
    assert f"`{wire}`" in (
        Path(__file__).parents[3] / "docs/reference/native-protocol.md"
    ).read_text(encoding="utf-8")
