"""Uploads in batches. A setting in the environment picks the size of a batch."""

import os
import time

import noise

SERVER_LIMIT = 10


class Settings:
    def __init__(self):
        self.loaded = time.time()
        self.profile = os.environ.get("PROFILE", "standard")
        self.batch = 4
        if self.profile == "bulk":
            self.batch = 16


def send(batch):
    noise.log("sending")
    if len(batch) > SERVER_LIMIT:
        raise OverflowError("the server refused the batch")


def upload(records, settings):
    while records:
        batch, records = records[: settings.batch], records[settings.batch :]
        send(batch)


settings = Settings()
noise.connect()
upload(list(range(20)), settings)
