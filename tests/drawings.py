"""Draws images for the import tests. Each image is 600 x 400 pixels, with the y axis pointing down."""

import numpy as np
from PIL import Image, ImageDraw

SIZE = (600, 400)
GRASS, ASPHALT = (60, 160, 60), (90, 90, 90)


def create_page(color="white"):
    image = Image.new("RGBA" if len(color) == 4 and not isinstance(color, str) else "RGB", SIZE, color)
    return image, ImageDraw.Draw(image)


def draw_hall(contents, wall_width=6, margin=10, door=False):
    """Draw a hall. The pixels (40, 40) and (560, 360) are floor, for every value of `contents`."""
    image, painter = create_page()
    if wall_width:
        painter.rectangle((margin, margin, 599 - margin, 399 - margin), outline="black", width=wall_width)
    if door:
        painter.rectangle((280, 370, 330, 399), "white")
    for name in contents:
        if name == "u-racks":
            for x in (110, 250, 390):
                painter.line([(x, 100), (x, 300), (x + 100, 300), (x + 100, 100)], "black", 6)
        elif name == "bay":
            painter.line([(220, 70), (220, 330), (380, 330), (380, 70)], "black", 6)
        elif name == "comb":
            painter.line([(150, 320), (450, 320)], "black", 6)
            for x in range(150, 451, 60):
                painter.line([(x, 80), (x, 320)], "black", 6)
        elif name in ("hollow racks", "pallet racks", "solid racks"):
            for x in range(110, 451, 110):
                painter.rectangle((x, 80, x + 60, 320), "black" if name == "solid racks" else None, "black", 6)
                for y in range(140, 300, 60) if name == "pallet racks" else ():
                    painter.line([(x, y), (x + 60, y)], "black", 6)
        elif name == "office":
            painter.rectangle((100, 100, 340, 300), outline="black", width=6)
            painter.line([(220, 100), (220, 240)], "black", 6)
        elif name == "pillars":
            for x, y in ((420, 120), (420, 260), (500, 120), (500, 260)):
                painter.rectangle((x, y, x + 16, y + 16), "black")
    return image


def draw_house(floor="white", wall="black", page="white"):
    """Draw two rooms, joined by a door. The outer faces of the walls are at x = 150 and 450, and y = 80 and 300."""
    image, painter = create_page(page)
    painter.rectangle((150, 80, 449, 299), floor, wall, 8)
    painter.rectangle((296, 80, 303, 230), wall)
    return image


def draw_door_swing(line_width):
    """Draw the house with its door, from y = 231 to 275, closed by a leaf and an arc, and a cupboard in a corner."""
    image = draw_house()
    painter = ImageDraw.Draw(image)
    painter.rectangle((296, 275, 303, 299), "black")
    painter.arc((255, 185, 345, 275), 0, 90, "black", line_width)
    painter.line([(300, 230), (345, 230)], "black", line_width)
    painter.rectangle((155, 85, 200, 130), outline="black", width=line_width)
    return image


def draw_sheet(line_width, frame):
    """Draw the house on a sheet with a title block and a "single", "double" or "detached" `frame`."""
    image = draw_house()
    painter = ImageDraw.Draw(image)
    painter.rectangle((12, 12, 587, 387), outline="black", width=line_width)
    if frame == "double":
        painter.rectangle((4, 4, 595, 395), outline="black", width=1)
    right, bottom = (575, 375) if frame == "detached" else (587, 387)
    painter.rectangle((400, 325, right, bottom), outline="black", width=line_width)
    painter.text((415, 340), "GROUND FLOOR 1:100", "black")
    return image


def draw_track(road="black", page="white", edge=None, markings=(), paint="white"):
    """Draw an oval road 70 pixels wide. Its lower straight runs from y = 300 to 370."""
    image, painter = create_page(page)
    painter.rounded_rectangle((30, 30, 569, 369), 140, road, edge, 2)
    painter.rounded_rectangle((100, 100, 499, 299), 70, page, edge, 2)
    if "chequered" in markings:
        for row, column in np.ndindex(7, 3):
            x, y = 285 + 10 * column, 300 + 10 * row
            painter.rectangle((x, y, x + 9, y + 9), paint if (row + column) % 2 else road)
        if edge:
            painter.line([(280, 298), (320, 298)], edge, 3)
            painter.line([(280, 369), (320, 369)], edge, 3)
    if "line" in markings:
        painter.rectangle((297, 300, 302, 369), paint)
    if "sector" in markings:
        painter.rectangle((297, 30, 302, 99), paint)
    if "dashes" in markings:
        for x in range(180, 420, 50):
            painter.rectangle((x, 64, x + 24, 66), paint)
    if "obstacles" in markings:
        painter.ellipse((240, 55, 260, 75), paint)
        painter.rectangle((380, 30, 385, 62), paint)
    return image


def add_title(image):
    ImageDraw.Draw(image).text((10, 5), "LEVEL 1", "black", font_size=16)
    return image


def add_shading(image):
    """Darken `image` towards its left edge, as in a photograph."""
    gain = np.linspace(0.25, 1, SIZE[0])[None, :, None]
    return Image.fromarray((np.asarray(image) * gain).astype(np.uint8))
