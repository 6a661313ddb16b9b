"""The editor's logic, with synthetic events."""

import json
import os
import time
from pathlib import Path

import numpy as np
import pygame
import pytest
from helpers import WORLDS, sample_genes

import evobot
from evobot.visualization.editor.background_trainer import adapt_chromosomes
from evobot.visualization.editor.elements import SceneElement
from evobot.visualization.editor.form import Form
from evobot.visualization.editor.properties import TABS
from evobot.visualization.editor.window import Editor

ROOM = {
    "size": [200, 150],
    "evolution": {"population": 60},
    "walls": [{"type": "box", "center": [50, 50], "size": [20, 20], "color": "tan"}],
}


@pytest.fixture
def editor(monkeypatch):
    monkeypatch.setenv("SDL_VIDEODRIVER", "dummy")
    Path("room.json").write_text(json.dumps(ROOM))
    yield Editor("room.json")
    pygame.display.quit()


def press_key(editor, keys, mod=0):
    for key in keys:
        editor.handle_event(pygame.Event(pygame.KEYDOWN, key=ord(key) if isinstance(key, str) else key, mod=mod))
        editor.run_frame()


def drag_mouse(editor, start, end=None):
    start, end = editor.gestures.camera([start, start if end is None else end]).tolist()
    for kind, position in ((pygame.MOUSEBUTTONDOWN, start), (pygame.MOUSEMOTION, end), (pygame.MOUSEBUTTONUP, end)):
        editor.handle_event(pygame.Event(kind, pos=position, button=1, buttons=(1, 0, 0)))
        editor.run_frame()


def wait_for_generations(editor, generations):
    deadline = time.monotonic() + 120
    while not (run := editor.trainer.get_current_run(editor.document.world)) or run.generation < generations:
        assert time.monotonic() < deadline
        editor.run_frame()
    return run


def enter_value(editor, label, text):
    field = next(widget for widget, row in editor.properties.widgets.items() if row.label == label)
    editor.properties.manager.set_focus_set(field)
    field.set_text(text)
    press_key(editor, [pygame.K_RETURN])


def read_saved_world():
    return json.loads(Path("room.json").read_text("utf-8"))


def test_tools_snap_to_grid_and_save_preserves_other_keys(editor):
    for tool, start, end in (
        ("w", (101, 9), (99, 61)),
        ("c", (150, 40), (160, 40)),
        ("o", (120, 100), (130, 110)),
        ("s", (20, 120), (20, 100)),
        ("g", (180, 130), None),
        ("f", (80, 130), None),
        ("l", (180, 80), None),
        ("p", (60, 80), None),
    ):
        press_key(editor, tool)
        drag_mouse(editor, start, end)
    for corner in ((80, 80), (70, 100), (60, 80)):
        drag_mouse(editor, corner)
    press_key(editor, "s", pygame.KMOD_CTRL)
    assert read_saved_world() == ROOM | {
        "format": 3,
        "walls": [
            *ROOM["walls"],
            {"type": "line", "points": [[100, 10], [100, 60]]},
            {"type": "circle", "center": [150, 40], "radius": 10},
            {"type": "polygon", "points": [[60, 80], [80, 80], [70, 100]]},
        ],
        "objects": [{"type": "box", "center": [125, 105], "size": [10, 10]}],
        "starts": [[20, 120, -90]],
        "goal": {"center": [180, 130], "radius": 10},
        "food": [{"center": [80, 130], "radius": 10}],
        "lights": [{"center": [180, 80]}],
    }


def test_move_resize_delete_undo_and_redo_update_document(editor):
    def create_box():
        return [editor.document.data["walls"][0][key] for key in ("center", "size")]

    drag_mouse(editor, (50, 50), (81, 59))
    assert create_box() == [[80, 60], [20, 20]]
    drag_mouse(editor, (90, 70), (110, 75))
    assert create_box() == [[90, 62.5], [40, 25]]
    press_key(editor, [pygame.K_DELETE])
    assert "walls" not in editor.document.data
    press_key(editor, "zzzz", pygame.KMOD_CTRL)
    assert editor.document.data == ROOM and not editor.document.is_modified
    press_key(editor, "y", pygame.KMOD_CTRL)
    drag_mouse(editor, (200, 150), (180, 100))
    assert create_box() == [[80, 60], [20, 20]] and editor.document.world.size == (180, 100)


def test_zoom_preserves_point_under_cursor(editor):
    editor.handle_event(pygame.Event(pygame.MOUSEMOTION, pos=(400, 300), buttons=(0, 0, 0)))
    before = editor.gestures.camera
    editor.handle_event(pygame.Event(pygame.MOUSEWHEEL, y=3))
    assert editor.gestures.camera.scale > before.scale and editor.gestures.camera.to_world((400, 300)) == pytest.approx(
        before.to_world((400, 300))
    )


