"""The server launches in one log, and the launch that served each of its result blocks."""

import re
from dataclasses import dataclass, field

from pipeline.readers.parsing.partial_run import PartialRun
from pipeline.readers.shared.command_lines import parse_command, parse_printed_object
from pipeline.readers.shared.launch_options import Launch, parse_launch, parse_launch_command

_PRINTED_ARGUMENTS = re.compile(
    r"(?P<vllm>non-default args: (?=\{)|\bargs: (?=Namespace\())"
    r"|(?P<sglang>server_args=(?=ServerArgs\())"
)
# vLLM prints its version shortly before its arguments, alone or beside its logo.
VERSION = re.compile(r"(?:API server|  ) ?version:? (\d+\.\d+[\w.+]{0,40})")


@dataclass
class LoggedLaunch:
    """A launch, and what the log shows until the next one.

    Attributes:
        is_echoed: Only its command was logged, and not the arguments that the server printed.
        first_timestamp: With `last_timestamp`: as logged, in local time.
        request_count: The `POST` lines of its access log.
        is_end_unknown: It served requests after `last_timestamp`.
    """

    launch: Launch
    line: int = 0
    is_echoed: bool = False
    engine_version: str | None = None
    first_timestamp: str | None = None
    last_timestamp: str | None = None
    request_count: int = 0
    has_statistics: bool = False
    is_end_unknown: bool = False

    def apply_to(self, run: PartialRun) -> None:
        """Set the columns of `run` that describe its server."""
        launch = self.launch
        run.model = run.model or launch.served_name or launch.model
        run.launch_settings, run.gpu_count = launch.settings, launch.gpu_count
        run.engine, run.engine_version = launch.engine, self.engine_version


def parse_launch_line(text: str) -> LoggedLaunch | None:
    """Return the launch that the first line of `text` declares, if any."""
    line = text.partition("\n")[0]
    if match := _PRINTED_ARGUMENTS.search(line):
        options = parse_printed_object(line[match.end() :])
        if match[0] == "args: " and "tensor_parallel_size" not in (options or ()):
            return None  # Another program's arguments.
        return LoggedLaunch(parse_launch(str(match.lastgroup), options))
    if (command := parse_command(text)) and command.is_server:
        return LoggedLaunch(parse_launch_command(command), is_echoed=True)
    return None


@dataclass
class LaunchSequence:
    """The launches of a log, in order."""

    launches: list[LoggedLaunch] = field(default_factory=list)
    _candidates: list[LoggedLaunch] = field(default_factory=list)  # For the next result block.
    _has_result: bool = False  # Since the last launch.
    _starts_with_result: bool = False

    @property
    def follows_results(self) -> bool:
        """Whether each server's log may have been appended after its results."""
        return self._starts_with_result and not self._has_result

    def add_launch(self, logged: LoggedLaunch) -> None:
        """Add a launch. It replaces its own echoed command, and a failed launch on its port."""
        if self._has_result:
            self._candidates, self._has_result = [], False
        # A list of commands does not show which one ran last, so a command replaces nothing.
        while self._candidates and not logged.is_echoed:
            earlier = self._candidates[-1]
            ports = {earlier.launch.port, logged.launch.port}
            is_same_port = len(ports) == 1 or (earlier.is_echoed and None in ports)
            if not is_same_port or earlier.request_count or earlier.has_statistics:
                break
            self._candidates.pop()
            self.launches.pop()
        self.launches.append(logged)
        self._candidates.append(logged)

    def add_result(self, port: str | None) -> LoggedLaunch | None:
        """Return the launch that served a result block whose client used `port`, if it is known."""
        self._has_result = True
        self._starts_with_result |= not self.launches
        candidates = self._candidates
        if any(each.launch != candidates[0].launch for each in candidates):
            candidates = [each for each in candidates if port and each.launch.port == port]
            return candidates[0] if len(candidates) == 1 else None
        return candidates[-1] if candidates else None
