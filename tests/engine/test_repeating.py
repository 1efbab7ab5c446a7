import queue
import time

from fewframes.repeating import repeating


def test_an_action_is_repeated_after_errors_which_are_logged_once(caplog):
    calls = queue.Queue()

    def fail():
        calls.put(None)
        raise OSError("too many open files")

    with repeating(fail, 0.001) as task:
        started_at = time.monotonic()
        for _ in range(3):
            calls.get(timeout=30)
    assert task.succeeded_at <= started_at
    assert caplog.text.count("OSError: too many open files") == 1
