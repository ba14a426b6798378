"""A client for sparkgate. `sparkgate.airflow` has the Airflow provider."""

from sparkgate.async_client import AsyncClient
from sparkgate.client import Client
from sparkgate.errors import Refused, SparkGateError, Unavailable
from sparkgate.run import Attempt, Cause, Driver, DryRun, KeptManifest, LogChunk, Result, Run, State, Synced, Transition
from sparkgate.schedule import Child, Schedule, ScheduleResult

__all__ = [
    "AsyncClient",
    "Attempt",
    "Cause",
    "Child",
    "Client",
    "Driver",
    "DryRun",
    "KeptManifest",
    "LogChunk",
    "Refused",
    "Result",
    "Run",
    "Schedule",
    "ScheduleResult",
    "SparkGateError",
    "State",
    "Synced",
    "Transition",
    "Unavailable",
]
