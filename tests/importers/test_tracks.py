"""`import --track`, against the centre lines from which the pictures were drawn."""

import json
import re
from pathlib import Path

import numpy as np
import pytest
import shapely
from PIL import Image
from track_pictures import ASPHALT, GRASS, ROAD_WIDTH, SIZE, STYLES, TrackPicture, sample_centerline

import evobot
from evobot.errors import InputError
from evobot.importers import import_world

SCALE = 4  # centimetres per pixel
OVAL = shapely.LineString([(200, 220), (440, 220)]).buffer(130).exterior


def import_track(name="track.png", width=SCALE * SIZE[0], **options):
    report = import_world(Path(name), Path("out.json"), width, force=True, track=True, **options)
    return json.loads(Path("out.json").read_text("utf-8")), report


def get_route(data):
    return shapely.LinearRing(np.array(data["goal"]["route"]) / SCALE)


def get_floor(data):
    walls = shapely.union_all([shapely.Polygon(wall["points"]) for wall in data["walls"]])
    return shapely.transform(shapely.box(0, 0, *data["size"]).difference(walls), lambda points: points / SCALE)


def draw_road(line):
    TrackPicture(line, GRASS).draw_band(ASPHALT).save_file("track.png")


def get_suggested_points(error):
    return [(float(x), float(y)) for x, y in re.findall(r"--inside (\d+),(\d+)", str(error.value))]


@pytest.mark.parametrize(("seed", "style"), list(enumerate(STYLES)))
def test_road_and_centerline_are_recovered(seed, style):
    expected = sample_centerline(seed)
    draw_picture, options = STYLES[style]
    draw_picture(expected).save_file("track.png", **options)
    data, _ = import_track()
    assert get_route(data).hausdorff_distance(expected) < 0.15 * ROAD_WIDTH
    assert get_floor(data).contains(expected.buffer(0.3 * ROAD_WIDTH))
    assert get_floor(data).within(expected.buffer(0.62 * ROAD_WIDTH))


def test_world_has_car_loop_and_route_starts():
    draw_road(OVAL)
    data, _ = import_track()
    assert evobot.load_world(data).robot.command == "steer"
    assert data["starts"] == {"on_route": True}
    assert data["goal"]["loop"]
    assert data["goal"]["radius"] == pytest.approx(0.6 * ROAD_WIDTH * SCALE, rel=0.05)


@pytest.mark.parametrize("clockwise", [False, True])
def test_direction_follows_option(clockwise):
    draw_road(OVAL)
    assert get_route(import_track(clockwise=clockwise)[0]).is_ccw != clockwise


def test_default_scale_gives_road_of_160_cm(cli):
    draw_road(OVAL)
    _, output, _ = cli("import", "track.png", "out.json", "--track")
    assert "median road width of 160 cm" in output
    assert json.loads(Path("out.json").read_text("utf-8"))["size"][0] == pytest.approx(SIZE[0] * 4, rel=0.04)


def test_json_output_has_lap_length(cli):
    draw_road(OVAL)
    _, output, _ = cli("import", "track.png", "out.json", "--track", "--width", 640, "--json")
    assert json.loads(output)["track"]["length"] == pytest.approx(2 * 240 + 2 * np.pi * 130, rel=0.01)


def test_start_lines_are_reported():
    STYLES["three_gates"][0](OVAL).save_file("track.png")
    assert import_track()[1].omissions[0].endswith("became road")


def test_unpainted_constriction_is_preserved():
    barrier = shapely.box(316, 60, 324, 84)
    TrackPicture(OVAL, GRASS).draw_band(ASPHALT).fill_area(barrier, GRASS).save_file("track.png")
    assert not get_floor(import_track()[0]).intersects(barrier.buffer(-2))


def test_thin_wall_between_adjacent_stretches_is_preserved():
    line = shapely.box(80, 80, 560, 360).difference(shapely.box(298, 160, 342, 400)).exterior
    TrackPicture(line, "white").draw_band("black").draw_start_line(["white"], 0.05).save_file("track.png")
    assert not get_floor(import_track()[0]).intersects(shapely.LineString([(320, 195), (320, 370)]))


