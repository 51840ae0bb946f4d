"""Enters the interpreter from C as often as it can: the frame pointer is published before it is filled."""

import os


def main():
    values = list(range(1000))
    os.write(1, b"ready\n")
    while True:
        list(map(lambda x: x, values))


main()
