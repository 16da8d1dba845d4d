"""A progress bar on standard error."""

import threading
from typing import Self

_QUIET_SECONDS = 0.3


class Bar:
    """It appears only once the work has taken a moment, and leaves no trace."""

    def __init__(self, enabled: bool) -> None:
        self.enabled = enabled
        self._state = ("", 0.0, "")
        self._drawing: threading.Thread | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if self._drawing:
            self._done.set()
            self._drawing.join()

    def show(self, activity: str, fraction: float, note: str = "") -> None:
        self._state = (activity, fraction, note)
        if self.enabled and not self._drawing:
            self._done = threading.Event()
            self._drawing = threading.Thread(target=self._draw, daemon=True)
            self._drawing.start()

    def _draw(self) -> None:
        if self._done.wait(_QUIET_SECONDS):
            return
        from rich import progress
        from rich.console import Console

        display = progress.Progress(
            progress.TextColumn("{task.description}"),
            progress.BarColumn(bar_width=24),
            progress.TaskProgressColumn(),
            progress.TimeElapsedColumn(),
            progress.TextColumn("{task.fields[note]}"),
            console=Console(stderr=True),
            auto_refresh=False,
            transient=True,
            redirect_stdout=False,
            redirect_stderr=False,
        )
        with display:
            task = display.add_task("", total=1, note="", visible=False)
            while not self._done.is_set():
                activity, fraction, note = self._state
                # rich stops the clock of a full bar, and here the work goes on until it is closed.
                fraction = min(fraction, 0.999)
                display.update(
                    task, description=activity, completed=fraction, note=note, visible=True
                )
                display.refresh()
                self._done.wait(0.1)
