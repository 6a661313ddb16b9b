"""Computes the footprint of a building from its walls. Lengths are centimetres.

Gaps and open doors connect the interior to the exterior. Morphological closing (dilating the walls, filling the holes,
and eroding the result) bridges such gaps. It is applied with increasing gap widths, and a space that it encloses is
interior only if most of its outline is wall. So a room is interior, and a recess between two wings is not.

A drawing's frame and a hall's outer wall have the same shape. An outline is classified as a frame only if its contents
are themselves a building, which racks, pillars and bays are not.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import shapely

from evobot.importers.outlines import compute_mean_width, extract_polygons, repair_geometry

_MAX_DOOR_WIDTH = 500.0
_MAX_OPEN_FRACTION = 0.2  # of a room's outline that is open to the exterior
_MAX_STROKES = 500  # passed to the closing, which would take minutes on thousands of specks
_COINCIDENCE_TOLERANCE = 0.05  # outlines that are nearer than this are treated as coincident
_MIN_WING_WIDTH = 200.0  # separate enclosures that are narrower than this are racks or boxes


class Building(NamedTuple):
    """The footprint of a building, and the frame of its drawing if there is one."""

    footprint: shapely.Geometry  # the walls and all that they enclose
    frame: shapely.Geometry | None = None  # the area within the surrounding lines that were read as a frame


def find_building(
    walls: shapely.Geometry, page: shapely.Polygon, robot_radius: float, is_drawing: bool
) -> Building | None:
    """Return the building that `walls` form, or None if they are free-standing obstacles.

    If `is_drawing`, text, dimension lines and a frame around the building are excluded from it.
    """
    if walls.is_empty:
        return None
    full_footprint = _compute_footprint(walls, page, robot_radius)
    for candidate in _generate_building_candidates(walls) if is_drawing else ():
        footprint = _compute_footprint(candidate, page, robot_radius)
        if footprint is None:
            continue
        if full_footprint is None:
            return Building(footprint)
        block = _get_largest_polygon(footprint)
        enclosure = max(extract_polygons(full_footprint), key=lambda part: part.intersection(block).area)
        if block.area > 0.7 * enclosure.area:
            return Building(footprint)
        if _is_frame(enclosure, footprint, walls, page):
            return Building(footprint, enclosure)
    return None if full_footprint is None else Building(full_footprint)


def _compute_footprint(walls: shapely.Geometry, page: shapely.Polygon, robot_radius: float) -> shapely.Geometry | None:
    """Return the union of `walls` and the area that they enclose, or None if they are not a building."""
    strokes = _remove_lettering(walls)
    blocks = _fill_holes(strokes)
    barriers = shapely.union_all(
        [blocks.buffer(4 * _COINCIDENCE_TOLERANCE, join_style="bevel"), page.exterior.buffer(2 * robot_radius)]
    )
    covered = _remove_aisles(_fill_rooms(strokes, robot_radius), blocks, barriers)
    if not _is_building(walls, covered, robot_radius):
        return None
    largest = _get_largest_polygon(covered)
    return None if _has_open_side(largest, barriers) or _is_rack_array(largest, blocks) else covered


def _remove_aisles(covered: shapely.Geometry, blocks: shapely.Geometry, barriers: shapely.Geometry) -> shapely.Geometry:
    """Return `covered` without its aisles: convex spaces among `blocks` that are open across their whole width."""
    aisles = []
    for space in extract_polygons(covered.difference(_dilate_by_tolerance(blocks))):
        if space.area > 0.9 * space.convex_hull.area:
            openings = shapely.line_merge(space.exterior.difference(barriers))
            widest_opening = shapely.length(shapely.get_parts(openings)).max(initial=0)
            if widest_opening > 0.9 * 2 * shapely.maximum_inscribed_circle(space).length:
                aisles.append(space.buffer(4 * _COINCIDENCE_TOLERANCE, join_style="mitre").difference(blocks))
    return covered.difference(shapely.union_all(aisles)) if aisles else covered


def _is_rack_array(area: shapely.Polygon, blocks: shapely.Geometry) -> bool:
    """Return whether the outline of `area` is formed by several large, convex `blocks`, rather than by walls."""
    parts = extract_polygons(blocks)
    is_convex = shapely.area(parts) > 0.9 * shapely.area(shapely.convex_hull(parts))
    racks = parts[is_convex & shapely.dwithin(area.exterior, parts, _COINCIDENCE_TOLERANCE)]
    areas = shapely.area(racks)
    if len(racks) < 3 or areas.sum() < 0.25 * area.area or areas.max() > 0.5 * areas.sum():
        return False
    return (
        area.exterior.intersection(_dilate_by_tolerance(shapely.multipolygons(racks))).length
        > 0.4 * area.exterior.length
    )


def _generate_building_candidates(walls: shapely.Geometry) -> Iterator[shapely.Geometry]:
    """Yield subsets of `walls` that may be the building without annotations, the most likely first."""
    parts = extract_polygons(walls)
    outlines = shapely.polygons(shapely.get_exterior_ring(parts))
    outermost = _get_largest_polygon(outlines)
    if _is_rectangle(outermost):
        # A frame may have a double line, and a title block in a corner.
        is_frame = shapely.area(outlines) > 0.85 * outermost.area
        corners = shapely.extract_unique_points(shapely.oriented_envelope(outermost))
        is_in_corner = shapely.dwithin(corners, parts, 0.01 * outermost.length)
        is_title_block = is_in_corner & (shapely.area(outlines) < 0.15 * outermost.area)
        if len(contents := parts[~is_frame & ~is_title_block]):
            yield _select_main_drawing(contents)
    main = _select_main_drawing(parts)
    if len(main.geoms) < len(parts) and main.convex_hull.area > 0.05 * walls.envelope.area:
        yield main


def _is_frame(
    enclosure: shapely.Polygon, footprint: shapely.Geometry, walls: shapely.Geometry, page: shapely.Polygon
) -> bool:
    """Return whether the outline of `enclosure` is a frame around `footprint`, rather than the wall of a hall."""
    block = _get_largest_polygon(footprint)
    strokes = extract_polygons(walls)
    is_outer = shapely.dwithin(enclosure.exterior, strokes, _COINCIDENCE_TOLERANCE)
    is_inner = shapely.intersects(block, strokes) & ~is_outer
    if not is_outer.any() or not is_inner.any():
        return is_inner.any().item()
    outer_lines = shapely.multipolygons(strokes[is_outer])
    outer_width = compute_mean_width(outer_lines)
    wall_width = compute_mean_width(_get_largest_polygon(strokes[is_inner]))
    is_closed_rectangle = _is_rectangle(shapely.Polygon(_get_largest_polygon(outer_lines).exterior))
    has_rooms = _has_inner_walls(block, walls)
    block_fraction = block.area / enclosure.area
    dominance = block.area / footprint.area
    if outer_width < 0.6 * wall_width and outer_width < 0.005 * enclosure.length:
        if has_rooms:
            return block_fraction > 0.05 and dominance > 0.3
        return block_fraction > (0.15 if is_closed_rectangle else 0.4) and dominance > 0.8
    # Lines as thick as the walls are a frame only around one plan, with a margin outside and no obstacles beside it.
    others = strokes[~is_outer & ~is_inner]
    is_solid = shapely.area(others) > 0.9 * shapely.area(shapely.convex_hull(others))
    obstacle_count = np.count_nonzero(is_solid & ~shapely.is_empty(shapely.buffer(others, -0.65 * wall_width)))
    has_margin = not enclosure.intersects(page.exterior)
    offset = block.envelope.centroid.distance(enclosure.envelope.centroid)
    has_sheet_layout = len(others) > 0 or offset < 0.02 * enclosure.length  # a sheet has lettering, or a centred plan
    is_single_plan = has_sheet_layout and has_rooms and block_fraction > 0.15 and dominance > 0.8 and obstacle_count < 2
    return bool(is_closed_rectangle and has_margin and is_single_plan and wall_width > 0.7 * outer_width)


def _get_largest_polygon(area: shapely.Geometry | np.ndarray) -> shapely.Polygon:
    parts = extract_polygons(area)
    return parts[shapely.area(parts).argmax()]


def _is_rectangle(outline: shapely.Polygon) -> bool:
    return outline.area > 0.95 * shapely.oriented_envelope(outline).area


def _has_inner_walls(block: shapely.Polygon, walls: shapely.Geometry) -> bool:
    """Return whether `block` contains `walls` other than the two faces of its outline."""
    strokes = extract_polygons(walls)
    return bool(shapely.length(strokes[shapely.intersects(block, strokes)]).sum() > 2.2 * block.exterior.length)


def _has_open_side(block: shapely.Polygon, barriers: shapely.Geometry) -> bool:
    """Return whether a whole side of `block` lacks `barriers`, as in a U-shaped rack or a row of bays."""
    openings = block.exterior.difference(barriers)
    corners = shapely.get_coordinates(shapely.oriented_envelope(block))
    sides = shapely.linestrings(np.stack([corners[:-1], corners[1:]], axis=1))
    lengths = shapely.length(sides)
    open_lengths = shapely.length(shapely.intersection(openings, shapely.buffer(sides, 0.05 * lengths.min())))
    return bool((open_lengths > 0.7 * lengths).any())


def _select_main_drawing(parts: np.ndarray) -> shapely.MultiPolygon:
    """Return the long, thick strokes in `parts`, and all parts that intersect their convex hull."""
    thickness = compute_mean_width(parts)
    length = shapely.minimum_bounding_radius(parts)
    dominant_index = (shapely.area(parts) * thickness).argmax()
    strokes = parts[(thickness > 0.6 * thickness[dominant_index]) & (length > 0.15 * length[dominant_index])]
    return shapely.multipolygons(parts[shapely.intersects(shapely.multipolygons(strokes).convex_hull, parts)])


def _remove_lettering(walls: shapely.Geometry) -> shapely.MultiPolygon:
    """Return `walls` without small, thin marks, which closing would join into false walls across a room."""
    parts = extract_polygons(walls)
    thickness = compute_mean_width(parts)
    length = shapely.minimum_bounding_radius(parts)
    dominant_index = (shapely.area(parts) * thickness).argmax()
    is_stroke = (thickness > 0.6 * thickness[dominant_index]) | (length > 0.05 * length[dominant_index])
    order = np.argsort(-length[is_stroke], kind="stable")
    return shapely.multipolygons(parts[is_stroke][order[:_MAX_STROKES]])


def _fill_rooms(walls: shapely.Geometry, robot_radius: float) -> shapely.Geometry:
    """Return the union of `walls` and every space that they enclose, ignoring narrow gaps and doors."""
    covered = _fill_holes(walls)
    dilated_walls = _dilate_by_tolerance(covered)
    left, bottom, right, top = walls.bounds
    max_gap = min(_MAX_DOOR_WIDTH, max(right - left, top - bottom) / 2)
    radius = robot_radius
    while True:
        # Dilating a noisy outline is slow, and its fine detail does not affect the result.
        simplified = shapely.simplify(extract_polygons(covered), radius / 20)
        dilated = _fill_holes(shapely.union_all(shapely.buffer(simplified, radius, join_style="mitre", mitre_limit=2)))
        closed = repair_geometry(
            dilated.buffer(-radius - _COINCIDENCE_TOLERANCE / 2, join_style="mitre", mitre_limit=2)
        )
        rooms = _select_rooms(extract_polygons(closed.difference(covered)), covered, dilated_walls, 2 * radius)
        if len(rooms):
            # The rooms overlap their walls slightly, so that rounding error leaves no gap between them.
            covered = _fill_holes(
                shapely.union_all([covered, *shapely.buffer(rooms, _COINCIDENCE_TOLERANCE / 50, join_style="bevel")])
            )
        if 2 * radius >= max_gap:
            return covered
        radius = min(2 * radius, max_gap / 2)


def _select_rooms(
    spaces: np.ndarray, covered: shapely.Geometry, dilated_walls: shapely.Geometry, gap: float
) -> np.ndarray:
    """Return the `spaces`, added to `covered` by closing `gap`, that are rooms or extend a room found earlier."""
    spaces = spaces[shapely.area(spaces) > (gap / 4) ** 2]
    if not len(spaces):
        return spaces
    openings = shapely.difference(shapely.boundary(spaces), dilated_walls)
    exterior_length = shapely.length(shapely.difference(openings, _dilate_by_tolerance(covered)))
    interior_length = shapely.length(openings) - exterior_length
    is_room = (shapely.area(spaces) > gap**2) & (exterior_length < _MAX_OPEN_FRACTION * shapely.length(spaces))
    return spaces[is_room | (interior_length > exterior_length)]


def _dilate_by_tolerance(area: shapely.Geometry) -> shapely.Geometry:
    return area.buffer(_COINCIDENCE_TOLERANCE, join_style="bevel")


def _fill_holes(area: shapely.Geometry) -> shapely.Geometry:
    """Return `area` without holes."""
    return shapely.union_all(shapely.polygons(shapely.get_exterior_ring(extract_polygons(area))))


def _is_building(walls: shapely.Geometry, covered: shapely.Geometry, robot_radius: float) -> bool:
    """Return whether `covered` encloses enough of the floor in the convex hull of `walls`.

    The required fraction is lower if one outline spans all the walls, as on a track.
    """
    hull = walls.convex_hull
    interior_area = covered.area - walls.area
    is_connected = shapely.area(shapely.convex_hull(extract_polygons(covered))).max() > 0.8 * hull.area
    if not is_connected:
        block = _get_largest_polygon(covered)
        is_narrow = block.buffer(-_MIN_WING_WIDTH / 2).is_empty and block.area < 0.8 * covered.area
        if is_narrow or (block.area < 0.45 * covered.area and not _has_inner_walls(block, walls)):
            return False
    return interior_area > max((hull.area - walls.area) * (0.15 if is_connected else 0.5), (4 * robot_radius) ** 2)
