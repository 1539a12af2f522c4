# Many clients in MongoDB, with anomalies in InfluxDB. Every section is here; docs/configuration.md lists the keys.
#   markov-rca check --config config/servers.yaml
timezone: UTC                   # baselines keep this zone's wall clock, and times with no zone are in it
holidays: [2026-12-25]          # never a baseline

events:
  type: mongodb
  uri: mongodb://127.0.0.1:27017    # one with a password belongs in MARKOV_RCA_EVENTS__URI
  database: "{client}"              # or a fixed name, with `client` under `fields`
  collection: "{platform}"
  fields:                           # dotted paths work; those left out are recognised by name
    user: userId
    event: event
    timestamp: timestamp
  attributes: [browser, device, country, app_version]   # where to look for who was hit
  names:                            # `*` stands for any text
    ignore: [heartbeat, "debug_*"]
    rename: {AddToCart: add_to_cart}
    group: {help: ["/help/*", "/faq*"]}

anomalies:
  type: influxdb
  url: http://127.0.0.1:8086
  database: monitoring          # the bucket, on InfluxDB 2
  measurement: anomalies        # time is the start; tags client, platform, event; field end in epoch ms, 0 while firing
  format: intervals             # or `levels`, for Kapacitor's and InfluxDB 2 checks' alerts
  # Sign in with MARKOV_RCA_ANOMALIES__TOKEN, or on 1.x with ..._USERNAME and ..._PASSWORD.

analysis:
  goals: [purchase]             # what to count the cost in
  session_gap: 30m

store: sqlite:///../markov-rca.db   # any SQLAlchemy URL; one with a password belongs in MARKOV_RCA_STORE

pipeline:
  every: 1m                     # how often `serve` starts a pass
  look_back: 24h                # how long late events and late-written alerts are still picked up
  # retention: 180d             # delete older reports and messages; by default they are kept
  # heartbeat_url_env: HEARTBEAT_URL   # called after each good pass
  # dask_scheduler: tcp://127.0.0.1:8786

# Try them with `markov-rca notify test`.
notify:
  # - {type: webhook, name: tickets, url: "https://tickets.example.com/hook", secret_env: HOOK_SECRET}
  # - {type: slack, name: on-call, url_env: SLACK_URL}
  # - {type: pagerduty, name: pager, routing_key_env: PAGERDUTY_KEY}   # hears what is critical
  # - {type: apprise, name: acme-mail, url_env: ACME_MAIL_URL, clients: [acme]}

listen:                         # needs MARKOV_RCA_LISTEN__TOKEN, of 16 characters or more
  port: 8787
  labels: {client: client, platform: platform, event: event}   # the names of the alerts' labels

dashboard:
  url: http://127.0.0.1:8501    # as people reach it; notifications link there
  # allow: [example.com]        # requires sign-in, and admits only these domains and accounts

detection:                      # used by `anomalies: {type: detect}`
  step: 1h
  sensitivity: normal
  # every: 5m                   # have `serve` run it as a flow of its own, writing to the InfluxDB above

hidden_states:                  # kinds of visit; needs the `hmm` extra
  every: 1d                     # how often `serve` looks for models that are missing, old or stale
