"""A client for sparkgate. `sparkgate.airflow` has the Airflow provider."""

from sparkgate.async_client import AsyncClient
from sparkgate.client import Client
from sparkgate.errors import Refused, SparkGateError, Unavailable
from sparkgate.run import Driver, LogChunk, Result, Run, State, Transition

__all__ = [
    "AsyncClient",
    "Client",
    "Driver",
    "LogChunk",
    "Refused",
    "Result",
    "Run",
    "SparkGateError",
    "State",
    "Transition",
    "Unavailable",
]
