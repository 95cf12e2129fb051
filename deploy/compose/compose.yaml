# SCANS=/path/to/scans ARCHIVE=/path/to/archive docker compose up --build --scale worker=4
#
# docs/compose.md explains the variables.

x-ductus: &ductus
  image: ductus
  user: ${RUN_AS:-0:0}
  read_only: true
  security_opt: [no-new-privileges:true]
  restart: on-failure:3
  volumes:
    - ${SCANS:?set SCANS to the full path of the folder of scans}:/scans:ro
    - ${ARCHIVE:?set ARCHIVE to the full path of the output folder}:/archive
    - join:/join
    - type: tmpfs
      target: /tmp

services:
  coordinator:
    <<: *ductus
    # Workers start first, so that even the shortest job can tell them that it is done.
    depends_on: [worker]
    pull_policy: never
    # The join file tells workers this name. No port is published.
    hostname: coordinator
    command: >-
      run /scans --out /archive --listen 0.0.0.0:7070 --join-file /join/join.json
      --local-workers 0 ${RUN_OPTIONS:-}

  worker:
    <<: *ductus
    build:
      context: ../..
      dockerfile: deploy/Dockerfile
    command: worker --join-file /join/join.json --threads ${THREADS:-1} --wait 30

volumes:
  join:
