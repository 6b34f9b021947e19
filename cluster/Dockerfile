# From the repository's root: docker build --file cluster/Dockerfile --tag raysim .
FROM python:3.11-slim-bookworm

# KubeRay's probes use wget. The cluster launcher's head reaches its workers with ssh and rsync.
RUN apt-get update \
    && apt-get install -y --no-install-recommends openssh-client rsync wget \
    && rm -rf /var/lib/apt/lists/* \
    && useradd --create-home --no-log-init --uid 1000 ray

COPY pyproject.toml README.md /opt/raysim/
COPY dashboards /opt/raysim/dashboards
COPY queries /opt/raysim/queries
COPY raysim /opt/raysim/raysim
RUN pip install --no-cache-dir "/opt/raysim[cluster]"

# The launcher mounts the token under the HOME that the image sets. The mode is no secret.
# tally ignore=buildkit/SecretsUsedInArgOrEnv
ENV HOME=/home/ray \
    NUMBA_CACHE_DIR=/tmp/numba \
    RAY_AUTH_MODE=token \
    RAY_USAGE_STATS_ENABLED=0

USER 1000
WORKDIR /home/ray
CMD ["raysim", "--help"]
