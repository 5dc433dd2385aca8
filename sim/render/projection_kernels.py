"""Kernels that pose, light and project a mesh, into the arrays that `face_kernels` describes."""

import math
from typing import Any

import numpy as np

from slewbench.sim.render.face_kernels import IS_SHADOW, IS_TEXTURED, Extent
from slewbench.sim.render.view import View
from slewbench.sim.world.bodies.body import PROBE_S
from slewbench.sim.world.daylight import Daylight
from slewbench.sim.world.mesh import (
    END,
    FIRST,
    FLAT,
    GLOSS,
    KIND,
    SAMPLES_COVERED,
    SHADOW,
    TEXTURE,
    TWO_SIDED,
    Mesh,
)
from slewbench.tracker.core.jit import inner_kernel, kernel
from slewbench.tracker.core.types import Array, Floats, Integers

Vector = tuple[float, float, float]
Workspace = tuple[Array, Array, Integers]
FRAME_COLUMNS = 5
_X, _Y, _NEARNESS, _SIDE, _LIGHT, _GLOSS = 3, 4, 7, 8, 9, 10
_NOWHERE = math.inf, math.inf, -math.inf, -math.inf
NEAREST_M = 0.05
_NEARNESS_SCALE = float(1 << 33)
_SUN_TINT = 0.14
_PENUMBRA_M = 0.03


@inner_kernel
def _on_screen(
    x: float, y: float, z: float, turn: tuple[float, float, float, float], view: View, flat: bool
) -> tuple[float, float, float]:
    """Pixel and depth of a world point: in the camera's picture if `flat`, else the panorama."""
    sin_yaw, cos_yaw, sin, cos = turn
    right, ahead, up = x * cos_yaw - y * sin_yaw, x * sin_yaw + y * cos_yaw, z - view.height_m
    if not flat:
        level = math.hypot(right, ahead)
        return (
            (view.yaw_rad + math.atan2(right, ahead)) * view.focal_px,
            -math.atan2(up, level) * view.focal_px,
            math.hypot(level, up) if ahead > 0 else 0.0,
        )
    depth = ahead * cos + up * sin
    per_depth = 1 / max(depth, NEAREST_M)
    u, v = right * per_depth, (ahead * sin - up * cos) * per_depth
    scale = view.focal_px * (1 + view.k1 * min(u * u + v * v, view.max_r2))
    return view.centre_x_px + u * scale, view.centre_y_px + v * scale, depth


@inner_kernel
def _turn(view: View, t_s: float) -> tuple[float, float, float, float]:
    yaw, pitch = view.yaw_rad + view.yaw_rad_s * t_s, view.pitch_rad + view.pitch_rad_s * t_s
    return math.sin(yaw), math.cos(yaw), math.sin(pitch), math.cos(pitch)


@inner_kernel
def _place_joints(joints: Array, stances: Array, moment: int, frames: Array) -> None:
    """For each joint: its turn, its pivot, and where that has gone, all before the root moves."""
    root = moment * len(joints)
    for joint in range(len(joints)):
        roll, pitch, yaw = _row(stances[moment], joint + 2)
        sr, cr, sp, cp = math.sin(roll), math.cos(roll), math.sin(pitch), math.cos(pitch)
        sy, cy = math.sin(yaw), math.cos(yaw)
        scale, parent = _row(stances[moment], 1), int(joints[joint, 0])
        pivot = (
            joints[joint, 1] * scale[0],
            joints[joint, 2] * scale[1],
            joints[joint, 3] * scale[2],
        )
        columns = (
            (cy * cp, sy * cp, -sp),
            (cy * sp * sr - sy * cr, sy * sp * sr + cy * cr, cp * sr),
            (cy * sp * cr + sy * sr, sy * sp * cr - cy * sr, cp * cr),
            pivot,
            _carried(frames, root + parent, pivot) if parent else pivot,
        )
        for column in range(FRAME_COLUMNS):
            value = columns[column]
            if parent and column < 3:
                value = _turned(frames, root + parent, value)
            for row in range(3):
                frames[root + joint, row, column] = value[row]


@inner_kernel
def _vertex(indices: Integers, corner: int) -> Any:
    """With no sign, so that it is not tested for counting from an array's end."""
    return np.uint64(indices[np.uint64(corner)])


@inner_kernel
def _row(table: Array, row: int) -> Vector:
    at = np.uint64(row)
    return table[at, 0], table[at, 1], table[at, 2]


