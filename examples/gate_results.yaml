# Scores from another tool, with no model call: sluicegate gate examples/gate_results.yaml
baseline: {results: data/results_before.csv}
candidate: {results: data/results_after.csv}
