"""A user's program: started with no shell, its output kept, and nothing of it left running."""

import contextlib
import json
import os
import re
import secrets
import shlex
import shutil
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Mapping
from io import BufferedReader
from pathlib import Path

import psutil

from slewbench.hw.settings.host import ProgramSettings
from slewbench.reports.results.escaping import printable
from slewbench.tracker.core.errors import InputError, PluginFault

MAX_LOG_BYTES, TAIL_BYTES, TAIL_LINES = 64 << 20, 2000, 10
EXIT_PATIENCE_S = 1.0
_MARK = "SLEWBENCH_RUN"
"""Every descendant inherits it, even one that leaves its parent's session."""
_KILL_GROUP_AT_EOF = "/bin/sh", "-c", 'read -r _; kill -s KILL -- "-$0"'
"""Its input ends when the bench does, even by a signal that the bench cannot catch."""


def command_words(settings: ProgramSettings, places: Mapping[str, str]) -> list[str]:
    """Each replacement stays within its word. Refuses a command that could not be started."""
    if settings.command is None:
        raise InputError(
            "[program] has no command; a scenario or a run folder never gives one. "
            'Add --program "COMMAND", or program.command to your rig file.'
        )
    values = {key: str(value) for key, value in settings.options.items()}
    values |= {"python": sys.executable, **places}
    command = settings.command.replace("\\", "\\\\") if os.name == "nt" else settings.command
    name, *words = (
        re.sub(r"\{(\w+)\}", lambda found: values.get(found[1], found[0]), word)
        for word in shlex.split(command)
    )
    if not Path(settings.folder).is_dir():
        raise InputError(f"program.folder: {settings.folder} is not a folder. Check its name.")
    is_path = Path(name).name != name
    if not (found := shutil.which(Path(settings.folder, name).absolute() if is_path else name)):
        if is_path:
            where, remedy = (
                f"from {Path(settings.folder).absolute()}",
                "Check its path and its mode",
            )
        else:
            where, remedy = "on the PATH", "Give its path, as ./follow"
        raise InputError(
            f"The program {name!r:.200} was not found {where}, or is not executable. {remedy}; "
            'or give its interpreter first, as "python follow.py".'
        )
    return [found, *words]


class Program:
    """The running program. `places` become its SLEWBENCH_ variables.

    Unless it `is_told` things, its standard input is empty.
    """

    def __init__(
        self,
        settings: ProgramSettings,
        places: Mapping[str, str],
        log: Path | None,
        is_told: bool = False,
    ) -> None:
        self._mark, self._tail = secrets.token_hex(8), b""
        variables = {f"SLEWBENCH_{name.upper()}": text for name, text in places.items()}
        variables |= {_MARK: self._mark, "SLEWBENCH_OPTIONS": json.dumps(settings.options)}
        try:
            self._process = psutil.Popen(
                command_words(settings, places),
                cwd=settings.folder,
                env={"PYTHONUNBUFFERED": "1", **os.environ, **variables},  # keeps its last lines
                stdin=subprocess.PIPE if is_told else subprocess.DEVNULL,
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT,
                start_new_session=True,
            )
        except OSError as error:
            raise PluginFault(f"The program could not be started: {error.strerror}.") from None
        self._reaper = os.name == "posix" and subprocess.Popen(
            [*_KILL_GROUP_AT_EOF, str(self._process.pid)],
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            start_new_session=True,
        )
        self._reader = threading.Thread(target=self._keep, args=(self._process.stdout, log))
        self._reader.daemon = True
        self._reader.start()
        self._family = [self._process.pid]

    @property
    def has_ended(self) -> bool:
        return self._process.poll() is not None

    def tell(self, line: str) -> None:
        """It need not read: a pipe holds hundreds of short lines."""
        with contextlib.suppress(OSError):
            os.write(self._process.stdin.fileno(), f"{line}\n".encode())

    def pids(self, again: bool = False) -> list[int]:
        """Its own and its descendants', as last looked for."""
        with contextlib.suppress(psutil.Error):
            if again:
                self._family[1:] = [each.pid for each in self._process.children(recursive=True)]
        return self._family

    def fault(self, what: str, patience_s: float = 0.0) -> PluginFault:
        """End it, and give its last lines. If it ends by itself in time, that is the fault."""
        with contextlib.suppress(psutil.TimeoutExpired):
            self._process.wait(patience_s)
        if (status := self._process.poll()) is not None:
            how = signal.strsignal(-status) if status < 0 else f"exit status {status:d}"
            what = f"ended before the run did ({how})"
        self.close(0.0)
        lines = self._tail.decode(errors="replace").splitlines()[-TAIL_LINES:]
        said = "".join(f"\n  {printable(line)}" for line in lines)
        return PluginFault(
            f"The program {what}. " + (f"Its last lines:{said}" if lines else "It printed nothing.")
        )

    def close(self, patience_s: float = EXIT_PATIENCE_S) -> None:
        """Give it time to end by itself, then ask it, and then kill whatever is left."""
        family = {self._process, *self._descendants()}
        if self._process.stdin:
            self._process.stdin.close()
        with contextlib.suppress(psutil.TimeoutExpired):
            self._process.wait(patience_s)
        for end in (psutil.Process.terminate, psutil.Process.kill):
            family = {each for each in family | self._descendants() if _is_running(each)}
            if not family:
                break
            for each in family:
                with contextlib.suppress(psutil.Error):
                    end(each)
            deadline_s = time.monotonic() + EXIT_PATIENCE_S
            while any(map(_is_running, family)) and time.monotonic() < deadline_s:
                time.sleep(0.005)
        if self._reaper:
            with self._reaper:
                self._reaper.kill()
        self._process.wait()
        self._reader.join(EXIT_PATIENCE_S)

    def _descendants(self) -> set[psutil.Process]:
        found: set[psutil.Process] = set()
        with contextlib.suppress(psutil.Error):
            found.update(self._process.children(recursive=True))
        for pid in psutil.pids():
            with contextlib.suppress(psutil.Error, OSError):
                if (process := psutil.Process(pid)).environ().get(_MARK) == self._mark:
                    found.add(process)
        return found

    def _keep(self, output: BufferedReader, log: Path | None) -> None:
        room_bytes = MAX_LOG_BYTES
        with output, (log or Path(os.devnull)).open("wb", 0) as file:
            while data := output.read1():
                self._tail = (self._tail + data)[-TAIL_BYTES:]
                with contextlib.suppress(OSError):  # a full disk must not block the program
                    room_bytes -= file.write(data[:room_bytes])


def _is_running(process: psutil.Process) -> bool:
    with contextlib.suppress(psutil.Error):
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    return False
