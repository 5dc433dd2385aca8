from slewbench.sim.render.frame_pool import FramePool
from slewbench.tracker.core.types import Bounds

FIRST, SECOND = Bounds(1, 1, 4, 3), Bounds(3, 2, 6, 5)


def filled(pool, bounds, level):
    frame = pool.black_outside(bounds)
    bounds.crop(frame)[:] = level
    return frame


def test_memory_that_is_used_again_is_black_outside_the_new_window():
    pool = FramePool((6, 8, 3))
    address = filled(pool, FIRST, 7).ctypes.data
    frame = filled(pool, SECOND, 1)
    assert frame.ctypes.data == address
    assert frame.sum() == 3 * 3 * 3


def test_a_frame_is_left_alone_while_any_view_of_it_is_kept():
    pool = FramePool((6, 8, 3))
    kept = [
        FIRST.crop(filled(pool, FIRST, 7))[..., 0].T,
        memoryview(filled(pool, FIRST, 8)),
    ]
    for _ in range(10):
        filled(pool, FIRST, 1)
    assert (kept[0] == 7).all()
    assert kept[1][1, 1, 0] == 8
