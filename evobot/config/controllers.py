"""The built-in controllers' settings, and the shapes of their parameters, which fix the layout of a chromosome."""

from typing import Annotated, Any, Literal, NamedTuple

from pydantic import Discriminator, Field, Tag

from evobot.config import limits
from evobot.config.base import (
    ConfigModel,
    NonNegative,
    Number,
    Scale,
    UnitFraction,
    Untyped,
    constrain_integer,
    defer_validation,
    derive_default,
)
from evobot.config.mirror_layout import STATE_NAMES
from evobot.config.ray_layout import build_ray_layout
from evobot.config.velocity_layout import build_velocity_layout

Shapes = dict[str, tuple[int, ...]]


def _build_scalar_or_list_type(scalar_type: Any) -> Any:
    return Annotated[scalar_type, Tag("a number")] | Annotated[tuple[scalar_type, ...], Tag("a list")]


_SCALAR_OR_LIST = Discriminator(lambda value: "a list" if isinstance(value, list | tuple) else "a number")


class Layer(NamedTuple):
    """The dimensions of one linear layer, and the names of its parameters."""

    units: int
    inputs: int
    weight: str
    bias: str


_InputCenter = _build_scalar_or_list_type(Annotated[Number, Field(ge=-1e6, le=1e6)])
_InputScale = _build_scalar_or_list_type(Scale)


class ScaledInputConfig(ConfigModel):
    """The base of the controllers that normalize their inputs."""

    input_center: Annotated[_InputCenter, _SCALAR_OR_LIST] = derive_default("0; the sensors' in a runner", 0.0)  # type: ignore[valid-type]
    """The net receives (reading - `input_center`) / `input_scale`. One number, or one for each input."""
    input_scale: Annotated[_InputScale, _SCALAR_OR_LIST] = derive_default("1; the sensors' in a runner", 1.0)  # type: ignore[valid-type]
    """See `input_center`."""


class Dense(ScaledInputConfig):
    """A dense net. Its weights and biases are the chromosome. Any key that is specific to it selects it."""

    type: Literal["dense"] = "dense"
    hidden: Annotated[
        tuple[Annotated[int, *constrain_integer(1, limits.UNITS)], ...], Field(max_length=limits.LAYERS)
    ] = derive_default("[4]; [16] in a runner")
    """The size of each hidden layer. `[]` connects inputs directly to outputs."""
    activation: Literal["sigmoid", "tanh", "relu"] = derive_default('"sigmoid"; "relu" in a runner')
    """The activation function of the hidden layers."""
    output: Literal["sigmoid", "tanh", "linear"] = derive_default('"sigmoid"; "linear" in a runner')
    """`sigmoid` gives 1 - 2 x sigmoid(x). `linear` is clipped to [-1, 1] in an arena."""
    bias: bool = True
    """Whether the layers have biases."""
    recurrent: bool = False
    """Whether the first hidden layer also reads its own last output. With none, the outputs read the last commands."""

    def list_layers(self, world: Any) -> list[Layer]:
        """Return the linear layers. In the torch module an activation follows each, so their indices are 0, 2, 4."""
        input_count = len(world.inputs) + self.get_state_size(world)
        sizes = zip([*self.hidden, len(world.outputs)], [input_count, *self.hidden], strict=True)
        return [Layer(*size, f"layers.{2 * i}.weight", f"layers.{2 * i}.bias") for i, size in enumerate(sizes)]

    def get_parameter_shapes(self, world: Any) -> Shapes:
        """Return the shape of each parameter, by its name in the torch module, in chromosome order."""
        shapes: Shapes = {}
        for layer in self.list_layers(world):
            shapes[layer.weight] = (layer.units, layer.inputs)
            if self.bias:
                shapes[layer.bias] = (layer.units,)
        return shapes

    def get_state_size(self, world: Any) -> int:
        """Return the number of values in the recurrent state."""
        return (*self.hidden, len(world.outputs))[0] if self.recurrent else 0


class Recurrent(ScaledInputConfig):
    """One recurrent layer, and tanh outputs. docs/training.md has the equations.

    `ctrnn` is a continuous-time recurrent net, whose time constants evolve. `gru` is a gated recurrent unit.
    """

    type: Literal["ctrnn", "gru"]
    units: Annotated[int, *constrain_integer(1, 256)] = 8
    """The size of the recurrent layer."""

    def get_parameter_shapes(self, world: Any) -> Shapes:
        """Return the shape of each parameter, by its name in the torch module, in chromosome order."""
        row_count = self.units * (3 if self.type == "gru" else 1)
        output_count = len(world.outputs)
        shapes: Shapes = {"time": (row_count,)} if self.type == "ctrnn" else {}
        shapes["input.weight"] = (row_count, len(world.inputs))
        shapes["input.bias"] = (row_count,)
        shapes["hidden.weight"] = (row_count, self.units)
        if self.type == "gru":
            shapes["hidden.bias"] = (row_count,)
        return shapes | {"out.weight": (output_count, self.units), "out.bias": (output_count,)}

    def get_state_size(self, world: Any) -> int:
        return self.units


