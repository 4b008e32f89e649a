class Late:
    def __init__(self):
        self.first = 1


def attempt(function, *arguments, **keywords):
    try:
        function(*arguments, **keywords)
    except (TypeError, IndexError, OverflowError):
        pass


def lists():
    items = list(range(12))
    for index in (0, 3, -1, -4, 40, -40):
        items.insert(index, str(index))
        try:
            items.pop(index // 2)
            items.pop(index, 1)
        except (TypeError, IndexError):
            items.pop()
        try:
            items.append(item=index)
        except TypeError:
            items.append(index)
    for start, stop in [(None, 2), (3, None), (5, 1), (-2, 99), (1, 1), (None, None)]:
        items[start:stop] = [start, stop]
        items[start:stop] = items
        items[start:stop] = ()
        items[:1] = (7, 8, 9)
    for number in range(40):
        items.insert(0, number)
    while items:
        items.pop(0)
    attempt(items.pop)


def arrays():
    import array

    for code in "bBhIqQfd":
        numbers = array.array(code, [0, 0, 0])
        for value in (1, -1, 127, 128, 255, 256, 2**32, 2**63, 0.1, True):
            try:
                numbers[-2] = value
                numbers[3] = value
            except (TypeError, IndexError, OverflowError):
                pass


def attributes():
    early, late = Late(), Late()
    late.third = 3
    late.second = 2
    early.second = [2]
    for instance in (early, late):
        names = vars(instance)
        for turn in range(3):
            instance.second = turn
            instance.third = names
            del instance.first
            instance.first = "again"
    table = {"ke" + "y".lower(): 0}
    table["key"] = 1


lists()
attributes()


class Stack(list):
    pass


def updates():
    holder, stack = Late(), Stack([1, 2])
    holder.items, holder.text = stack, "a"
    for turn in range(3):
        if turn > 0:
            holder.items += [turn]
        if turn > 1:
            holder.first *= 2
            holder.text += "b"
        stack.append(turn)
        stack.insert(0, stack.pop())


updates()
arrays()
