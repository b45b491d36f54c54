"""The same as `tabdeep train`."""

import sys

from tabdeep.cli import main

if __name__ == "__main__":
    sys.exit(main(["train", *sys.argv[1:]]))
