# An extractor, field by field: sluicegate gate examples/gate_extraction.yaml --margin 0.2
# The targets are JSON objects, so a block says which of item, quantity and ship_to.city got worse.
baseline: &in_service
  model: my-model
  base_url: http://127.0.0.1:8080/v1
  system_prompt: >
    Reply with the order as JSON: {"item": SINGULAR NOUN, "quantity": NUMBER, "ship_to": {"city": NAME}}
candidate:
  <<: *in_service
  model: my-finetune
cases: data/orders.jsonl
