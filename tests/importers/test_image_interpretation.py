"""Common images and maps give the correct free space, or an error that names the cause and the option."""

import json
import math
import re
import shlex
from pathlib import Path

import numpy as np
import pytest
import shapely
from drawings import (
    ASPHALT,
    GRASS,
    add_shading,
    add_title,
    create_page,
    draw_door_swing,
    draw_hall,
    draw_house,
    draw_sheet,
    draw_track,
)
from helpers import DATA, create_wall_geometry
from PIL import Image, ImageDraw, ImageFont, ImageOps

MAPS = DATA / "maps"
TRANSPARENT = (0, 0, 0, 0)
# Areas are in square metres, for the centre of a robot of radius 10 cm.
TRACK_AREA = (5.2 * 3.2 - (4 - math.pi) * 1.3**2) - (4.2 * 2.2 - (4 - math.pi) * 0.8**2)
HOUSE_AREA = 5.48 * 3.88 - 0.36 * 2.86


@pytest.fixture
def run_import(cli):
    """Return a function that imports a file or an image, and returns the status, the JSON output and the notes."""

    def run(source, *options):
        if isinstance(source, Image.Image):
            source.save("picture.png")
            source = "picture.png"
        status, output, stderr = cli("import", source, "out.json", "--json", "--force", *options)
        return status, json.loads(output) if status == 0 else None, stderr

    return run


def is_floor(x, y):
    return not create_wall_geometry(json.loads(Path("out.json").read_bytes())).intersects(shapely.Point(x, y))


def get_suggested_option(notes):
    """Return the first option that `notes` tells the user to add, as arguments."""
    return shlex.split(re.search(r"[Aa]dd (--[a-z-]+ [\w,.]*\w)", notes)[1])


def write_map(image, resolution=0.05, origin=(0, 0, 0), name="map.png"):
    image.save(name)
    Path("map.yaml").write_text(f"image: {name}\nresolution: {resolution}\norigin: {list(origin)}", encoding="utf-8")
    return "map.yaml"


def test_outer_wall_of_hall_is_not_frame(run_import):
    _, report, _ = run_import(MAPS / "hall-racks.png", "--width", 1200)
    rack_area = 3 * 10 * 0.32  # each has 10 m of 12 cm wall
    assert report["inside"]["area"] == pytest.approx(11.56 * 7.56 - rack_area, rel=0.01)


@pytest.mark.parametrize(
    ("contents", "wall_width"),
    [
        (["u-racks"], 0),
        (["bay"], 2),
        (["comb"], 6),
        (["hollow racks"], 2),
        (["pallet racks"], 6),
        (["solid racks"], 6),
        (["solid racks"], 0),
        (["office"], 6),
        (["office", "pillars"], 6),
    ],
)
def test_floor_around_obstacles_is_kept(run_import, contents, wall_width):
    _, report, _ = run_import(draw_hall(contents, wall_width), "--width", 1200)
    assert is_floor(80, 720)
    assert report["inside"]["area"] > 45


def test_aisles_of_rack_grid_are_not_rooms(run_import):
    image, painter = create_page()
    for column, row in np.ndindex(6, 3):
        painter.rectangle((80 + 75 * column, 60 + 100 * row, 129 + 75 * column, 139 + 100 * row), "black")
    _, report, _ = run_import(image, "--width", 1200)
    assert report["inside"]["area"] == pytest.approx(11.8 * 7.8 - 18 * 1.2 * 1.8, rel=0.01)


@pytest.mark.parametrize(("line_width", "frame"), [(1, "single"), (7, "double"), (7, "detached")])
def test_frame_is_removed_and_reported(run_import, line_width, frame):
    _, report, stderr = run_import(draw_sheet(line_width, frame), "--width", 1200)
    assert report["inside"]["area"] == pytest.approx(HOUSE_AREA, rel=0.01)
    assert "frame" in stderr
    run_import("picture.png", "--width", 1200, *get_suggested_option(stderr))
    assert is_floor(150, 400)


@pytest.mark.parametrize("name", ["dark-road.png", "start-line.png", "track-on-grass.png"])
def test_dark_road_error_suggests_walls_light(run_import, name):
    status, _, stderr = run_import(MAPS / name, "--width", 600)
    assert status != 0
    assert "--walls light" in stderr


