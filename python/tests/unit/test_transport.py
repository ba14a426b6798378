"""The client against a scripted server, for what a healthy gateway never does."""

import json
import threading
from socketserver import StreamRequestHandler, TCPServer

import pytest

from rig.scripted import BUSY, RUN, event
from sparkgate import Client, Refused, Unavailable
from sparkgate._streams import Events


def test_a_proxys_error_and_a_retryable_problem_are_outlasted(server):
    server.answers = [(502, "<html>Bad Gateway</html>"), (503, json.dumps(BUSY)), (200, json.dumps(RUN))]
    assert Client(server.url).get("etl", "daily").run_id == "r"


def test_giving_up_names_the_last_cause(server):
    server.answers = [(503, json.dumps(BUSY))]
    with pytest.raises(Unavailable, match="CLUSTER_UNAVAILABLE: try later"):
        Client(server.url, retry_seconds=0).get("etl", "daily")


@pytest.mark.parametrize(("status", "reason"), [(403, "HTTP_403"), (302, "HTTP_302"), (200, "NOT_A_GATEWAY")])
def test_a_login_page_is_refused_at_once(server, status, reason):
    server.answers = [(status, "<html>Sign in</html>")]
    with pytest.raises(Refused, match=reason):
        Client(server.url).get("etl", "daily")


def test_a_rotated_token_is_picked_up(server, tmp_path):
    server.answers = [(200, json.dumps(RUN))] * 2
    client = Client(server.url, token_file=tmp_path / "token")
    for token in ("old", "new"):
        (tmp_path / "token").write_text(f"{token}\n")
        client.get("etl", "daily")
    assert [request.headers["Authorization"] for request in server.requests] == ["Bearer old", "Bearer new"]


def test_a_watch_resumes_on_its_own_run_and_repeats_nothing(server):
    final = RUN | {"state": "SUCCEEDED", "final": True, "sequence": 4}
    server.answers = [(200, event("run", RUN) + event("error", BUSY)), (200, event("run", RUN) + event("run", final))]
    assert [run.sequence for run in Client(server.url).watch("etl", "daily")] == [3, 4]
    assert server.requests[1].path.endswith("/watch?runId=r")
    assert server.requests[1].headers["Last-Event-ID"] == "3"


def test_a_log_that_is_cut_inside_an_event_resumes_before_it(server):
    first, second = (event("log", {"cursor": cursor, "text": f"{cursor}\n"}) for cursor in "ab")
    server.answers = [(200, first + second[:-1]), (200, second + event("end", {}))]
    assert [chunk.text for chunk in Client(server.url).logs("etl", "daily", run_id="r")] == ["a\n", "b\n"]
    assert "cursor=a" in server.requests[1].path


def test_events_may_arrive_byte_by_byte_and_hold_unicode_line_separators():
    data, events = {"text": "é\u2028\x85"}, Events()
    stream = (":\n\n" + event("log", data)).replace("\n", "\r\n").encode()
    assert [found for byte in stream for found in events.feed(bytes([byte]))] == [("", None), ("log", data)]


def test_what_would_change_a_calls_meaning_is_not_sent(server):
    client = Client(server.url)
    with pytest.raises(ValueError, match="not a run id"):
        client.get("etl", "daily", run_id="")
    with pytest.raises(ValueError, match="not a namespace and a name"):
        client.get("etl", "..")
    with pytest.raises(ValueError, match="not printable ASCII"):
        client.submit("etl", "daily", "", key="a\nb")
    assert server.requests == []


def test_plain_http_to_a_server_that_answers_with_a_tls_alert_fails_without_a_wait():
    class Alert(StreamRequestHandler):
        def handle(self):
            self.request.recv(4096)
            self.wfile.write(b"\x15\x03\x03\x00\x02\x02\x32")

    with TCPServer(("127.0.0.1", 0), Alert) as server:
        threading.Thread(target=server.handle_request).start()
        with pytest.raises(Unavailable, match="try https://"):
            Client(f"http://127.0.0.1:{server.server_address[1]}", on_wait=pytest.fail).get("etl", "daily")
