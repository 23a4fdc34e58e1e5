# An API extract: a job polls someone else's service, whose fields can change without notice.
# Replace what is marked TODO, and delete what you cannot promise. `contracts lint --production` says what is left.
name: api_extract
version: 1.0.0  # a change that breaks a consumer needs 2.0.0
status: draft  # a draft never blocks; set active once both sides agree
description: One row for each support ticket, each time that it was fetched.  # TODO: say what one row is
domain: support  # TODO
source: main.support.tickets  # TODO: catalog.schema.table
producer:
  team: your-team  # TODO
  contact: your-team@example.com  # TODO
  system: Helpdesk API  # TODO
consumers:  # TODO: who relies on it? Without `columns`, they use all.
  - {team: analytics, contact: analytics@example.com}

schema:  # TODO: your columns, with Spark SQL types. A column may be missing unless it says nullable: false.
  # primary_key on two columns makes one key of both. It catches a page that was loaded twice.
  - {name: ticket_id, type: bigint, primary_key: true, description: The service's key.}
  - {name: extracted_at, type: timestamp, primary_key: true, description: When the job started.}
  - {name: status, type: string, allowed_values: [open, pending, solved], description: As the service names it.}
  - name: requester
    type: struct
    description: Who asked.
    fields:  # checked like columns, as requester.id
      - {name: id, type: bigint, nullable: false, description: The service's key.}
      - {name: email, type: string, pii: true, classification: confidential, description: Where replies go.}
  - name: tags
    type: array
    items: {type: string, nullable: false, description: One tag.}
    description: Set by agents.

extra_columns: allow  # the service adds fields whenever it likes

sla:
  time_column: extracted_at  # places a row in time for all that follows
  freshness: 2h  # the newest row is no older
  completeness: {min: 99, columns: [status], window: 1d}  # catches a field that the service stops sending
  volume: {min: 0.3, max: 3, window: 1d, baseline: 7d}  # catches paging that stops early

checks:  # high (the default) blocks, medium warns, low is only recorded
  allowed_values: {severity: medium}

alerts: {high: [on-call], medium: [team-chat]}  # TODO: channel names from contracts.toml, never addresses
change_management: {notice: 7d, breaking_notice: 14d}
backfill_policy: After an outage the job fetches what it missed, as far back as the service keeps it.
support:
  response_time: 4 working hours  # TODO
  escalation: [the team's lead, the service's support]
review: {every: 180d}  # TODO: add last: with the date on which both sides agreed