def test_validation_issue_is_shown_and_cleared_by_drag(editor):
    press_key(editor, "s")
    drag_mouse(editor, (50, 50))
    assert editor.document.issues[0].path == ("starts", 0)
    press_key(editor, "v")
    drag_mouse(editor, (50, 50), (120, 50))
    assert editor.document.issues == []


def test_external_file_change_reloads_without_data_loss(editor):
    Path("room.json").write_text('{"size": [300, 150],}')
    editor.run_frame()
    assert "line 1" in editor.document.disk_error and editor.document.world.size == (200, 150)
    press_key(editor, "s", pygame.KMOD_CTRL)
    assert editor.dialogs.prompt and Path("room.json").read_text("utf-8").endswith(",}")
    press_key(editor, [pygame.K_ESCAPE])
    Path("room.json").write_text(json.dumps(ROOM | {"size": [300, 150]}))
    editor.run_frame()
    assert not editor.document.disk_error and editor.document.world.size == (300, 150)
    drag_mouse(editor, (50, 50), (60, 50))
    Path("room.json").write_text(json.dumps(ROOM | {"size": [1000, 150]}))
    editor.run_frame()
    assert editor.dialogs.prompt and editor.document.world.size == (300, 150)
    press_key(editor, "r")
    assert editor.document.world.size == (1000, 150)
    press_key(editor, "z", pygame.KMOD_CTRL)
    assert editor.document.data["walls"][0]["center"] == [60, 50]


def test_quit_prompts_and_failed_save_preserves_file(editor, monkeypatch):
    def raise_error(descriptor):
        raise OSError(5, "Input/output error")

    drag_mouse(editor, (50, 50), (60, 50))
    editor.handle_event(pygame.Event(pygame.QUIT))
    monkeypatch.setattr(os, "fsync", raise_error)
    press_key(editor, "s")
    assert editor.is_open and editor.dialogs.prompt.title == "Not saved" and read_saved_world() == ROOM
    editor.handle_event(pygame.Event(pygame.QUIT))
    press_key(editor, "d")
    assert not editor.is_open


@pytest.mark.parametrize("name", WORLDS)
def test_bundled_world_round_trips_through_editor(editor, name):
    editor = Editor(name)
    for part in editor.gestures.elements or ():
        editor.gestures.selected = part
        editor.properties.update_state(0, editor.sidebar[0], part)
        editor.draw_frame()
    for tab in TABS:
        editor.properties.select_tab(tab)
        editor.properties.update_state(0, editor.sidebar[0], editor.gestures.selected)
    press_key(editor, "s", pygame.KMOD_CTRL)
    assert evobot.load_world(f"{name}.json").to_dict() == evobot.load_world(name).to_dict()


def test_training_continues_from_population_after_edit(editor):
    press_key(editor, "e")
    first = wait_for_generations(editor, 25)
    drag_mouse(editor, (50, 50), (60, 50))
    second = wait_for_generations(editor, 0)
    editor.trainer.stop_thread()
    assert (
        second.world.walls[0].center == (60, 50)
        and second.history[0]["champion"] > 0.7 * first.fitness > first.history[0]["mean"]
    )


def test_adding_sensor_preserves_existing_networks():
    old, new = (
        evobot.load_world(ROOM | {"controller": {"recurrent": True}, "starts": [[120, 80, 0]]} | extra_arguments)
        for extra_arguments in ({}, {"lights": [{}]})
    )
    genes = sample_genes(old, 5)
    before, after = (
        evobot.evaluate(world, rows, seconds=2).measures["x"]
        for world, rows in ((old, genes), (new, adapt_chromosomes(genes, old, new)))
    )
    assert after == pytest.approx(before)


def test_interrupt_prompts_before_discarding_changes(editor, monkeypatch):
    def interrupt(seconds):
        raise KeyboardInterrupt

    press_key(editor, "c")
    drag_mouse(editor, (120, 100))
    monkeypatch.setattr(editor, "update_state", interrupt)
    editor.run_frame()
    assert editor.is_open and editor.dialogs.prompt.title == "Save your changes?"
    with pytest.raises(KeyboardInterrupt):
        editor.run_frame()


