import collections
import concurrent.futures
import http.client
import select
import signal
import socket

from example_case import ExampleCase


def request(target):
    return f"GET {target} HTTP/1.1\r\nHost: localhost\r\n\r\n".encode()


def answer(client):
    response = http.client.HTTPResponse(client)
    response.begin()
    return response.status, response.read().decode().strip()


class HttpService(ExampleCase):
    def serve(self, *options):
        self.server = self.start("--port", 0, *options)
        self.port = int(self.server.stdout.readline().rpartition(b":")[2])

    def send(self, data):
        client = socket.create_connection(("127.0.0.1", self.port))
        self.addCleanup(client.close)
        client.sendall(data)
        return client

    def get(self, target):
        return answer(self.send(request(target)))

    def test_pipelined_requests_are_answered_in_order(self):
        self.serve()
        client = self.send(request("/primes/100") + request("/primes/0") + request("/primes/100"))
        client.shutdown(socket.SHUT_WR)
        with client.makefile("rb") as stream:
            self.assertEqual([line for line in stream.read().split(b"\n") if line.isdigit()], [b"25", b"0", b"25"])

    def test_a_deadline_stops_the_computation(self):
        self.serve("--deadline-ms", 50)
        self.assertEqual(self.get("/primes/4294967295")[0], 503)
        self.assertEqual(self.get("/status")[0], 200)

    def test_bad_requests_get_a_4xx(self):
        self.serve()
        for status, data in (
            (400, b"\x01 nonsense\r\n\r\n"),
            (400, request("/primes/-1")),
            (400, request("/primes/4294967296")),
            (404, request("/")),
            (405, b"DELETE /status HTTP/1.1\r\n\r\n"),
            (413, b"GET /status HTTP/1.1\r\nContent-Length: 100000\r\n\r\n" + bytes(100_000)),
            (431, request("/" + "x" * 100_000)),
        ):
            self.assertEqual(answer(self.send(data))[0], status)
        self.assertEqual(self.get("/status")[0], 200)

    def test_a_crash_harms_no_other_request(self):
        self.serve("--crash-every", 10, "--deadline-ms", 100_000)
        with concurrent.futures.ThreadPoolExecutor(8) as clients:
            answers = collections.Counter(clients.map(self.get, ["/primes/100000"] * 101))
        self.assertEqual(answers, {(200, "9592"): 91, (500, "this request crashed"): 10})
        self.assertEqual(self.get("/status")[1], "listener: running, 0 restarts\n10 restarts in all, the cache's included")

    def test_a_connection_over_the_limit_waits_for_a_slot(self):
        self.serve("--connections", 1)
        first = self.send(request("/status"))
        answer(first)
        second = self.send(request("/status"))
        for _ in range(20):
            first.sendall(request("/status"))
            answer(first)
        self.assertEqual(select.select([second], [], [], 0)[0], [])
        first.close()
        self.assertEqual(answer(second)[0], 200)

    def test_sigterm_closes_idle_connections_and_finishes_requests_in_flight(self):
        self.serve("--deadline-ms", 100_000)
        begun = request("/primes/100000")
        busy, idle = self.send(begun[:10]), self.send(request("/status"))
        answer(idle)
        self.server.terminate()
        self.assertEqual(idle.recv(1), b"")
        busy.sendall(begun[10:])
        self.assertEqual(answer(busy), (200, "9592"))
        busy.close()
        self.assertEqual(self.finish(self.server, 128 + signal.SIGTERM)[1], "")

    def test_sigterm_finishes_requests_that_wait_for_a_slot_or_to_be_accepted(self):
        self.serve("--connections", 1, "--deadline-ms", 100_000)
        answer(self.send(request("/status")))
        queued = [self.send(request("/primes/100")) for _ in range(3)]
        self.server.terminate()
        for client in queued:
            self.assertEqual(answer(client), (200, "25"))
            client.close()
        self.finish(self.server, 128 + signal.SIGTERM)

    def test_a_port_in_use_is_named(self):
        self.serve()
        self.assert_fails(1, "Address already in use", "--port", self.port)
