# One model with two prompts, graded by a judge as well: sluicegate gate examples/gate_prompts.yaml
baseline: &in_service
  model: my-model
  base_url: http://127.0.0.1:8080/v1
  system_prompt: Answer in a full sentence.
candidate:
  <<: *in_service
  system_prompt: Answer in as few words as you can.
cases: data/capitals.csv
scorers:
  - type: judge
    name: style
    agent: {model: my-judge, base_url: "http://127.0.0.1:8080/v1"}
    rubric: {direct: Answers the question and nothing else.}
policy:
  signals:
    - {score: task}
    - {score: task, tag: africa, advisory: true}  # Reported, but it decides nothing.
    - {score: style, tolerance: 0.05, margin: 0.1}
