"""A sweep's output directory: its finished runs, and its tables.

A CSV file cannot embed a checksum, so a manifest in the directory stores the checksums. A table that the manifest does
not list belongs to the user, or has been edited.
"""

import csv
import functools
import hashlib
import io
import json
import re
from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path

from evobot.config.spec import WorldSpec
from evobot.controllers.model import Model, open_model
from evobot.errors import InputError
from evobot.evaluation.statistics import Row
from evobot.io import serialization
from evobot.io.overwrite_policy import has_valid_checksum_trailer
from evobot.io.paths import replace_file
from evobot.resolve.loader import parse_world
from evobot.world import World
from evobot.world.comparison import get_behavior_data

RUNS_CSV = "runs.csv"
SUMMARY_CSV = "summary.csv"
CURVES_CSV = "curves.csv"
COMPARISONS_CSV = "comparisons.csv"
CONDITIONS_CSV = "conditions.csv"
CURVES_PNG = "curves.png"
_TABLES = (RUNS_CSV, SUMMARY_CSV, CURVES_CSV, COMPARISONS_CSV, CONDITIONS_CSV)
_MANIFEST = ".evobot-tables.json"
_OUTCOME = "outcome.json"
_CUSTOM_MODEL_CHECKSUM = "custom_model_checksum"  # in the outcome of a run with custom code
# The columns that the tables of a directory with no manifest lack.
_ADDED_COLUMNS = (
    "steps", "champion_success_rate", "champion_scored_on", "training_steps", "test_episodes", "scored_on",
    "successful_runs", "episode_success_rate", "episode_success_rate_low", "episode_success_rate_high",
)  # fmt: skip

type Tables = Mapping[str, bytes]  # by file name; a table with no rows is omitted


def compute_fingerprint(world: World) -> str:
    """Return a hash of the world's name and of every setting that can affect its runs or their table rows."""
    text = json.dumps([world.name, get_behavior_data(world, all_names=True)])
    normalized_text = json.dumps(json.loads(text, parse_int=float))  # a default of 1 is read back as 1.0
    return hashlib.sha256(normalized_text.encode()).hexdigest()


def read_table(path: Path) -> list[Row]:
    """Return the rows of a sweep's CSV file, as text. Raise InputError if it is malformed."""
    try:
        return _decode_rows(path.read_bytes())
    except TypeError, ValueError, csv.Error:
        raise InputError(f"{path}: is malformed; run the sweep again to rewrite it") from None


@contextmanager
def report_write_failure(path: Path) -> Iterator[None]:
    """Convert a failure to write `path` into a plain OSError, for which the command exits with status 1."""
    try:
        yield
    except OSError as error:
        raise OSError(
            f"{path}: cannot be written: {error.strerror}. The finished runs are saved; if another program has the "
            "file open, close it, and run the sweep again"
        ) from error


