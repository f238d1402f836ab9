# Any OpenEnv server will do. Start ours with `sluicegate env serve release --port 8001`, and then:
# sluicegate gate examples/gate_openenv.yaml
environment: {name: openenv, options: {url: "http://127.0.0.1:8001"}}
cases:
  - params: {task_name: card_completion_easy}
  - params: {task_name: policy_alignment_medium}
  - params: {task_name: launch_gate_hard}
baseline: {model: my-model, base_url: "http://127.0.0.1:8080/v1", actions: json}
candidate: {model: my-finetune, base_url: "http://127.0.0.1:8080/v1", actions: json}
policy: {rule: threshold, min_cases: 3}  # Plain means: three cases can't support a statistical test.
