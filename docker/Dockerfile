# Any Debian or Ubuntu image whose `python` is 3.11 to 3.13, with venv and its headers.
ARG BASE=docker.io/library/python:3.11-slim-bookworm

FROM ${BASE} AS base
# cppyy reads the standard headers that g++ points it to, on every run.
RUN apt-get update \
    && apt-get install -y --no-install-recommends g++ \
    && rm -rf /var/lib/apt/lists/*
# What is compiled stays out of /cache, which a volume hides.
ENV PATH=/opt/venv/bin:$PATH HYPERPRISM_BUILD=/opt/venv/compiled

FROM base AS dependencies
# Empty for the CUDA build, which pip's own index has.
ARG TORCH_INDEX=https://download.pytorch.org/whl/cpu
WORKDIR /source
COPY pyproject.toml requirements.lock ./
# The cluster extra lets the same image be a Ray head or worker.
RUN python -m venv /opt/venv \
    && python -c "import tomllib; project = tomllib.load(open('pyproject.toml', 'rb'))['project']; \
print(*project['dependencies'], *project['optional-dependencies']['cluster'], sep='\n')" > wanted.txt \
    && pip install --no-cache-dir -c requirements.lock --no-deps ${TORCH_INDEX:+--index-url "$TORCH_INDEX"} torch torchvision \
    && pip install --no-cache-dir -c requirements.lock -r wanted.txt

FROM base AS wheel
WORKDIR /source
COPY . .
ARG COMMIT=
RUN echo "$COMMIT" > hyperprism/commit.txt \
    && python -m venv /opt/venv \
    && pip install -c requirements.lock hatchling \
    && hatchling build --target wheel --directory /dist

FROM dependencies AS runtime
COPY --from=wheel /dist /dist
RUN pip install --no-cache-dir --no-index --no-deps /dist/*.whl \
    && python -P -m ns3_scenarios.bindings.compiler \
    && install -d -m 1777 /data /cache /work
# A user id without an account has no home and no name.
ENV HOME=/tmp USER=hyperprism MPLCONFIGDIR=/tmp/matplotlib
ENV HYPERPRISM_DATA=/data HYPERPRISM_CACHE=/cache XDG_STATE_HOME=/cache/state
VOLUME /data /cache
WORKDIR /work
USER 1000:1000
ENTRYPOINT ["hyperprism"]
CMD ["--help"]

FROM runtime AS test
USER root
WORKDIR /source
COPY . .
RUN apt-get update \
    && DEBIAN_FRONTEND=noninteractive apt-get install -y --no-install-recommends git tshark \
    && rm -rf /var/lib/apt/lists/* \
    && pip install --no-cache-dir -c requirements.lock "$(echo /dist/*.whl)[dev]" \
    && chmod -R a+rwX /source
USER 1000:1000
ENTRYPOINT ["pytest"]
CMD []

# The last stage is what a build without --target gives.
FROM runtime
