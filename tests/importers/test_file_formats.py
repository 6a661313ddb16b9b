"""Import of aitk worlds, ROS maps and images. test_interior_region.py covers the start region."""

import contextlib
import json
from pathlib import Path

import numpy as np
import pytest
import shapely
from fuzzing import corrupt_value, mutate_world
from helpers import SHORT_RUN_OVERRIDES, create_wall_geometry
from PIL import Image, ImageDraw, ImageOps

import evobot
from evobot import InputError
from evobot.geometry.sampling import sample_arena
from evobot.importers import import_world

AITK = {
    "width": 200,
    "height": 100,
    "ground_image_filename": "grass.png",
    "walls": [
        {"p1": {"x": 120, "y": 0}, "p2": {"x": 110, "y": 40}, "color": "#112233FF"},
        {"p1": {"x": 10, "y": 90}, "p2": {"x": 60, "y": 80}, "wtype": "line"},
    ],
    "bulbs": [{"x": 180, "y": 20, "brightness": 30}],
    "food": [{"x": 160, "y": 70, "standard_deviation": 15}, {"x": 5, "y": 5, "state": "off"}],
    "robots": [
        {
            "x": 40,
            "y": 30,
            "a": 0,
            "vx_max": 3,
            "devices": [
                {"class": "RangeSensor", "position": [8, 0], "max": 100, "width": 0},
                {"class": "RangeSensor", "position": [0, -8], "a": 90, "max": 100, "width": 0},
                {"class": "RangeSensor", "position": [5, 6], "a": -90, "max": 100, "width": 0},
                {"class": "Camera"},
                {"class": "LightSensor"},
            ],
        },
        {"x": 150, "y": 50},
    ],
}
ROS = "image: plan.pgm\nresolution: 0.05\norigin: [-1, -2, 0]\nnegate: {negate}\nfree_thresh: 0.25\n"


def import_fixture(name, width=None):
    left_out = import_world(Path(name), Path("out.json"), width, force=True).omissions
    assert np.isfinite(evobot.evolve("out.json", changes=SHORT_RUN_OVERRIDES).fitness)
    return json.loads(Path("out.json").read_text(encoding="utf-8")), left_out


def draw_floor_plan(outside, floor=254):
    """Draw an L-shaped room with a thin outer wall, and a pillar near its top left."""
    image = Image.new("L", (100, 80), outside)
    painter = ImageDraw.Draw(image)
    painter.polygon([(10, 10), (50, 10), (50, 40), (90, 40), (90, 70), (10, 70)], floor, 0)
    painter.rectangle((20, 20, 27, 27), 0)
    return image


def test_aitk_import_preserves_orientation_and_lists_omissions():
    Path("in.json").write_text(json.dumps(AITK), encoding="utf-8")
    data, left_out = import_fixture("in.json")
    assert data["walls"][0] == {"type": "box", "center": [115, 80], "size": [10, 40], "color": "#112233"}
    first = data["teams"][0]
    assert (first["starts"], data["lights"][0]["center"], first["robot"]["max_speed"]) == ([[40, 70, 0]], [180, 80], 30)
    line_y = 10 + 10 * (45 - 10) / 50
    assert 100 * evobot.sense("out.json", first["starts"])[0, :3] == pytest.approx(
        [110 - 48, 30 - 8, 64 - line_y], abs=1e-3
    )
    assert [word in " ".join(left_out) for word in ("ground_image_filename", "food[1]", "camera")] == [True] * 3
    assert len(data["teams"]) == 2


def test_identical_aitk_robots_share_controller():
    robots = [{"x": x, "y": 30, "devices": [{"class": "RangeSensor"}]} for x in (20, 50)]
    Path("in.json").write_text(json.dumps({"width": 100, "height": 100, "robots": robots}), encoding="utf-8")
    data, _ = import_fixture("in.json")
    assert (data["robot"]["count"], data["starts"]) == (2, [[[20, 70, 0], [50, 70, 0]]])
    assert 20 * evobot.sense("out.json", data["starts"])[0, :, 0] == pytest.approx([50 - 7.5 - 28, 20], abs=0.01)


def test_every_aitk_key_is_optional():
    Path("in.json").write_text("{}", encoding="utf-8")
    assert import_fixture("in.json")[0]["size"] == [500, 250]


@pytest.mark.filterwarnings("ignore::evobot.validation.emit.WorldWarning")
def test_aitk_range_sensors_use_aitk_defaults():
    devices = [{"class": "RangeSensor"}, {"class": "RangeSensor", "position": [0, 0]}, {"class": "SmellSensor"}]
    world = {"width": 100, "height": 100, "robots": [{"x": 85, "y": 50, "devices": devices}]}
    Path("in.json").write_text(json.dumps(world), encoding="utf-8")
    data, left_out = import_fixture("in.json")
    sensors = data["robot"]["sensors"]
    assert [sensor["position"] for sensor in sensors] == [[8, 0], [0, 0], [0, 0]]
    assert (sensors[0]["width"], left_out) == (1, [])
    # The wall is 15 cm ahead of the centre, and each sees 20 cm.
    assert evobot.sense("out.json", data["starts"])[0, :2] == pytest.approx([7 / 20, 15 / 20], abs=1e-4)


