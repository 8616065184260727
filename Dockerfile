# One image for every service. `--build-arg EXTRAS=` leaves out the local engines, for use with a provider.

FROM node:24-slim AS node

FROM python:3.13-slim AS build
ARG EXTRAS="--extra local"
ENV UV_PROJECT_ENVIRONMENT=/opt/tabmate UV_COMPILE_BYTECODE=1 UV_NO_CACHE=1 UV_PYTHON_DOWNLOADS=never
RUN pip install --no-cache-dir uv
WORKDIR /src
COPY pyproject.toml uv.lock ./
RUN uv sync --frozen --no-dev --no-install-project $EXTRAS
COPY README.md ./
COPY shared shared
COPY services services
COPY cli cli
COPY probe probe
RUN uv sync --frozen --no-dev --no-editable $EXTRAS

FROM python:3.13-slim
# llama.cpp's wheel links against the system's OpenMP, and Node against its C++ library.
RUN apt-get update \
    && apt-get install --yes --no-install-recommends libgomp1 libstdc++6 \
    && rm -rf /var/lib/apt/lists/*
# These folders are made here so that a volume mounted on one belongs to the user too.
RUN useradd --uid 10001 --create-home tabmate && install -d -o tabmate -g tabmate /home/tabmate/.cache /run/tabmate
# Most entries of an mcp.json start their server with npx, or with uvx, which Tabmate depends on.
COPY --from=node /usr/local/bin/node /usr/local/bin/
COPY --from=node /usr/local/lib/node_modules/npm /usr/local/lib/node_modules/npm
RUN ln -s ../lib/node_modules/npm/bin/npm-cli.js /usr/local/bin/npm \
    && ln -s ../lib/node_modules/npm/bin/npx-cli.js /usr/local/bin/npx
COPY --from=build /opt/tabmate /opt/tabmate
COPY deploy/compose/tabmate /opt/compose/tabmate
RUN chmod 755 /opt/compose /opt/compose/tabmate
ENV PATH=/opt/tabmate/bin:$PATH PYTHONUNBUFFERED=1
RUN npx --version && uvx --version && tabmate --help >/dev/null
# A number, so that Kubernetes can tell that it is not root. The Helm chart names the same.
USER 10001
WORKDIR /home/tabmate
EXPOSE 8000
CMD ["tabmate", "serve", "gateway", "--host", "0.0.0.0"]