def test_walls_dark_keeps_dark_band_as_wall(run_import):
    _, report, _ = run_import(MAPS / "dark-road.png", "--width", 600, "--walls", "dark")
    assert report["inside"]["point"] == pytest.approx([300, 200], abs=100)


def test_inside_point_in_wall_raises_error(run_import):
    _, _, stderr = run_import(MAPS / "dark-road.png", "--width", 600, "--inside", "300,65")
    assert "is in a wall" in stderr
    assert "--walls light" in stderr


@pytest.mark.parametrize(
    "image",
    [
        pytest.param(draw_track(ASPHALT, GRASS, markings=["chequered", "dashes"]), id="grass"),
        pytest.param(draw_track(page=TRANSPARENT), id="transparent"),
        pytest.param(add_title(draw_track("silver")), id="pale"),
    ],
)
def test_suggested_option_selects_road(run_import, image):
    _, _, stderr = run_import(image, "--width", 600)
    _, report, _ = run_import(image, "--width", 600, *get_suggested_option(stderr))
    assert report["inside"]["area"] == pytest.approx(TRACK_AREA, rel=0.03)


def test_start_line_is_removed_and_reported(run_import):
    _, report, stderr = run_import(MAPS / "start-line.png", "--width", 600, "--walls", "light")
    assert all(is_floor(x, 65) for x in range(270, 330))
    assert report["inside"]["area"] == pytest.approx(TRACK_AREA, rel=0.03)
    run_import(MAPS / "start-line.png", "--width", 600, "--walls", "light", *get_suggested_option(stderr))
    assert not all(is_floor(x, 65) for x in range(270, 330))


def test_markings_are_removed_but_obstacles_are_kept(run_import):
    run_import(draw_track(markings=["line", "sector", "obstacles"]), "--width", 600, "--walls", "light")
    assert is_floor(300, 65)
    assert is_floor(300, 335)
    assert not is_floor(250, 335)
    assert not is_floor(383, 350)


def test_continuous_centre_line_is_removed(run_import):
    image = draw_track()
    ImageDraw.Draw(image).rounded_rectangle((64, 64, 535, 335), 106, outline="white", width=2)
    _, report, _ = run_import(image, "--width", 600, "--walls", "light")
    assert report["inside"]["area"] == pytest.approx(TRACK_AREA, rel=0.03)


def test_wall_between_adjacent_road_sections_is_kept(run_import):
    image, painter = create_page("black")
    angles = np.linspace(0, 2 * np.pi, 200)
    x, y = 300 + 260 * np.cos(angles), 200 + np.sin(angles) * (26 + 330 * np.cos(angles) ** 2)
    painter.line(list(zip(x, y, strict=True)), "white", 36, "curve")
    run_import(image, "--width", 600)
    assert is_floor(300, 226)
    assert not is_floor(300, 200)


def test_outlined_track_is_preferred_to_its_infield(run_import):
    _, report, _ = run_import(draw_track("white", edge="black"), "--width", 600)
    assert is_floor(300, 65)
    assert report["inside"]["reason"] == "loop"


def test_corridor_is_preferred_to_hollow_block(run_import):
    _, report, _ = run_import(MAPS / "grey-background.png", "--width", 2000)
    assert report["inside"]["area"] == pytest.approx(14.6 * 9.6 - 12.2 * 7.2, rel=0.02)


@pytest.mark.parametrize("origin", [(-0.5, -0.5, 0), (-10, -7.5, 0)])
def test_grey_background_of_map_is_unknown(run_import, origin):
    with Image.open(MAPS / "grey-background.png") as image:
        _, report, stderr = run_import(write_map(image, origin=origin))
    assert report["inside"]["area"] == pytest.approx(14.6 * 9.6 - 12.2 * 7.2, rel=0.02)
    assert "background's grey" in stderr


def test_inside_selects_grey_background(run_import):
    _, report, _ = run_import(MAPS / "grey-background.yaml", "--inside", "9.5,7")
    assert report["inside"]["area"] == pytest.approx(11.6 * 6.6, rel=0.02)


