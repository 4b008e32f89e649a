import pytest
from desk import services
from desk.app import app, engine
from desk.models import Agent, Base, Ticket
from fastapi.testclient import TestClient
from sqlalchemy.orm import Session


@pytest.fixture
def session():
    Base.metadata.create_all(engine)
    with Session(engine) as session:
        yield session
    Base.metadata.drop_all(engine)
    while not services.AUDIT.empty():
        services.AUDIT.get()


@pytest.fixture
def client(session):
    with TestClient(app) as client:
        yield client
    app.dependency_overrides.clear()


@pytest.fixture(params=range(1, 10), ids="priority{}".format)
def priority(request):
    return request.param


@pytest.fixture
def tickets(session, priority):
    made = [Ticket(title=f"Fault {n}", priority=priority, hours=n, tags=[]) for n in range(6)]
    session.add_all([*made, Agent(name="Ann"), Agent(name="Bo")])
    session.commit()
    return made
