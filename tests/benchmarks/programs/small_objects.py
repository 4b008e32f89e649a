class Node:
    __slots__ = ("weight",)

    def __init__(self, weight):
        self.weight = weight


def load(count):
    return [[Node(0) for _ in range(1000)] for _ in range(count // 1000)]


def touch(pages):
    for page in pages:
        for node in page:
            node.weight ^= 1
