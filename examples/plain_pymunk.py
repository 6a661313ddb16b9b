"""An exported controller drives a robot in a plain Pymunk and pygame loop. Nothing here imports evobot.

evobot export explore explore.pt2
python examples/plain_pymunk.py explore.pt2 [SECONDS]
"""

import json
import math
import sys
from pathlib import Path

import pygame
import pymunk
import torch
from pymunk import Vec2d

if len(sys.argv) < 2:
    sys.exit(__doc__)
path = sys.argv[1]
seconds = float(sys.argv[2]) if len(sys.argv) > 2 else 60
controller = torch.export.load(path).module()
manifest = json.loads(Path(f"{path}.json").read_text("utf-8"))
robot = manifest["world"]["robot"]
dt = manifest["step_seconds"]
rays = robot["sensors"][0]

space = pymunk.Space()
room = [(0, 0), (220, 0), (220, 160), (0, 160)]
blocks = [[(60, 50), (95, 45), (90, 85), (62, 80)], [(140, 90), (175, 100), (150, 125)]]
for outline in (room, *blocks):
    for a, b in zip(outline, outline[1:] + outline[:1], strict=True):
        space.add(pymunk.Segment(space.static_body, a, b, 0))
body = pymunk.Body(1, 30)
body.position = (30, 120)
shape = pymunk.Poly.create_box(body, robot["body"]["size"])
shape.filter = exclude_robot_filter = pymunk.ShapeFilter(group=1)
space.add(body, shape)


def read_ray(index: int) -> float:
    """Return the normalized range of ray `index`. As in the manifest, rays run counterclockwise from the rear."""
    ray_length = rays["offset"] + rays["range"]
    end = body.position + Vec2d(ray_length, 0).rotated(body.angle - math.pi + math.tau * index / rays["count"])
    hit = space.segment_query_first(body.position, end, 0, exclude_robot_filter)
    return max(0, ((hit.alpha if hit else 1) * ray_length - rays["offset"]) / rays["range"])


def limit_rate(current: float, target: float) -> float:
    max_change = dt / robot["ramp_seconds"]
    return min(max(target, current - max_change), current + max_change)


screen = pygame.display.set_mode((880, 640))
clock = pygame.time.Clock()
forward = turn = distance_cm = 0.0
for _ in range(round(seconds / dt)):
    readings = [*map(read_ray, range(rays["count"])), forward, turn]  # the last two are its `speed` sensor
    commands = controller(torch.tensor([readings]))[0].tolist()
    forward = limit_rate(forward, commands[0])
    turn = limit_rate(turn, commands[1])
    body.angular_velocity = math.radians(turn * robot["max_turn"])
    body.velocity = Vec2d(forward * robot["max_speed"], 0).rotated(body.angle + body.angular_velocity * dt)
    space.step(dt)
    distance_cm += body.velocity.length * dt

    screen.fill("ivory")
    corners = [body.local_to_world(corner) for corner in shape.get_vertices()]
    for color, points in (*(("slategray", block) for block in blocks), ("royalblue", corners)):
        pygame.draw.polygon(screen, color, [(4 * x, 640 - 4 * y) for x, y in points])
    pygame.display.flip()
    clock.tick(1 / dt)
    if any(event.type == pygame.QUIT for event in pygame.event.get()):
        break
print(f"drove {distance_cm:.0f} cm")
