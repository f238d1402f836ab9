"""People as the judge.

`plan` gives a gate the score `human`, and `people` scores its pairs. `questions` says what is asked of a
pair, and `answers` is what reviewers read and write.
"""
