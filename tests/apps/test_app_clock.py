from types import SimpleNamespace

from sluicegate_worker.agents.apps import clock


def test_an_apps_time_has_its_models_but_no_waits(monkeypatch):
    time = SimpleNamespace(now=0, monotonic=lambda: time.now)
    monkeypatch.setattr(clock, "time", time)
    own = clock.AppClock()
    time.now = 1
    throttled, beside_it = own.pause(), own.pause()
    time.now = 61
    assert own.seconds == 1
    throttled.end(2)
    beside_it.end(3)
    time.now = 62
    for replayed in (4, 5):
        own.pause().end(replayed)
    assert own.seconds == 1 + 3 + 1 + 4 + 5
