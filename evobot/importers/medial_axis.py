"""Finds the medial axis of a section of road, and the dead ends at which the section stops."""

import math
from typing import NamedTuple

import numpy as np
import shapely
lazy from scipy import sparse

from evobot.geometry.centerline import compute_voronoi_diagram, sample_ring
from evobot.importers.outlines import compute_mean_width

_SAMPLES_PER_WIDTH = 5
_MAX_BRANCH_COUNT = 4
_MIN_BRANCH_RADII = 2.5  # a right-angled corner has a branch of 1.41 times the radius at its junction
_END_RADIUS_SLOPE = 0.2  # where the radius grows faster than this, the axis is still in a corner of the end


class RoadEnd(NamedTuple):
    """The last disc that spans a section of road."""

    center: np.ndarray
    radius: float
    direction: np.ndarray  # a unit vector that points out of the section


class RoadPath(NamedTuple):
    """A path in a medial axis, sampled at even intervals."""

    points: np.ndarray  # (n, 2)
    widths: np.ndarray
    length: float

    def find_end(self, is_last: bool = False) -> RoadEnd:
        """Return the end of the road at the path's first point, or at its last."""
        step = -1 if is_last else 1
        points = self.points[::step]
        radii = self.widths[::step] / 2
        positions = np.linspace(0, self.length, len(points))
        index = int((radii - _END_RADIUS_SLOPE * positions)[: len(points) // 2].argmax())
        inner_index = min(int(np.searchsorted(positions, positions[index] + radii[index])), len(points) - 1)
        direction = points[index] - points[inner_index]
        return RoadEnd(points[index], float(radii[index]), direction / max(math.hypot(*direction), 1e-9))


class MedialAxis:
    """The graph of the Voronoi ridges that lie inside a polygon, for points on its boundary."""

    def __init__(self, section: shapely.Polygon) -> None:
        self._spacing = float(compute_mean_width(section)) / _SAMPLES_PER_WIDTH
        diagram = compute_voronoi_diagram(
            np.vstack([sample_ring(ring, self._spacing) for ring in shapely.get_rings(section)])
        )
        vertices = self._vertices = diagram.vertices
        ridges = np.array(diagram.ridge_vertices)
        is_inside = (ridges >= 0).all(axis=1) & shapely.contains_xy(section, *vertices.T)[ridges].all(axis=1)
        ridges = ridges[is_inside]
        sites = diagram.points[diagram.ridge_points[is_inside, :1]]
        self._radii = np.zeros(len(vertices))
        self._radii[ridges] = np.linalg.norm(vertices[ridges] - sites, axis=2)
        lengths = np.linalg.norm(vertices[ridges[:, 0]] - vertices[ridges[:, 1]], axis=1) + 1e-9
        graph = sparse.csr_array((lengths, tuple(ridges.T)), shape=(len(vertices),) * 2)
        self._graph = graph + graph.T

    def find_longest_path(self) -> RoadPath | None:
        """Return the path between the two most distant points, or None if the section is too compact to have one."""
        return self._sample_path(self._find_diameter())

    def find_ends(self) -> list[RoadEnd]:
        """Return the dead ends: those of the longest path if there is no cycle, and those of the longest branches."""
        ends = []
        trunk = self._find_cycle_vertices()
        if not trunk:
            trunk = self._find_diameter()
            if path := self._sample_path(trunk):
                ends += [path.find_end(), path.find_end(is_last=True)]
        for _ in range(_MAX_BRANCH_COUNT):
            branch = self._trace_from_furthest(trunk)
            path = self._sample_path(branch)
            if not path or path.length < _MIN_BRANCH_RADII * self._radii[branch[-1]]:
                break
            ends.append(path.find_end())
            trunk += branch[:-1]
        return ends

    def _find_diameter(self) -> list[int]:
        # The vertex that is furthest from any vertex of a tree is an end of its longest path.
        return self._trace_from_furthest(self._trace_from_furthest([int(self._radii.argmax())])[:1])

    def _trace_from_furthest(self, sources: list[int]) -> list[int]:
        """Return the shortest path from the vertex that is furthest from `sources` to the nearest of them."""
        distances, predecessors, _ = sparse.csgraph.dijkstra(
            self._graph, indices=sources, return_predecessors=True, min_only=True
        )
        path = [int(np.where(np.isfinite(distances), distances, -1).argmax())]
        while predecessors[path[-1]] >= 0:
            path.append(int(predecessors[path[-1]]))
        return path

    def _find_cycle_vertices(self) -> list[int]:
        """Return the vertices that remain after leaves are removed repeatedly."""
        offsets = self._graph.indptr.tolist()
        neighbors = self._graph.indices.tolist()
        degrees = np.diff(offsets).tolist()
        leaves = [vertex for vertex, degree in enumerate(degrees) if degree == 1]
        while leaves:
            leaf = leaves.pop()
            for neighbor in neighbors[offsets[leaf] : offsets[leaf + 1]]:
                degrees[neighbor] -= 1
                if degrees[neighbor] == 1:
                    leaves.append(neighbor)
        return [vertex for vertex, degree in enumerate(degrees) if degree > 1]

    def _sample_path(self, indices: list[int]) -> RoadPath | None:
        vertices = self._vertices[indices]
        arc_lengths = np.concatenate([[0], np.hypot(*np.diff(vertices, axis=0).T).cumsum()])
        positions = np.linspace(0, arc_lengths[-1], math.ceil(2 * arc_lengths[-1] / self._spacing))
        if len(positions) < 4:
            return None
        points = np.column_stack([np.interp(positions, arc_lengths, values) for values in vertices.T])
        return RoadPath(points, 2 * np.interp(positions, arc_lengths, self._radii[indices]), float(arc_lengths[-1]))
