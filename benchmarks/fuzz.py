"""Run random cases with bounds checks on, and report each that crashes, hangs or gives an impossible answer.

python benchmarks/fuzz.py --minutes 60 --first 0
python benchmarks/fuzz.py --replay 1234
"""

import argparse
import multiprocessing
import os
import signal
import sys
import time
import traceback
from collections import Counter

os.environ |= {"WIDEFIT_BOUNDSCHECK": "1", "OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}

from fuzz_cases import SUBJECTS, check

HANG_SECONDS = 120  # of processor time for one case, which may have to compile
STUCK_SECONDS = 1800  # of the clock, for a case that waits without working
SECONDS_BETWEEN_TALLIES = 60


def serve(pipe):
    """Answer each seed with its outcome, the details of a failure, and the processor time."""
    while True:
        seed, about, start = pipe.recv(), {}, time.process_time()
        signal.setitimer(signal.ITIMER_PROF, HANG_SECONDS)  # Its signal ends the process, even inside a kernel.
        try:
            outcome = check(seed, about)
            details = f"stalled {about}" if outcome == "stalled" else ""
        except Exception as error:
            place = traceback.extract_tb(error.__traceback__)[-1]
            message = " ".join(str(error).split())[:200]
            outcome = "failed"
            details = f"{type(error).__name__}: {message} at {os.path.basename(place.filename)}:{place.lineno} {about}"
        pipe.send((outcome, details, time.process_time() - start))


def outcomes(first):
    """Of the seeds from `first` on, in a process that is replaced when it dies."""
    context, seed = multiprocessing.get_context("spawn"), first
    while True:
        pipe, far = context.Pipe()
        worker = context.Process(target=serve, args=(far,), daemon=True)
        worker.start()
        far.close()
        try:
            while True:
                pipe.send(seed)
                if not pipe.poll(STUCK_SECONDS):
                    worker.kill()
                yield seed, *pipe.recv()
                seed += 1
        except EOFError, ConnectionError:
            worker.join()
            hung = worker.exitcode == -signal.SIGPROF
            cause = "A hang" if hung else f"The interpreter died with status {worker.exitcode}"
            yield seed, "failed", f"{cause} in {SUBJECTS[seed % len(SUBJECTS)]}", HANG_SECONDS * hung
            seed += 1


def fuzz(first, minutes):
    """Returns the number of failures."""
    tally, spent, shown = Counter(), 0.0, 0.0
    for seed, outcome, details, seconds in outcomes(first):
        tally[outcome] += 1
        spent += seconds
        if details:
            print(f"seed {seed}: {details}", flush=True)
        is_over = spent >= 60 * minutes
        if is_over or spent > shown + SECONDS_BETWEEN_TALLIES:
            print(f"{spent / 60:.1f} CPU minutes, seeds {first} to {seed}: {dict(tally)}", flush=True)
            shown = spent
        if is_over:
            break
    return tally["failed"]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--minutes", type=float, default=5, help="of processor time")
    parser.add_argument("--first", type=int, default=0, help="the seed to start from")
    parser.add_argument("--replay", type=int, help="run this seed alone, with a traceback")
    arguments = parser.parse_args()
    if arguments.replay is None:
        sys.exit(fuzz(arguments.first, arguments.minutes) > 0)
    about = {}
    try:
        print(check(arguments.replay, about))
    finally:
        print(about)
