import os
import random
import signal
import subprocess

from example_case import MIB, ExampleCase

BLOCK = MIB // 2


class ParallelGzip(ExampleCase):
    def test_gzip_restores_the_input(self):
        noise = random.Random(1).randbytes(3 * BLOCK)
        for data in b"", b"x", noise[: BLOCK - 1], noise[:BLOCK], noise[: BLOCK + 1], noise, noise[:999] * 9000:
            for level in 1, 9:
                packed = self.output_of("--level", level, feed=data)
                self.assertTrue(subprocess.check_output(["gzip", "-d"], input=packed) == data, len(data))

    def test_matches_reach_back_into_the_block_before(self):
        phrase = random.Random(2).randbytes(30_000)
        self.assertLess(len(self.output_of(feed=phrase * 140)), 3 * len(phrase))

    def test_memory_does_not_grow_with_the_input(self):
        def peak(size):
            with self.file_of_zeros(size).open("rb") as zeros:
                return self.peak_memory("--level", 1, stdin=zeros)

        self.assertLess(peak(128 * MIB), peak(16 * MIB) + 32 * MIB)

    def test_a_full_disk_is_a_failure(self):
        with open("/dev/full", "wb") as full:
            self.assert_fails(1, "No space left", stdout=full)

    def test_a_closed_pipe_is_a_failure(self):
        with open("/dev/urandom", "rb") as endless:
            process = self.start(stdin=endless)
        process.stdout.read(100)
        process.stdout.close()
        self.assertEqual(process.wait(), 1)
        self.assertIn(b"Broken pipe", process.stderr.read())

    def test_ctrl_c_ends_it_while_the_input_or_the_output_is_stalled(self):
        with open("/dev/urandom", "rb") as endless:
            for source, bytes_seen in (subprocess.PIPE, 10), (endless, 100):
                process = self.start(stdin=source)
                process.stdout.read(bytes_seen)
                process.send_signal(signal.SIGINT)
                self.assertEqual(process.wait(), 128 + signal.SIGINT)

    def test_progress_shows_only_on_a_terminal(self):
        self.assertEqual(self.finish(self.start(), feed=bytes(2_000_000))[1], "")
        screen, terminal = os.openpty()
        self.output_of(feed=bytes(2_000_000), stderr=terminal)
        os.close(terminal)
        with open(screen, "rb") as shown:
            self.assertIn(b"2.0 MB", shown.readline())

    def test_it_does_not_write_to_a_terminal(self):
        screen, terminal = os.openpty()
        with open(screen, "rb"), open(terminal, "wb"):
            self.assert_fails(1, "redirect", stdout=terminal)
