# May the fine-tune replace the model in service? sluicegate gate examples/gate_models.yaml
baseline: {model: my-model, base_url: "http://127.0.0.1:8080/v1", params: {temperature: 0}}
candidate: {model: my-finetune, base_url: "http://127.0.0.1:8080/v1", params: {temperature: 0}}
cases: data/capitals.csv
environment: {name: answer, options: {match: contains}}
policy:
  signals:
    - {score: task, margin: 0.1}  # Forty cases are too few for the default of 0.05.
    - {score: task, tag: africa, advisory: true}
