# yaml-language-server: $schema=../../spec/contract_schema.yaml
name: airports
version: 1.0.0
description: Airports by their FAA code.
domain: aviation
source: data/airports.csv
read_options: {null_values: [NA]}
producer: {team: flight-data, contact: flights@example.com}

schema:
  - {name: faa, type: varchar(3), primary_key: true}
  - {name: name, type: string, nullable: false}
  - {name: lat, type: double, nullable: false, min: -90, max: 90}
  - {name: lon, type: double, nullable: false, min: -180, max: 180}
  - {name: alt, type: int}
  - {name: tz, type: tinyint, min: -12, max: 14}
  - {name: dst, type: string, allowed_values: [A, N, U]}
  - {name: tzone, type: string, completeness: 99}
