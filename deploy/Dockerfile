# One image for Dataflow workers, the Flex Template launcher, a Cloud Run job and Vertex AI. From the root:
#   docker build -f deploy/Dockerfile -t REGION-docker.pkg.dev/PROJECT/REPOSITORY/exobeam .
# The SDK image's versions must be those of Python and of apache-beam in requirements.txt.
FROM apache/beam_python3.11_sdk:2.78.0

COPY --from=gcr.io/dataflow-templates-base/python311-template-launcher-base:latest \
    /opt/google/dataflow/python_template_launcher /opt/google/dataflow/python_template_launcher
COPY . /opt/exobeam
# To train on GPUs, build with --build-arg ALSO='tensorflow[and-cuda]'.
ARG ALSO=""
RUN pip install --no-cache-dir --constraint /opt/exobeam/requirements.txt /opt/exobeam $ALSO

ENV FLEX_TEMPLATE_PYTHON_PY_FILE=/opt/exobeam/deploy/flex_launcher.py
# Kernels are compiled for the CPU that runs them, and the install may be read-only.
ENV NUMBA_CACHE_DIR=/tmp/numba
ENTRYPOINT ["/opt/apache/beam/boot"]
