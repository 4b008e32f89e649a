def nothing():
    pass


def loop(count):
    for _ in range(count):
        nothing()