class Rays(ConfigModel):
    """One small net that runs at every ray and scores its direction. The robot steers by the best-scored ones.

    It is the default in an arena with five rays or more, unless it has markings with no name.
    """

    type: Literal["rays"]
    units: Annotated[int, *constrain_integer(1, 256)] = 12
    """The ReLUs in its hidden layer."""
    neighbours: Annotated[int, *constrain_integer(0, 64)] = 4
    """The number of adjacent rays that the net reads on each side."""
    spread: Annotated[Number, Field(gt=0, le=180)] = 90
    """The degrees that those rays span on each side. Where rays are denser than that requires, some are skipped."""

    def get_parameter_shapes(self, world: Any) -> Shapes:
        """Return the shape of each parameter, by its name in the torch module, in chromosome order."""
        layout = build_ray_layout(world)
        extra_count = len(world.outputs) - len(world.drive_outputs)
        extra_shapes = {"extra.weight": (extra_count, self.units + len(layout.context)), "extra.bias": (extra_count,)}
        return {
            "ray.weight": (self.units, layout.features),
            "context.weight": (self.units, len(layout.context)),
            "context.bias": (self.units,),
            "out.weight": (3, self.units),
            "out.bias": (3,),
            "direct.weight": (1, layout.features),
            "reflex.weight": (2, 1),
        } | (extra_shapes if extra_count else {})

    def get_state_size(self, world: Any) -> int:
        return 0


class Velocities(ConfigModel):
    """One small net that scores candidate velocities by their predicted distances to tracks and ray hits.

    It is the default for one robot that must drive somewhere among pedestrians or movers, or that is holonomic.
    """

    type: Literal["velocities"]
    units: Annotated[int, *constrain_integer(1, 256)] = 12
    """The ReLUs in its hidden layer."""
    horizons: Annotated[tuple[Annotated[Number, Field(gt=0, le=30)], ...], Field(min_length=1, max_length=16)] = (
        0.25, 0.75, 1.5, 2.5, 4,
    )  # fmt: skip
    """The seconds ahead at which it predicts the tracks."""

    def get_parameter_shapes(self, world: Any) -> Shapes:
        """Return the shape of each parameter, by its name in the torch module, in chromosome order."""
        layout = build_velocity_layout(world)
        return {
            "hidden.weight": (self.units, layout.features),
            "context.weight": (self.units, len(layout.context)),
            "context.bias": (self.units,),
            "out.weight": (1, self.units),
            "direct.weight": (1, layout.features),
        }

    def get_state_size(self, world: Any) -> int:
        return 0


class Mirrored(ConfigModel):
    """One small net that runs on the readings and on their mirror image, so that it treats left and right alike.

    It is the default for a car on a track, and in self-play. It drives a car only forwards.
    """

    type: Literal["mirrored"]
    units: Annotated[int, *constrain_integer(1, 256)] = 16
    """The ReLUs in its hidden layer."""
    steering_limit: tuple[NonNegative, NonNegative] = derive_default("the grip limit with `tyres`, else `[0, 1]`")
    """`[a, b]`. With a `speed` sensor that reads v, the steering is scaled by a / v² + b, if that is below 1."""
    braking_scale: UnitFraction = derive_default("below 1 with `tyres`, which brake harder than they accelerate")
    """With a `speed` sensor, it scales the amount by which a command is below the speed."""

    def get_parameter_shapes(self, world: Any) -> Shapes:
        """Return the shape of each parameter, by its name in the torch module, in chromosome order."""
        feature_count = len(world.inputs) + len(STATE_NAMES)
        return {
            "hidden.weight": (self.units, feature_count),
            "hidden.bias": (self.units,),
            "out.weight": (2, self.units),
            "out.bias": (2,),
            "direct.weight": (2, feature_count),
        }

    def get_state_size(self, world: Any) -> int:
        return len(STATE_NAMES)


class Graph(ScaledInputConfig):
    """A net of any topology, which `neat` evolves. Nodes are evaluated in order, and a weight of 0 is no link."""

    type: Literal["neat"]
    nodes: Annotated[int, *constrain_integer(1, 256)] = derive_default("22 more than the commands")
    """The greatest number of hidden and output nodes."""
    activation: Literal["sigmoid", "tanh", "relu"] = "tanh"
    """The activation function of every node."""
    recurrent: bool = derive_default("whether the controller that it replaces has memory", False)
    """Whether a link may also carry a node's value from the last step."""

    def get_parameter_shapes(self, world: Any) -> Shapes:
        """Return the shape of each parameter, by its name in the torch module, in chromosome order.

        Only the entries of `hidden.weight` below its diagonal are used. `out` reads the commands from the nodes.
        """
        shapes: Shapes = {"input.weight": (self.nodes, len(world.inputs)), "input.bias": (self.nodes,)}
        shapes["hidden.weight"] = (self.nodes, self.nodes)
        if self.recurrent:
            shapes["recurrent.weight"] = (self.nodes, self.nodes)
        return shapes | {"out.weight": (len(world.outputs), self.nodes), "out.bias": (len(world.outputs),)}

    def get_state_size(self, world: Any) -> int:
        return self.nodes if self.recurrent else 0


CONTROLLER_CONFIGS: dict[str, type[Dense | Rays | Recurrent | Velocities | Mirrored | Graph]] = {
    "dense": Dense, "rays": Rays, "gru": Recurrent, "ctrnn": Recurrent, "velocities": Velocities, "mirrored": Mirrored,
    "neat": Graph,
}  # fmt: skip
Controller = Annotated[Dense | Rays | Recurrent | Velocities | Mirrored | Graph, Field(discriminator="type")]
# A controller with no `type` gets one from its other keys and from the robot.
ControllerSpec = Annotated[Controller, defer_validation(lambda controller: "type" not in controller)]


def create_untyped_controller() -> Any:
    """Return the value of a `controller` key that the world file omits."""
    return Untyped({})
