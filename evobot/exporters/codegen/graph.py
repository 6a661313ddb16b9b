"""Translation of a module, traced with batch size 1, into source statements. Every value is a small flat array."""

import math
import warnings
from typing import Any, NamedTuple

import torch
from torch.export.graph_signature import OutputKind
from torch.fx import Node

from evobot.controllers.sanitizer import get_user_path
from evobot.errors import InputError
from evobot.exporters.codegen.languages import Language

# The expression for one result element, given the operands' elements. `@` is a placeholder for the language's prefix.
_ELEMENTWISE_OPERATIONS = {
    "add": "{0} + {1}", "sub": "{0} - {1}", "rsub": "{1} - {0}", "mul": "{0} * {1}", "neg": "-{0}",
    "copy": "{1}", "fill": "{1}", "sqrt": "@_sqrt({0})", "exp": "@_exp({0})",
    "sigmoid": "1 / (1 + @_exp(-{0}))", "tanh": "@_tanh({0})",
    "eq": "{0} == {1}", "ne": "{0} != {1}",
    "lt": "{0} < {1}", "le": "{0} <= {1}", "gt": "{0} > {1}", "ge": "{0} >= {1}", "bitwise_not": "{0} == 0",
}  # fmt: skip
# Elementwise operations with language-specific syntax: the name of a `Language` template, and its arguments.
_TEMPLATED_OPERATIONS = {
    "relu": ("conditional", "{0} < 0", "0", "{0}"), "abs": ("conditional", "{0} < 0", "-{0}", "{0}"),
    "where": ("conditional", "{0} != 0", "{1}", "{2}"), "div": ("division", "{0}", "{1}"),
    "reciprocal": ("division", "1", "{0}"), "isnan": ("is_nan", "{0}"),
    "__and__": ("logical_and", "{0} != 0", "{1} != 0"), "__or__": ("logical_or", "{0} != 0", "{1} != 0"),
}  # fmt: skip
_IDENTITY_OPERATIONS = {
    "clone",
    "alias",
    "detach",
    "contiguous",
    "flatten",
    "unflatten",
    "view",
    "reshape",
    "unbind",
    "squeeze",
    "unsqueeze",
}
_MATRIX_OPERATIONS = {
    *_ELEMENTWISE_OPERATIONS,
    *_TEMPLATED_OPERATIONS,
    *_IDENTITY_OPERATIONS - {"unbind"},
    "clamp",
    "hardtanh",
    "linear",
}  # `cat` and `select` also support matrices, along the last axis


class Array(NamedTuple):
    """A range of `size` elements, starting at `offset`, of the array variable `name` in the generated source."""

    name: str
    size: int
    offset: int = 0
    access_template: str = "{0}"

    def format_element(self, index: str) -> str:
        """Return the expression for the element at `index`. An array of size 1 is broadcast to every index."""
        if self.size == 1:
            index = str(self.offset)
        elif self.offset:
            index = f"{self.offset} + {index}"
        return self.access_template.format(f"{self.name}[{index}]")


def format_constant(language: Language, name: str, values: list[float]) -> str:
    """Return the declaration of a constant array `name` that contains `values`."""
    literals = [language.format_number(value) for value in values]
    lines = "".join(f"\n    {', '.join(literals[i : i + 6])}," for i in range(0, len(literals), 6))
    return language.constant_declaration.format(name, len(literals), lines)


