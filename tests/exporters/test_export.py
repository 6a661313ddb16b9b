"""Exports run without evobot, and give the commands that the simulator used."""

import json
import re
import subprocess
from pathlib import Path

import numpy as np
import onnx
import pytest
import torch
from c_programs import approximate_commands, run_header
from export_helpers import record_episode
from helpers import ROOT, SHORT_RUN_OVERRIDES, WORLDS, get_champion_name, require_gcc, run_python_process, sample_genes
from onnx.reference import ReferenceEvaluator
from torch import nn

import evobot
from evobot import InputError
from evobot.controllers.model import Model, open_model


@pytest.mark.parametrize("name", [*WORLDS, "dino-bot"])
def test_onnx_and_c_match_torch(name):
    name = get_champion_name(name)
    readings, commands = record_episode(name)
    size = json.loads(evobot.export(name, "model.h").read_text("utf-8"))["state_size"]
    evobot.export(name, "model.onnx")
    onnx.checker.check_model("model.onnx", full_check=True)
    session, state, outputs = ReferenceEvaluator("model.onnx"), np.zeros((1, size), "f4"), []
    for batch in readings[:, None] if size else [readings]:
        output, *rest = session.run(None, {"readings": batch} | ({"state": state} if size else {}))
        outputs, state = [*outputs, output], rest[0] if size else state
    assert np.concatenate(outputs) == approximate_commands(commands)
    metadata = {entry.key: entry.value for entry in onnx.load("model.onnx").metadata_props}
    assert json.loads(metadata["evobot"])["score"] == open_model(name).score
    assert str(ROOT).encode() not in Path("model.onnx").read_bytes()
    prefix = f"evobot_{open_model(name).world.name.replace('-', '_')}"
    assert run_header(prefix, readings, size > 0) == approximate_commands(commands)


def test_torch_exports_run_without_evobot():
    for name in ("arena", "dino-classic", "explore"):
        result = evobot.evaluate(name, open_model(name).chromosome, starts=2, seconds=5, record=True)
        np.savez(name, readings=np.concatenate(result.readings[0]), commands=np.concatenate(result.commands[0]))
        evobot.export(name, f"{name}.pt2")
        evobot.export(name, f"{name}.pt")
    source = """if True:
        import json, sys
        sys.modules["evobot"] = None
        import numpy as np, torch
        from torch import nn
        for name in sys.argv[1:]:
            readings, commands = map(torch.tensor, np.load(name + ".npz").values())
            tolerance = 1e-5 * max(1, commands.abs().max())
            exported = torch.export.load(name + ".pt2").module()
            for batch in (1, 2, 7, len(readings)):
                assert (exported(readings[:batch]) - commands[:batch]).abs().max() < tolerance
            facts = json.load(open(name + ".pt.json"))
            if name == "explore":
                print(*torch.load(name + ".pt"))
                continue
            net = eval(facts["sequential"])
            net.load_state_dict(torch.load(name + ".pt"))
            output = net(readings)
            assert (eval(facts["commands"]) - commands).abs().max() < tolerance
            print(name)
    """
    assert run_python_process(source, "arena", "dino-classic", "explore").split() == [
        "arena",
        "dino-classic",
        *evobot.load_world("explore").parameter_shapes,
    ]


def test_input_scaling_is_folded_into_bias_free_state_dict():
    world = evobot.load_world("dino", {"controller.bias": False})
    model, readings = Model.from_genes(world, sample_genes(world, 1)[0]), torch.tensor([[310.0, 500, 300, 450, 25]])
    evobot.export(model, "model.pt")
    net = nn.Sequential(nn.Linear(5, 16), nn.ReLU(), nn.Linear(16, 3, bias=False))
    net.load_state_dict(torch.load("model.pt"))
    assert torch.allclose(net(readings), model.build_module()(readings), atol=1e-4)


def test_manifest_describes_inputs_and_outputs():
    metadata = json.loads(evobot.export("arena", "model.h").read_text("utf-8"))
    expected = {"name": "range+0", "offset": 8, "scale": 75, "degrees": 0, "position": [0, 0]}
    assert expected.items() <= metadata["inputs"][8].items()
    assert metadata["inputs"][8]["meaning"] == "(cm from [0, 0] - 8) / 75, clipped to [0, 1], at 0 degrees"
    assert metadata["drive"]["left_wheel_cm_per_s"] == "20 * forward - 18.859 * turn"  # 162 degrees/s x 6.67 cm
    assert metadata["step_seconds"] == 0.1 and evobot.load_world(metadata["world"]) == open_model("arena").world


@pytest.mark.parametrize("name", ['a"b */ int x; /* \\', "line\nbreak??/\r#error", "部屋 1", "*/*/"])
def test_world_name_is_escaped_in_header(name):
    world = evobot.load_world("arena", {"name": name})
    model = Model.from_genes(world, sample_genes(world, 1)[0])
    evobot.export(model, "model.h")
    prefix = Path("model.h").read_text("utf-8").split("#ifndef ")[1].split("_H\n")[0].lower()
    readings = np.full((1, 16), 0.5, "f4")
    assert run_header(prefix, readings) == approximate_commands(
        model.build_module()(torch.tensor(readings)).detach().numpy()
    )


