"""A run of several chunks, with long texts and big integers."""


def grow(table, text, number):
    table[number % 7] = [number * 0.37 + step for step in range(3)]
    return text + f"línea {number}\n"


table, text, big, data = {}, "", 7**90, bytearray(200)
for number in range(60):
    text = grow(table, text, number)
    floats = list(map((number + 0.1).__mul__, range(1000)))
    blob = text.encode() * 3
    big = -big * number + 1
    data[number] = number
    print(number)
raise KeyError(text)