class Translation:
    """The source code of a traced module in one language.

    Attributes:
        constants: The declarations of the weight and buffer arrays.
        statements: The lines of the forward pass, which read `readings` and write `commands` and any `state`.
    """

    def __init__(self, program: torch.export.ExportedProgram, language: Language) -> None:
        self.constants: list[str] = []
        self.statements: list[str] = []
        self._language = language
        self._arrays: dict[Node, Array] = {}
        if any(getattr(getattr(node.target, "_schema", None), "is_mutable", False) for node in program.graph.nodes):
            with warnings.catch_warnings(action="ignore"):  # warnings about torch internals
                program = program.run_decompositions({})  # replaces in-place operations with functional ones
        program.graph.eliminate_dead_code()  # an unused variable is a warning in C
        tensors = program.state_dict | program.constants
        specs = {spec.arg.name: spec.target for spec in program.graph_signature.input_specs}
        arguments = iter(("readings", "state"))
        for node in program.graph.nodes:
            if node.op == "output":
                for name, result in zip(("commands", "state"), self._get_output_nodes(program, node), strict=False):
                    self._emit_elementwise(
                        Array(name, self._arrays[result].size), self._arrays[result].format_element("i")
                    )
            elif node.op == "placeholder" and (target := specs[node.name]) is None:
                self._arrays[node] = Array(next(arguments), node.meta["val"].numel())
            elif node.op == "placeholder" and node.users:
                self._arrays[node] = self._declare_constant(node, tensors[target])
            elif node.users:
                self._arrays[node] = self._translate_operation(node)

    def _declare_constant(self, node: Node, tensor: torch.Tensor) -> Array:
        """Declare `tensor` as a constant array, and return the array.

        The name keeps torch's `p_` or `b_` prefix, so that it cannot collide with a function such as `scale`.
        """
        array = Array(
            f"{self._language.prefix}_{node.name}", tensor.numel(), access_template=self._language.constant_access
        )
        self.constants.append(format_constant(self._language, array.name, tensor.detach().flatten().tolist()))
        return array

    def _emit_loop(self, count: int, *body: str) -> None:
        self.statements += self._language.format_loop("i", count, body)

    def _emit_elementwise(self, target: Array, element: str) -> None:
        self._emit_loop(target.size, self._language.format_assignment(target.format_element("i"), element))

    def _format_index_quotient(self, divisor: int) -> str:
        return self._language.integer_division.format("i", divisor)

    def _translate_operation(self, node: Node) -> Array:
        name = getattr(node.target, "__name__", "").split(".")[0]
        args = list[Any](node.args)
        value = node.meta["val"]
        shape = (len(value),) if name == "unbind" else tuple(getattr(value, "shape", (0, 0)))
        source = self._arrays[args[0]] if args and isinstance(args[0], Node) else None
        result = Array(f"v_{node.name}", math.prod(shape))
        if name not in _MATRIX_OPERATIONS and any(map(_is_matrix, [shape, *map(_get_shape, node.all_input_nodes)])):
            return self._translate_matrix_operation(node, name, args, result)
        if source and name in ("to", "_to_copy") and value.dtype in (torch.float32, torch.float64):
            return source
        if node.kwargs:
            raise self._create_unsupported_error(node, name)
        if source and (name in _IDENTITY_OPERATIONS or (name == "dropout" and not args[2])):
            return source
        if source and name in ("getitem", "select", "slice"):
            return source._replace(
                size=result.size, offset=source.offset + self._get_start_index(node, name, args, source)
            )
        self.statements.append(self._language.array_declaration.format(result.name, result.size))
        if name == "linear" and source and len(_get_shape(args[1])) == 2:
            self._emit_linear(shape[-1], result, source, *(self._arrays[arg] for arg in args[1:] if arg is not None))
        elif name == "index_select" and source and _get_shape(args[0])[args[1]] == source.size:
            self._emit_elementwise(
                result,
                source.format_element(self._language.index_cast.format(self._arrays[args[2]].format_element("i"))),
            )
        elif name == "sum" and source and result.size == 1:
            self._emit_elementwise(result, "0")
            self._emit_loop(
                source.size,
                self._language.format_assignment(result.format_element("0"), source.format_element("i"), "+="),
            )
        elif name == "softmax" and source and shape[args[1]] == source.size:
            self._emit_softmax(result, source)
        elif name in ("select_scatter", "slice_scatter") and source:
            operand = self._arrays[args[1]]
            offset = self._get_start_index(node, name.removesuffix("_scatter"), args[1:], source)
            self._emit_elementwise(result, source.format_element("i"))
            self._emit_elementwise(Array(result.name, operand.size, offset), operand.format_element("i"))
        elif name in ("cat", "stack"):
            offset = 0
            for operand in map(self._arrays.__getitem__, args[0]):
                self._emit_elementwise(Array(result.name, operand.size, offset), operand.format_element("i"))
                offset += operand.size
        else:
            self._emit_elementwise(result, self._format_elementwise_expression(node, name, args))
        return result

    def _translate_matrix_operation(self, node: Node, name: str, args: list[Any], result: Array) -> Array:
        """Emit a concatenation, selection or reduction along the last axis. Raise InputError for anything else."""
        if name in ("sum", "amin") and args[1:] == [[-1]]:
            return self._emit_reduction(name, result, self._arrays[args[0]])
        if name not in ("cat", "select") or len(args) < 2:
            raise self._create_unsupported_error(node, name)
        matrix_shape = _get_shape(node if name == "cat" else args[0])
        if args[1] % len(matrix_shape) != len(matrix_shape) - 1:
            raise self._create_unsupported_error(node, name)
        self.statements.append(self._language.array_declaration.format(result.name, result.size))
        if name == "select":
            column = self._arrays[args[0]].format_element(f"i * {matrix_shape[-1]} + {args[2] % matrix_shape[-1]}")
            self._emit_elementwise(result, column)
            return result
        offset = 0
        for arg in args[0]:
            operand = self._arrays[arg]
            width = _get_shape(arg)[-1]
            target = result.format_element(
                f"{self._format_index_quotient(width)} * {matrix_shape[-1]} + {offset} + i % {width}"
            )
            self._emit_loop(operand.size, self._language.format_assignment(target, operand.format_element("i")))
            offset += width
        return result

    def _emit_reduction(self, name: str, result: Array, source: Array) -> Array:
        """Emit the "sum" or the "amin" of each row of `source`."""
        language = self._language
        width = source.size // result.size
        element = source.format_element(f"i * {width} + j")
        update = (
            f"total + {element}"
            if name == "sum"
            else language.conditional.format(f"{element} < total", element, "total")
        )
        self.statements.append(language.array_declaration.format(result.name, result.size))
        self._emit_loop(
            result.size,
            language.variable_declaration.format(
                "total", "0" if name == "sum" else source.format_element(f"i * {width}")
            ),
            *language.format_loop("j", width, [language.format_assignment("total", update)]),
            language.format_assignment(result.format_element("i"), "total"),
        )
        return result

    def _emit_linear(
        self, unit_count: int, result: Array, source: Array, weights: Array, biases: Array | None = None
    ) -> None:
        language = self._language
        input_count = weights.size // unit_count
        is_row = result.size == unit_count
        unit_index = "i" if is_row else f"i % {unit_count}"
        input_index = "j" if is_row else f"{self._format_index_quotient(unit_count)} * {input_count} + j"
        weight = weights.format_element(f"{unit_index} * {input_count} + j")
        product = f"{weight} * {source.format_element(input_index)}"
        self._emit_loop(
            result.size,
            language.variable_declaration.format("total", biases.format_element(unit_index) if biases else "0"),
            *language.format_loop("j", input_count, [language.format_assignment("total", product, "+=")]),
            language.format_assignment(result.format_element("i"), "total"),
        )

    def _emit_softmax(self, result: Array, source: Array) -> None:
        language = self._language
        maximum = f"{result.name}_top"
        total = f"{result.name}_total"
        element = source.format_element("i")
        self.statements += [
            language.variable_declaration.format(maximum, source.format_element("0")),
            language.variable_declaration.format(total, "0"),
        ]
        self._emit_loop(
            result.size,
            language.format_assignment(
                maximum, language.conditional.format(f"{element} > {maximum}", element, maximum)
            ),
        )
        self._emit_elementwise(result, f"{language.prefix}_exp({element} - {maximum})")
        self._emit_loop(result.size, language.format_assignment(total, result.format_element("i"), "+="))
        self._emit_loop(result.size, language.format_assignment(result.format_element("i"), total, "/="))

    def _format_operand(self, arg: Any, result_shape: tuple[int, ...]) -> str:
        if isinstance(arg, Node):
            return self._arrays[arg].format_element(self._format_broadcast_index(_get_shape(arg), result_shape))
        return f"({self._language.format_number(arg)})" if isinstance(arg, int | float) else ""

    def _format_elementwise_expression(self, node: Node, name: str, args: list[Any]) -> str:
        language = self._language
        operands = [self._format_operand(arg, _get_shape(node)) for arg in args]
        if name == "pow" and args[1] == 2:
            return f"{operands[0]} * {operands[0]}"
        if name in ("clamp", "hardtanh"):
            x, low, high = operands + (["", ""] if name == "clamp" else ["-1", "1"])[len(operands) - 1 :]
            value = language.conditional.format(f"{x} < {low}", low, x) if low else x
            return language.conditional.format(f"{value} > {high}", high, value) if high else value
        template = _ELEMENTWISE_OPERATIONS.get(name, "")
        is_boolean = node.meta["val"].dtype == torch.bool
        if name in _TEMPLATED_OPERATIONS:
            template = getattr(language, _TEMPLATED_OPERATIONS[name][0]).format(*_TEMPLATED_OPERATIONS[name][1:])
        if not all(operands) or f"{{{len(operands) - 1}}}" not in template or (is_boolean and name == "add"):
            raise self._create_unsupported_error(node, name)
        return template.replace("@", language.prefix).format(*operands)

    def _format_broadcast_index(self, shape: tuple[int, ...], result_shape: tuple[int, ...]) -> str:
        """Return the expression for the operand index that broadcasts to element `i` of the result."""
        if math.prod(shape) in (1, math.prod(result_shape)):
            return "i"
        terms = []
        for axis in range(-len(shape), 0):
            if shape[axis] > 1:
                result_stride = math.prod(result_shape[axis:][1:])
                operand_stride = math.prod(shape[axis:][1:])
                terms.append(f"{self._format_index_quotient(result_stride)} % {shape[axis]} * {operand_stride}")
        return " + ".join(terms)

    def _get_start_index(self, node: Node, name: str, args: list[Any], source: Array) -> int:
        """Return the index in `source` of a selected element, or of the start of a slice."""
        if name == "slice" and len(args) > 4 and args[4] != 1:
            raise self._create_unsupported_error(node, "a slice with a step")
        start = args[1] if name == "getitem" else args[2] if len(args) > 2 else 0
        is_data_axis = name == "getitem" or len(args) < 2 or node.args[0].meta["val"].shape[args[1]] > 1  # type: ignore[union-attr]
        return slice(start, None).indices(source.size)[0] if is_data_axis else 0

    def _get_output_nodes(self, program: torch.export.ExportedProgram, output: Node) -> list[Node]:
        """Return the nodes of the module's return values, without the outputs that a trace adds for mutated inputs."""
        specs = list(zip(program.graph_signature.output_specs, list[Any](output.args)[0], strict=True))
        for spec, _ in specs:
            if spec.kind not in (OutputKind.USER_OUTPUT, OutputKind.USER_INPUT_MUTATION):
                path = get_user_path(str(spec.target))
                raise InputError(
                    f"{self._language.export_description} cannot express a module that modifies its attribute "
                    f"{path!r} in place"
                )
        return [node for spec, node in specs if spec.kind == OutputKind.USER_OUTPUT]

    def _create_unsupported_error(self, node: Node, name: str) -> InputError:
        path, class_path = list(node.meta.get("nn_module_stack", {"": ("", "the module")}).values())[-1]
        path = get_user_path(path)
        class_name = class_path.rsplit(".", 1)[-1]
        layer = f"the layer {path!r} ({class_name})" if path else class_name
        return InputError(
            f"{self._language.export_description} cannot express {name!r} in {layer}; export it as .pt2 or .onnx"
        )


def _get_shape(node: Node) -> tuple[int, ...]:
    return tuple(getattr(node.meta["val"], "shape", ()))


def _is_matrix(shape: tuple[int, ...]) -> bool:
    return max(shape, default=1) != math.prod(shape) or 0 in shape
