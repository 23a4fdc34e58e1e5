# yaml-language-server: $schema=../../spec/contract_schema.yaml
name: airlines
version: 1.0.0
description: Airlines by their two-character code.
domain: aviation
source: data/airlines.csv
producer: {team: flight-data, contact: flights@example.com}

schema:
  - {name: carrier, type: varchar(2), primary_key: true}
  - {name: name, type: string, nullable: false}
