"""The editor's confirmation prompts, and the save and export operations that they trigger."""

import functools
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import NamedTuple, Protocol

from evobot.errors import InputError
from evobot.evaluation.outcomes import format_summary
from evobot.training.run import Run
from evobot.visualization.editor import save_run
from evobot.visualization.editor.background_trainer import BackgroundTrainer
from evobot.visualization.editor.document import Document
lazy from evobot.exporters.export import export

Action = Callable[[], object]


class Prompt(NamedTuple):
    """A modal prompt that the Esc key always dismisses."""

    title: str
    text: str
    answers: Mapping[str, tuple[str, Action]] = {}  # shortcut -> (label, action)


class DialogHost(Protocol):
    """The members of the editor's window that `Dialogs` reads and writes."""

    document: Document
    trainer: BackgroundTrainer
    is_evolving: bool
    status_message: str
    is_open: bool

    def present_frame(self) -> None: ...


def _do_nothing() -> None:
    pass


class Dialogs:
    """Opens prompts and runs their actions. An `on_success` callback runs after the operation has succeeded."""

    def __init__(self, editor: DialogHost) -> None:
        self.editor = editor
        self.document = editor.document
        self.trainer = editor.trainer
        self.prompt: Prompt | None = None
        self.saved_run: Run | None = None

    @property
    def has_unsaved_controller(self) -> bool:
        latest = self.trainer.latest
        return latest is not None and not (
            self.saved_run and _serialize_champions(self.saved_run) == _serialize_champions(latest)
        )

    def submit_answer(self, key: str) -> None:
        """Close the prompt and run the action for the shortcut `key`. Other keys are ignored."""
        if (prompt := self.prompt) and (key in prompt.answers or key == "Esc"):
            self.prompt = None
            prompt.answers.get(key, ("", _do_nothing))[1]()

    def request_quit(self) -> None:
        """Close the window, after prompting about unsaved edits and an unsaved controller."""

        def close_window() -> None:
            self.editor.is_open = False

        def confirm_controller_discard() -> None:
            self.offer_run_save("Closing the window discards the unsaved controller.", close_window)

        if not self.document.is_modified:
            return confirm_controller_discard()
        answers = {
            "s": ("Save", lambda: self.request_save(confirm_controller_discard)),
            "d": ("Discard", confirm_controller_discard),
        }
        self.prompt = Prompt("Save your changes?", f"{self.document.path} has unsaved changes.", answers)

    def offer_run_save(self, reason: str, on_success: Action) -> None:
        """Prompt to save or discard the unsaved controller, if there is one, and then call `on_success`."""
        if not self.has_unsaved_controller:
            on_success()
            return
        answers = {"k": ("Keep it", lambda: self.request_run_save(on_success)), "d": ("Drop it", on_success)}
        self.prompt = Prompt("Keep the controller that has evolved?", reason, answers)

    def offer_reload(self) -> None:
        text = "Reloading replaces your unsaved changes. Undo restores them."
        answers = {"r": ("Reload", lambda: self.document.resolve_conflict(use_disk_version=True))}
        self.prompt = Prompt("The file has changed", text, answers)

    def request_save(self, on_success: Action = _do_nothing) -> None:
        """Save the document, prompting first if it is invalid or would overwrite external changes."""
        path = self.document.path

        def write_document() -> None:
            try:
                self.document.save_file()
            except OSError as error:
                self.prompt = Prompt("Not saved", f"{path}: {error.strerror}. The existing file is unchanged.")
                return
            self.editor.status_message = f"Saved {path.name}"
            on_success()

        if self.document.would_overwrite:
            text = f"{path} has content that is not loaded in the editor."
            self.prompt = Prompt("Replace the file?", text, {"y": ("Replace it", write_document)})
        elif not self.document.is_valid:
            text = f"The world cannot be loaded until this error is fixed:\n{str(self.document.issues[0])[:300]}"
            self.prompt = Prompt("Save an invalid world?", text, {"y": ("Save it", write_document)})
        else:
            write_document()

    def request_run_save(self, on_success: Action | None = None) -> None:
        """Save the latest run. Evolution is paused first, so that the saved and displayed controllers match."""
        self.editor.is_evolving = False
        self.trainer.request_world(None)
        if not (run := self.trainer.latest):
            self.prompt = Prompt("No controller to save", "Fix any validation errors, and press Evolve.")
            return

        def write_run(directory: Path) -> None:
            if self._run_blocking_task(
                "Saving the controller", lambda: setattr(self, "saved_run", save_run.finalize_run(run, directory))
            ):
                (on_success or self.offer_export)()

        default_directory = save_run.get_default_directory(run)
        unused_directory = save_run.find_unused_directory(run)
        if not self.has_unsaved_controller:
            (on_success or self.offer_export)()
        elif not save_run.is_path_in_use(default_directory):
            write_run(default_directory)
        else:
            answers = {
                "n": (f"Use {unused_directory.name[-24:]}", lambda: write_run(unused_directory)),
                "y": ("Replace it", lambda: write_run(default_directory)),
            }
            self.prompt = Prompt(
                "Replace the earlier run?", f"{default_directory} already exists and is not empty.", answers
            )

    def offer_export(self) -> None:
        """Show the assessment of the saved controller, with one button for each export format."""
        if not ((run := self.saved_run) and run.directory and run.assessment):
            return
        directory = run.directory

        def export_controller(suffix: str) -> None:
            path = directory / f"controller{suffix}"
            if self._run_blocking_task("Exporting", lambda: export(run.model, path)):
                self.prompt = Prompt("Exported", f"Wrote {path}. {path.name}.json describes its inputs and outputs.")

        answers = {
            str(index + 1): (suffix, functools.partial(export_controller, suffix))
            for index, suffix in enumerate(save_run.EXPORT_SUFFIXES)
        }
        staleness_notice = (
            ""
            if self.trainer.get_current_run(self.document.world)
            else " This result predates your latest edits to the world."
        )
        format_notice = "Export it for torch (.pt2), ONNX, a microcontroller (.h), plain Python or JavaScript:"
        self.prompt = Prompt(
            f"Saved in {directory}", f"{format_summary(run.assessment)}{staleness_notice}\n\n{format_notice}", answers
        )

    def _run_blocking_task(self, title: str, task: Action) -> bool:
        """Run `task` on the UI thread behind a progress notice, and return whether it succeeded.

        An `InputError` or `OSError` is displayed in a prompt.
        """
        self.prompt = Prompt(title, "This takes a few seconds.")
        self.editor.present_frame()
        try:
            task()
        except (InputError, OSError) as error:
            self.prompt = Prompt(f"{title} failed", str(error)[:600])
            return False
        self.prompt = None
        return True


def _serialize_champions(run: Run) -> list[bytes]:
    return [team.chromosome.tobytes() for team in (run, *run.others)]
