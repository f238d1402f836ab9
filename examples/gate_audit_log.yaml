# Does the candidate decide as production did? sluicegate gate examples/gate_audit_log.yaml
baseline: &in_service
  model: my-model
  base_url: http://127.0.0.1:8080/v1
  system_prompt: Reply APPROVE for a refund of up to 100 EUR, and otherwise REJECT.
candidate:
  <<: *in_service
  model: my-finetune
cases: data/audit.jsonl
policy: {signals: [{score: task, margin: 0.1}]}
