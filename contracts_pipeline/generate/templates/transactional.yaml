# A transactional table: a copy of an application's records, in which rows are updated.
# Replace what is marked TODO, and delete what you cannot promise. `contracts lint --production` says what is left.
name: transactional
version: 1.0.0  # a change that breaks a consumer needs 2.0.0
status: draft  # a draft never blocks; set active once both sides agree
description: One row for each order, in its latest state.  # TODO: say what one row is
domain: sales  # TODO
source: main.sales.orders  # TODO: catalog.schema.table
producer:
  team: your-team  # TODO
  contact: your-team@example.com  # TODO
  system: Order service  # TODO
consumers:  # TODO: who relies on it? Without `columns`, they use all.
  - {team: analytics, contact: analytics@example.com, datasets: [main.reporting.revenue]}

schema:  # TODO: your columns, with Spark SQL types. A column may be missing unless it says nullable: false.
  - {name: order_id, type: bigint, primary_key: true, description: The application's key.}
  # Once customers has a contract, add references: customers.customer_id to find orders without a customer.
  - {name: customer_id, type: bigint, nullable: false, description: Who ordered.}
  - name: status
    type: string
    nullable: false
    allowed_values: [placed, paid, shipped, cancelled]
    description: The latest state.
  - {name: amount, type: 'decimal(12,2)', nullable: false, min: 0, description: With tax.}
  - {name: currency, type: string, nullable: false, pattern: '[A-Z]{3}', description: ISO 4217.}
  - {name: paid_at, type: timestamp, description: Missing until it is paid.}
  - {name: created_at, type: timestamp, nullable: false, description: When it was placed.}
  - {name: updated_at, type: timestamp, nullable: false, description: When it last changed.}

extra_columns: fail  # or warn (the default), or allow

rules:  # Spark SQL. A row passes when its expression is true or null. A query gives one number.
  - {name: updated_after_created, expression: updated_at >= created_at}
  - {name: paid_has_time, expression: paid_at IS NOT NULL, where: "status IN ('paid', 'shipped')"}
  - {name: mean_amount, query: 'SELECT avg(amount) FROM {table}', min: 1, max: 10000}

sla:
  time_column: updated_at  # places a row in time for all that follows
  freshness: 1h  # the newest row is no older
  volume: {min: 0.5, max: 2, window: 1d, baseline: 7d}  # the last day's rows, as a multiple of the usual

checks:  # high (the default) blocks, medium warns, low is only recorded
  volume: {severity: medium}

alerts: {high: [on-call], medium: [team-chat]}  # TODO: channel names from contracts.toml, never addresses
change_management: {notice: 7d, breaking_notice: 30d}
backfill_policy: Corrections to a closed month need the consumers' consent.
support:
  response_time: 1 hour, around the clock  # TODO
  escalation: [the on-call engineer, the team's lead]
review: {every: 180d}  # TODO: add last: with the date on which both sides agreed