def test_headers_conflict_only_for_equal_world_names():
    require_gcc()

    def compile_include(*names):
        for index, name in enumerate(names):
            world = evobot.load_world("arena", {"name": name})
            evobot.export(Model.from_genes(world, sample_genes(world, 1, index)[0]), f"{index}.h")
        source = "".join(f'#include "{index}.h"\n' for index in (0, *range(len(names))))
        return subprocess.run(["gcc", "-E", "-I.", "-xc", "-"], input=source, text=True, capture_output=True)

    names = ["迷路", "部屋", "迷路 2", "部屋 2", "!", "?", "a" * 50 + "1", "a" * 50 + "2", "Café"]
    combined = compile_include(*names)
    assert combined.returncode == 0 and len(set(re.findall(r"void (\w+)_step", combined.stdout))) == len(names)
    assert "void evobot_cafe_step" in combined.stdout
    assert "already named evobot_a_b" in compile_include("a b", "a-b").stderr


class Skip(nn.Module):
    def __init__(self, norm):
        super().__init__()
        self.first, self.norm, self.out = nn.Linear(16, 16), norm, nn.Linear(18, 2)

    def forward(self, readings):
        hidden = self.norm(self.first(readings)) + readings
        return torch.tanh(self.out(torch.cat([hidden, readings[:, -2:]], dim=1)))


def test_custom_module_exports_to_c_or_error_names_layer():
    module = Skip(nn.Sequential(nn.ReLU(inplace=True), nn.Dropout(), nn.Hardtanh()))
    run = evobot.evolve("arena", changes=SHORT_RUN_OVERRIDES, controller=module)
    evobot.export(run.model, "model.h", controller=module)
    readings = np.random.default_rng(0).random((20, 16), "f4")
    assert run_header("evobot_arena", readings) == approximate_commands(
        run.champion(torch.tensor(readings)).detach().numpy()
    )
    module = Skip(nn.LayerNorm(16))
    with pytest.raises(InputError, match=r"cannot express 'layer_norm' in the layer 'norm' \(LayerNorm\)"):
        evobot.export(Model.from_module(run.world, module), "other.h", controller=module)
    assert not Path("other.h").exists()


class PostprocessedModule(nn.Module):
    def __init__(self, finish):
        super().__init__()
        self.linear, self.finish = nn.Linear(16, 2), finish
        self.register_buffer("calls", torch.zeros(1))

    def forward(self, readings):
        return 0.05 * self.finish(self, readings, self.linear(readings))  # small enough not to be clipped


def halve_one(module, readings, out):
    out[:, 0] *= 0.5
    return out


def assign_in_place(module, readings, out):
    out[:, -1:] = readings[:, 3:4]
    out[:, 0] = 0.25
    return out


def change_through_a_view(module, readings, out):
    out.view(-1, 2).tanh_()
    return out


def change_the_readings(module, readings, out):
    readings -= 0.5
    return out + module.linear(readings)


def count_calls(module, readings, out):
    module.calls += 1
    return out * module.calls


def export_postprocessed(finish):
    module = evobot.unflatten(PostprocessedModule(finish), np.random.default_rng(0).normal(size=34))
    evobot.export(Model.from_module(evobot.load_world("arena"), module), "model.h", controller=module)
    return module


@pytest.mark.parametrize(
    "finish",
    [
        halve_one,
        assign_in_place,
        change_through_a_view,
        change_the_readings,
        lambda module, readings, out: out * readings[:, -99:][:, :2],
        lambda module, readings, out: out * readings[-1:, 5:7] + (out > 0).float(),
    ],
)
def test_header_supports_in_place_operations_and_strided_slices(finish):
    module, readings = export_postprocessed(finish), np.random.default_rng(0).random((20, 16), "f4")
    expected = torch.cat([module(row[None]) for row in torch.tensor(readings)]).detach().numpy()
    assert run_header("evobot_arena", readings) == approximate_commands(expected)


@pytest.mark.parametrize(
    "finish",
    [
        count_calls,
        lambda module, readings, out: readings[:, ::8],
        lambda module, readings, out: readings.reshape(-1, 8, 2).sum(-2),
        lambda module, readings, out: readings.reshape(-1, 8, 2)[:, 3],
        lambda module, readings, out: readings.reshape(-1, 8, 2).softmax(1)[..., 0][:, :2],
        lambda module, readings, out: ((out > 0) + (out > -1)).float(),
        lambda module, readings, out: torch.rsub(out, 1, alpha=2),
        lambda module, readings, out: out.half().float(),
    ],
)
def test_unsupported_header_operation_raises_error(finish):
    with pytest.raises(InputError, match="a C header cannot express"):
        export_postprocessed(finish)


@pytest.mark.parametrize("name", ["step", "scale", "sectors", "wheels", "inputs", "exp"])
def test_parameter_name_may_equal_header_function_name(name):
    module, readings = (
        PostprocessedModule(lambda module, _, out: out.exp() * getattr(module, name)),
        np.zeros((1, 16), "f4"),
    )
    module.register_buffer(name, torch.tensor([0.5, -0.25]))
    evobot.export(Model.from_module(evobot.load_world("arena"), module), "model.h", controller=module)
    assert run_header("evobot_arena", readings) == approximate_commands(module(torch.tensor(readings)).detach().numpy())
