"""Fetches the interpreters that are missing, and lists them all."""

from . import VERSIONS, Unavailable, find_python

for version in VERSIONS:
    try:
        print(f"  {version:8} {find_python(version)}")
    except Unavailable as reason:
        print(f"  {version:8} {reason}")
