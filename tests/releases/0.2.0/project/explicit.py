"""Uses each call of the Python reporter."""

import itertools
import os
import time

import trawl

if os.environ["FORM"] == "measure":
    for _ in trawl.measure(itertools.repeat(None), samples=800):
        with trawl.phase("forward"):
            time.sleep(0.005)
        trawl.metric("loss", 0.5)
while True:
    time.sleep(0.005)
    trawl.step(8)
