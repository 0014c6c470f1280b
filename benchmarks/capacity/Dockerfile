# The lab with wrk, which then runs on the same libssl as the generator.
ARG LAB

FROM ${LAB}
USER root
RUN apt-get update \
 && apt-get install -y --no-install-recommends wrk \
 && rm -r /var/lib/apt/lists/*
USER nobody
