agent:
  app: bot.py:answer
  model: my-model
  base_url: http://127.0.0.1:8080/v1
cases: cases.csv
policy: {rule: rounds}
limits: {concurrency: 2}
