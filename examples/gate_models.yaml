# May the fine-tune replace the model in service? sluicegate gate examples/gate_models.yaml
baseline:
  model: my-model
  base_url: http://127.0.0.1:8080/v1
candidate:
  model: my-finetune
  base_url: http://127.0.0.1:8080/v1
  system_prompt: Answer in as few words as you can.
  params: {temperature: 0}
cases: data/capitals.csv
