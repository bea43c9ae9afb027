# The two halves of a run in two containers. From the checkout: make docker-halves SCENARIO=adhoc50
name: hyperprism

x-half: &half
  image: ${IMAGE:-hyperprism}
  platform: linux/amd64
  init: true
  user: ${RUN_AS:-1000:1000}

services:
  keys:
    <<: *half
    command: keys /cache/keys
    volumes: [cache:/cache]

  radio:
    <<: *half
    command: serve ${SCENARIO:-adhoc50} --listen 0.0.0.0:5757 --keys /cache/keys/server ${ARGS:-}
    volumes: [..:/work:ro, cache:/cache]
    restart: on-failure
    depends_on:
      keys: { condition: service_completed_successfully }

  learner:
    <<: *half
    command: learn ${SCENARIO:-adhoc50} --connect radio:5757 --keys /cache/keys/client ${ARGS:-}
    environment: [HYPERPRISM_OFFLINE]
    volumes: [..:/work, data:/data, cache:/cache:ro]
    depends_on:
      radio: { condition: service_started }

volumes:
  data: { name: hyperprism-data }
  cache: { name: hyperprism-cache }
