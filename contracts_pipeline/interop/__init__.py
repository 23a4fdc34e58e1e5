"""Contracts from and to pandera, dbt, Spark DDL and JSON Schema. Each conversion says what it left out."""
