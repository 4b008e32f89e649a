"""Plan deliveries over a road network that changes during the day."""

from collections import deque
from itertools import pairwise


class Network:
    def __init__(self, roads: list[tuple[str, str]]) -> None:
        self.neighbours: dict[str, list[str]] = {}
        self.known_routes: dict[tuple[str, str], list[str]] = {}
        for a, b in roads:
            self.neighbours.setdefault(a, []).append(b)
            self.neighbours.setdefault(b, []).append(a)

    def close(self, a: str, b: str) -> None:
        self.neighbours[a].remove(b)
        self.neighbours[b].remove(a)
        self.known_routes.pop((a, b), None)
        self.known_routes.pop((b, a), None)

    def route(self, start: str, end: str) -> list[str]:
        if (start, end) not in self.known_routes:
            self.known_routes[start, end] = self.search(start, end)
        return self.known_routes[start, end]

    def search(self, start: str, end: str) -> list[str]:
        paths = deque([[start]])
        while paths[0][-1] != end:
            path = paths.popleft()
            for place in self.neighbours[path[-1]]:
                if place not in path:
                    paths.append([*path, place])
        return paths[0]


def deliver(network: Network, destination: str) -> None:
    route = network.route("depot", destination)
    for here, there in pairwise(route):
        if there not in network.neighbours[here]:
            raise LookupError(f"the van is stuck: no road from {here} to {there}")
    print(" > ".join(route))


def main() -> None:
    ring = ["depot", "bridge", "harbour", "market", "mill", "depot"]
    network = Network(list(pairwise(ring)))
    for destination in ["harbour", "mill"]:
        deliver(network, destination)
    network.close("bridge", "harbour")
    for destination in ["market", "bridge", "mill", "harbour"]:
        deliver(network, destination)


if __name__ == "__main__":
    main()
