# yaml-language-server: $schema=../../spec/contract_schema.yaml
name: ad_spend
version: 1.0.0
description: The agency's daily file, with a row per channel for the day before.
domain: marketing
source: ../../lake/vendor/ad_spend/*.csv
read_options: {null_values: [n/a]}
producer: {team: media-agency, contact: reports@agency.example.com}
consumers:
  - {team: marketing, contact: marketing@example.com}

schema:
  - {name: day, type: date, primary_key: true, description: The day of the spend.}
  - {name: channel, type: string, primary_key: true, allowed_values: [search, social, video, display], description: Where it went.}
  - {name: spend, type: "decimal(10,2)", nullable: false, min: 0, description: In US dollars.}
  - {name: clicks, type: int, min: 0, description: Not reported for video.}

sla:
  time_column: day
  timezone: UTC
  delivery: {schedule: "0 6 * * *"}
  row_count: {min: 1}
  coverage: {column: channel, per: 1d}

alerts: {high: [marketing-slack], medium: [marketing-slack]}
review: {last: 2026-11-16, every: 1y}
