import collections
import os
import random
import re
import subprocess

from example_case import MIB, ExampleCase

REFERENCE = r"""grep -rahoE '[A-Za-z0-9_]+' "$0" | sort | uniq -c | sort -k1,1nr -k2 | sed -n '1,20s/^ *//p'"""
# Without these two capabilities, permissions bind root too.
UNPRIVILEGED = ["setpriv", "--bounding-set=-dac_override,-dac_read_search"] if os.geteuid() == 0 else []


def commonest(*texts):
    counts = collections.Counter(word for text in texts for word in re.findall(rb"\w+", text))
    return b"".join(b"%d %s\n" % (n, word) for word, n in sorted(counts.items(), key=lambda e: (-e[1], e[0]))[:20])


class WordCount(ExampleCase):
    def assert_counts(self, *texts):
        for number, text in enumerate(texts):
            (self.folder / str(number)).write_bytes(text)
        self.assertEqual(self.output_of(self.folder), commonest(*texts))

    def test_it_agrees_with_grep_sort_and_uniq_whatever_crashes(self):
        headers = os.environ["BOOST_HEADERS"] + "/asio"
        expected = subprocess.check_output(["sh", "-c", REFERENCE, headers], env=os.environ | {"LC_ALL": "C"})
        self.assertEqual(expected.count(b"\n"), 20)
        for options in [], ["--crash-every", 7], ["--crash-every", 1]:
            self.assertEqual(self.output_of(headers, *options), expected)

    def test_every_nth_file_causes_one_restart(self):
        for number in range(100):
            (self.folder / str(number)).write_text("word")
        output, errors = self.finish(self.start(self.folder, "--crash-every", 7))
        self.assertEqual(output, b"100 word\n")
        self.assertIn("crashing on purpose", errors)
        self.assertIn(" 14 restarts", errors)

    def test_only_ascii_makes_words_and_ties_go_in_byte_order(self):
        self.assert_counts(b"b a B _ 9 10 caf\xc3\xa9s\0x\xffy\r\nend", b"end", b"", b"@[`{/:")

    def test_an_empty_directory_has_no_words(self):
        self.assert_counts()

    def test_no_word_is_split_by_a_read_or_a_fork(self):
        words = random.Random(1).choices([b"x" * n for n in range(1, 20)], k=400_000)
        self.assert_counts(b" ".join(words), b" " * (MIB - 1) + b"x", b" " * (MIB - 1) + b"xx")

    def test_a_word_may_be_longer_than_the_buffer(self):
        self.assert_counts(b"a " + b"w" * (5 * MIB) + b" a")

    def test_links_and_special_files_are_skipped(self):
        (self.folder / "inner").mkdir()
        (self.folder / "inner/.hidden").write_text("once")
        for name, target in ("file", "inner/.hidden"), ("folder", "inner"), ("dangling", "nowhere"), ("loop", "loop"):
            (self.folder / name).symlink_to(target)
        os.mkfifo(self.folder / "pipe")
        self.assertEqual(self.output_of(self.folder), b"1 once\n")

    def test_memory_does_not_grow_with_a_file(self):
        small, large = (self.peak_memory(self.file_of_zeros(size).parent) for size in (4 * MIB, 128 * MIB))
        self.assertLess(large, small + 32 * MIB)

    def test_what_cannot_be_read_is_named(self):
        self.assert_fails(1, "absent", self.folder / "absent")
        secret = self.folder / "secret"
        secret.touch(mode=0)
        self.assert_fails(1, f"{secret}: Permission denied", self.folder, launcher=UNPRIVILEGED)
        self.assert_fails(1, "Not a directory", secret)
        secret.unlink()
        secret.mkdir(mode=0)
        self.assert_fails(1, str(secret), self.folder, launcher=UNPRIVILEGED)

    def test_a_full_disk_is_a_failure(self):
        (self.folder / "file").write_text("word")
        with open("/dev/full", "wb") as full:
            self.assert_fails(1, "No space left", self.folder, stdout=full)

    def test_a_bad_command_line_is_explained(self):
        for value in "0", "-3", "seven", "1.5", "99999999999":
            self.assert_fails(2, "--crash-every", self.folder, f"--crash-every={value}")
        self.assert_fails(2, "'--fast'", self.folder, "--fast")
        self.assert_fails(2, "'second'", self.folder, "second")
        self.assert_fails(2, "missing")
