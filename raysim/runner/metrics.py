"""A run's progress as Prometheus metrics, which the driver's node exports with Ray's own."""

from collections import Counter
from collections.abc import Callable

from raysim.runner.driver import Progress

_GAUGES = {
    "failures": "Replications that this command has recorded with any status but ok.",
    "remaining": "Replications that this command has still to compute.",
    "seconds_left": "The time that the run still needs with the workers that it has.",
    "workers": "Actors that have started.",
}


def exporter() -> Callable[[Progress], None]:
    """A function to call with each new state."""
    import ray

    # Asking an unconnected Ray for the job's number would start one.
    return _Metrics() if ray.is_initialized() else lambda _: None


class _Metrics:
    """The label `ray_job` tells the runs on one cluster apart."""

    def __init__(self) -> None:
        import ray
        from ray.util import metrics

        self._tags = {"ray_job": ray.get_runtime_context().get_job_id()}
        self._counted = Counter[str]()
        self._replications = metrics.Counter(
            "raysim_replications", "Replications stored, one a method.", ("ray_job", "status")
        )
        self._gauges = {
            name: metrics.Gauge(f"raysim_{name}", text, ("ray_job",))
            for name, text in _GAUGES.items()
        }

    def __call__(self, progress: Progress) -> None:
        for status, count in (progress.statuses - self._counted).items():
            self._replications.inc(count, self._tags | {"status": status})
        self._counted = progress.statuses.copy()
        values = {
            "failures": progress.failed,
            "remaining": progress.total - progress.done,
            "seconds_left": progress.seconds_left,
            "workers": progress.workers,
        }
        for name, value in values.items():
            if value is not None:
                self._gauges[name].set(value, self._tags)