@pytest.mark.parametrize("name", ["crossing", "chase"])
def test_group_robots_can_be_added_moved_and_removed(editor, name):
    editor = Editor(name)
    count = editor.document.world.robot.count
    press_key(editor, "s")
    drag_mouse(editor, (140, 140), (140, 160))
    press_key(editor, "v")
    drag_mouse(editor, (140, 140), (150, 140))
    world = editor.document.world
    assert (world.robot.count, world.starts[0][-1], editor.document.issues) == (count + 1, (150, 140, 90), [])
    press_key(editor, [pygame.K_DELETE, "e"])
    assert editor.document.world.robot.count == count
    deadline = time.monotonic() + 120
    while not editor.playback.live and time.monotonic() < deadline:
        editor.run_frame()
    editor.trainer.stop_thread()
    assert editor.playback.live.robot_count == sum(editor.document.world.team_sizes)


def test_entity_tools_and_duplicate_add_entities(editor):
    for tool, start, end in (("d", (100, 0), (100, 40)), ("m", (120, 20), (180, 20)), ("z", (10, 110), (40, 140))):
        press_key(editor, tool)
        drag_mouse(editor, start, end)
    press_key(editor, "d", pygame.KMOD_CTRL)
    for tool, points in (("r", [(150, 60), (150, 120), (150, 60)]), ("t", [(60, 90), (90, 90)])):
        press_key(editor, tool)
        for point in points:
            drag_mouse(editor, point)
    editor.gestures.pointer = np.array([120, 130])
    assert editor.gestures.dimension_label == "50 cm"
    press_key(editor, [pygame.K_RETURN])
    world = editor.document.world
    assert editor.document.issues == [] and len(world.doors) == 1 and world.movers[0].path == ((120, 20), (180, 20))
    assert [getattr(marking, "center", None) for marking in world.markings] == [(25, 125), (45, 125), None]
    assert world.goal.loop and world.goal.route == ((150, 60), (150, 120)) and "in_zone1" in world.measures


@pytest.mark.parametrize("text", ["-3", "heavy", "0,5", "NaN", "<b>1</b>", '{"between": [2, 1]}'])
def test_invalid_value_shows_inline_error_and_preserves_document(editor, text):
    press_key(editor, "o")
    drag_mouse(editor, (120, 100), (130, 110))
    before = json.dumps(editor.document.data)
    enter_value(editor, "mass", text)
    row, typed, message = editor.properties.rejected_input
    assert (row.label, typed, json.dumps(editor.document.data)) == ("mass", text, before) and "mass" in message
    enter_value(editor, "mass", " 1.5 ")
    assert editor.document.world.objects[0].mass == 1.5 and not editor.properties.rejected_input
    enter_value(editor, "mass", "")
    assert json.dumps(editor.document.data) == before


@pytest.mark.parametrize("name", ["explore", "chase", "tidy", "homing", "dino", "dino-chrome", "sonar-car"])
def test_entering_default_value_preserves_setting(editor, name):
    document, pages, written = Editor(name).document, [()], 0
    while pages:
        for row in Form(document.data, document.world).build_page_rows(pages.pop()):
            pages += [row.key] * (row.kind == "page" and row.label not in ("evolution", *"123456789"))
            if row.kind in ("text", "choice") and row.default and not row.text:
                Form(document.data, document.world).apply_input(row, row.default)
                assert document.commit_if_valid() == "", row
                assert Form(document.data, document.world).build_row(row.key).default == row.default
                document.undo_edits()
                written += 1
    assert written > 15


@pytest.mark.parametrize("key", [("walls",), ("objects",), ("movers",), ("markings",), ("teams",), ("layout",)])
def test_every_config_type_can_be_added(editor, key):
    document = editor.document
    form = Form(document.data, document.world)
    row = form.build_row(key) if key == ("layout",) else form.build_page_rows(key)[-1]
    for choice in row.choices:
        Form(document.data, document.world).apply_input(row, choice)
        assert document.commit_if_valid() == "" and document.is_modified
        document.undo_edits()


def test_pause_preserves_curve_and_saved_controller_is_valid_run(editor, cli):
    press_key(editor, "e")
    wait_for_generations(editor, 5)
    press_key(editor, "e")
    paused = wait_for_generations(editor, 5)
    drag_mouse(editor, (150, 100))  # a click that changes nothing
    press_key(editor, "e")
    assert wait_for_generations(editor, paused.generation + 5).history[: paused.generation + 1] == paused.history
    editor.handle_event(pygame.Event(pygame.QUIT))
    assert editor.is_open and editor.dialogs.prompt.title == "Keep the controller that has evolved?"
    press_key(editor, "k")
    editor.trainer.stop_thread()
    last = editor.dialogs.saved_run
    assert not editor.is_open and (evobot.flatten(evobot.load_model("room")) == last.chromosome).all()
    assert json.loads(cli("eval", "room", "--json")[1])["fitness"] == last.fitness
    extra_arguments = f"evolution.generations={last.generation + 2}"
    assert (
        json.loads(cli("train", "room.json", "--resume", "--set", extra_arguments, "--json")[1])["generations"]
        == last.generation + 2
    )