@pytest.mark.filterwarnings("ignore::evobot.validation.emit.WorldWarning")
def test_dropped_aitk_keys_are_listed_at_every_level():
    devices = [
        {"class": "LightSensor", "color_sensitivity": "red", "name": "eye"},
        {"class": "LightSensor", "color_sensitivity": None, "max": 5},
        {"class": "Compass", "position": [3, 0]},
    ]
    world = {
        "walls": [{"p1": {"x": 1, "y": 1, "z": 4}, "p2": {"x": 9, "y": 9}, "soft": True}],
        "bulbs": [{"x": 90, "y": 90, "z": 1, "name": "lamp", "state": "off"}],
        "food": [{"x": 50, "y": 90, "calories": 3}],
        "beacon": {"x": 200, "y": 90, "z": 1, "range": 40},
        "robots": [{"x": 50, "y": 50, "name": "Red", "vx": 0, "tvx": 2, "vy_max": 2, "devices": devices}],
    }
    Path("in.json").write_text(json.dumps(world), encoding="utf-8")
    assert {line.replace(":", ",").split(",")[0] for line in import_fixture("in.json")[1]} == {
        *("walls[0].soft", "walls[0].p1.z", "bulbs[0].state", "food[0].calories", "beacon.range"),
        *("robots[0].tvx", "robots[0].vy_max", "robots[0].devices[0].color_sensitivity"),
        *("robots[0].devices[1].max", "robots[0].devices[2].position"),
    }


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("negate", "mode: Trinary\nnegate"),
        ("negate", "mode:\nnegate"),
        *((", 0]", f", {yaw}]") for yaw in ("-nan", "nan", ".NaN", "-nan(ind)")),
        ("0.05", "5e-2"),
        (": ", ":\u00a0"),
        ("negate: 0", "Negate:\tFalse"),
        ("image", "%YAML:1.0\n---\nimage"),
        ("plan.pgm", "/home/someone/maps/plan.pgm"),
        ("plan.pgm", "C:\\maps\\plan.pgm"),
    ],
)
def test_yaml_format_variants_import_identically(old, new):
    draw_floor_plan(205).save("plan.pgm")
    for name, text in (("a", ROS.format(negate=0)), ("b", ROS.format(negate=0).replace(old, new))):
        Path("map.yaml").write_text(text, encoding="utf-8")
        import_world(Path("map.yaml"), Path(f"{name}.json"))
    assert Path("a.json").read_bytes() == Path("b.json").read_bytes()


@pytest.mark.parametrize(
    ("mode", "floor", "patch", "is_solid", "listed"),
    [
        ("trinary", 254, (255, 255, 60), True, "colour"),  # its mean of 190 is 25% occupied; its luma, 233, is 9%
        ("trinary", 254, (255, 160, 255), False, "colour"),  # a mean of 223 is 13%; its luma, 199, is 22%
        ("trinary", 254, (255, 0, 0), True, None),
        ("trinary", 254, (254, 254, 254, 200), True, "alpha"),
        ("scale", 254, (254, 254, 254, 254), True, None),
        ("scale", 254, (150, 150, 150), True, "partial occupancy"),
        ("raw", 0, (10, 10, 10), False, "partial occupancy"),
        ("raw", 0, (100, 100, 100), True, None),
        ("raw", 0, (255, 255, 255), True, None),
    ],
)
def test_ros_pixel_classification_matches_nav2(mode, floor, patch, is_solid, listed):
    image = Image.new("RGBA"[: len(patch)], (40, 40), (floor,) * 3)
    image.paste(patch, (15, 15, 25, 25))
    image.save("map.png")
    Path("map.yaml").write_text(f"image: map.png\nresolution: 0.05\nmode: {mode}", encoding="utf-8")
    left_out = import_world(Path("map.yaml"), Path("out.json")).omissions
    data = json.loads(Path("out.json").read_bytes())
    assert create_wall_geometry(data).intersects(shapely.Point(110, 110)) == is_solid
    assert [line.startswith("100 pixels") and listed in line for line in left_out] == [True] * bool(listed)


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        *(("a.yaml", text, "a ROS map was expected") for text in ("name: ci\non: push", "", "- 1", "a: [", "words")),
        ("a.yaml", "image: nginx", "a ROS map was expected.*no 'resolution'"),
        ("a.yaml", "image: a.pgm\nimage: b.pgm", "line 2: image is given twice"),
        ("a.yaml", "image: a.pgm\nresolution: 1\norigin: [nan, 0, 0]", r"origin\[0\]"),
        *(("a.json", text, "an aitk world was expected") for text in ('{"name": "app"}', "[1]")),
    ],
)
def test_wrong_file_type_error_names_expected_format(name, text, message):
    Path(name).write_text(text, encoding="utf-8")
    with pytest.raises(InputError, match=message):
        import_world(Path(name), Path("out.json"))


