import itertools
from typing import Annotated

from fastapi import BackgroundTasks, Depends, FastAPI, Header, HTTPException, Request
from fastapi.middleware.gzip import GZipMiddleware
from sqlalchemy import StaticPool, create_engine, select
from sqlalchemy.orm import Session

from desk import services
from desk.models import Agent, Status, Ticket
from desk.schemas import NewTicket, ShownTicket

engine = create_engine("sqlite://", connect_args={"check_same_thread": False}, poolclass=StaticPool)
serials = itertools.count(1)
app = FastAPI()
app.add_middleware(GZipMiddleware)


@app.middleware("http")
async def count_requests(request: Request, call_next):
    request.state.serial = next(serials)
    response = await call_next(request)
    services.HITS.update([(request.method, response.status_code)])
    response.headers["X-Request"] = str(request.state.serial)
    return response


def open_session():
    with Session(engine) as session:
        yield session


def current_role(x_role: Annotated[str, Header()] = "guest"):
    return x_role


Database = Annotated[Session, Depends(open_session)]


@app.post("/tickets", status_code=201, response_model=ShownTicket)
async def create(new: NewTicket, session: Database, tasks: BackgroundTasks):
    ticket = Ticket(**new.model_dump(), hours=services.hours_for(new))
    session.add(ticket)
    session.commit()
    session.refresh(ticket)
    if ticket.priority >= services.settings.urgent_from:
        tasks.add_task(services.pager.page, ticket.title)
    services.log.info("opened %s", ticket.id)
    return ticket


@app.get("/tickets", response_model=list[ShownTicket])
def search(session: Database, status: Status = Status.OPEN, page: int = 0):
    size = services.settings.page_size
    query = select(Ticket).where(Ticket.status == status).order_by(Ticket.id)
    tickets = session.scalars(query.offset(page * size).limit(size)).all()
    return tickets


@app.post("/tickets/{number}/close", response_model=ShownTicket)
def close(number: int, session: Database, role: Annotated[str, Depends(current_role)]):
    ticket = session.get(Ticket, number)
    if ticket is None or role != "agent":
        raise HTTPException(404 if ticket is None else 403)
    ticket.status = Status.CLOSED
    session.commit()
    return ShownTicket.model_validate(ticket)


@app.post("/triage")
def triage(session: Database):
    agents = session.scalars(select(Agent)).all()
    services.assign(session.scalars(select(Ticket).where(Ticket.agent_id.is_(None))).all(), agents)
    session.commit()
    return {agent.name: len(agent.tickets) for agent in agents}
