import os
import re

from example_case import ExampleCase


class HeatSolver(ExampleCase):
    def test_the_result_has_the_same_bits_at_any_thread_count(self):
        def result(**variables):
            return self.output_of("--side", 200, "--frames", 3, env=os.environ | variables)

        serial = result(WEFT_PARALLELISM="no")
        self.assertEqual(serial.count(b"\n"), 3)
        for threads in "1", "2", "8":
            self.assertEqual(result(WEFT_THREADS=threads), serial)

    def test_heat_is_conserved_far_from_the_rim(self):
        cone = 3.14159 * (256 / 16) ** 2 / 3  # what the source adds in a frame
        totals = re.findall(rb"heat (\S+),", self.output_of("--side", 256, "--frames", 2))
        self.assertEqual([round(float(total) / cone, 2) for total in totals], [1, 2])

    def test_a_bad_setting_is_named(self):
        self.assert_fails(1, "WEFT_THREADS", env=os.environ | {"WEFT_THREADS": "many"})

    def test_a_full_disk_is_a_failure(self):
        with open("/dev/full", "wb") as full:
            self.assert_fails(1, "No space left", "--side", 8, stdout=full)
