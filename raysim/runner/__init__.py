"""The scheduler, and Ray: connecting, actors and retries."""
