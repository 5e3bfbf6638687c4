# One image for the scoring service (the default) and the workbench. docs/service.md shows how to run each.
FROM python:3.12-slim

COPY pyproject.toml README.md /source/
COPY core /source/core
COPY migrations /source/migrations
COPY workbench /source/workbench

# Name the index of CPU-only torch builds here for an image that is gigabytes smaller.
ARG PIP_EXTRA_INDEX_URL
RUN pip install --no-cache-dir /source && rm -r /source \
    && useradd --create-home --uid 1000 fauxlens \
    && install -d -o fauxlens /workspace /home/fauxlens/.cache

USER 1000
WORKDIR /workspace
ENV FAUXLENS_WORKSPACE=/workspace
VOLUME ["/workspace", "/home/fauxlens/.cache"]
EXPOSE 8000 8501
ENTRYPOINT ["fauxlens"]
CMD ["serve", "--host", "0.0.0.0"]
