"""Errored tries in a side of results, which no retry can play."""


def test_the_advice_leads_to_the_tool_that_wrote_them(embedded):
    old = [{"case_id": n, "scores": {"task": 1}} for n in range(80)]
    new = [{"case_id": n, "scores": {}, "error": "the sandbox died"} for n in range(10)] + old[10:]
    gate = embedded.gate(baseline={"results": old}, candidate={"results": new})
    assert gate["verdict"] == "inconclusive"
    assert gate["advice"].startswith("Run the errored cases again in the tool")
    assert [remedy["action"] for remedy in gate["remedies"]] == ["mend_errors"]
    [errors] = gate["errors"]
    assert (errors["role"], errors["causes"]) == ("candidate", {"the sandbox died": gate["cases_errored"]})


def test_errors_that_differ_by_a_request_id_are_one_cause(embedded):
    old = [{"case_id": n, "scores": {"task": 1}} for n in range(40)]
    errors = ["out of memory"] * 2 + [f"rate limited (request req_{n:06}x)" for n in range(12)]
    new = [{"case_id": n, "scores": {}, "error": error} for n, error in enumerate(errors)] + old[14:]
    gate = embedded.gate(baseline={"results": old}, candidate={"results": new}, policy={"early_stop": False})
    [errors] = gate["errors"]
    assert errors["episodes"] == 14
    assert [*errors["causes"].items()] == [("rate limited (request req_000000x)", 12), ("out of memory", 2)]
