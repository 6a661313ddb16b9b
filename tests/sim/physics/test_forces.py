"""Pushing, friction and restitution, compared with a reference Pymunk simulation and with analytic values."""

import math

import numpy as np
import pymunk
import pytest
from contact_helpers import NO_END, ROOM, TRAPS
from helpers import DISC, build_commands, run_commands, sample_commands

import evobot


def simulate_reference_push(offset, mass, steps):
    """Simulate a push in Pymunk with small steps, with force-limited joints for floor friction and motors."""
    space, motors = pymunk.Space(), pymunk.Body(body_type=pymunk.Body.KINEMATIC)
    space.collision_slop = 0.02
    robot, box = (
        pymunk.Body(1, pymunk.moment_for_box(1, (15, 13.34))),
        pymunk.Body(mass, pymunk.moment_for_box(mass, (14, 14))),
    )
    robot.position, box.position = (30, 100), (55, 100 + offset)
    shapes = pymunk.Poly.create_box(robot, (15, 13.34)), pymunk.Poly.create_box(box, (14, 14))
    shapes[0].friction, shapes[1].friction = 0.3, 0.5
    space.add(motors, robot, box, *shapes)
    drag = 0.4 * mass * 981
    for anchor, body, force, torque in (
        (motors, robot, 400, 400 * 6.67),
        (space.static_body, box, drag, drag * 0.3826 * 14),
    ):
        for joint, limit in (
            (pymunk.PivotJoint(anchor, body, (0, 0), (0, 0)), force),
            (pymunk.GearJoint(anchor, body, 0, 1), torque),
        ):
            joint.max_bias, joint.max_force = 0, limit
            space.add(joint)
    for step, turn in enumerate(steps):
        motors.angular_velocity = math.radians(162 * turn)
        motors.velocity = pymunk.Vec2d(min(2 * step + 2, 20), 0).rotated(robot.angle + 0.1 * motors.angular_velocity)
        for _ in range(50):
            space.step(0.002)
    return *box.position, math.degrees(box.angle)


def measure_push_error(offset, mass, turn):
    """Return the error of the box's final pose relative to the reference, in centimetres and in degrees."""
    box = {"type": "box", "size": [14, 14], "center": [55, 100 + offset], "mass": mass}
    _, recording = run_commands(
        {"size": [200, 200], "starts": [[30, 100, 0]], "objects": [box], "episode": NO_END},
        build_commands(([1, 0], 15), ([1, turn], 30)),
    )
    x, y, angle = simulate_reference_push(offset, mass, [0] * 15 + [turn] * 30)
    return math.dist(recording.poses[0, -1, 1, :2], (x, y)), abs(recording.poses[0, -1, 1, 2] - angle)


@pytest.mark.parametrize(
    ("offset", "mass", "turn"), [(0, 0.2, 0), (4, 0.2, 0), (0, 0.2, 0.05), (-3, 0.6, -0.04), (9, 0.2, 0), (0, 1.5, 0)]
)
def test_pushed_box_pose_matches_plain_pymunk(offset, mass, turn):
    distance, degrees = measure_push_error(offset, mass, turn)
    assert distance < 1
    assert degrees < 4


def test_random_pushes_match_plain_pymunk_within_tolerance():
    rng = np.random.default_rng(0)
    misses = [measure_push_error(*case)[0] for case in rng.uniform((-8, 0.1, -0.06), (8, 1.5, 0.06), (60, 3)).tolist()]
    assert np.median(misses) < 0.2
    assert max(misses) < 1.2


def test_pushes_of_light_boxes_round_bends_match_plain_pymunk():
    cases = np.random.default_rng(1).uniform((-8, 0.05, -0.1), (8, 0.25, 0.1), (40, 3)).tolist()
    errors = [measure_push_error(*case)[0] for case in cases]
    assert np.median(errors) < 0.4
    assert max(errors) < 4


