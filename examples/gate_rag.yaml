# Answers from retrieved passages: sluicegate gate examples/gate_rag.yaml --margin 0.2
# The model gets each case's `context`. It must agree with the reference, and make nothing up.
baseline: &in_service
  model: my-model
  base_url: http://127.0.0.1:8080/v1
  system_prompt: Answer from the passage alone.
candidate:
  <<: *in_service
  model: my-finetune
cases: data/library.csv
environment: {name: answer, options: {match: none}}
scorers:
  - type: judge
    name: correct
    rubric: correct
    agent: &judge {model: my-judge, base_url: "http://127.0.0.1:8080/v1"}
  - {type: judge, name: grounded, rubric: grounded, agent: *judge}