@inner_kernel
def _carried(frames: Array, joint: int, point: Vector) -> Vector:
    f, at = frames, np.uint64(joint)
    x, y, z = point[0] - f[at, 0, 3], point[1] - f[at, 1, 3], point[2] - f[at, 2, 3]
    return (
        f[at, 0, 4] + f[at, 0, 0] * x + f[at, 0, 1] * y + f[at, 0, 2] * z,
        f[at, 1, 4] + f[at, 1, 0] * x + f[at, 1, 1] * y + f[at, 1, 2] * z,
        f[at, 2, 4] + f[at, 2, 0] * x + f[at, 2, 1] * y + f[at, 2, 2] * z,
    )


@inner_kernel
def _turned(frames: Array, joint: int, way: Vector) -> Vector:
    f, at, (x, y, z) = frames, np.uint64(joint), way
    return (
        f[at, 0, 0] * x + f[at, 0, 1] * y + f[at, 0, 2] * z,
        f[at, 1, 0] * x + f[at, 1, 1] * y + f[at, 1, 2] * z,
        f[at, 2, 0] * x + f[at, 2, 1] * y + f[at, 2, 2] * z,
    )


@inner_kernel
def _posed(vertices: Array, at: int, frames: Array, root: int, scale: Vector) -> Vector:
    """A vertex, carried by its joints and then by the root."""
    rest = vertices[at, 0] * scale[0], vertices[at, 1] * scale[1], vertices[at, 2] * scale[2]
    first, second, weight = int(vertices[at, 11]), int(vertices[at, 12]), vertices[at, 13]
    x, y, z = _carried(frames, root + first, rest) if first else rest
    if weight:
        x1, y1, z1 = _carried(frames, root + second, rest) if second else rest
        x, y, z = x + weight * (x1 - x), y + weight * (y1 - y), z + weight * (z1 - z)
    return _carried(frames, root, (x, y, z))


@inner_kernel
def _normal(vertices: Array, at: int, frames: Array) -> Vector:
    joint, rest = int(vertices[at, 11]), (vertices[at, 3], vertices[at, 4], vertices[at, 5])
    return _turned(frames, 0, _turned(frames, joint, rest) if joint else rest)


@inner_kernel
def _sunlit(x: float, y: float, z: float, day: Daylight, patches: Floats) -> float:
    """The share of the sun that gets through the shade, which is mapped on the floor."""
    if not day.patches_per_m:
        return 1.0
    last = len(patches) - 1
    u = (x - z * day.sun_x / day.sun_z) * day.patches_per_m * len(patches)
    v = (y - z * day.sun_y / day.sun_z) * day.patches_per_m * len(patches)
    left, top = math.floor(u), math.floor(v)
    a, b = patches[top & last, left & last], patches[top & last, (left + 1) & last]
    c, d = patches[(top + 1) & last, left & last], patches[(top + 1) & last, (left + 1) & last]
    upper, lower = a + (b - a) * (u - left), c + (d - c) * (u - left)
    return float(upper + (lower - upper) * (v - top))


@inner_kernel
def _lit(normal: Vector, to_eye: Vector, sunlit: float, day: Daylight) -> tuple[float, float]:
    """The diffuse light at a vertex, and the sky and sun that a wholly glossy surface reflects."""
    nx, ny, nz = normal
    per_m = 1 / math.sqrt(to_eye[0] ** 2 + to_eye[1] ** 2 + to_eye[2] ** 2)
    to_sun = nx * day.sun_x + ny * day.sun_y + nz * day.sun_z
    facing = max((nx * to_eye[0] + ny * to_eye[1] + nz * to_eye[2]) * per_m, 0.0)
    eye_sun = (to_eye[0] * day.sun_x + to_eye[1] * day.sun_y + to_eye[2] * day.sun_z) * per_m
    glint = max(2 * facing * to_sun - eye_sun, 0.0) ** 16
    sky = min(max(0.5 + 3 * (2 * facing * nz - to_eye[2] * per_m), 0.15), 1.0)
    light = 0.56 + 0.12 * nz + 0.55 * sunlit * max(to_sun + 0.1, 0.0)
    return light, 190 * sky * (0.14 + 0.7 * (1 - facing) ** 3) + 170 * glint * sunlit


