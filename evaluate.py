"""The same as `tabdeep evaluate`."""

import sys

from tabdeep.cli import main

if __name__ == "__main__":
    sys.exit(main(["evaluate", *sys.argv[1:]]))
