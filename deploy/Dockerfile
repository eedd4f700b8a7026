# One image for Dataflow workers, the Flex Template launcher, a Cloud Run job and Vertex AI. Build it with
# deploy/build_image.py, which gives these arguments the versions of the Python that will launch the jobs.
ARG PYTHON_VERSION
ARG BEAM_VERSION
FROM apache/beam_python${PYTHON_VERSION}_sdk:${BEAM_VERSION}

COPY --from=gcr.io/dataflow-templates-base/python311-template-launcher-base:latest \
    /opt/google/dataflow/python_template_launcher /opt/google/dataflow/python_template_launcher
COPY . /opt/exobeam
ARG PACKAGES
RUN pip install --no-cache-dir /opt/exobeam $PACKAGES

ENV FLEX_TEMPLATE_PYTHON_PY_FILE=/opt/exobeam/deploy/flex_launcher.py
# Kernels are compiled for the CPU that runs them, and the install may be read-only.
ENV NUMBA_CACHE_DIR=/tmp/numba
ENTRYPOINT ["/opt/apache/beam/boot"]