@pytest.mark.parametrize("start_y", [90, 350])
def test_pit_lane_is_left_off_the_route_wherever_the_start_line_is(start_y):
    pit_lane = shapely.LineString([(200, 90), (240, 140), (400, 140), (440, 90)]).buffer(12)
    picture = TrackPicture(OVAL, GRASS).draw_band(ASPHALT).fill_area(pit_lane, ASPHALT)
    picture.draw_start_line(["white"], OVAL.project(shapely.Point(320, start_y), normalized=True))
    picture.save_file("track.png")
    assert get_route(import_track()[0]).hausdorff_distance(OVAL) < 0.4 * ROAD_WIDTH


def test_figure_of_eight_reports_a_point_for_each_loop():
    angles = np.linspace(0, 2 * np.pi, 200)
    draw_road(shapely.LineString(np.column_stack([320 + 260 * np.cos(angles), 220 + 150 * np.sin(2 * angles)])))
    with pytest.raises(InputError, match="crosses itself") as error:
        import_track()
    centers = [get_route(import_track(inside=point)[0]).centroid.x for point in get_suggested_points(error)]
    assert sorted(centers) == pytest.approx([170, 470], abs=25)


def test_two_roads_report_a_point_for_each():
    draw_road(shapely.MultiPoint([(160, 220), (480, 220)]).buffer(110).boundary)
    with pytest.raises(InputError, match="more than one closed band") as error:
        import_track()
    centers = [get_route(import_track(inside=point)[0]).centroid.x for point in get_suggested_points(error)]
    assert sorted(centers) == pytest.approx([160, 480], abs=2)


def test_floor_color_selects_the_road():
    picture = TrackPicture(shapely.Point(160, 220).buffer(110).exterior, "white").draw_band("black")
    picture.fill_area(shapely.Point(480, 220).buffer(110).exterior.buffer(15), "green").save_file("track.png")
    assert get_route(import_track(floor_color="green")[0]).centroid.x == pytest.approx(480, abs=2)


def test_open_road_is_an_error():
    draw_road(OVAL.difference(shapely.box(220, 0, 420, 200)))
    with pytest.raises(InputError, match="not a closed loop"):
        import_track()


def test_blank_picture_is_an_error():
    Image.new("L", (50, 40), 255).save("track.png")
    with pytest.raises(InputError, match="found no road"):
        import_track()


def test_background_round_a_block_is_a_road_only_with_inside():
    TrackPicture(OVAL, "white").fill_area(shapely.box(100, 100, 540, 340), "black").save_file("track.png")
    with pytest.raises(InputError, match="follows the image's border") as error:
        import_track()
    data, _ = import_track(inside=get_suggested_points(error)[0])
    assert get_route(data).bounds == pytest.approx((50, 50, 590, 390), abs=2)


@pytest.mark.parametrize("style", ["light", "outlines"])
def test_ros_map_route_is_the_centerline_in_the_map_frame(style):
    STYLES[style][0](OVAL).save_file("map.png")
    Path("map.yaml").write_text("image: map.png\nresolution: 0.04\norigin: [-3, 5, 0]\n")
    data, _ = import_track("map.yaml", None)
    route_metres = np.array(data["goal"]["route"]) / 100 + data["map_frame"][:2]
    assert shapely.LinearRing((route_metres - (-3, 5)) / 0.04).hausdorff_distance(OVAL) < 0.1 * ROAD_WIDTH


@pytest.mark.parametrize(
    ("name", "options", "message"),
    [
        ("world.json", {"track": True}, "--track applies only"),
        ("track.png", {"clockwise": True, "width": 500}, "only with --track"),
        ("track.png", {"track": True, "min_wall": 3}, "--min-wall does not apply"),
        ("track.png", {"track": True, "width": 20}, "the road narrows to"),
        ("track.png", {"track": True, "inside": (-50, 5)}, "neither on a closed road"),
    ],
)
def test_invalid_option_is_an_error(name, options, message):
    draw_road(OVAL)
    with pytest.raises(InputError, match=message):
        import_world(Path(name), Path("out.json"), **options)
