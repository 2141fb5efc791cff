"""Clients of the public API that connect a server to MQTT brokers, webhooks, mail and chat."""
