# For teams with work pools; `markov-rca serve` needs none of this. See docs/deployment.md.
# The workers need markov-rca installed, the config at the path below, and its secrets in their environment.
name: markov-rca

# The flows are part of the installed package, so there is no code to fetch.
pull:
  - prefect.deployments.steps.set_working_directory:
      directory: /

definitions:
  shared: &shared
    work_pool:
      name: markov-rca
    parameters:
      config: /etc/markov-rca/config.yaml
  # Runs overlap safely, so that one huge incident holds up no other. But after downtime all that were
  # missed are due at once, and one of them does the work of all.
  scheduled: &scheduled
    concurrency_limit: {limit: 5, collision_strategy: CANCEL_NEW}

deployments:
  - <<: [*shared, *scheduled]
    name: pass
    entrypoint: markov_rca.flows.passes.pass_flow
    schedules:
      - interval: 60

  - <<: *shared
    name: backfill
    entrypoint: markov_rca.flows.passes.backfill_flow

  # Activate this one to have our detector write the anomalies that the passes read.
  - <<: [*shared, *scheduled]
    name: detect
    entrypoint: markov_rca.flows.detect.detect_flow
    schedules:
      - interval: 300
        active: false

  # Activate this one if the workers have the `hmm` extra.
  - <<: [*shared, *scheduled]
    name: retrain
    entrypoint: markov_rca.flows.retrain.retrain_flow
    schedules:
      - interval: 86400
        active: false