def workspace(mesh: Mesh) -> Workspace:
    """The joints' frames now and soon; a row for each vertex; and the face that each kept one is.

    A vertex has its place in the world; once it is needed, its corner and nearness; the side of it
    that is to be lit, as 1, -1 or 0, or NaN until then; and its light and gloss.
    """
    return (
        np.empty((2 * len(mesh.joints), 3, FRAME_COLUMNS)),
        np.empty((len(mesh.vertices), _GLOSS + 1)),
        np.empty(len(mesh.faces), np.int64),
    )


@kernel
def project(
    vertices: Array,
    indices: Integers,
    styles: Integers,
    joints: Array,
    stances: Array,
    numbers: tuple[float, ...],
    daylight: tuple[float, ...],
    patches: Floats,
    clear: float,
    flat: bool,
    room: Workspace,
    corners: Array,
    faces: Array,
) -> tuple[int, int, bool, Extent, Extent, float, float]:
    """Fills the last two with a mesh's visible faces, given its stance now and PROBE_S later.

    `clear` is the share of its light that gets through the haze. Gives the corners and faces used,
    whether any is textured, the extent of the solid faces, that of all that it paints, and the
    least and greatest nearness.
    """
    view, day, (frames, seen, sources) = View(*numbers), Daylight(*daylight), room
    now, soon, next_root = _turn(view, 0.0), _turn(view, PROBE_S), len(joints)
    for moment in range(2):
        _place_joints(joints, stances, moment, frames)
    origin, scale, next_scale = _row(stances[0], 0), _row(stances[0], 1), _row(stances[1], 1)
    # The position is added first in one and last in the other, as stored runs have it to the bit.
    for axis in range(3):
        frames[next_root, axis, 4] += stances[1, 0, axis]
    for at in range(np.uint64(len(vertices))):
        x, y, z = _posed(vertices, at, frames, 0, scale)
        seen[at, 0], seen[at, 1], seen[at, 2] = origin[0] + x, origin[1] + y, origin[2] + z
        seen[at, _SIDE] = math.nan
    haze = _haze(day, clear)
    box = extent = _NOWHERE
    used, kept, is_textured, farthest, nearest = 0, 0, False, math.inf, 0.0
    for face in range(len(styles)):
        start, end, kind = styles[face, FIRST], styles[face, END], styles[face, KIND]
        lead = _vertex(indices, start)
        x, y, z = _row(seen, lead)
        nx = ny = nz = 0.0
        for corner in range(start + 1, end - 1):
            (ax, ay, az), (bx, by, bz) = (
                _row(seen, _vertex(indices, corner)),
                _row(seen, _vertex(indices, corner + 1)),
            )
            ax, ay, az, bx, by, bz = ax - x, ay - y, az - z, bx - x, by - y, bz - z
            nx, ny, nz = nx + ay * bz - az * by, ny + az * bx - ax * bz, nz + ax * by - ay * bx
        if kind == SHADOW:
            facing = nx * day.sun_x + ny * day.sun_y + nz * day.sun_z
            if not day.lit or origin[2] > day.highest_shadow_m:
                continue
        else:
            facing = nz * (view.height_m - z) - nx * x - ny * y
        if facing <= 0 and not styles[face, TWO_SIDED]:
            continue
        own = swept = _NOWHERE
        ahead = True
        for corner in range(start, end):
            at = _vertex(indices, corner)
            if math.isnan(seen[at, _SIDE]):
                point = _row(seen, at)
                then = _posed(vertices, at, frames, next_root, next_scale) if flat else point
                out = point[0] - origin[0], point[1] - origin[1]
                placed = _corner(point, then, out, kind == SHADOW, now, soon, view, day, flat)
                for column in range(5):
                    seen[at, _X + column] = placed[column]
                seen[at, _SIDE] = (1 if facing > 0 else -1) * (kind > SHADOW)
                if kind != SHADOW:
                    farthest, nearest = min(farthest, placed[4]), max(nearest, placed[4])
            u, v, du, dv = seen[at, _X], seen[at, _Y], seen[at, _X + 2], seen[at, _Y + 2]
            ahead &= seen[at, _NEARNESS] > 0
            row = np.uint64(used + corner - start)
            corners[row, 0], corners[row, 1], corners[row, 2], corners[row, 3] = u, v, du, dv
            own = _union(own, (u, v, u, v))
            du, dv = abs(du) / 2 + 1, abs(dv) / 2 + 1
            swept = _union(swept, (u - du, v - dv, u + du, v + dv))
        area, across, down = _nearness_plane(seen, indices, start, end)
        if not ahead or abs(area) < (1e-9 if kind > SHADOW else 1e-3):
            continue

        colour = IS_SHADOW if kind == SHADOW else IS_TEXTURED
        if kind == FLAT:
            nx, ny, nz = _normal(vertices, lead, frames)
            to_sun = max(nx * day.sun_x + ny * day.sun_y + nz * day.sun_z, 0.0)
            to_sun *= _sunlit(x, y, z, day, patches)
            light, colour = 0.52 + 0.46 * to_sun + 0.1 * nz if day.lit else 1.0, 0
            for channel in range(3):
                level = vertices[lead, 6 + channel] * light * clear + haze[channel]
                colour |= int(min(level + 0.5, 255.0)) << 8 * channel
        if kind != SHADOW:
            box = _union(box, own)
        extent, row = _union(extent, swept), np.uint64(kept)
        faces[row, 0], faces[row, 1], faces[row, 2] = used, used + end - start, colour
        faces[row, 3], faces[row, 4], faces[row, 5] = (
            seen[lead, _NEARNESS],
            across / area,
            down / area,
        )
        faces[row, 6], faces[row, 7], faces[row, 8], faces[row, 9] = swept
        faces[row, 10], sources[row] = styles[face, SAMPLES_COVERED], face
        used, kept, is_textured = used + end - start, kept + 1, is_textured or kind > SHADOW
    return used, kept, is_textured, box, extent, farthest, nearest


