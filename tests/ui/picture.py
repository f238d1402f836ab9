"""Retakes the README's picture: `python -m tests.ui.picture`."""

from pathlib import Path

from tests.support.cluster import Cluster
from tests.support.services import Postgres, Redis
from tests.ui.browsing import chromium, watched_page
from tests.ui.scenery import demo_gate


def main():
    with Postgres() as postgres, Redis() as redis, Cluster(postgres.create_database(), redis.url) as cluster:
        api = cluster.start_api()
        cluster.start_worker()
        gate = demo_gate(api)
        size = {"width": 1240, "height": 1012}
        with chromium() as browser, watched_page(browser, str(api.base_url), viewport=size) as page:
            page.goto(f"/ui/gates/{gate['id']}")
            page.screenshot(path=Path(__file__).parents[2] / "docs/images/gate.png")


if __name__ == "__main__":
    main()
