"""A live page is put together from several reads, and the work goes on between them."""

import asyncio

import httpx

from sluicegate.resources import Gate
from sluicegate.settings import Settings
from sluicegate_api.app import create_app
from sluicegate_cli.servers.backends import folder_backend
from sluicegate_cli.servers.folder import folder_of
from sluicegate_worker.service import WorkerService

SPEC = {
    "baseline": "scripted/careful",
    "candidate": "scripted/hasty",
    "environment": {"name": "release", "options": {"generated": 3}},
    "policy": {"rule": "threshold", "min_cases": 1},
}


async def test_a_gates_first_cases_come_in_while_its_page_is_read(tmp_path, monkeypatch):
    settings = Settings(data_dir=tmp_path)
    async with folder_backend(settings, folder_of(settings), resumes=True) as backend:
        worker, transport = WorkerService(backend, concurrency=2), httpx.ASGITransport(create_app(backend))
        async with httpx.AsyncClient(transport=transport, base_url="http://127.0.0.1") as api:
            unread = Gate(**(await api.post("/gates", json=SPEC)).raise_for_status().json())
            working = asyncio.create_task(worker.run())
            ended = (await api.get(f"/gates/{unread.id}?wait=60")).json()
            worker.stop()
            await working
            assert unread.cases_used == 0 < ended["cases_used"]

            async def as_it_was(*_):
                return unread

            monkeypatch.setattr("sluicegate_api.ui.gates.get_gate", as_it_was)
            page = await api.get(f"/ui/gates/{unread.id}")
    assert page.status_code == 200 and "No case has been read yet." in page.text