@kernel
def texture(
    vertices: Array,
    indices: Integers,
    styles: Integers,
    textures: Integers,
    height_m: float,
    daylight: tuple[float, ...],
    patches: Floats,
    clear: float,
    room: Workspace,
    paints: Array,
) -> None:
    """Fills `paints` for the faces that `project` kept. A texture is a start, width and height."""
    day, (frames, seen, sources) = Daylight(*daylight), room
    haze = _haze(day, clear)
    for at in range(len(vertices)):
        side, seen[at, _LIGHT], seen[at, _GLOSS] = seen[at, _SIDE], 1.0, 0.0
        if day.lit and abs(side) == 1:
            (x, y, z), (nx, ny, nz) = _row(seen, at), _normal(vertices, at, frames)
            seen[at, _LIGHT], seen[at, _GLOSS] = _lit(
                (side * nx, side * ny, side * nz),
                (-x, -y, height_m - z),
                _sunlit(x, y, z, day, patches),
                day,
            )
    for kept in range(len(paints)):
        face = np.uint64(sources[kept])
        if styles[face, KIND] <= SHADOW:
            continue
        start, end, lead = (
            styles[face, FIRST],
            styles[face, END],
            _vertex(indices, styles[face, FIRST]),
        )
        # Like nearness, u and v times it, light and gloss are each a plane over the face.
        tex_u, tex_v = vertices[lead, 9], vertices[lead, 10]
        light, gloss = seen[lead, _LIGHT], seen[lead, _GLOSS]
        area = texture_area = 0.0
        across = down = 0.0, 0.0, 0.0, 0.0
        for corner in range(start + 1, end - 1):
            a, b = _vertex(indices, corner), _vertex(indices, corner + 1)
            (ax, ay), (bx, by) = _apart_px(seen, lead, a), _apart_px(seen, lead, b)
            au, av, an = vertices[a, 9] - tex_u, vertices[a, 10] - tex_v, seen[a, _NEARNESS]
            bu, bv, bn = vertices[b, 9] - tex_u, vertices[b, 10] - tex_v, seen[b, _NEARNESS]
            to_a = au * an, av * an, seen[a, _LIGHT] - light, seen[a, _GLOSS] - gloss
            to_b = bu * bn, bv * bn, seen[b, _LIGHT] - light, seen[b, _GLOSS] - gloss
            area += ax * by - ay * bx
            texture_area += au * bv - av * bu
            across, down = _added(across, to_a, by, to_b, ay), _added(down, to_b, ax, to_a, bx)
        chosen = styles[face, TEXTURE]
        first, width, height = textures[chosen, 0], textures[chosen, 1], textures[chosen, 2]
        texels = abs(texture_area / area) * width * height
        while texels > 3 and min(width, height) > 1:
            first, width, height = first + width * height, width >> 1, height >> 1
            texels /= 4
        paints[kept, 0], paints[kept, 1], paints[kept, 2] = first, width, height
        sheen = styles[face, GLOSS] / 100 * clear
        firsts = tex_u, tex_v, light, gloss * sheen
        for plane in range(4):
            scale = (sheen if plane == 3 else 1.0) / area
            paints[kept, 3 + 3 * plane] = firsts[plane]
            paints[kept, 4 + 3 * plane] = across[plane] * scale
            paints[kept, 5 + 3 * plane] = down[plane] * scale
        for channel in range(3):
            paints[kept, 15 + channel] = vertices[lead, 6 + channel] * (clear / 255)
            paints[kept, 18 + channel] = haze[channel] + 0.5
        paints[kept, 21] = _SUN_TINT * day.lit


