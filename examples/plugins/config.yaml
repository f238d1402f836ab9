# Name this file in SLUICEGATE_CONFIG, for the API and for every worker.
plugins:
  - guess.py
  - few_steps.py
