"""Python that C calls, where the interpreter adds frames of its own."""

import os


class Point(object):
    def __init__(self, x):
        self.x = x


def key(value):
    return -value


def double(value):
    return value * 2


def sort():
    sorted(range(300), key=key)


def transform():
    list(map(double, range(300)))


def instantiate():
    for x in range(200):
        Point(x)


def main():
    os.write(1, b"ready\n")
    while True:
        sort()
        transform()
        instantiate()


main()
