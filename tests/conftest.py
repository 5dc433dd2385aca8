import os

from hypothesis import HealthCheck, settings

# Seeded and without deadlines: the same examples on every machine, however busy it is.
settings.register_profile(
    "repeatable",
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=[HealthCheck.too_slow],
)
settings.load_profile("repeatable")
os.environ["OPENCV_FFMPEG_LOGLEVEL"] = "-8"


def pytest_addoption(parser):
    parser.addoption("--rig", metavar="FILE", help="the real turntable for -m hardware")
    parser.addoption("--at", metavar="YAW,PITCH", help="where it is, if it cannot tell")
