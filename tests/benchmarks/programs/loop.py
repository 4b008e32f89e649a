import sys

state = {"started": False}


def main(turns):
    early = 1
    early = state["started"] = 2  # rare
    total = 0
    for i in range(turns):
        odd = i & 1  # hot
        total += odd
    breakpoint()
    return early


main(int(sys.argv[1]))