@inner_kernel
def _haze(day: Daylight, clear: float) -> Vector:
    return day.haze_blue * (1 - clear), day.haze_green * (1 - clear), day.haze_red * (1 - clear)


@inner_kernel
def _apart_px(seen: Array, first: int, second: int) -> tuple[float, float]:
    return seen[second, _X] - seen[first, _X], seen[second, _Y] - seen[first, _Y]


@inner_kernel
def _nearness_plane(seen: Array, indices: Integers, start: int, end: int) -> Vector:
    """Twice a face's area in pixels, and that times the slopes of its nearness in x and y."""
    lead, area, across, down = _vertex(indices, start), 0.0, 0.0, 0.0
    for corner in range(start + 1, end - 1):
        a, b, near = _vertex(indices, corner), _vertex(indices, corner + 1), seen[lead, _NEARNESS]
        (ax, ay), (bx, by) = _apart_px(seen, lead, a), _apart_px(seen, lead, b)
        to_a, to_b = seen[a, _NEARNESS] - near, seen[b, _NEARNESS] - near
        area += ax * by - ay * bx
        across, down = across + (to_a * by - to_b * ay), down + (to_b * ax - to_a * bx)
    return area, across, down


@inner_kernel
def _corner(
    point: Vector,
    later: Vector,
    out: tuple[float, float],
    shadow: bool,
    now: Extent,
    soon: Extent,
    view: View,
    day: Daylight,
    flat: bool,
) -> tuple[float, float, float, float, float]:
    """A row of `corners`, and the nearness, which is 0 behind the camera.

    A shadow's edge spreads along `out`, from the shape's origin.
    """
    (x, y, z), (x1, y1, z1) = point, later
    if shadow:
        x, y = x - z * day.sun_x / day.sun_z, y - z * day.sun_y / day.sun_z
        x1, y1 = x1 - z1 * day.sun_x / day.sun_z, y1 - z1 * day.sun_y / day.sun_z
        z = z1 = 0.0
    u, v, depth = _on_screen(x, y, z, now, view, flat)
    u1, v1, _ = _on_screen(x1, y1, z1, soon, view, flat) if flat else (u, v, depth)
    u_px_s, v_px_s = (u1 - u) / PROBE_S, (v1 - v) / PROBE_S
    du, dv = u_px_s * view.exposure_s, v_px_s * view.exposure_s
    if shadow:
        spread = 2 * _PENUMBRA_M / max(math.hypot(out[0], out[1]), 2 * _PENUMBRA_M)
        u1, v1, _ = _on_screen(x + out[0] * spread, y + out[1] * spread, z, now, view, flat)
        du, dv = du + u1 - u, dv + v1 - v
    row_s = min(max(v - view.centre_y_px, -view.centre_y_px), view.centre_y_px) * view.row_s
    nearness = _NEARNESS_SCALE / depth if depth >= NEAREST_M else 0.0
    return u + u_px_s * row_s, v + v_px_s * row_s, du, dv, nearness


@inner_kernel
def _added(
    sums: tuple[float, ...], a: tuple[float, ...], p: float, b: tuple[float, ...], q: float
) -> tuple[float, float, float, float]:
    """sums + a p - b q."""
    return (
        sums[0] + (a[0] * p - b[0] * q),
        sums[1] + (a[1] * p - b[1] * q),
        sums[2] + (a[2] * p - b[2] * q),
        sums[3] + (a[3] * p - b[3] * q),
    )


@inner_kernel
def _union(a: Extent, b: Extent) -> Extent:
    return min(a[0], b[0]), min(a[1], b[1]), max(a[2], b[2]), max(a[3], b[3])
