FROM python:3.11-slim AS base

FROM base AS build
RUN pip install --quiet uv==0.14.0 && python -m venv --without-pip /opt/ruleout
ENV VIRTUAL_ENV=/opt/ruleout UV_COMPILE_BYTECODE=1
WORKDIR /src

# The dependencies come first, so that a change to the code does not install them again.
ARG EXTRA=""
COPY pyproject.toml constraints.txt ./
RUN uv pip install --quiet --constraints constraints.txt --requirements pyproject.toml ${EXTRA:+--extra $EXTRA}

COPY README.md ./
COPY core core
COPY services services
COPY cli cli
RUN uv pip install --quiet --no-deps .

FROM base
# The base image has no bytecode for the standard library, and a read-only root could never keep any.
RUN python -m compileall -q /usr/local/lib
RUN install -d -o 10001 -g 10001 -m 0700 /var/lib/ruleout
COPY --from=build /opt/ruleout /opt/ruleout
ENV PATH=/opt/ruleout/bin:$PATH HOME=/tmp RULEOUT_DATA=/var/lib/ruleout RULEOUT_API__HOST=0.0.0.0
# ruleout.yaml is read from here.
WORKDIR /etc/ruleout
USER 10001:10001
EXPOSE 8080 7411
ENTRYPOINT ["ruleout"]
CMD ["serve"]
