"""Runs tasks and triggers beside a test, without a scheduler. It imports Airflow, so conftest.py must not import it."""

import asyncio
import threading
from concurrent.futures import Future

import pytest

from rig.airflow import AIRFLOW_3
from sparkgate.airflow import SparkGateTrigger

if AIRFLOW_3:
    from airflow.sdk.exceptions import TaskDeferred
else:
    from airflow.exceptions import TaskDeferred


def meanwhile(function, *arguments, **options):
    """Calls it in a thread that a failed test does not wait for."""
    future = Future()

    def call():
        try:
            future.set_result(function(*arguments, **options))
        except BaseException as error:
            future.set_exception(error)

    threading.Thread(target=call, daemon=True).start()
    return future


def deferral(function, *arguments, **options):
    """The trigger that the call defers to."""
    with pytest.raises(TaskDeferred) as deferred:
        function(*arguments, **options)
    return deferred.value.trigger


def first_event(trigger):
    async def first():
        return (await anext(trigger.run())).payload

    return asyncio.run(first())


def event_of(trigger):
    """The event of a SparkGateTrigger, rebuilt as a triggerer does."""
    return first_event(SparkGateTrigger(**trigger.serialize()[1]))
