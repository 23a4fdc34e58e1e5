load_from:
  - python_module:
      module_name: contracts_pipeline.definitions
      location_name: contracts
