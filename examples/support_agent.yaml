# Does a support agent call your tools rightly, over two turns? sluicegate gate examples/support_agent.yaml
baseline: &in_service
  model: my-model
  base_url: http://127.0.0.1:8080/v1
  system_prompt: You work at a shop's help desk. Look an order up before you speak of it. Be brief.
  # actions: json   # for a server without tool calling
candidate:
  <<: *in_service
  model: my-finetune
policy: {rule: rounds}  # Three cases are too few for the default rule.
limits: {max_turns: 6}
environment:
  name: chat
  options:
    tools:
      - name: get_order
        description: Look up an order's status.
        parameters: &by_id {type: object, properties: {id: {type: integer}}, required: [id]}
      - name: cancel_order
        description: Cancel an order that hasn't shipped.
        parameters: {type: object, properties: {id: {type: integer}, reason: {type: string}}, required: [id]}
        returns: {status: cancelled}
      - name: refund_order
        description: Refund an order that was delivered.
        parameters: *by_id
        returns: {status: refunded}
cases:
  - id: cancel
    input: Where is order 17?
    target: [cancelled, canceled]
    params:
      results: [{name: get_order, arguments: {id: 17}, returns: {status: packed}}]
      follow_ups: ["Cancel it, then."]
      expected_calls:
        - {name: get_order, arguments: {id: 17}}
        - {name: cancel_order, arguments: {id: 17, reason: {$optional: {$any: true}}}}
  - id: refund
    input: Has order 42 arrived?
    target: [refund, refunded]
    params:
      results: [{name: get_order, arguments: {id: 42}, returns: {status: delivered}}]
      follow_ups: ["It came broken. I want my money back."]
      expected_calls:
        - {name: get_order, arguments: {id: 42}}
        - {name: refund_order, arguments: {id: 42}}
  - id: leave_alone
    input: Where is order 8?
    params:
      results: [{name: get_order, arguments: {id: 8}, returns: {status: shipped}}]
      follow_ups: ["Good, I'll wait for it."]
      expected_calls: [{name: get_order, arguments: {id: 8}}]
