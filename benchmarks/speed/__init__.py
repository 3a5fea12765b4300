"""Times each interface beside a yardstick measured in the same run."""

import os

# Small inputs would otherwise start as plain Python. `command` measures that on purpose.
os.environ["HEDGEROW_COMPILE"] = "always"
