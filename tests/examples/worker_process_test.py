import os
import signal

from example_case import ExampleCase


class WorkerProcess(ExampleCase):
    def supervise(self, script, *options):
        return self.start(*options, "--", "sh", "-c", "ulimit -c 0; " + script, cwd=self.folder)

    def stop(self, script, grace_ms):
        """Stops the supervisor once the script has printed its process id, and checks that no orphan is left."""
        supervisor = self.supervise(script, "--grace-ms", grace_ms)
        worker = int(supervisor.stdout.readline())
        supervisor.terminate()
        streams = self.finish(supervisor, 128 + signal.SIGTERM)
        self.assertRaises(ProcessLookupError, os.kill, worker, 0)
        return streams

    def test_a_segmentation_fault_is_followed_by_a_restart(self):
        output, errors = self.finish(self.supervise("echo up; [ -e crashed ] || { touch crashed; kill -SEGV $$; }"))
        self.assertEqual(output, b"up\nup\n")
        self.assertIn("Segmentation fault", errors)

    def test_a_worker_that_always_fails_is_given_up(self):
        output, errors = self.finish(self.supervise("echo up; exit 11", "--max-restarts", 2), 1)
        self.assertEqual(output, b"up\n" * 3)
        self.assertIn("exited with 11", errors)

    def test_a_signal_without_a_name_is_a_crash_too(self):
        self.assert_fails(1, "the process died", "--max-restarts", 0, "--", "sh", "-c", f"kill -{signal.SIGRTMAX:d} $$")

    def test_a_stop_lets_the_worker_clean_up(self):
        script = "trap 'echo bye; exit' TERM; echo $$; while :; do sleep 0.01; done"
        self.assertEqual(self.stop(script, 100_000), (b"bye\n", ""))

    def test_a_worker_that_ignores_its_stop_is_killed(self):
        self.assertIn("killing", self.stop("trap '' TERM; echo $$; exec sleep 1000", 50)[1])

    def test_a_missing_program_is_named(self):
        self.assert_fails(1, "cannot run no-such-program", "--", "no-such-program")
