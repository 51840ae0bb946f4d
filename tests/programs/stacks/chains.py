"""Two tiny call chains in turn: a torn read mixes them."""

import os


def a3():
    pass


def a2():
    a3()


def a1():
    a2()


def b3():
    pass


def b2():
    b3()


def b1():
    b2()


def main():
    os.write(1, b"ready\n")
    while True:
        a1()
        b1()


main()