def test_map_image_without_its_yaml_keeps_unknown_space_solid(run_import):
    image, painter = create_page((205, 205, 205))
    painter.rectangle((100, 100, 299, 299), (254, 254, 254))
    painter.line([(100, 99), (299, 99)], "black")
    _, report, _ = run_import(image, "--width", 1200)
    assert report["inside"]["area"] == pytest.approx(3.8 * 3.8, rel=0.01)


@pytest.mark.parametrize(
    ("image", "name"),
    [
        pytest.param(draw_house("gray"), "plan.png", id="grey floor"),
        pytest.param(draw_house((60, 90, 200)), "plan.jpg", id="blue floor"),
        pytest.param(add_shading(draw_house()), "plan.jpg", id="photograph"),
        pytest.param(draw_house(TRANSPARENT, (0, 0, 0, 100), TRANSPARENT), "plan.png", id="translucent walls"),
    ],
)
def test_floor_is_detected_at_any_brightness(run_import, image, name):
    image.save(name)
    _, report, _ = run_import(name, "--width", 1200)
    assert report["inside"]["area"] == pytest.approx(HOUSE_AREA, rel=0.01)


@pytest.mark.parametrize(
    ("image", "floor_color"),
    [
        pytest.param(add_title(draw_house(wall="silver")), "ffffff", id="pale walls"),
        pytest.param(draw_house(GRASS, (220, 70, 70), GRASS), "3ca03c", id="equal luma"),
    ],
)
def test_walls_without_contrast_need_floor_color(run_import, image, floor_color):
    status, _, stderr = run_import(image, "--width", 1200)
    assert status != 0
    assert floor_color in stderr
    _, report, _ = run_import(image, "--width", 1200, "--floor-color", floor_color)
    assert report["inside"]["area"] == pytest.approx(HOUSE_AREA, rel=0.01)


def test_colored_areas_are_reported_and_floor_color_selects_them(run_import):
    image = draw_hall([])
    ImageDraw.Draw(image).rectangle((200, 100, 260, 300), "yellow")
    ImageDraw.Draw(image).rectangle((350, 100, 420, 300), "red")
    _, _, stderr = run_import(image, "--width", 1200)
    assert "ffff00" in stderr
    assert "ff0000" in stderr
    run_import(image, "--width", 1200, "--floor-color", "white, #f00")
    assert not is_floor(460, 400)
    assert is_floor(770, 400)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--floor-color", "nocolor"], "not 'nocolor'"),
        (["--floor-color", "red"], "no pixel matches red"),
        (["--floor-color", "white", "--walls", "dark"], "pass only one"),
    ],
)
def test_invalid_floor_color_raises_error(run_import, options, message):
    assert message in run_import(draw_house(), "--width", 1200, *options)[2]


def test_inverted_hall_error_suggests_walls_light(run_import):
    _, _, stderr = run_import(ImageOps.invert(draw_hall(["solid racks"])), "--width", 2400)
    assert "--walls light" in stderr


def test_door_swing_is_removed_but_furniture_is_kept(run_import):
    _, report, _ = run_import(draw_door_swing(2), "--width", 1200)
    assert report["inside"]["area"] > 0.9 * HOUSE_AREA
    assert not is_floor(400, 580)


def create_hall():
    """Return the plan of an empty hall at 1 cm per pixel, and its `ImageDraw`."""
    image = Image.new("L", (1000, 800), 255)
    draw = ImageDraw.Draw(image)
    draw.rectangle((100, 100, 899, 699), outline=0, width=20)
    return image, draw


def measure_wall_area():
    """Return the area in square centimetres of the imported walls inside `create_hall`."""
    walls = shapely.union_all(create_wall_geometry(json.loads(Path("out.json").read_bytes())).geoms)
    return walls.intersection(shapely.box(123, 123, 877, 677)).area