def test_trained_controller_is_not_replaced_without_confirmation(editor):
    Path("runs/room").mkdir(parents=True)
    Path("runs/room/champion.safetensors").write_text("an earlier one")
    press_key(editor, "e")
    wait_for_generations(editor, 1)
    press_key(editor, "l")
    drag_mouse(editor, (150, 100))  # a light adds sensors, which changes the network's shape
    assert editor.dialogs.prompt.title == "Keep the controller that has evolved?"
    press_key(editor, "k")
    press_key(editor, "n")
    assert wait_for_generations(editor, 0).world.lights and not evobot.load_model("room-2").world.lights
    editor.trainer.stop_thread()
    assert Path("runs/room/champion.safetensors").read_text("utf-8") == "an earlier one"


def test_undo_with_open_list_and_rename_of_referenced_entity_succeed(editor):
    Path("fruit.json").write_text(json.dumps(ROOM | {"food": [{"name": "fig"}], "fitness": {"formula": "eaten_fig"}}))
    editor = Editor("fruit.json")
    press_key(editor, "o")
    drag_mouse(editor, (120, 100))
    editor.properties.choice_row = next(iter(editor.properties.widgets.values()))
    press_key(editor, "z", pygame.KMOD_CTRL)
    assert editor.properties.choice_row is None
    editor.gestures.selected = SceneElement("food")
    editor.run_frame()
    enter_value(editor, "name", "pear")
    press_key(editor, "s", pygame.KMOD_CTRL)
    assert editor.dialogs.prompt.title == "Save an invalid world?"
    press_key(editor, "y")
    editor = Editor("fruit.json")
    assert "eaten_fig" in editor.document.issues[0].message
    editor.properties.select_tab("Task")
    editor.run_frame()
    enter_value(editor, "formula", "eaten_pear")
    assert editor.document.issues == [] and editor.document.world.food[0].name == "pear"


def test_external_edit_during_dialog_and_crash_preserve_data(editor, monkeypatch):
    drag_mouse(editor, (50, 50), (60, 50))
    editor.handle_event(pygame.Event(pygame.QUIT))
    Path("room.json").write_text('{"size": [300, 150]}')
    press_key(editor, "s")
    assert editor.dialogs.prompt.title == "Replace the file?" and read_saved_world() == {"size": [300, 150]}
    monkeypatch.setattr(editor, "draw_frame", lambda: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        editor.run_event_loop()
    assert evobot.load_world("room-rescued1.json").walls[0].center == (60, 50)


@pytest.mark.parametrize("name", ["aggregate", "tidy"])
def test_bearing_sensor_can_be_added(editor, name):
    document = Editor(name).document
    form = Form(document.data, document.world)
    form.apply_input(form.build_page_rows(("robot", "sensors"))[-1], "bearing")
    assert document.commit_if_valid() == ""


def test_line_marking_can_be_dragged_and_team_selected(editor):
    press_key(editor, "t")
    drag_mouse(editor, (100, 100), (160, 100))
    press_key(editor, [pygame.K_RETURN, pygame.K_ESCAPE])
    assert editor.document.world.markings[0].points == ((100, 100), (160, 100))
    panel = editor.properties
    panel.select_tab("World")
    for count in (1, 2):
        panel.pages = [("teams",)]
        editor.run_frame()
        panel._activate_row(list(panel.widgets.values())[-1])
        editor.run_frame()
        assert panel.pages[-1] == ("teams", count - 1) and len(editor.document.world.teams) == count
    panel.select_tab("Robot")
    editor.run_frame()
    assert panel._apply_input(next(iter(panel.widgets.values())), "team2")
    editor.run_frame()
    enter_value(editor, "max_speed", "33")
    assert [team.robot.max_speed for team in editor.document.world.teams] == [20, 33]


def test_people_tool_adds_group_whose_destinations_can_be_dragged(editor):
    press_key(editor, "j")
    for point in ((150, 40), (150, 120)):
        drag_mouse(editor, point)
    press_key(editor, [pygame.K_RETURN, "v"])
    drag_mouse(editor, (150, 120))
    drag_mouse(editor, (150, 120), (120, 120))
    assert editor.document.issues == []
    assert editor.document.world.pedestrians[0].destinations == ((150, 40), (120, 120))