class SweepDirectory:
    """Reads and writes one sweep's files. The caller holds the directory's lock.

    Attributes:
        path: The output directory.
        force: Whether files that the sweep did not write may be replaced.
    """

    def __init__(self, path: Path, force: bool) -> None:
        self.path = path
        self.force = force

    def read_finished_runs(self) -> dict[tuple[str, int], dict[str, Row]]:
        """Return the outcome of each finished run, by world fingerprint and seed, and then by relative directory.

        The fingerprint is computed from the world in the champion's file, so it does not depend on the version of
        evobot that named the directory. A run whose files are incomplete or damaged is omitted, as is one with
        custom code.
        """
        get_fingerprint = functools.cache(lambda text: compute_fingerprint(parse_world(WorldSpec(json.loads(text)))))
        runs: dict[tuple[str, int], dict[str, Row]] = defaultdict(dict)
        for outcome_path in sorted(self.path.glob(f"runs/*/{_OUTCOME}")):
            with suppress(FileNotFoundError, KeyError, ValueError):
                outcome = json.loads(outcome_path.read_bytes())
                if _CUSTOM_MODEL_CHECKSUM in outcome:
                    continue
                metadata = serialization.read_file(outcome_path.with_name(serialization.CHAMPION_FILE_NAME), "model")[1]
                data = metadata["world"]
                for team in data.get("teams", ()):
                    if team["name"] != data["team"] and team["name"] in metadata["score"].get("teams", ()):
                        del team["genes"]  # a result of the run, not a setting
                runs[get_fingerprint(json.dumps(data)), metadata["seed"]][f"runs/{outcome_path.parent.name}"] = outcome
        return dict(runs)

    def open_champion(self, run_directory: str) -> Model:
        """Return the champion of the run at the relative path `run_directory`."""
        return open_model(self.path / run_directory / serialization.CHAMPION_FILE_NAME)

    def save_run(self, run_directory: str, model: Model, outcome: Row, *, has_custom_code: bool) -> None:
        """Save one run under the relative path `run_directory`. Its outcome, written last, marks it as finished.

        A run with custom code replaces its predecessor's champion, unless that file has been modified.
        """
        model_path = self.path / run_directory / serialization.CHAMPION_FILE_NAME
        outcome_path = self.path / run_directory / _OUTCOME
        is_replaceable = self.force
        with suppress(FileNotFoundError, KeyError, TypeError, ValueError):
            stored_checksum = json.loads(outcome_path.read_bytes())[_CUSTOM_MODEL_CHECKSUM]
            is_replaceable |= stored_checksum == _compute_checksum(model_path.read_bytes())
        model.save(model_path, force=is_replaceable)
        if has_custom_code:
            outcome = outcome | {_CUSTOM_MODEL_CHECKSUM: _compute_checksum(model_path.read_bytes())}
        replace_file(outcome_path, json.dumps(outcome).encode())

    def check_no_run_is_dropped(self, run_directories: Collection[str]) -> None:
        """Raise InputError, unless `force` is set, if runs.csv lists a run that is not in `run_directories`."""
        path = self.path / RUNS_CSV
        if self.force or not path.is_file():
            return
        listed_directories: set[str] = set()
        with suppress(csv.Error):  # the file is then not a sweep's, which `check_replaceable` reports
            rows = csv.DictReader(io.StringIO(path.read_text("utf-8-sig", "replace")))
            listed_directories = {row.get("folder") or "" for row in rows}
        dropped = [name for name in listed_directories - set(run_directories) if name.startswith("runs/")]
        if dropped:
            raise InputError(
                f"{self.path}: contains another sweep, with {len(dropped):,} runs that are not in this one, "
                "because their worlds, settings, seeds or defaults differ; choose a different --out, or "
                "overwrite with --force. If it compared algorithms with their own budgets, pass --no-equalize"
            )

    def check_replaceable(self, build_tables: Callable[[], Tables]) -> None:
        """Raise InputError, unless `force` is set, if writing the tables or the plot would overwrite user data.

        Args:
            build_tables: Returns the tables of the finished runs. A file that equals one of them can be replaced even
                if the manifest does not list it, as in a directory from an earlier version.
        """
        if self.force:
            return
        checksums = self._read_manifest()
        get_tables = functools.cache(build_tables)
        foreign_names = [
            name
            for name, content in self._read_tables().items()
            if content
            and _compute_checksum(content) not in checksums
            and not _is_same_table(content, get_tables().get(name))
        ]
        plot_path = self.path / CURVES_PNG
        if plot_path.is_file() and plot_path.stat().st_size and not has_valid_checksum_trailer(plot_path):
            foreign_names.append(CURVES_PNG)
        if foreign_names:
            raise InputError(
                f"{self.path}: the sweep would replace {', '.join(foreign_names)}, which it did not write or "
                "which was modified. Move these files to another directory, choose a different --out, or "
                "overwrite them and repeat every run with --force (force=True)"
            )

    def write_tables(self, tables: Tables) -> None:
        """Replace the tables, and delete any that `tables` omits. Call `check_replaceable` first.

        Raises:
            OSError: A file cannot be written.
        """
        # Both versions are listed first, so that an interruption leaves no table that the manifest does not list.
        contents = [*self._read_tables().values(), *tables.values()]
        with report_write_failure(self.path / _MANIFEST):
            replace_file(self.path / _MANIFEST, json.dumps(sorted(set(map(_compute_checksum, contents)))).encode())
        for name in _TABLES:
            with report_write_failure(self.path / name):
                if name in tables:
                    replace_file(self.path / name, tables[name])
                else:
                    (self.path / name).unlink(missing_ok=True)

    def _read_tables(self) -> Tables:
        tables = {}
        for path in filter(Path.is_file, (self.path / name for name in _TABLES)):
            with report_write_failure(path):
                tables[path.name] = path.read_bytes()
        return tables

    def _read_manifest(self) -> set[str]:
        try:
            return set(json.loads((self.path / _MANIFEST).read_bytes()))
        except FileNotFoundError, TypeError, ValueError:
            return set()


def _decode_rows(content: bytes) -> list[Row]:
    """Return the rows of a CSV file, without the apostrophes that `encode_rows` puts before formula-like text."""
    rows = csv.DictReader(io.StringIO(content.decode("utf-8-sig"), newline=""))
    escape = re.compile("^'(?=[-=+@\t\r])")
    return [{key: escape.sub("", text) for key, text in row.items()} for row in rows]


def _is_same_table(content: bytes, expected: bytes | None) -> bool:
    """Return whether `content` is the table `expected`, with or without `_ADDED_COLUMNS`."""
    if expected is None or content == expected:
        return content == expected
    header = content.partition(b"\n")[0].decode(errors="replace").split(",")
    rows = list(csv.reader(io.StringIO(expected.decode(), newline="")))
    indices = [index for index, name in enumerate(rows[0]) if name in header or name not in _ADDED_COLUMNS]
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows([row[index] for index in indices] for row in rows)
    return content == text.getvalue().encode()


def _compute_checksum(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()