@pytest.mark.parametrize("radius", [1, 7])
def test_steady_push_keeps_a_bounded_overlap(radius):
    """The overlap settles at 30% of the penetration limit, which is 12% of the thinner half thickness or 0.4 cm."""
    disc = {"type": "circle", "radius": radius, "center": [55, 100], "mass": 0.1}
    world = {"size": [300, 200], "starts": [[30, 100, 0]], "objects": [disc], "episode": NO_END}
    _, recording = run_commands(world, build_commands(([1, 0], 60)))
    overlaps = 7.5 + radius - (recording.poses[0, 40:, 1, 0] - recording.poses[0, 40:, 0, 0])
    assert overlaps == pytest.approx(0.3 * min(0.4, 0.12 * radius), abs=0.021)


@pytest.mark.parametrize("force", [4, 100, 1000])
def test_jammed_bodies_keep_bounded_velocity(force):
    """With zero restitution and a robot at 20 cm/s, an ejected ball reaches at most about twice that speed."""
    data = {
        "size": [60, 60],
        "robot": {"motor_force": force},
        "objects": [{"type": "circle", "radius": 3, "count": 4}],
        "movers": [{"type": "box", "size": [8, 20], "path": [[5, 45], [55, 45]]}],
        "episode": NO_END,
    }
    _, recording = run_commands(data, [build_commands(([1, turn], 200))[0] for turn in np.linspace(-0.3, 0.3, 256)])
    assert np.hypot(*np.diff(recording.poses[:, :, 1:5, :2], axis=1).T).max() / 0.1 < 60


def test_ball_follows_floor_friction_and_restitution():
    ball = {"type": "circle", "radius": 4, "center": [40, 50], "mass": 0.01, "floor_friction": 0.005, "bounce": 0.5}
    _, recording = run_commands(
        ROOM | {"starts": [[15, 50, 0]], "objects": [ball]}, build_commands(([1, 0], 13), ([0, 0], 37))
    )
    speeds = np.diff(recording.poses[0, :, 1, 0]) * 10
    rebound = np.flatnonzero(speeds < 0)[0]
    assert speeds.max() == pytest.approx(30, abs=1.5)  # 20 x (1 + bounce)
    assert np.diff(speeds[16 : rebound - 2]) == pytest.approx(-0.005 * 981 * 0.1, abs=0.01)
    assert speeds[rebound + 1] == pytest.approx(-0.5 * speeds[rebound - 2], abs=1.7)


def test_make_space_returns_standard_pymunk_space():
    space = evobot.make_space(ROOM | {"objects": [{"type": "box", "size": [10, 10], "center": [70, 50]}]})
    robot, box, motors = space.bodies
    motors.velocity = (20, 0)
    for _ in range(400):
        space.step(0.01)
    assert (*robot.position, *box.position) == pytest.approx((82.5, 50, 95, 50), abs=0.3)


@pytest.mark.parametrize("angle", [10, 20, 30, 45, 60])
@pytest.mark.parametrize("robot", [{}, {"body": DISC}, {"model": "e-puck"}, {"friction": 0}])
def test_wall_sliding_matches_make_space(angle, robot):
    data = {"size": [300, 100], "starts": [[30, 14, -angle]], "robot": robot | {"ramp_seconds": 0}, "episode": NO_END}
    simulation, recording = run_commands(data, build_commands(([1, 0], 60)))
    space = evobot.make_space(data)
    body, motors = space.bodies
    for step in range(600):
        if step % 10 == 0:
            motors.velocity = pymunk.Vec2d(simulation.world.robot.max_speed, 0).rotated(body.angle)
        space.step(0.01)
    x, y, heading = recording.poses[0, -1, 0]
    assert simulation.measures["touched"] and math.dist((x, y), body.position) < 2
    assert heading == pytest.approx(math.degrees(body.angle), abs=3)


def test_copied_space_uses_its_own_motors():
    space = evobot.make_space(ROOM)
    copied = space.copy()
    list(copied.bodies)[-1].velocity = (10, 0)
    for one in (space, copied) * 100:
        one.step(0.01)
    assert [next(iter(one.bodies)).position.x for one in (space, copied)] == pytest.approx([50, 60], abs=0.2)


