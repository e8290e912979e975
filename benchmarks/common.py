"""Timing, scoring and table printing for the benchmarks."""

import os
import subprocess
import sys
import time
from pathlib import Path

from crfocr.files import BUNDLE

LETTERS = BUNDLE / "data" / "letter.data.gz"
WORD_LIST = BUNDLE / "data" / "american-english.txt"
CRFOCR = [sys.executable, "-m", "crfocr"]
CRFSUITE = [sys.executable, str(Path(__file__).with_name("crfsuite_script.py"))]
SETS = ["receipts", "signs", "washington", "places", "cheques"]


def loosely(text, name=None):
    """Letters and digits alone, in one case; in the set of cheques, digits alone."""
    return "".join(filter(str.isdigit if name == "cheques" else str.isalnum, text)).lower()


def pattern_for(name):
    return r"\d+" if name == "cheques" else None


def race(*functions, seconds=0.6):
    """The median time of each function. They take turns, so that all meet the same machine."""
    times = [[] for _ in functions]
    for function in functions:
        function()
    for _ in range(3):
        for function, taken in zip(functions, times, strict=True):
            until = time.perf_counter() + seconds / 3 / len(functions)
            while True:
                began = time.perf_counter()
                function()
                taken.append(time.perf_counter() - began)
                if time.perf_counter() > until:
                    break
    return [sorted(taken)[len(taken) // 2] for taken in times]


def command(*words, repeat=1):
    """The median seconds and the peak megabytes of a whole command."""
    # Through a small parent: a child's peak memory starts from that of the process it forks from.
    probe = (
        "import resource, subprocess, sys, time; began = time.perf_counter();"
        "subprocess.run(sys.argv[1:], stdout=subprocess.DEVNULL, check=True);"
        "print(time.perf_counter() - began, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"
    )
    # Python caches bytecode, as in any installed copy.
    environment = {k: v for k, v in os.environ.items() if k != "PYTHONDONTWRITEBYTECODE"}
    runs = []
    for number in range(repeat):
        line = [sys.executable, "-c", probe, *(str(word).format(number) for word in words)]
        done = subprocess.run(line, capture_output=True, text=True, env=environment)
        if done.returncode:
            sys.exit(done.stderr)
        runs.append([float(figure) for figure in done.stdout.split()])
    seconds, kilobytes = sorted(runs)[repeat // 2]
    return seconds, kilobytes / 1024


def header(*names):
    print("\n| " + " | ".join(names) + " |\n|" + "---|" * len(names), flush=True)


def row(*cells):
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)
