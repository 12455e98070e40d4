"""Runs the example that the variable EXAMPLE names, as its user would."""

import os
import pathlib
import subprocess
import tempfile
import unittest

PROGRAM = os.environ["EXAMPLE"]
MIB = 1 << 20


class ExampleCase(unittest.TestCase):
    def setUp(self):
        folder = tempfile.TemporaryDirectory()
        self.addCleanup(folder.cleanup)
        self.folder = pathlib.Path(folder.name)

    def start(self, *arguments, launcher=(), **options):
        """Starts the example with its streams piped. It does not outlive the test."""
        streams = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
        process = subprocess.Popen([*launcher, PROGRAM, *map(str, arguments)], **streams | options)
        self.addCleanup(process.__exit__, None, None, None)
        self.addCleanup(process.kill)
        return process

    def finish(self, process, status=0, feed=None):
        """Awaits the end, checks the exit status, and returns standard output and the text of standard error."""
        output, errors = process.communicate(feed)
        errors = (errors or b"").decode(errors="replace")
        self.assertEqual(process.returncode, status, errors)
        return output, errors

    def output_of(self, *arguments, feed=None, **options):
        return self.finish(self.start(*arguments, **options), feed=feed)[0]

    def assert_fails(self, status, message, *arguments, **options):
        output, errors = self.finish(self.start(*arguments, **options), status)
        self.assertIn(message, errors)
        self.assertFalse(output)

    def peak_memory(self, *arguments, **options):
        process = self.start(*arguments, stdout=subprocess.DEVNULL, **options)
        _, status, usage = os.wait4(process.pid, 0)
        process.returncode = status
        self.assertEqual(status, 0)
        return usage.ru_maxrss * 1024

    def file_of_zeros(self, size):
        path = self.folder / "zeros"
        with path.open("wb") as file:
            file.truncate(size)
        return path
