# A CRM or reference feed: the whole table is replaced on a schedule, and others look rows up in it.
# Replace what is marked TODO, and delete what you cannot promise. `contracts lint --production` says what is left.
name: reference_feed
version: 1.0.0  # a change that breaks a consumer needs 2.0.0
status: draft  # a draft never blocks; set active once both sides agree
description: One row for each customer account, as the CRM has it today.  # TODO: say what one row is
domain: crm  # TODO
source: main.crm.accounts  # TODO: catalog.schema.table
producer:
  team: your-team  # TODO
  contact: your-team@example.com  # TODO
  system: CRM  # TODO
consumers:  # TODO: who relies on it? Without `columns`, they use all.
  - {team: analytics, contact: analytics@example.com, columns: [account_id, segment, country]}

schema:  # TODO: your columns, with Spark SQL types. A column may be missing unless it says nullable: false.
  - {name: account_id, type: string, primary_key: true, description: The CRM's key. It is never reused.}
  - {name: company, type: varchar(200), nullable: false, description: The legal name.}
  - {name: segment, type: string, allowed_values: [small, medium, enterprise], description: Set by sales.}
  - {name: country, type: string, pattern: '[A-Z]{2}', completeness: 98, description: ISO 3166.}
  - name: contact_email
    type: string
    pii: true  # never shown in samples
    classification: confidential  # your own label, which `access` refers to
    pattern: '[^@ ]+@[^@ ]+'  # a pattern matches the whole value
    completeness: 90  # percent of rows
    description: The main contact.

sla:
  delivery: {schedule: '0 5 * * *', within: 1h}  # a commit with new rows comes by 06:00
  freshness: 26h  # without a time_column, this goes by the last commit
  row_count: {min: 1000}  # TODO: a little under the usual size, to catch a partial load
  accuracy: 99  # percent of rows whose values break no promise

checks:  # high (the default) blocks, medium warns, low is only recorded
  pattern: {severity: medium}  # people type these

access:
  confidential: {readers: [sales, support], writers: [crm-sync]}  # TODO

alerts: {high: [team-chat], medium: [team-chat]}  # TODO: channel names from contracts.toml, never addresses
change_management: {notice: 7d, breaking_notice: 14d}
backfill_policy: Each load replaces the whole table. Earlier states are not corrected.
support:
  response_time: One working day  # TODO
  escalation: [the CRM's administrator]
review: {every: 180d}  # TODO: add last: with the date on which both sides agreed
