"""Draws race tracks whose centre line and width are known, in the styles of hobby projects."""

import io

import numpy as np
import shapely
import shapely.affinity
from PIL import Image, ImageDraw

SIZE = (640, 440)
ROAD_WIDTH = 40
GRASS = (60, 150, 60)
ASPHALT = (85, 85, 90)
_OVERSAMPLING = 2


def sample_centerline(seed):
    """Return a winding ring in pixels, with y upwards."""
    rng = np.random.default_rng(seed)
    angles = np.linspace(0, 2 * np.pi, 300, endpoint=False)
    radii = 1 + sum(rng.uniform(0.04, 0.1) * np.cos(k * angles + rng.uniform(0, 6.3)) for k in (2, 3, 4))
    points = np.column_stack([np.cos(angles), np.sin(angles)]) * radii[:, None]
    return shapely.LinearRing(50 + (points - points.min(axis=0)) / np.ptp(points, axis=0) * np.subtract(SIZE, 100))


class TrackPicture:
    """An antialiased drawing, with y upwards."""

    def __init__(self, centerline, background):
        self.centerline = centerline
        self.image = Image.new("RGBA", tuple(_OVERSAMPLING * side for side in SIZE), background)

    def fill_area(self, area, color):
        for polygon in shapely.get_parts(area):
            mask = Image.new("1", self.image.size)
            for index, ring in enumerate(shapely.get_rings(polygon)):
                points = [(_OVERSAMPLING * x, _OVERSAMPLING * (SIZE[1] - y)) for x, y in ring.coords]
                ImageDraw.Draw(mask).polygon(points, fill=index == 0)
            self.image.paste(color, mask=mask)
        return self

    def draw_band(self, color, width=ROAD_WIDTH):
        return self.fill_area(self.centerline.buffer(width / 2), color)

    def draw_dashes(self, color, width, length):
        for start in np.arange(0, self.centerline.length - length, 2 * length):
            dash = shapely.LineString(
                shapely.line_interpolate_point(self.centerline, start + np.linspace(0, length, 4))
            )
            self.fill_area(dash.buffer(width / 2, cap_style="flat"), color)
        return self

    def draw_start_line(self, colors, fraction=0.3, square_count=6, row_count=2):
        """Draw a chequered line across the road, which is plain if `colors` has one colour."""
        origin, ahead = shapely.get_coordinates(
            shapely.line_interpolate_point(self.centerline, fraction * self.centerline.length + np.array([0, 1]))
        )
        (dx, dy), side = ahead - origin, (ROAD_WIDTH + 2) / square_count
        for row, column in np.ndindex(row_count, square_count):
            square = shapely.box(row, column - square_count / 2, row + 1, column + 1 - square_count / 2)
            square = shapely.affinity.affine_transform(square, [side * dx, -side * dy, side * dy, side * dx, *origin])
            self.fill_area(square, colors[(row + column) % len(colors)])
        return self

    def draw_scenery(self):
        """Draw a pond in the infield, and a title."""
        self.fill_area(self.centerline.centroid.buffer(35), "royalblue")
        ImageDraw.Draw(self.image).text((10, 0), "Round 08", fill="black", font_size=44)
        return self

    def save_file(self, path, noise=0, shading=0, jpeg_quality=None):
        image = self.image.reduce(_OVERSAMPLING)
        pixels = np.array(image, float)
        pixels[..., :3] *= np.linspace(1 - shading, 1, SIZE[0])[:, None]
        pixels[..., :3] += np.random.default_rng(0).normal(0, noise, (*SIZE[::-1], 1))
        image = Image.fromarray(pixels.clip(0, 255).astype(np.uint8))
        if jpeg_quality:
            buffer = io.BytesIO()
            image.convert("RGB").save(buffer, "JPEG", quality=jpeg_quality)
            image = Image.open(buffer)
        image.save(path)


def _draw_kerbs(line):
    return TrackPicture(line, GRASS).draw_band("white", 52).draw_dashes("red", 52, 12).draw_band(ASPHALT)


def _draw_outlines(line):
    return TrackPicture(line, "white").draw_band("black", ROAD_WIDTH + 4).draw_band("white")


def _draw_circuit(line):
    return _draw_kerbs(line).draw_dashes("white", 3, 16).draw_start_line(["white", "black"]).draw_scenery()


def _draw_gates(line):
    picture = _draw_kerbs(line)
    for color, fraction in (("red", 0.1), ("blue", 0.5), ("white", 0.8)):
        picture.draw_start_line([color], fraction)
    return picture


def _draw_framed(line):
    frame = shapely.box(8, 8, SIZE[0] - 8, SIZE[1] - 8).exterior.buffer(2)
    return TrackPicture(line, "white").fill_area(frame, "black").draw_band("black", 44).draw_band("gainsboro")


# For each style, a function of the centre line that draws it, and the options of `save_file`.
STYLES = {
    "dark": (lambda line: TrackPicture(line, "white").draw_band("black"), {}),
    "light": (lambda line: TrackPicture(line, "black").draw_band("white"), {}),
    "transparent_background": (lambda line: TrackPicture(line, (0, 0, 0, 0)).draw_band("black"), {}),
    "transparent_road": (lambda line: TrackPicture(line, GRASS).draw_band((0, 0, 0, 0)), {}),
    "dirt": (lambda line: TrackPicture(line, GRASS).draw_band("peru").draw_scenery(), {}),
    "run_off": (lambda line: TrackPicture(line, GRASS).draw_band("khaki", 90).draw_band(ASPHALT), {}),
    "outlines": (_draw_outlines, {}),
    "outlines_with_start": (lambda line: _draw_outlines(line).draw_start_line(["red"], row_count=1), {}),
    "outlines_with_dashes": (lambda line: _draw_outlines(line).draw_dashes("black", 2, 14), {"jpeg_quality": 60}),
    "two_lanes": (lambda line: _draw_kerbs(line).draw_band("yellow", 3).draw_start_line(["white"]), {}),
    "coarse_chequers": (
        lambda line: TrackPicture(line, "white").draw_band("black").draw_start_line(["white", "black"], 0.6, 4, 3),
        {},
    ),
    "three_gates": (_draw_gates, {}),
    "framed": (_draw_framed, {}),
    "circuit": (_draw_circuit, {}),
    "compressed": (_draw_circuit, {"jpeg_quality": 35}),
    "textured": (_draw_circuit, {"noise": 22}),
    "shaded": (_draw_circuit, {"noise": 5, "shading": 0.5}),
}
