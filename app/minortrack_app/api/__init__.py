"""HTTP and websocket routes. They only translate; the work is done in `streams`."""