@pytest.mark.parametrize("font_size", [14, 24, 36])
@pytest.mark.parametrize("degrees", [0, 90, 270])
def test_room_labels_are_removed(run_import, font_size, degrees):
    image, _ = create_hall()
    labels = Image.new("L", (500, 500), 255)
    text = "Living room\nBedroom 2\nWC\nKITCHEN: 12.5 m2"
    ImageDraw.Draw(labels).text((50, 50), text, font=ImageFont.load_default(font_size), spacing=font_size)
    image.paste(labels.rotate(degrees), (200, 150))
    assert "text labels (4)" in run_import(image, "--width", 1000)[2]
    assert measure_wall_area() == 0


@pytest.mark.parametrize("kind", ["chairs", "pillars", "bays", "mixed"])
def test_row_of_small_obstacles_is_not_a_label(run_import, kind):
    image, draw = create_hall()
    for index, x in enumerate(range(300, 600, 40)):
        if kind == "bays":
            draw.line([(x, 400), (x, 428), (x + 28, 428), (x + 28, 400)], width=3)
        elif kind == "pillars" or (kind == "mixed" and index % 2):
            draw.ellipse((x, 400 + index, x + 28 - index, 428), fill=0)
        else:
            draw.rectangle((x, 400, x + 28 - index, 428), outline=0, width=2)
    assert "text" not in run_import(image, "--width", 1000)[2]
    assert measure_wall_area() > 0.8 * np.count_nonzero(np.array(image)[123:677, 123:877] == 0)


@pytest.mark.parametrize("options", [(), ("--min-wall", 8)])
def test_swing_of_exterior_door_becomes_floor(run_import, options):
    image, draw = create_hall()
    draw.rectangle((100, 300, 119, 390), fill=255)
    draw.line((119, 299, 210, 299), fill=0, width=2)
    draw.arc((28, 208, 210, 392), 0, 90, fill=0, width=2)
    run_import(image, "--width", 1000, *options)
    assert measure_wall_area() == 0 and not is_floor(90, 455)


def test_scanner_noise_is_removed(run_import):
    pixels = np.array(draw_house().convert("L"))
    pixels[np.random.default_rng(0).random(pixels.shape) < 0.002] = 0
    _, report, _ = run_import(Image.fromarray(pixels), "--width", 1200)
    assert report["inside"]["area"] == pytest.approx(HOUSE_AREA, rel=0.01)


def test_tiny_floor_area_raises_error(run_import):
    image = Image.new("L", (40, 40), 0)
    image.paste(254, (10, 10, 16, 16))  # 30 cm square, which leaves 0.01 square metres
    status, _, stderr = run_import(write_map(image))
    assert status != 0
    assert "metres per pixel" in stderr


@pytest.mark.parametrize("width", [12, 100])
def test_width_in_metres_raises_error(run_import, width):
    assert "--width is in centimetres" in run_import(draw_house(), "--width", width)[2]


def test_oversized_map_raises_single_error(run_import):
    (line,) = run_import(MAPS / "campus.yaml")[2].splitlines()
    assert "the limit is 1,000 m" in line


def test_oversized_image_raises_single_error(run_import):
    (line,) = run_import(draw_house().transpose(Image.Transpose.ROTATE_90), "--width", 90_000)[2].splitlines()
    assert "900 x 1,350 m, but the limit is 1,000 m" in line


@pytest.mark.parametrize(
    ("world", "message"),
    [
        ({"width": 200_000, "walls": [{"p2": {"x": 150_000}}] * 3}, "the limit is 1,000 m"),
        ({"robots": [{"vx_max": index + 1} for index in range(9)]}, "9 different kinds, each a team; the limit is 8"),
        ({"robots": [{}] * 2001}, "robots: there are 2,001; the limit is 2,000"),
        ({"robots": [{"devices": [{"class": "Camera", "width": 3000}] * 2}]}, "2048"),
    ],
)
def test_oversized_aitk_world_raises_single_error(run_import, world, message):
    Path("in.json").write_text(json.dumps(world), encoding="utf-8")
    (line,) = run_import("in.json")[2].splitlines()
    assert message in line


def test_excess_aitk_bulbs_emit_single_note(run_import):
    Path("in.json").write_text(json.dumps({"bulbs": [{"x": 50, "y": 50}] * 205}), encoding="utf-8")
    assert run_import("in.json")[1]["not_carried_over"] == ["lights: 5 over the limit of 200"]
