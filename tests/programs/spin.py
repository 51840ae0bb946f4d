"""Burns CPU in `spin` until it is killed. Runs on every version."""

import os


def spin():
    os.write(1, b"ready\n")
    while True:
        pass


spin()
