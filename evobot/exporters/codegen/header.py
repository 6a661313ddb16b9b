"""Generation of a controller as one C99 header, which uses no library and no heap, and is also valid C++."""

import re
import unicodedata
import zlib
from importlib import resources
from string import Template

import torch

from evobot.exporters.codegen.graph import Translation, format_constant
from evobot.exporters.codegen.languages import C
from evobot.exporters.codegen.navigation import get_navigation_parameters
from evobot.exporters.manifest import (
    DriveParameters,
    Manifest,
    build_input_table,
    format_summary_lines,
    get_drive_parameters,
)
from evobot.world import World

_MAX_PREFIX_LENGTH = 40
_FLASH_MACROS = """\
#if defined(__AVR__) && !defined(EVOBOT_FLASH) /* AVR RAM is too small for the weights */
#include <avr/pgmspace.h>
#define EVOBOT_FLASH PROGMEM
#define EVOBOT_READ(x) pgm_read_float(&(x))
#elif !defined(EVOBOT_FLASH)
#define EVOBOT_FLASH
#define EVOBOT_READ(x) (x)
#endif"""
_IS_NAN_SOURCE = """\
#include <stdint.h>

/* Tests the bit pattern, because -ffast-math and -Ofast remove the comparison x != x. */
static inline int @_is_nan(float x) {
    volatile union { float value; uint32_t bits; } number;
    number.value = x;
    return (number.bits & 0x7fffffffUL) > 0x7f800000UL;
}"""
_NAVIGATION_EXPRESSIONS = {
    **{
        f"{target}_{component}": f"{target}[{index}]"
        for target in ("goal", "waypoint")
        for index, component in enumerate(("ahead", "left", "distance"))
    },
    "detour": "goal[2] - navigation->min_goal_cm",
    "speed": "100.0f * navigation->speed",
    "turn": "57.29578f * navigation->yaw_rate",
    "compass_cos": "@_sin(navigation->yaw + 1.5707964f)",
    "compass_sin": "@_sin(navigation->yaw)",
}
# Math functions with float32's range, and IEEE 754's results for NaN and infinity. Every loop has a fixed bound.
_MATH_FUNCTIONS = {
    "exp": """\
static inline float @_exp(float x) {
    if (@_is_nan(x)) return x;
    x = x > 89.0f ? 89.0f : x < -104.0f ? -104.0f : x; /* the result is infinity or 0 beyond these */
    int exponent = (int)(x * 1.442695f + (x < 0.0f ? -0.5f : 0.5f));
    float r = x - (float)exponent * 0.69314575f - (float)exponent * 1.4286068e-6f; /* x - exponent * ln(2) */
    float e = 0.16666667f + r * (0.041666668f + r * (0.008333334f + r * 0.0013888889f));
    e = 1.0f + r * (1.0f + r * (0.5f + r * e));
    /* Multiply by 2^exponent in two halves, since that power may itself be out of range. */
    float base = exponent < 0 ? 0.5f : 2.0f, half_power = 1.0f;
    unsigned bits = (unsigned)(exponent < 0 ? -exponent : exponent) & 255u;
    if (bits & 1u) e *= base;
    for (bits >>= 1; bits; bits >>= 1) {
        if (bits & 1u) half_power *= base;
        if (bits > 1u) base *= base;
    }
    return e * half_power * half_power;
}""",
    "tanh": """\
static inline float @_tanh(float x) {
    float square = x * x;
    if (square < 0.01f) return x * (1.0f + square * (square * 0.13333334f - 0.33333334f)); /* avoids cancellation */
    return 2.0f / (1.0f + @_exp(-2.0f * x)) - 1.0f;
}""",
    "sqrt": """\
static inline float @_sqrt(float x) {
    if (x < 0.0f) return (x - x) / (x - x); /* NaN */
    if (!(x > 0.0f && x <= 3.4028235e38f)) return x;
    float root = x > 1.0f ? x : 1.0f;
    for (int i = 0; i < 96; i++) {
        float next = 0.5f * (root + x / root);
        if (next >= root) break;
        root = next;
    }
    return root;
}""",
}


