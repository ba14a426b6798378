"""A client for sparkgate. `sparkgate.airflow` has the Airflow provider."""

from sparkgate.async_client import AsyncClient
from sparkgate.client import Client
from sparkgate.clusters import Cluster, ClusterOperator
from sparkgate.errors import Overloaded, Refused, SparkGateError, Unavailable
from sparkgate.history import BriefRun, Counts, JobSummary, Spread
from sparkgate.profiles import ProfileChange
from sparkgate.queues import Queue, QueueEntry
from sparkgate.run import Attempt, Cause, Driver, DryRun, KeptManifest, LogChunk, Result, Run, State, Synced, Transition
from sparkgate.schedule import Child, Schedule, ScheduleResult

__all__ = [
    "AsyncClient",
    "Attempt",
    "BriefRun",
    "Cause",
    "Child",
    "Client",
    "Cluster",
    "ClusterOperator",
    "Counts",
    "Driver",
    "DryRun",
    "JobSummary",
    "KeptManifest",
    "LogChunk",
    "Overloaded",
    "ProfileChange",
    "Queue",
    "QueueEntry",
    "Refused",
    "Result",
    "Run",
    "Schedule",
    "ScheduleResult",
    "SparkGateError",
    "Spread",
    "State",
    "Synced",
    "Transition",
    "Unavailable",
]
