"""Usage: spin_as.py NAME [CGROUP...]. Joins the control groups, then burns CPU in a function called NAME."""

import os
import sys

for folder in sys.argv[2:]:
    with open(folder + "/cgroup.procs", "w") as members:
        members.write("0")

exec("def %s():\n os.write(1, b'ready\\n')\n while True: pass" % sys.argv[1], {"os": os}, globals())
globals()[sys.argv[1]]()
