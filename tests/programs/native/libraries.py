"""Usage: libraries.py SCENE. Repeats one scene with a real library."""

import os
import sys


def compress():
    import zlib

    data = os.urandom(1 << 16).hex().encode()
    return lambda: zlib.compress(data, 9)


def query():
    import sqlite3

    def weigh(number):
        return sum(range(300)) + number

    database = sqlite3.connect(":memory:")
    database.create_function("weigh", 1, weigh)
    text = """
        with recursive n(i) as (select 1 union all select i + 1 from n limit 5000)
        select sum(weigh(i)) from n
    """
    return lambda: database.execute(text).fetchall()


def sort():
    import numpy

    numbers = numpy.random.default_rng(1).random(100_000)
    return lambda: numpy.sort(numpy.sin(numbers))


def multiply():
    import numpy

    matrix = numpy.random.default_rng(1).random((400, 400))
    return lambda: matrix @ matrix


def science():
    import numpy
    from scipy import fft, integrate, linalg, optimize, signal, sparse, spatial, special, stats

    matrix = numpy.random.default_rng(1).random((200, 200))
    return lambda: (
        linalg.svd(matrix),
        fft.fft2(matrix),
        special.gamma(matrix),
        stats.norm.cdf(matrix),
        signal.convolve2d(matrix, matrix[:5, :5]),
        sparse.csr_matrix(matrix) @ matrix,
        spatial.cKDTree(matrix[:, :3]).query(matrix[:, 3:6]),
        integrate.quad(numpy.cos, 0, 100),
        optimize.minimize(optimize.rosen, numpy.zeros(4)),
    )


def cython():
    import shapes

    def visit():
        shapes.Circle().area(300_000)

    return lambda: shapes.each(visit)


def repeat(work):
    os.write(1, b"ready\n")
    while True:
        work()


repeat(globals()[sys.argv[1]]())
