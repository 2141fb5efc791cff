"""Clients for a minortrack server: numpy arrays in and out, every sample applied exactly once."""

from minortrack_client.blocking import Client, Producer, Subscription
from minortrack_client.client import AsyncClient
from minortrack_client.documents import Document
from minortrack_client.outbox import DeliveryError, Receipt
from minortrack_client.producer import AsyncProducer
from minortrack_client.subscription import AsyncSubscription
from minortrack_client.wire import ServiceError

__all__ = [
    "AsyncClient",
    "AsyncProducer",
    "AsyncSubscription",
    "Client",
    "DeliveryError",
    "Document",
    "Producer",
    "Receipt",
    "ServiceError",
    "Subscription",
]
