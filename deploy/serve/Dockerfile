# Build it in a folder that has the program `swemill`. Debian 13 has a bubblewrap that is new enough.
FROM debian:13-slim
RUN apt-get update && apt-get install --yes --no-install-recommends bubblewrap ca-certificates git
COPY swemill /usr/local/bin/swemill
ENTRYPOINT ["swemill"]
