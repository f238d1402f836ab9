cases: ../data/capitals.csv
limits: {max_total_tokens: 1000000}
