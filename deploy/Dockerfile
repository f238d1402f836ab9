# From the repository's root: docker build --file deploy/Dockerfile --tag sluicegate:0.3.0 .
ARG PYTHON_IMAGE=python:3.13-slim

FROM ${PYTHON_IMAGE} AS build
ENV PIP_NO_CACHE_DIR=1 PIP_DISABLE_PIP_VERSION_CHECK=1
WORKDIR /source
COPY requirements/build.txt requirements/runtime.txt requirements/
RUN pip install --require-hashes --no-deps --requirement requirements/build.txt
# Wheels only: building from source would fetch build tools that have no pin.
RUN python -m venv /venv \
    && /venv/bin/pip install --require-hashes --no-deps --only-binary :all: --requirement requirements/runtime.txt
COPY . .
RUN pip wheel --no-deps --no-build-isolation --wheel-dir dist . \
    && /venv/bin/pip install --no-deps --no-index dist/*.whl \
    && /venv/bin/pip check

FROM ${PYTHON_IMAGE}
RUN apt-get update && apt-get install --yes --no-install-recommends bubblewrap tini \
    && rm -rf /var/lib/apt/lists/*
RUN useradd --uid 10001 --user-group --no-create-home --home-dir /tmp sluicegate
COPY --from=build /venv /venv
ENV PATH=/venv/bin:$PATH PYTHONUNBUFFERED=1
# By number, or Kubernetes can't tell that it isn't root.
USER 10001:10001
WORKDIR /tmp
EXPOSE 8000 9000
# Process 1 inherits what apps, plugins and MCP servers leave behind, and must reap it.
ENTRYPOINT ["tini", "--", "sluicegate"]
CMD ["--help"]
