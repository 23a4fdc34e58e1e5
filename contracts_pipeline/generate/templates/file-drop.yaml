# A vendor file drop: someone outside delivers a file on a schedule.
# Replace what is marked TODO, and delete what you cannot promise. `contracts lint --production` says what is left.
name: file_drop
version: 1.0.0  # a change that breaks a consumer needs 2.0.0
status: draft  # a draft never blocks; set active once both sides agree
description: One row for each day, channel and campaign, with what was spent.  # TODO: say what one row is
domain: marketing  # TODO
source: ../../drops/spend-*.csv  # TODO: a path or glob, relative to this file
producer:
  team: your-team  # TODO
  contact: your-team@example.com  # TODO
  system: The agency's export  # TODO
consumers:  # TODO: who relies on it? Without `columns`, they use all.
  - {team: analytics, contact: analytics@example.com}

read_options:  # TODO: how the vendor writes the file. What you leave out is inferred.
  null_values: [N/A]
  date_format: yyyy-MM-dd

schema:  # TODO: your columns. A file stores no types, so these say how to parse each cell.
  - {name: day, type: date, primary_key: true, description: In the time zone below.}
  - {name: channel, type: string, primary_key: true, allowed_values: [search, social], description: Where ads ran.}
  - {name: campaign_id, type: string, primary_key: true, description: A string keeps leading zeros.}
  - {name: spend, type: 'decimal(12,2)', nullable: false, min: 0, description: In euros.}
  - {name: impressions, type: bigint, min: 0, description: Times shown.}
  - {name: clicks, type: bigint, min: 0, description: Times clicked.}

extra_columns: fail  # a new column often means a new layout

rules:  # Spark SQL. A row passes when its expression is true or null.
  - {name: clicks_within_impressions, expression: clicks <= impressions}

sla:
  time_column: day  # places a row in time for all that follows
  timezone: Europe/Berlin  # TODO: of the dates and the schedule
  delivery: {schedule: '0 6 * * *', within: 30m}  # a file comes by 06:30
  freshness: 3d  # a date counts from its start, so yesterday's rows are over two days old before the next file
  coverage: {column: channel, per: 1d}  # every channel has a row for each day
  volume: {min: 0.5, max: 2, window: 1d, baseline: 7d}  # the last day's rows, as a multiple of the usual

checks:  # high (the default) blocks, medium warns, low is only recorded
  volume: {severity: medium}

alerts: {high: [team-chat], medium: [team-chat]}  # TODO: channel names from contracts.toml, never addresses
change_management: {notice: 7d, breaking_notice: 30d}
backfill_policy: A corrected file replaces the one of the same name, and the vendor says so by email.
support:
  response_time: One working day  # TODO
  escalation: [the vendor's account manager]
review: {every: 180d}  # TODO: add last: with the date on which both sides agreed