@pytest.mark.parametrize("negate", [0, 1])
def test_ros_map_confines_robot_to_mapped_region(negate):
    draw_floor_plan(205).point(lambda grey: 255 - grey if negate else grey).save("plan.pgm")
    Path("map.yaml").write_text(ROS.format(negate=negate), encoding="utf-8")
    data, _ = import_fixture("map.yaml")
    assert data["size"] == [5 * 83, 5 * 63] and "(-0.550, -1.600) m" in data["description"]
    solid = shapely.intersects(create_wall_geometry(data), shapely.points([(75, 240), (75, 60), (330, 250), (330, 60)]))
    assert solid.tolist() == [True, False, True, False]
    assert sum(len(wall["points"]) for wall in data["walls"]) < 30
    starts = sample_arena(evobot.load_world("out.json"), np.random.default_rng(0), 200).robot[:, 0]
    assert not ((starts[:, 0] > 205) & (starts[:, 1] > 155)).any()


@pytest.mark.parametrize("form", ["png", "jpg", "transparent", "16 bits", "large", "turned", "blueprint", "chalk"])
def test_image_format_variants_import_identically(form):
    image, name, options = draw_floor_plan(255, 255), "plan.jpg" if form in ("jpg", "turned") else "plan.png", {}
    if form == "transparent":
        image = Image.merge("LA", [Image.new("L", image.size), image.point(lambda grey: 255 - grey)])
    elif form == "blueprint":
        image = ImageOps.colorize(image, "white", "navy")
    elif form == "chalk":
        image = Image.merge("LA", [Image.new("L", image.size, 255), ImageOps.invert(image)])
    elif form == "16 bits":
        image = Image.fromarray(np.asarray(image).astype("u2") * 200 + 3000)
    elif form == "large":
        image = image.resize((3000, 2400), Image.Resampling.NEAREST)
    elif form == "turned":
        image, options["exif"] = image.rotate(180), Image.Exif()
        options["exif"][0x0112] = 3
    image.save(name, **options)
    data, left_out = import_fixture(name, 400)
    assert data["size"] == [400, 320] and "outside the outer walls" in left_out[0]
    assert shapely.intersects(
        create_wall_geometry(data), shapely.points([(96, 224), (96, 96), (300, 250), (300, 96)])
    ).tolist() == [True, False, True, False]


@pytest.mark.parametrize(
    ("name", "width", "message"),
    [
        ("plan.png", None, "requires --width"),
        ("plan.png", -3, "--width must be"),
        ("plan.png", 2, "too small for a robot"),
        ("map.yaml", None, "cannot read the picture .*plan.pgm"),
        ("map.yaml", 100, "defines its own size"),
        ("ours.json", None, "evobot world already"),
        ("noise.png", 500, "fine detail"),
    ],
)
def test_unsupported_input_raises_error(name, width, message):
    draw_floor_plan(255).save("plan.png")
    Image.fromarray(np.random.default_rng(0).integers(256, size=(1000, 1000), dtype="u1")).save("noise.png")
    Path("map.yaml").write_text(ROS.format(negate=0), encoding="utf-8")
    Path("ours.json").write_text('{"size": [99, 99]}', encoding="utf-8")
    with pytest.raises(InputError, match=message):
        import_world(Path(name), Path("out.json"), width)
    assert not Path("out.json").exists()


def test_mutated_files_import_or_raise_input_error():
    rng, accepted = np.random.default_rng(0), 0
    draw_floor_plan(205).save("plan.pgm")
    draw_floor_plan(255).save("plan.png")
    ros = json.dumps({"image": "plan.pgm", "resolution": 0.05, "origin": [0, 0, 0], "negate": 0, "free_thresh": 0.2})
    for _ in range(100):
        files = {"a.json": mutate_world(rng, json.dumps(AITK)), "a.yaml": mutate_world(rng, ros)}
        files |= {f"a.{kind}": corrupt_value(rng, Path(f"plan.{kind}").read_bytes()) for kind in ("png", "pgm")}
        for name, content in files.items():
            Path(name).write_bytes(content)
            with contextlib.suppress(InputError):
                import_world(Path(name), Path("out.json"), 400 if name.startswith("a.p") else None, force=True)
                accepted += bool(evobot.load_world("out.json"))
    assert 60 < accepted < 360
