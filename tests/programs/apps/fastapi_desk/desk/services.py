import asyncio
import collections
import heapq
import logging
import logging.handlers
import queue

from desk.schemas import Settings

settings = Settings()
BASE_HOURS = 72
DISCOUNTS = collections.ChainMap({}, {"billing": 8, "outage": 48})
KEYWORDS = [f"word{number}" for number in range(500)]
AUDIT = queue.Queue()
HITS = collections.Counter()

log = logging.getLogger("desk")
log.setLevel(logging.INFO)
log.addHandler(logging.handlers.QueueHandler(AUDIT))


class Pager:
    def __init__(self):
        self.sent = collections.deque(maxlen=5)

    async def page(self, text):
        await asyncio.sleep(0)
        self.sent.append(text)


pager = Pager()


def hours_for(ticket):
    hours = BASE_HOURS // ticket.priority
    for tag in ticket.tags:
        hours -= DISCOUNTS.get(tag, 0)
    return max(hours, 1)


def assign(tickets, agents):
    """Gives each ticket, the most urgent first, to the agent with the fewest."""
    loads = [(len(agent.tickets), agent.id, agent) for agent in agents]
    heapq.heapify(loads)
    for ticket in sorted(tickets, key=lambda ticket: -ticket.priority):
        load, number, agent = loads[0]
        ticket.agent = agent
        heapq.heapreplace(loads, (load + 1, number, agent))
        log.info("ticket %s goes to %s", ticket.id, agent.name)
