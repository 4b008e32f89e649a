def load(count):
    return [
        [{"name": f"row {n}", "visits": 0} for n in range(start, start + 1000)]
        for start in range(0, count, 1000)
    ]


def touch(pages):
    for page in pages:
        for row in page:
            row["visits"] += 1
