"""What differs between any two runs, and decides nothing."""

import os
import time


def log(message):
    print(f"{time.time():.6f} pid {os.getpid()} {message}")


def connect():
    attempts = 0
    while attempts < int(os.environ.get("BUSY_FOR", "0")):
        attempts += 1
        log("busy, trying again")
    session = {"opened": time.time(), "handle": repr(object()), "home": os.getcwd()}
    log(f"connected as {session['handle']}")
    return session
