"""The steps of the GitHub Action in `action.yml`. They get their inputs as variables, and use no shell."""
