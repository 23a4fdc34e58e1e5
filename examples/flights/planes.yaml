# yaml-language-server: $schema=../../spec/contract_schema.yaml
name: planes
version: 1.0.0
description: Planes in the FAA's registry, by tail number.
domain: aviation
source: data/planes.csv
read_options: {null_values: [NA]}
producer: {team: flight-data, contact: flights@example.com}

schema:
  - {name: tailnum, type: string, primary_key: true, pattern: 'N[0-9A-Z]+'}
  - {name: year, type: smallint, min: 1950, max: 2013, completeness: 95}
  - {name: type, type: string, nullable: false}
  - {name: manufacturer, type: string, nullable: false}
  - {name: model, type: string, nullable: false}
  - {name: engines, type: tinyint, min: 1, max: 4}
  - {name: seats, type: smallint, min: 1}
  - {name: speed, type: smallint}
  - {name: engine, type: string}