NEXT_ROOM = {
    "a small ball at rest": {"objects": [{"type": "circle", "radius": 0.5, "center": [150, 50]}]},
    "a box against the wall": {"objects": [{"type": "box", "size": [10, 90], "center": [105, 50], "mass": 0.01}]},
    "a large box": {"objects": [{"type": "box", "size": [190, 90], "center": [200, 50]}]},
    "a fast mover": {"movers": [{"type": "circle", "radius": 1, "path": [[101, 5], [101, 95]], "speed": 900}]},
    "a mover that jams balls": {
        "objects": [{"type": "circle", "radius": 2, "center": [110, 40 + 5 * i], "bounce": 0.9} for i in range(5)],
        "movers": [{"type": "box", "size": [6, 18], "path": [[140, 50], [103.5, 50]], "speed": 45}],
    },
}


@pytest.mark.parametrize("added", NEXT_ROOM.values(), ids=NEXT_ROOM)
@pytest.mark.parametrize("robot", [{}, {"body": DISC, "max_speed": 150, "noise": 0.1}])
@pytest.mark.parametrize("objects", [[], [{"type": "box", "size": [12, 12], "center": [30, 50]}]])
def test_unreachable_bodies_leave_poses_bit_identical(added, robot, objects):
    data = {"size": [300, 100], "walls": [{"type": "line", "points": [[100, 0], [100, 100]]}, *TRAPS[2:]]}
    data |= {"objects": objects, "robot": robot, "episode": NO_END, "starts": {"within": [[50, 20], [90, 70]]}}
    commands = sample_commands(np.random.default_rng(0), 48, 150)
    simulation, single = run_commands(data, commands)
    _, beside = run_commands(data | added | {"objects": objects + added.get("objects", [])}, commands)
    assert simulation.measures["touched_wall"].mean() > 0.5
    assert (beside.poses[:, :, : 1 + len(objects)] == single.poses).all()


def test_static_friction_prevents_creep():
    def simulate_slide(degrees):
        robot = {"body": DISC, "friction": 0, "ramp_seconds": 0}
        poses = run_commands(ROOM | {"starts": [[90, 50, degrees]], "robot": robot}, build_commands(([1, 0], 60)))[
            1
        ].poses[0, :, 0]
        return poses[60, 1] - poses[10, 1]

    assert simulate_slide(0.25) == 0  # its unconstrained speed is 0.87 mm/s
    assert simulate_slide(0.35) == pytest.approx(5 * 20 * math.sin(math.radians(0.35)))


def test_side_friction_is_proportional_to_normal_force():
    def measure_speed(friction):
        robot = {"body": DISC, "friction": friction, "ramp_seconds": 0}
        poses = run_commands(ROOM | {"starts": [[20, 8.01, -45]], "robot": robot}, build_commands(([1, 0], 2)))[
            1
        ].poses[0, :, 0]
        return (poses[2, 0] - poses[1, 0]) * 10, math.radians(poses[1, 2])

    for friction in (0, 0.2):
        along, heading = measure_speed(friction)
        assert along == pytest.approx(20 * (math.cos(heading) + friction * math.sin(heading)), rel=1e-3)


@pytest.mark.parametrize(("mass", "moves"), [(0.98, True), (1.06, False)])
def test_motor_force_limits_pushing_against_floor_friction(mass, moves):
    box = {"type": "box", "size": [10, 10], "center": [63, 50], "mass": mass}  # 4 N slides 1.019 kg
    poses = run_commands(ROOM | {"objects": [box]}, build_commands(([0.3, 0], 40)))[1].poses[0, :, 1]
    assert (poses[40, 0] - poses[30, 0] > 5, poses[40, 0] - poses[30, 0] < 0.01) == (moves, not moves)


def test_floor_friction_stops_rotation():
    bar = {"type": "box", "size": [3, 40], "center": [60, 67], "floor_friction": 0.01}
    angles = run_commands(
        ROOM | {"objects": [bar], "starts": [[30, 50, 0]]}, build_commands(([1, 0], 17), ([-1, 0], 60))
    )[1].poses[0, :, 1, 2]
    assert angles[-1] == angles[-10] > 10


def test_robot_has_no_restitution_against_wall():
    _, recording = run_commands(ROOM | {"robot": {"max_speed": 300, "ramp_seconds": 0}}, build_commands(([1, 0], 4)))
    assert recording.poses[0, 2:, 0, 0] == pytest.approx(92.5, abs=0.05)