def generate_c_header(program: torch.export.ExportedProgram, world: World, manifest: Manifest) -> str:
    """Return the source of a C header that implements `program`.

    Raises:
        InputError: An operation has no C translation. The message names the operation's layer.
    """
    prefix = _derive_prefix(world.name)
    macro = prefix.upper()
    translation = Translation(program, C._replace(prefix=prefix))
    sizes = {"INPUTS": len(world.inputs), "OUTPUTS": len(world.outputs)}
    parameters = f"const float readings[{macro}_INPUTS], float commands[{macro}_OUTPUTS]"
    if manifest["state_size"]:
        sizes["STATE"] = manifest["state_size"]
        parameters += f", float state[{macro}_STATE]"
    body = "".join(f"\n    {line}" for line in translation.statements)
    fingerprint = f"0x{zlib.crc32(''.join([*translation.constants, body]).encode()):08x}"
    collision_message = f'"another controller is already named {prefix}; rename one of the two worlds"'
    drive = get_drive_parameters(world)
    navigation = _format_navigation(world, prefix)
    sections = [
        _format_header_comment(manifest, prefix),
        f"#ifndef {macro}_H\n#define {macro}_H {fingerprint}",
        "\n".join(
            [
                *(f"#define {macro}_{name} {size}" for name, size in sizes.items()),
                f"#define {macro}_STEP_SECONDS {C.format_number(world.step_seconds)}",
            ]
        ),
        _FLASH_MACROS,
        _IS_NAN_SOURCE.replace("@", prefix),
        *translation.constants,
        *_format_math_functions("".join([body, *navigation]), prefix),
        f"static inline void {prefix}_step({parameters}) {{{body}\n}}",
        _format_input_conversion(world, prefix),
        *navigation,
        *([_format_wheels(drive, prefix)] if drive else []),
        f"#elif {macro}_H != {fingerprint}\n#error {collision_message}\n#endif",
    ]
    return "\n\n".join(sections) + "\n"


def _derive_prefix(name: str) -> str:
    """Return the identifier prefix for the world `name`, with a checksum if `name` is too long or not valid in C."""
    letters = "".join(
        character for character in unicodedata.normalize("NFKD", name).lower() if not unicodedata.combining(character)
    )
    words = re.findall("[a-z0-9]+", letters)
    prefix = "_".join(["evobot", *words])
    if words and letters.isascii() and len(prefix) <= _MAX_PREFIX_LENGTH:
        return prefix
    return f"{prefix[: _MAX_PREFIX_LENGTH - 9].rstrip('_')}_{zlib.crc32(name.encode()):08x}"


def _format_math_functions(body: str, prefix: str) -> list[str]:
    """Return the source of each math function that `body` calls, directly or transitively."""
    sources: list[str] = []
    for name, source in reversed(_MATH_FUNCTIONS.items()):
        if any(f"{prefix}_{name}(" in caller for caller in (body, *sources)):
            sources.insert(0, source.replace("@", prefix))
    return sources


def _fill_template(file_name: str, prefix: str, **fields: str) -> str:
    template = Template((resources.files("evobot.exporters.codegen") / "templates" / file_name).read_text("utf-8"))
    return template.substitute(fields, prefix=prefix, macro=prefix.upper()).strip()


def _format_input_conversion(world: World, prefix: str) -> str:
    numbers = [number for row in build_input_table(world) for number in (*row, 0, -1)[:7]]
    return _fill_template("plain.h.txt", prefix, table=format_constant(C, f"{prefix}_inputs", numbers))


def _format_navigation(world: World, prefix: str) -> list[str]:
    """Return the source of `read_navigation`, or nothing if it would set no input."""
    parameters = get_navigation_parameters(world)
    assignments = [
        f"    values[{index}] = {_NAVIGATION_EXPRESSIONS[source].replace('@', prefix)};"
        for index, source in enumerate(parameters["sources"])
        if source in _NAVIGATION_EXPRESSIONS
    ]
    drift = C.format_number(parameters.get("detour_drift", 0.0))
    source = _fill_template("navigation.h.txt", prefix, detour_drift=drift, assignments="\n".join(assignments))
    return [source] if assignments else []


def _format_wheels(drive: DriveParameters, prefix: str) -> str:
    return _fill_template(
        "wheels.h.txt", prefix, **{key: C.format_number(value) for key, value in drive._asdict().items()}
    )


def _format_header_comment(manifest: Manifest, prefix: str) -> str:
    lines = format_summary_lines(manifest, f"{prefix}_step")
    # Names are already single-line ASCII, but could still contain a comment delimiter or a trigraph.
    escaped_lines = [re.sub(r"(?<=\*)(?=/)|(?<=/)(?=\*)|(?<=\?)(?=\?)", " ", line) for line in lines]
    return "/*" + "".join(f"\n * {line}".rstrip() for line in escaped_lines) + "\n */"
