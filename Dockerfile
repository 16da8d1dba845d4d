FROM python:3.11-slim AS build
WORKDIR /source
COPY pyproject.toml constraints.txt README.md ./
COPY service service
RUN python -m venv /opt/classifyd \
    && /opt/classifyd/bin/pip install --no-cache-dir -c constraints.txt ".[postgres,s3,text]"

FROM python:3.11-slim
COPY --from=build /opt/classifyd /opt/classifyd
ENV PATH=/opt/classifyd/bin:$PATH

# Numba uses cached kernels only on the processor that it compiled them for, and the image may run
# on another than it was built on. So they are built for classes of processor, and this script runs
# a command with the best class that fits.
COPY --chmod=755 <<'SCRIPT' /usr/local/bin/for-this-cpu
#!/bin/sh
has() { for flag; do grep -qsw "$flag" /proc/cpuinfo || return 1; done; }
best=generic
has avx2 bmi2 fma && best=x86-64-v3
has avx512f avx512bw avx512cd avx512dq avx512vl && best=x86-64-v4
export NUMBA_CPU_NAME="${NUMBA_CPU_NAME:-$best}" NUMBA_CPU_FEATURES=
# The kernels choose the size of their tiles by this feature.
[ "$NUMBA_CPU_NAME" = x86-64-v4 ] && NUMBA_CPU_FEATURES=+avx512f
exec "$@"
SCRIPT

RUN useradd --uid 10001 --create-home classifyd \
    && install -d -o classifyd -g classifyd -m 700 /data \
    && install -d -o classifyd -g classifyd /var/cache/classifyd
USER 10001
ENV NUMBA_CACHE_DIR=/var/cache/classifyd
RUN for cpu in generic $([ "$(uname -m)" != x86_64 ] || echo x86-64-v3 x86-64-v4); do \
        NUMBA_CPU_NAME=$cpu for-this-cpu python -c "import classifyd.model" || exit 1; \
    done

# On this address the service does not start without CLASSIFYD_API_KEY.
ENV CLASSIFYD_HOST=0.0.0.0
ENV CLASSIFYD_PORT=8000
ENV CLASSIFYD_STORE=/data
VOLUME /data
EXPOSE 8000
HEALTHCHECK --interval=10s --timeout=8s --start-period=60s \
    CMD ["python", "-c", "import http.client, os, sys; c = http.client.HTTPConnection('127.0.0.1', int(os.environ['CLASSIFYD_PORT'])); c.request('GET', '/readyz'); sys.exit(c.getresponse().status != 200)"]
ENTRYPOINT ["for-this-cpu", "classifyd"]
CMD ["serve"]
