# yaml-language-server: $schema=../../spec/contract_schema.yaml
name: flights
version: 1.0.0
description: Every flight that left JFK, LaGuardia or Newark in 2013.
domain: aviation
source: data/flights.csv.zip
read_options: {null_values: [NA]}
producer: {team: flight-data, contact: flights@example.com}

schema:
  - {name: year, type: smallint, nullable: false, allowed_values: [2013]}
  - {name: month, type: tinyint, nullable: false, min: 1, max: 12}
  - {name: day, type: tinyint, nullable: false, min: 1, max: 31}
  - {name: dep_time, type: smallint, nullable: false, min: 0, max: 2400, description: HHMM. Cancelled flights have none.}
  - {name: sched_dep_time, type: smallint, nullable: false, min: 0, max: 2359}
  - {name: dep_delay, type: smallint}
  - {name: arr_time, type: smallint, min: 0, max: 2400}
  - {name: sched_arr_time, type: smallint, nullable: false, min: 0, max: 2359}
  - {name: arr_delay, type: smallint}
  - {name: carrier, type: varchar(2), nullable: false, references: airlines.carrier}
  - {name: flight, type: int, nullable: false}
  - {name: tailnum, type: string, nullable: false, references: planes.tailnum}
  - {name: origin, type: string, nullable: false, allowed_values: [EWR, JFK, LGA]}
  - {name: dest, type: string, nullable: false, pattern: '[A-Z]{3}', references: airports.faa}
  - {name: air_time, type: smallint, exclusive_min: 0}
  - {name: distance, type: int, nullable: false, exclusive_min: 0}
  - {name: hour, type: tinyint, nullable: false, min: 0, max: 23}
  - {name: minute, type: tinyint, nullable: false, min: 0, max: 59}
  - {name: time_hour, type: timestamp, nullable: false}
unique: [[time_hour, carrier, flight]]

rules:
  - {name: schedule_adds_up, expression: sched_dep_time = hour * 100 + minute}
  - {name: local_hour, expression: hour(time_hour) = hour}
  - {name: mean_delay, query: "SELECT avg(dep_delay) FROM {table}", max: 15}

sla:
  timezone: America/New_York
  row_count: {min: 300000}
