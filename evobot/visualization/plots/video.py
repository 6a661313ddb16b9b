"""Encodes an episode, or any sequence of frames, as a GIF or MP4 video."""

import io
import itertools
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path

from PIL import Image
lazy import imageio_ffmpeg

from evobot.config import limits
from evobot.errors import InputError, require_extra
from evobot.visualization.rendering.canvas import (
    BLUE,
    ORANGE,
    PANEL_COLOR,
    RED,
    TEXT_COLOR,
    YELLOW,
    Canvas,
    Color,
    blend_colors,
)
from evobot.visualization.rendering.live import LiveEpisodeView
from evobot.visualization.rendering.runner import BIRD_COLOR, CACTUS_COLOR

VIDEO_SUFFIXES = (".gif", ".mp4")


def render_video(episode_view: LiveEpisodeView, steps: int, width: int, show_network: bool, suffix: str) -> bytes:
    """Run `episode_view` from its first step, and return a `.gif` or `.mp4` video, according to `suffix`.

    Raises:
        InputError: `steps` exceeds the frame limit for this format and `width`.
    """
    world = episode_view.world
    height = episode_view.renderer.get_video_height(width, show_network)
    if show_network:
        height = max(height, 240)
    canvas = Canvas(width // 2 * 2, height // 2 * 2)
    max_frames = limits.VIDEO_FRAMES
    if suffix == ".gif":
        max_frames = min(max_frames, limits.GIF_PIXELS // (canvas.rect.width * canvas.rect.height))
    if steps > max_frames:
        raise InputError(
            f"seconds: must be at most {max_frames * world.step_seconds:.0f} for a {suffix} video of width {width}"
        )

    stride = episode_view.renderer.get_gif_stride() if suffix == ".gif" else 1

    def generate_frames() -> Iterator[Image.Image]:
        while True:
            canvas.clear()
            episode_view.draw_with_panels(canvas, canvas.rect, show_network)
            yield canvas.to_image()
            if not episode_view.is_running:
                return
            for _ in range(stride):
                episode_view.step(None if episode_view.model else [name == "run" for name in world.outputs])

    return encode_video(generate_frames(), stride * world.step_seconds, canvas.rect.size, suffix)


def validate_video_encoder(suffix: str) -> None:
    """Raise InputError if the optional dependency that encodes `suffix` is not installed."""
    if suffix == ".mp4":
        require_extra("video", "imageio_ffmpeg")


def encode_video(
    frames: Iterator[Image.Image],
    frame_seconds: float,
    size: tuple[int, int],
    suffix: str,
    palette_colors: Sequence[Color] = (),
) -> bytes:
    """Return `frames` as a video.

    Args:
        frames: At least one RGB image.
        frame_seconds: The duration of each frame.
        size: The even width and height of each frame in pixels.
        suffix: One of `VIDEO_SUFFIXES`.
        palette_colors: Colors that a GIF's palette must include even if the first frame lacks them.
    """
    validate_video_encoder(suffix)
    if suffix == ".gif":
        return _encode_gif(frames, frame_seconds, size, palette_colors)
    return _encode_mp4(frames, frame_seconds, size)


def _encode_gif(
    frames: Iterator[Image.Image], step_seconds: float, size: tuple[int, int], palette_colors: Sequence[Color]
) -> bytes:
    """Return a GIF with one global palette, which prevents flicker and lets frames store only changed pixels."""
    first_frame = next(frames)
    palette_source = Image.new("RGB", (size[0], size[1] + 40))
    palette_source.paste(first_frame)
    extra_colors = [
        blend_colors(color, PANEL_COLOR, level / 6)
        for color in (BLUE, ORANGE, RED, TEXT_COLOR, BIRD_COLOR, CACTUS_COLOR, YELLOW)
        for level in range(1, 7)
    ]
    extra_colors += palette_colors
    for index, color in enumerate(extra_colors):  # colours that the first frame may lack
        palette_source.paste(color, (index * size[0] // len(extra_colors), size[1], size[0], size[1] + 40))
    palette = palette_source.quantize(255, Image.Quantize.FASTOCTREE)
    images = [
        image.quantize(palette=palette, dither=Image.Dither.NONE) for image in itertools.chain([first_frame], frames)
    ]
    timestamps_ms = [10 * round(100 * step_seconds * index) for index in range(len(images))]  # GIF resolution: 10 ms
    durations = [*(end - start for start, end in itertools.pairwise(timestamps_ms)), 1000]
    file = io.BytesIO()
    images[0].save(file, "gif", save_all=True, append_images=images[1:], duration=durations, loop=0, optimize=True)
    return file.getvalue()


def _encode_mp4(frames: Iterator[Image.Image], step_seconds: float, size: tuple[int, int]) -> bytes:
    with tempfile.TemporaryDirectory() as directory:
        path = Path(directory) / "video.mp4"
        writer = imageio_ffmpeg.write_frames(str(path), size, fps=1 / step_seconds, quality=7, macro_block_size=2)
        writer.send(None)
        for frame in frames:
            writer.send(frame.tobytes())
        writer.close()
        return path.read_bytes()
