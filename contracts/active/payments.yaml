# yaml-language-server: $schema=../../spec/contract_schema.yaml
name: payments
version: 2.0.0
description: Card payments, one row per attempt, for revenue reporting and refunds.
domain: billing
tags: [finance, tier_1]
source: main.billing.payments
producer: {team: billing-platform, contact: billing@example.com, system: Ledger}
consumers:
  - team: finance
    contact: finance@example.com
    columns: [payment_id, amount_cents, fee_cents, currency, status, processed_at]
    datasets: [main.reporting.revenue]
  - {team: risk, contact: risk@example.com}

schema:
  - {name: payment_id, type: string, primary_key: true, description: The payment provider's id.}
  - {name: order_id, type: string, nullable: false, references: orders.order_id, description: The order paid for.}
  - {name: amount_cents, type: bigint, nullable: false, min: 0, description: In the currency's minor unit.}
  - {name: fee_cents, type: bigint, min: 0, description: What the provider keeps. Missing until capture.}
  - {name: currency, type: varchar(3), nullable: false, allowed_values: [USD, EUR, GBP], description: ISO 4217.}
  - {name: status, type: string, allowed_values: [pending, captured, refunded, failed], description: The latest state.}
  - name: email
    type: varchar(200)
    description: Where the receipt went.
    pii: true
    classification: confidential
    pattern: '[^@ ]+@[^@ ]+'
  - {name: processed_at, type: timestamp, nullable: false, description: When the provider answered.}

rules:
  - {name: fee_below_amount, expression: fee_cents <= amount_cents, where: "status = 'captured'"}
  - {name: mean_amount, query: "SELECT avg(amount_cents) FROM {table}", min: 100, max: 90000}

sla:
  time_column: processed_at
  freshness: 30m
  completeness: {min: 99.5, window: 1h, columns: [order_id, status]}
  volume: {min: 0.5, max: 2, window: 1d, baseline: 7d}
  availability: 99.5

checks:
  volume: {severity: medium}

alerts: {high: [billing-pager], medium: [billing-slack]}
change_management: {protects: consumers, notice: 7d, breaking_notice: 14d}
lineage: {downstream: [main.reporting.revenue]}
support:
  runbook: https://wiki.example.com/runbooks/payments
  response_time: 30 minutes, around the clock
  escalation: [billing on-call, head of billing]
backfill_policy: Corrections replace whole days, and are announced two working days ahead.
review: {last: 2026-12-01, every: 180d}
