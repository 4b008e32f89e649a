"""Changes large containers in every cheap way, for long enough to fill several chunks."""

import collections
import heapq


class Task:
    def __init__(self, rank):
        self.rank = rank

    def __lt__(self, other):
        return self.rank < other.rank


class Checked(dict):
    def __setitem__(self, key, value):
        super().__setitem__(key, value)


def use(text):
    return len(text)


def main():
    items, heap, tasks, table, members = [], [], [], {}, set()
    queue, window = collections.deque(), collections.deque(maxlen=700)
    ordered, checked, data, text = collections.OrderedDict(), Checked(), bytearray(), ""
    for i in range(2400):
        n = i * 7919 % 1009
        items.append(f"{i:0200}")
        items[n % len(items)] = f"{n:0150}{i}"
        items += [n]
        heapq.heappush(heap, n % 50)
        heapq.heappush(tasks, Task(n))
        table[i, n] = checked[i] = ordered[i] = n
        members.add(i * 31)
        queue.append(i)
        queue.appendleft(n)
        (window.append if i % 900 < 800 else window.appendleft)(i)
        data += b"xyz"
        text += f"{i},"
        use(text)
        if i % 3 == 2:
            items.pop()
            del items[n % len(items)]
            heapq.heappop(heap)
            heapq.heappop(tasks)
            table.popitem()
            members.discard(n * 31)
            members.pop()
            queue.popleft()


main()
