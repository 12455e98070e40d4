"""Takes measurements, each in a process of its own."""

import configparser
import json
import os
import shlex
import statistics
import subprocess
import time
from dataclasses import dataclass

from driver.model import Peer

WEFT = Peer("weft", is_rival=False)
COMPILER = "compiler"  # stands for a program: the work is then a header to compile
PATIENCE_SECONDS = 120


class NotBuilt(Exception):
    """The program is not in the build directory."""


class Failed(Exception):
    """The program gave a wrong result, crashed or hung."""


@dataclass(frozen=True)
class Figure:
    """The readings of one measurement."""

    readings: list

    @property
    def median(self):
        return statistics.median(self.readings)

    @property
    def spread(self):
        """Half the range, as a share of the median."""
        return (max(self.readings) - min(self.readings)) / 2 / self.median if self.median else 0


class Build:
    """The benchmark programs of one build directory."""

    def __init__(self, directory, repetitions, seconds, show_commands):
        self.programs = directory.resolve() / "bench"
        self.repetitions = repetitions
        self.seconds = seconds
        self._show_commands = show_commands
        self._outputs = {}
        description = configparser.ConfigParser(interpolation=None)
        description.optionxform = str
        description.read_string((self.programs / "build.ini").read_text())
        self.settings = description["build"]
        self.versions = description["versions"]

    def measure(self, row, peer):
        """The Figure of `peer`, which may be WEFT, on `row`."""
        program, work = peer.program or row.program, peer.work or row.work
        repetitions = min(self.repetitions, 3) if row.slow else self.repetitions
        if program == COMPILER:
            return Figure([self._time_compiler(work) for _ in range(repetitions)])

        settings = {}
        if not peer.program:
            settings = {"WEFT_PARALLELISM": row.parallelism, "WEFT_THREADS": str(row.threads)}
            work += f"@{row.caller}" if row.caller else ""
        size = row.size // peer.size_divisor
        command = [*self._launcher(program, row.threads), work, str(size), str(row.threads)]
        if peer.language != "C++":
            output = self._run_once([*command, str(repetitions), f"{self.seconds:f}"], settings)
            return Figure([float(line) for line in output.split()])

        options = [f"--benchmark_repetitions={repetitions}", f"--benchmark_min_time={self.seconds:f}"]
        if not row.slow:
            options.append(f"--benchmark_min_warmup_time={self.seconds / 2:f}")
        output = self._run_once([*command, *options, "--benchmark_format=json"], settings)
        runs = [run for run in json.loads(output)["benchmarks"] if run["run_type"] == "iteration"]
        if row.peak_memory:
            return Figure([run["peak_bytes"] / size for run in runs])
        return Figure([run.get("figure", run["real_time"] / run["items"]) for run in runs])

    def _launcher(self, program, threads):
        path = self.programs / ("otp_peer.beam" if program == "erlang" else f"weft_bench_{program}")
        if not path.exists():
            raise NotBuilt(f"{path.name} is not built")
        if program != "erlang":
            return [str(path)]
        return [self.settings["erl"], "+S", f"{threads}:{threads}", "-noshell", "-pa", str(self.programs),
                "-run", "otp_peer", "main"]

    def _time_compiler(self, header):
        paths = ";".join([self.settings["includes"], self.settings["tbb_includes"]]).split(";")
        includes = [f"-I{path}" for path in paths if path]
        start = time.perf_counter_ns()
        self._run([self.settings["compiler"], "-std=c++20", "-O2", *includes, "-include", header,
                   "-xc++", "-c", os.devnull, "-o", os.devnull], {"CCACHE_DISABLE": "1"})
        return time.perf_counter_ns() - start

    def _run_once(self, command, settings):
        """Rows that differ only in how weft is called share their peers' measurements."""
        key = (*command, *settings.values())
        if key not in self._outputs:
            self._outputs[key] = self._run(command, settings)
        return self._outputs[key]

    def _run(self, command, settings):
        if self._show_commands:
            print("$", *(f"{name}={value}" for name, value in settings.items()), shlex.join(command), flush=True)
        try:
            ended = subprocess.run(command, env=os.environ | settings, cwd=self.programs, stdin=subprocess.DEVNULL,
                                   capture_output=True, text=True, timeout=PATIENCE_SECONDS, check=False)
        except subprocess.TimeoutExpired as error:
            raise Failed(f"still running after {PATIENCE_SECONDS} s") from error
        if ended.returncode != 0:
            raise Failed(f"exit status {ended.returncode}: {' '.join((ended.stderr or ended.stdout).split())[-300:]}")
        return ended.stdout
