"""Prints the size and address of each URL among the arguments whose server tells. Python 3 only."""

import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from urllib.request import Request, urlopen


def report(url):  # type: (str) -> None
    with suppress(OSError, ValueError), urlopen(Request(url, method="HEAD")) as response:
        sys.stdout.write("%s %s\n" % (response.headers["Content-Length"], url))
        sys.stdout.flush()


if __name__ == "__main__":
    with ThreadPoolExecutor(8) as pool:
        pool.map(report, sys.argv[1:])
