# An event stream: rows are appended all day, and never changed.
# Replace what is marked TODO, and delete what you cannot promise. `contracts lint --production` says what is left.
name: event_stream
version: 1.0.0  # a change that breaks a consumer needs 2.0.0
status: draft  # a draft never blocks; set active once both sides agree
description: One row for each thing that a user did in the product.  # TODO: say what one row is
domain: product  # TODO
source: main.product.events  # TODO: catalog.schema.table
producer:
  team: your-team  # TODO
  contact: your-team@example.com  # TODO
  system: Event collector  # TODO
consumers:  # TODO: who relies on it? Without `columns`, they use all.
  - {team: analytics, contact: analytics@example.com, columns: [event_type, user_id, occurred_at]}

schema:  # TODO: your columns, with Spark SQL types. A column may be missing unless it says nullable: false.
  - {name: event_id, type: string, primary_key: true, description: Set by the sender. A retry keeps it.}
  - name: event_type
    type: string
    nullable: false
    allowed_values: [page_viewed, signed_up, purchased]
    description: What happened.
  - {name: user_id, type: string, pii: true, classification: confidential, description: Missing before login.}
  - {name: occurred_at, type: timestamp, nullable: false, description: By the sender's clock.}
  - {name: received_at, type: timestamp, nullable: false, description: By the collector's clock.}
  - {name: properties, type: 'map<string,string>', description: Details that depend on the type.}

rules:  # Spark SQL. A row passes when its expression is true or null.
  - {name: clock_is_sane, expression: occurred_at <= received_at + INTERVAL 5 MINUTES}

sla:
  time_column: received_at  # places a row in time for all that follows
  freshness: 15m  # the newest row is no older
  volume: {min: 0.5, max: 3, window: 1d, baseline: 7d}  # the last day's rows, as a multiple of the usual
  retention: 400d  # no row is older

checks:  # high (the default) blocks, medium warns, low is only recorded
  unique:event_id: {tolerance: 0.1%}  # at-least-once delivery repeats a few
  allowed_values: {severity: medium}  # a new kind of event should not stop the pipeline
  volume: {severity: medium}

alerts: {high: [on-call], medium: [team-chat]}  # TODO: channel names from contracts.toml, never addresses
change_management: {notice: 7d, breaking_notice: 14d}
backfill_policy: Replayed events keep their event_id and occurred_at, and are announced a day ahead.
support:
  response_time: 1 hour, around the clock  # TODO
  escalation: [the on-call engineer, the team's lead]
review: {every: 180d}  # TODO: add last: with the date on which both sides agreed
