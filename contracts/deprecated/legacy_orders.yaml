# yaml-language-server: $schema=../../spec/contract_schema.yaml
name: legacy_orders
version: 4.2.0
status: deprecated
deprecated: 2027-03-31
description: The flat copy of orders for the old warehouse. Use orders instead.
domain: sales
source: main.sales.legacy_orders
producer: {team: checkout, contact: checkout@example.com}
consumers:
  - {team: logistics, contact: logistics@example.com}

schema:
  - {name: order_id, type: string, primary_key: true, description: As in orders.}
  - {name: total, type: double, nullable: false, description: With tax and shipping.}

sla:
  freshness: 7d

lineage: {upstream: [orders]}
