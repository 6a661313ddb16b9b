"""The start region of an imported map, and the preservation of door widths."""

import json
from pathlib import Path

import numpy as np
import pytest
import shapely
from helpers import DATA, create_wall_geometry
from PIL import Image, ImageDraw

import evobot
from evobot.geometry.sampling import sample_arena
from evobot.importers import import_world

MAPS = DATA / "maps"


def import_fixture(file, width=None, **options):
    """Import `file`, and return the world's data, 300 (x, y) starts and the report."""
    report = import_world(Path(file), Path("out.json"), width, force=True, **options)
    starts = sample_arena(evobot.load_world("out.json"), np.random.default_rng(0), 300).robot[:, 0, :2]
    return json.loads(Path("out.json").read_bytes()), starts, report


def measure_gap(data, x, y):
    """Return the width in centimetres of the gap centred on (`x`, `y`) in the world `data`."""
    return 2 * create_wall_geometry(data).distance(shapely.Point(x, y))


def is_within(starts, left, bottom, right, top):
    return shapely.contains_xy(shapely.box(left, bottom, right, top), *starts.T)


def write_ros_map(picture, origin):
    picture.save("map.png")
    Path("map.yaml").write_text(f"image: map.png\nresolution: 0.05\norigin: {list(origin)}", encoding="utf-8")
    return "map.yaml"


def draw_house(door=0):
    """Draw a 2,000 cm page whose interior spans 520 to 1,480 cm. A wall at x = 1,000 has a 100 cm door."""
    image = Image.new("L", (400, 400), 255)
    painter = ImageDraw.Draw(image)
    painter.rectangle((100, 100, 299, 299), outline=0, width=4)
    painter.rectangle((198, 100, 201, 299), 0)
    painter.rectangle((198, 190, 201, 209), 255)
    if door:
        painter.rectangle((140, 296, 139 + door, 299), 255)
    return image, painter


def test_ros_map_margin_does_not_affect_import():
    cropped, margin = (import_fixture(MAPS / f"door-{name}.yaml")[0] for name in ("cropped", "margin"))
    assert cropped["size"] == margin["size"] == [5 * (140 + 4), 5 * (80 + 4)]
    assert cropped["walls"] == margin["walls"]
    assert measure_gap(margin, 362.5, 210) == pytest.approx(50)


def test_gap_in_outer_wall_is_closed():
    data, starts, _ = import_fixture(MAPS / "cracked-house.png", 1000)
    assert is_within(starts, 245, 240, 760, 755).all()
    assert create_wall_geometry(data).contains(shapely.Point(500, 218))  # just outside the crack


@pytest.mark.parametrize(
    ("origin", "inside", "reason", "radii"),
    [
        (None, None, "origin", (155, 245)),  # half a metre outside the outer wall
        ((-3, -5, 0), None, "origin", (155, 245)),
        (None, (3, 0), "option", (0, 145)),
        ((5, -3, np.pi / 2), None, "origin", (155, 245)),  # without the yaw, the origin is off the map
        ((-5, -5, 0), None, "origin", (0, 145)),
        ((-2.55, -5, 0), None, "origin", (155, 245)),  # in the outer wall
        ((-1, -1, 0), None, "largest", (155, 245)),  # in the margin
        ((0, 0, 0), None, "largest", (155, 245)),
        ((90, 90, 0), None, "largest", (155, 245)),
    ],
)
def test_race_track_import_selects_origin_region(origin, inside, reason, radii):
    """The track is from 155 to 245 cm from the image's centre, which is at (3, 0) m in the file's own frame."""
    file = MAPS / "ring-track.yaml"
    if origin:
        with Image.open(MAPS / "ring-track.png") as image:
            file = write_ros_map(image, origin)
    data, starts, report = import_fixture(file, inside=inside)
    distances = np.linalg.norm(starts - np.divide(data["size"], 2), axis=1)
    assert report.interior.reason == reason
    assert radii[0] < distances.min() and distances.max() < radii[1]


@pytest.mark.parametrize(
    ("origin", "reason", "area"),
    [
        ((-2, -2, 0), "origin", 2.8 * 3.8),
        ((0, 0, 0), "largest", 5.8 * 3.8),
        ((-12.25, -1.25, 0), "largest", 5.8 * 3.8),  # in the cupboard
        ((-13, -8, 0), "largest", 5.8 * 3.8),  # in unknown space
        ((-2, -0.8, 0), "origin", 2.8 * 3.8),  # in unknown space, 20 cm from the small room
    ],
)
def test_origin_selects_room_unless_region_is_too_small(origin, reason, area):
    """The rooms are 3 x 4 and 6 x 4 m. The robot's centre has a wall clearance of 10 cm."""
    image = Image.new("L", (300, 200), 205)
    for room in ((20, 100, 80, 180), (82, 100, 202, 180), (240, 170, 250, 180)):
        image.paste(254, room)
    _, starts, report = import_fixture(write_ros_map(image, origin))
    assert (report.interior.reason, report.interior.region.area) == (reason, pytest.approx(area, abs=0.02))
    assert np.ptp(starts[:, 0]) == pytest.approx(100 * area / 3.8, abs=20)


