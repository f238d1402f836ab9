# A classifier, class by class: sluicegate gate examples/gate_classification.yaml --margin 0.2
# A block says which classes got worse, and what they are now taken for.
baseline: &in_service
  model: my-model
  base_url: http://127.0.0.1:8080/v1
  system_prompt: Route the ticket. Reply with billing, bug, delivery or account, and nothing else.
candidate:
  <<: *in_service
  model: my-finetune
cases: data/tickets.csv
environment: {name: answer, options: {match: class}}
