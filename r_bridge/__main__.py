"""Install the R package, set up to use this Python."""

import argparse
import sys

from r_bridge import install

parser = argparse.ArgumentParser(prog="python -m r_bridge", description=__doc__)
parser.add_argument("command", choices=["install"])
parser.add_argument("--library", help="an R library to install in, if not R's first")
try:
    print(install(parser.parse_args().library), end="")
except RuntimeError as error:
    sys.exit(str(error))
