from unittest import mock

import pytest
from desk import services
from desk.app import app, current_role
from desk.models import Status


def report(client, priority, *tags):
    body = {"title": "Printer on fire", "priority": priority, "tags": tags}
    return client.post("/tickets", json=body)


@pytest.mark.parametrize("tags", [[], [" Billing"], ["OUTAGE", "outage", "desk"]])
def test_create(client, priority, tags):
    response = report(client, priority, *tags)
    shown = response.json()
    assert shown["tags"] == sorted({tag.strip().lower() for tag in tags})
    record = services.AUDIT.get_nowait()
    assert record.message == f"opened {shown['id']}"


@pytest.mark.parametrize("factor", [-1, 10])
def test_bad_priority(client, priority, factor):
    before = services.HITS["POST", 422]
    response = report(client, priority * factor)
    assert response.json()["detail"][0]["loc"] == ["body", "priority"]
    assert services.HITS["POST", 422] == before + 1


def test_urgent_tickets_page_someone(client, priority):
    with mock.patch.object(services.pager, "page", new_callable=mock.AsyncMock) as page:
        report(client, priority)
        calls = page.await_count
    assert calls == (priority >= 4)


def test_shorter_deadlines(client, priority):
    with mock.patch("desk.services.BASE_HOURS", 18):
        hours = report(client, priority).json()["hours"]
    assert hours == 18 // priority


def test_new_discount(client, priority):
    with mock.patch.dict(services.DISCOUNTS.maps[0], vip=5):
        hours = report(client, priority, "vip").json()["hours"]
    assert hours == 72 // priority - 5


@pytest.mark.parametrize("size", [2, 4])
def test_pages(client, tickets, size, monkeypatch):
    monkeypatch.setattr(services.settings, "page_size", size)
    pages = [client.get("/tickets", params={"page": page}).json() for page in range(2)]
    assert list(map(len, pages)) == [size, 2]


@pytest.mark.parametrize(("role", "status"), [("agent", 200), ("guest", 403)])
def test_close(client, session, tickets, role, status):
    app.dependency_overrides[current_role] = lambda: role
    response = client.post(f"/tickets/{tickets[0].id}/close")
    assert response.status_code == status
    session.expire_all()
    assert (tickets[0].status is Status.CLOSED) == (status == 200)


def test_triage(client, session, tickets, caplog):
    loads = client.post("/triage").json()
    assert loads == {"Ann": 3, "Bo": 3}
    session.refresh(tickets[0])
    assert tickets[0].agent.name == "Ann"
    assert len([record for record in caplog.records if record.name == "desk"]) == 6
