FROM python:3.15.1-slim-trixie AS build
# hmmlearn has no wheel for this Python, so it is compiled.
RUN apt-get update && apt-get install --yes --no-install-recommends g++
RUN pip install --no-cache-dir uv==0.14.1
ENV UV_PROJECT_ENVIRONMENT=/opt/markov-rca UV_COMPILE_BYTECODE=1
WORKDIR /source
# The dependencies have a layer of their own, which a change to the code does not rebuild.
COPY pyproject.toml uv.lock ./
RUN uv sync --frozen --no-dev --extra dask --extra hmm --extra postgres --no-install-project
COPY README.md ./
COPY markov_rca markov_rca
COPY flows flows
RUN uv sync --frozen --no-dev --extra dask --extra hmm --extra postgres --no-editable

FROM python:3.15.1-slim-trixie
RUN apt-get update \
    && apt-get install --yes --no-install-recommends curl \
    && rm -rf /var/lib/apt/lists/* \
    && useradd --create-home --uid 10001 markov-rca \
    && install --directory --owner markov-rca /data
COPY --from=build /opt/markov-rca /opt/markov-rca
ENV PATH=/opt/markov-rca/bin:$PATH \
    PYTHONUNBUFFERED=1 \
    DO_NOT_TRACK=1 \
    PREFECT_SERVER_ANALYTICS_ENABLED=false \
    PREFECT_CLOUD_ENABLE_ORCHESTRATION_TELEMETRY=false
USER markov-rca
WORKDIR /data
CMD ["markov-rca", "--help"]
