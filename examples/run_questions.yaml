# Score one model on a spreadsheet, three times a question: sluicegate run examples/run_questions.yaml
agent:
  model: my-model
  base_url: http://127.0.0.1:8080/v1
cases: data/capitals.csv
repeats: 3
limits: {concurrency: 8, max_total_tokens: 200000}
