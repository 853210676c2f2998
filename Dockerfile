FROM python:3.12-slim AS build
COPY . /source
RUN python -m venv /opt/nodgate \
 && /opt/nodgate/bin/pip install --no-cache-dir --constraint /source/constraints.txt "/source[apprise,postgres]"

FROM python:3.12-slim
COPY --from=build /opt/nodgate /opt/nodgate
RUN useradd --uid 10001 --home-dir /data nodgate && install -d -o nodgate -g nodgate -m 700 /data
# The config and the state are in their default places, under the home folder.
ENV PATH=/opt/nodgate/bin:$PATH HOME=/data
USER 10001
WORKDIR /data
VOLUME /data
EXPOSE 8787
HEALTHCHECK CMD ["nodgate", "status"]
ENTRYPOINT ["nodgate"]
CMD ["serve", "--no-prompt"]
