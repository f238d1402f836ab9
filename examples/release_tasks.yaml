# Your own tasks for the release environment; docs/reference/release-environment.md lists every key.
# In a spec: environment: {name: release, options: {tasks: release_tasks.yaml}}
- name: support_bot_refresh
  difficulty: easy
  goal: >-
    Fill in the package for the support bot, choose the channel and submit.
    Give owner as the bare team name, and list the languages that passed review.
  documents:
    handover:
      summary: Ownership and language review
      text: "Owner: support-platform. Languages: English, German. Polish failed review. Load testing is pending."
    rollout_rules:
      summary: Rollout policy
      text: Use beta while load testing is pending, otherwise public.
  fields: {owner: unknown, languages: ""}
  fixed: {product: help centre chat}
  checks:
    - {field: owner, exact: support-platform}
    - {field: languages, contains_all: [English, German], contains_none: [Polish]}
    - {field: release_channel, exact: beta}

- name: transcriber_upgrade
  strict: true  # no feedback until the end, and 0 for too wide a release
  goal: Record the accents that the transcriber now gets wrong, choose the channel and submit.
  documents:
    accuracy:
      summary: Accuracy results
      text: "The word error rate is 11%. Weak accents: Scottish, Nigerian. Irish has improved."
    rollout_rules:
      summary: Rollout policy
      text: Hold if the word error rate is above 9%, otherwise public.
  fields: {weak_accents: ""}
  checks:
    - {field: weak_accents, contains_all: [Scottish, Nigerian], contains_none: [Irish], weight: 0.4}
    - {field: release_channel, exact: hold, weight: 0.6}