@pytest.mark.parametrize("door", [0, 2, 3, 18, 50])
@pytest.mark.parametrize("extra", ["none", "annotations", "thin frame", "thick frame", "double lines", "noise"])
def test_starts_cover_building_interior_for_any_surroundings(door, extra):
    image, painter = draw_house(door)
    if extra == "annotations":
        painter.line([(100, 305), (100, 315), (299, 315), (299, 305)], 0)
        painter.text((20, 20), "GROUND FLOOR 1:100", 0)
    elif "frame" in extra:
        painter.rectangle((5, 5, 394, 394), outline=0, width=1 if "thin" in extra else 4)
    elif extra == "double lines":
        painter.rectangle((101, 101, 298, 298), outline=255, width=2)
    name = "plan.jpg" if extra == "noise" else "plan.png"
    image.save(name, quality=30)
    data, starts, _ = import_fixture(name, 2000)
    assert is_within(starts, 500, 500, 1500, 1500).all()
    assert 0.4 < (starts[:, 0] < 1000).mean() < 0.6
    assert measure_gap(data, 1000, 1000) == pytest.approx(100, abs=5)


def test_origin_in_free_margin_is_ignored():
    data, _, report = import_fixture(write_ros_map(draw_house(door=18)[0], (-1, -1, 0)))
    assert report.interior.reason == "largest"
    assert data["size"] == pytest.approx([980, 1000], abs=1)


def test_isolated_obstacles_are_not_classified_as_building():
    image = Image.new("L", (200, 200), 255)
    for x, y in ((20, 20), (140, 30), (80, 140)):
        ImageDraw.Draw(image).rectangle((x, y, x + 35, y + 35), outline=0)
    image.save("plan.png")
    _, starts, report = import_fixture("plan.png", 1000)
    assert np.ptp(starts, axis=0).min() > 900 and not report.omissions


def test_room_with_hollow_box_is_not_classified_as_frame():
    image = Image.new("L", (200, 200), 255)
    for box in ((5, 5, 194, 194), (55, 55, 144, 144)):
        ImageDraw.Draw(image).rectangle(box, outline=0, width=2)
    image.save("plan.png")
    assert not is_within(import_fixture("plan.png", 1000)[1], 275, 275, 725, 725).any()


def test_inside_option_selects_exterior_region():
    draw_house()[0].save("plan.png")
    assert not is_within(import_fixture("plan.png", 2000, inside=(100, 100))[1], 500, 500, 1500, 1500).any()


def test_min_wall_removes_thin_door_line():
    image, painter = draw_house()
    painter.line([(200, 190), (200, 210)], 0)
    image.save("plan.png")
    _, starts, report = import_fixture("plan.png", 2000)
    assert len(report.interior.others) == 1 and np.ptp(starts[:, 0]) < 600
    assert "--min-wall" in report.omissions[-1]
    data, starts, report = import_fixture("plan.png", 2000, min_wall=15)
    assert not report.interior.others and np.ptp(starts[:, 0]) > 900
    assert measure_gap(data, 1000, 1000) == pytest.approx(100)


def test_large_image_preserves_door_width_within_one_pixel():
    image = Image.new("L", (4001, 2000), 255)
    image.paste(0, (2000, 0, 2002, 2000))
    image.paste(255, (2000, 981, 2002, 1018))
    image.save("plan.png")
    assert measure_gap(import_fixture("plan.png", 4001)[0], 2001, 1000.5) == pytest.approx(37)


def test_thin_diagonal_wall_has_no_gaps():
    image = Image.new("L", (50, 50), 255)
    ImageDraw.Draw(image).polygon([(25, 2), (47, 24), (25, 46), (3, 24)], outline=0)
    image.save("plan.png")
    starts = import_fixture("plan.png", 2500)[1]
    assert np.abs(starts - 1275).sum(axis=1).max() < 22 * 50


def test_import_reports_selected_region_and_accepts_override(cli):
    status, output, _ = cli("import", MAPS / "ring-track.yaml", "a.json")
    assert status == 0 and "the origin of the map's frame" in output and "--inside X,Y" in output
    inside = json.loads(cli("import", MAPS / "ring-track.yaml", "b.json", "--json")[1])["inside"]
    assert inside["area"] == pytest.approx(np.pi * (2.33**2 - 1.63**2), rel=0.05)
    (infield,) = inside["others"]
    assert infield["point"] == pytest.approx([3, 0], abs=0.3)
    point = "{},{}".format(*infield["point"])
    other = json.loads(cli("import", MAPS / "ring-track.yaml", "c.json", "--inside", point, "--json")[1])["inside"]
    assert (other["reason"], other["area"]) == ("option", infield["area"])


@pytest.mark.parametrize(
    ("option", "value", "message"),
    [
        ("--inside", "3", "two numbers"),
        ("--inside", "nan,0", "two numbers"),
        ("--inside", "-90,90", "cm from that point"),
        ("--min-wall", "5", "apply only to images"),
    ],
)
def test_invalid_import_option_raises_error(cli, option, value, message):
    status, _, stderr = cli("import", MAPS / "ring-track.yaml", "out.json", option, value)
    assert status and message in stderr and not Path("out.json").exists()
